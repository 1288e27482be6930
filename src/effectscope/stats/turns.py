"""The search for the steps and hinges that best fit some values, by least squares.

At a cut c, a step is the column `x > c` and a hinge is `max(x - c, 0)`. The search
needs only their products with one another and with the values. Those are running sums,
so after one pass over the rows its cost does not depend on how many there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import sparse

from effectscope.support.typing import Array

LandmarkKind = Literal["step", "onset", "plateau", "peak", "trough", "bend"]

MOST_TURNS = 4
_COLLINEAR = 1e-9  # of a column's sum of squares: any less that is left is rounding
_MOST_PASSES = 8  # moves seldom go on for more than three
_FLAT = 0.25  # of the slope on the other side of a hinge
_MAX_FLAT_FRACTION = 0.2  # of the curve's whole change, along a flat segment


class Turn(NamedTuple):
    """A step or a hinge, at a cut."""

    at: float
    is_step: bool


def columns_of(turns: Sequence[Turn], x: Array) -> Array:
    """Rows by turns. A row whose `x` is missing has zeros."""
    beyond = np.fmax(x[:, None] - [turn.at for turn in turns], 0)
    return np.where([turn.is_step for turn in turns], beyond > 0, beyond)


def slope_contrasts(turns: Sequence[Turn]) -> tuple[Array, Array]:
    """The slopes before and after each turn, as sums of the line's and turns' terms."""
    at = np.array([turn.at for turn in turns])
    is_hinge = np.array([not turn.is_step for turn in turns], dtype=bool)
    line = np.ones((len(turns), 1))
    before = np.hstack([line, is_hinge & (at < at[:, None])])
    after = np.hstack([line, is_hinge & (at <= at[:, None])])
    return before, after


def with_true_steps(turns: Sequence[Turn], terms: Array, held: Array) -> list[Turn]:
    """The same fit, with hinges for any step across which the curve stays level.

    Between two `held` values, a step is the same as a hinge at each. Where values are
    few, it may only undo the slope, and is then no jump. `terms` are the line's slope
    and each turn's coefficient.
    """
    slopes = slope_contrasts(turns)[0] @ terms
    kept = set()
    for turn, size, slope in zip(turns, terms[1:], slopes, strict=True):
        above = held.searchsorted(turn.at, side="right")
        gap = held[above - 1 : above + 1]
        move = size + slope * np.ptp(gap)
        if not turn.is_step or abs(move) > abs(size) / 2:
            kept.add(turn)
        else:
            kept |= {Turn(at, False) for at in gap if held[0] < at < held[-1]}
    return sorted(kept)


def apportion_change(
    turns: Sequence[Turn], x: Array, values: Array, mass: Array
) -> Array:
    """Return each segment's signed fraction of the whole change in `values`.

    A segment's change is the gap between the means of its first and last thirds, so
    that no far tail or single row decides it. `x` is ascending.
    """
    cuts = x.searchsorted([turn.at for turn in turns], side="right")
    changes = np.zeros(len(turns) + 1)
    for index, rows in enumerate(np.split(np.arange(len(x)), cuts)):
        if len(rows):
            weights = np.cumulative_sum(mass[rows], include_initial=True)
            sums = np.cumulative_sum(mass[rows] * values[rows], include_initial=True)
            thirds = np.diff(np.interp(np.linspace(0, weights[-1], 4), weights, sums))
            changes[index] = (thirds[2] - thirds[0]) / weights[-1]
    return changes / (np.abs(changes).sum() or 1)


def hinge_kind(
    before: float, after: float, fractions: Sequence[float], may_be_flat: bool = False
) -> LandmarkKind:
    """The name for a change of slope.

    `fractions` are the signed parts of the curve's whole change on the two sides.
    `may_be_flat` says that the gentler slope cannot be told from zero.
    """
    gentle, steep = sorted([abs(before), abs(after)])
    is_onset = abs(before) < abs(after)
    fraction = abs(fractions[0 if is_onset else 1])
    if may_be_flat or (gentle <= _FLAT * steep and fraction <= _MAX_FLAT_FRACTION):
        return "onset" if is_onset else "plateau"
    if before * after > 0 or fractions[0] * fractions[1] > 0:
        return "bend"
    return "peak" if before > 0 else "trough"


@dataclass(frozen=True)
class Search:
    """Candidates, with the controls projected out: each cut's step, then its hinge.

    Attributes:
        cuts: In ascending order.
        gram: The candidates' products with one another.
        scores: Their products with the values.
        least: For each, the sum of squares at or below which it adds nothing.
        clashes: Which two candidates lie too near to be chosen together.
    """

    cuts: Array
    gram: Array
    scores: Array
    least: Array
    clashes: Array

    @classmethod
    def of(
        cls,
        cuts: Array,
        x: Array,
        weights: Array,
        controls: Array,
        residuals: Array,
        *,
        ranks: Array,
        apart: float,
    ) -> Self:
        """Prepare a search.

        Args:
            cuts: Where a turn may lie, in ascending order.
            x: Each row's value, of a size near 1, or NaN.
            weights: Each row's weight.
            controls: Columns that are always in the fit, such as a constant and `x`.
            residuals: Each row's weight times its value.
            ranks: The rows, or their share, at or below each cut.
            apart: The least difference in `ranks` between two steps or two hinges.
        """
        weighted = controls * weights[:, None]
        inverse = np.linalg.pinv(controls.T @ weighted, rtol=1e-12, hermitian=True)
        residuals = residuals - weighted @ (inverse @ (controls.T @ residuals))
        products = _products(cuts, x, np.column_stack([residuals, weighted]))
        scores, overlaps = products[:, 0], products[:, 1:]
        gram = _gram(cuts, x, weights)
        near = np.abs(ranks - ranks[:, None]) < apart
        return cls(
            cuts,
            gram - overlaps @ inverse @ overlaps.T,
            scores,
            _COLLINEAR * np.diag(gram),
            np.kron(np.eye(2, dtype=bool), near),
        )

    def each(self, x: Array, residuals: Array) -> list[Self]:
        """The same search for each column of `residuals`, which the controls left."""
        products = _products(self.cuts, x, residuals)
        return [replace(self, scores=scores) for scores in products.T]

    def turns(self, chosen: Sequence[int]) -> list[Turn]:
        count = len(self.cuts)
        return sorted(Turn(self.cuts[k % count], k < count) for k in chosen)

    def numbers(self, turns: Sequence[Turn]) -> list[int]:
        """The candidates that are these turns."""
        places = self.cuts.searchsorted([turn.at for turn in turns])
        hinges = [not turn.is_step for turn in turns]
        return (places + len(self.cuts) * np.array(hinges, dtype=int)).tolist()

    def exclude(self, turns: Sequence[Turn]) -> Self:
        """Return the search without these turns, or any that clash with them."""
        is_excluded = self.clashes[self.numbers(turns)].any(axis=0)
        return replace(self, least=np.where(is_excluded, np.inf, self.least))

    def gain(self, chosen: list[int]) -> float:
        """By how much these candidates lower the sum of squares."""
        scores = self.scores[chosen]
        return float(scores @ self._solve(chosen, scores))

    def gains(self, held: list[int]) -> Array:
        """What each candidate would add to those held, or -inf if it cannot join."""
        slopes = self._solve(held, self.gram[held])
        scores = self.scores - self.scores[held] @ slopes
        squares = self.gram.diagonal() - np.sum(self.gram[held] * slopes, axis=0)
        free = self._free(held, squares)
        return np.divide(scores**2, squares, np.full(len(free), -np.inf), where=free)

    def grown(self, chosen: list[int]) -> list[int] | None:
        """The best set found with one candidate more, if there is room for one.

        Two are moved at a time, since neither end of a band or a ramp fits well alone.
        """
        gains = self.gains(chosen)
        if np.isneginf(gains).all():
            return None
        best = [*chosen, _first_best(gains)]
        for moved in combinations(range(len(best)), 2):
            held = [k for place, k in enumerate(best) if place not in moved]
            other = held + self._best_pair(held)
            if len(other) == len(best) and self._is_better(other, best):
                best = other
        return self.settled(best)

    def settled(self, chosen: list[int]) -> list[int]:
        """Move each candidate in turn to its best place, until none moves."""
        chosen = list(chosen)
        unmoved = 0
        for _ in range(_MOST_PASSES * len(chosen)):
            moving = chosen.pop(0)
            gains = self.gains(chosen)
            best = _first_best(gains)
            stays = gains[best] <= gains[moving] * (1 + _COLLINEAR)
            chosen.append(moving if stays else best)
            unmoved = unmoved + 1 if stays else 1
            if unmoved == len(chosen):
                break
        return chosen

    def _is_better(self, one: list[int], other: list[int]) -> bool:
        return self.gain(one) > self.gain(other) * (1 + 1e-7)

    def _best_pair(self, held: list[int]) -> list[int]:
        slopes = self._solve(held, self.gram[held])
        scores = self.scores - self.scores[held] @ slopes
        gram = self.gram - self.gram[held].T @ slopes
        free = self._free(held, gram.diagonal())
        lengths = np.sqrt(np.where(free, gram.diagonal(), np.inf))
        alone = scores / lengths
        cosines = gram / lengths / lengths[:, None]
        unshared = 1 - cosines**2
        allowed = free & free[:, None] & ~self.clashes & (unshared > 1e-6)
        if not allowed.any():
            return []
        added = (alone - cosines * alone[:, None]) ** 2 / np.maximum(unshared, 1e-6)
        gains = np.where(allowed, alone[:, None] ** 2 + added, -np.inf)
        return list(divmod(_first_best(gains), len(gains)))

    def _free(self, held: list[int], squares: Array) -> Array:
        return (squares > self.least) & ~self.clashes[held].any(axis=0)

    def _solve(self, chosen: list[int], products: Array) -> Array:
        gram = self.gram[chosen][:, chosen] + np.diag(1e-3 * self.least[chosen])
        return np.linalg.inv(gram) @ products


def _first_best(gains: Array) -> int:
    """Ties go to the first, so that rounding does not choose: a step before a hinge."""
    return int(np.argmax(gains >= gains.max() * (1 - 1e-7)))


def _sums_beyond(cuts: Array, x: Array, values: Array) -> Array:
    """Each column's sum over the rows beyond each cut."""
    cells = np.where(np.isnan(x), 0, cuts.searchsorted(x))
    shape = (len(cuts) + 1, len(x))
    members = sparse.csc_array((np.ones(len(x)), cells, np.arange(len(x) + 1)), shape)
    return np.cumsum((members @ values)[:0:-1], axis=0)[::-1]


def _products(cuts: Array, x: Array, values: Array) -> Array:
    """Candidates by the columns of `values`."""
    steps = _sums_beyond(cuts, x, values)
    moments = _sums_beyond(cuts, x, values * np.nan_to_num(x)[:, None])
    return np.vstack([steps, moments - cuts[:, None] * steps])


def _gram(cuts: Array, x: Array, weights: Array) -> Array:
    """Two candidates are both non-zero only beyond the later of their cuts."""
    known = np.nan_to_num(x)
    powers = np.column_stack([weights, weights * known, weights * known**2])
    places = np.arange(len(cuts))
    later = np.maximum(places, places[:, None])
    mass, first, second = _sums_beyond(cuts, x, powers).T[:, later]
    mixed = first - cuts * mass
    hinges = second - cuts * first - cuts[:, None] * mixed
    return np.block([[mass, mixed], [mixed.T, hinges]])
