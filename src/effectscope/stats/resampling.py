"""What a resample takes or leaves whole: single rows, or groups of rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from effectscope.support.streams import stream
from effectscope.support.typing import Array

# The units whose counts come from one stream. Fewer would spend the time on starting
# streams, and more on counts that a block does not need.
PAGE_SIZE = 256

# With fewer, groups differ too uncertainly for a band or a test to keep its level.
FEWEST_GROUPS = 10

# A Poisson count at a rate of at most 1 passes this less than once in 10**19 draws.
_LARGEST_COUNT = 20

# No model can be fitted to less.
_SMALLEST_SUBSAMPLE = 2


class Subsample(NamedTuple):
    """A mask of the rows drawn, and every row's position in the order of drawing."""

    drawn: Array
    order: Array


@dataclass(frozen=True, eq=False)
class Units:
    """The independent units of some rows: their groups, or else the rows themselves.

    Every method draws for the units and answers for the rows, so the rows of a group
    always fare alike.

    Attributes
    ----------
    n_rows : int
        The number of rows.
    groups : ndarray of int, optional
        Each row's group, as a code from 0 up. Blocks of one table must share codes.
    start : int
        The position of the first row in the whole table.

    Examples
    --------
    >>> units = Units(5, groups=np.array([0, 0, 1, 2, 2]))
    >>> units.count
    3
    >>> units.whole(np.array([True, False, False, False, False]))
    array([ True,  True, False, False, False])
    """

    n_rows: int
    groups: Array | None = None
    start: int = 0

    def __post_init__(self) -> None:
        if self.groups is None:
            return
        if self.groups.shape != (self.n_rows,):
            raise ValueError(
                f"groups must hold one code for each of the {self.n_rows:,} rows, "
                f"but has the shape {self.groups.shape}."
            )
        if self.groups.dtype.kind not in "iu" or (self.groups < 0).any():
            raise ValueError("groups must be codes: whole numbers from 0 up.")

    @property
    def count(self) -> int:
        """How many units the rows hold."""
        if self.groups is None:
            return self.n_rows
        return int(self._unit_of_row.max(initial=-1)) + 1

    def require_enough(self, purpose: str) -> None:
        """Refuse too few groups, with an error that starts with `purpose`."""
        if self.groups is not None and self.count < FEWEST_GROUPS:
            raise ValueError(
                f"{purpose} at least {FEWEST_GROUPS} groups, but these rows have "
                f"{self.count}. With so few, make the group a feature of the model and "
                "leave out `groups`. The answer is then about these groups alone."
            )

    def poisson_counts(self, replicates: int, rate: float, seed: int) -> Array:
        """How often each bootstrap replicate takes each row: rows by replicates.

        A count depends only on the seed and on the row's position or group. So any
        partition of a table into blocks gives the same resamples.
        """
        if self.groups is not None:
            codes, places = np.unique(self.groups, return_inverse=True)
            return _keyed_counts(codes, replicates, rate, seed)[places]

        keys = np.arange(self.start, self.start + self.n_rows)
        pages, places = np.divmod(keys, PAGE_SIZE)

        needed, firsts = np.unique(pages, return_index=True)
        by_page = np.split(np.arange(self.n_rows), firsts)[1:]
        counts = np.empty((self.n_rows, replicates), dtype=np.int64)
        for page, rows in zip(needed, by_page, strict=True):
            rng = stream(seed, "bootstrap", int(page))
            drawn = rng.poisson(rate, (PAGE_SIZE, replicates))
            counts[rows] = drawn[places[rows]]
        return counts

    def subsample(self, share: float, rng: np.random.Generator) -> Subsample:
        """This share of the units, none of them drawn twice."""
        ranks = self._random_ranks(rng)
        size = max(_SMALLEST_SUBSAMPLE, round(share * self.count))
        return Subsample(drawn=ranks < size, order=np.argsort(ranks, kind="stable"))

    def folds(self, n_folds: int, rng: np.random.Generator) -> Array:
        """Each row's fold. The folds hold equal numbers of units, to within one."""
        if n_folds > self.count:
            units = "rows" if self.groups is None else "groups"
            raise ValueError(
                f"{n_folds} folds need at least {n_folds} {units}, "
                f"but there are {self.count}."
            )
        return self._random_ranks(rng) % n_folds

    def whole(self, marked: Array) -> Array:
        """A mask of rows, widened to every row of the units that it touches."""
        touched = np.zeros(self.count, dtype=bool)
        touched[self._unit_of_row[marked]] = True
        return touched[self._unit_of_row]

    def _random_ranks(self, rng: np.random.Generator) -> Array:
        """For each row, the place of its unit in a random order of the units."""
        return rng.permutation(self.count)[self._unit_of_row]

    @cached_property
    def _unit_of_row(self) -> Array:
        """Each row's unit, numbered from 0 with no number left out."""
        if self.groups is None:
            return np.arange(self.n_rows)
        return np.unique(self.groups, return_inverse=True)[1]


def effective_count(groups: Array, weights: Array | None) -> float:
    """How many groups of equal weight would give as precise a mean (Kish 1965).

    Examples
    --------
    >>> effective_count(np.array([4, 4, 7, 7]), None)
    2.0
    """
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], weights)
    if not totals.any():
        return 0.0
    return float(totals.sum() ** 2 / (totals**2).sum())


def _keyed_counts(keys: Array, replicates: int, rate: float, seed: int) -> Array:
    """Poisson counts, keys by replicates, each of which depends on its key alone.

    A block's groups can lie anywhere among millions, so drawing a page for each would
    cost far more than the block. SplitMix64 (Steele, Lea and Flood 2014) gives any
    place in its sequence at once.
    """
    origin = stream(seed, "group bootstrap").integers(2**64, dtype=np.uint64)
    places = keys.astype(np.uint64)[:, None] << np.uint64(32)
    places = places + np.arange(replicates, dtype=np.uint64)
    bits = origin + places * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)

    ratios = np.append(1, rate / np.arange(1, _LARGEST_COUNT))
    chances = np.exp(-rate) * ratios.cumprod()
    return chances.cumsum().searchsorted(bits / 2.0**64)
