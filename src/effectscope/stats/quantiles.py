"""Weighted quantiles. Whole-number weights act as repeated rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from effectscope.support.typing import Array

# Relative slack, so that rounding in a running weight cannot pass over an exact tie.
_QUANTILE_SLACK = 1e-13
_MEDIAN_SLACK = 1e-12


@dataclass(frozen=True)
class Sorted:
    """A column in order, from which any quantile is read without sorting again.

    Attributes
    ----------
    values : ndarray
        The finite values that carry weight, ascending.
    running : ndarray or None
        The weight up to and including each, unless the rows have no weights.
    missing : float
        The weight of the rows that are NaN.

    Examples
    --------
    >>> column = Sorted.of(np.array([3.0, np.nan, 1.0]), np.array([3.0, 2.0, 1.0]))
    >>> column.linear(np.array([0.0, 0.5]))  # as for 1, 3, 3, 3
    array([1., 3.])
    >>> column.missing
    2.0
    """

    values: Array
    running: Array | None
    missing: float

    @classmethod
    def of(cls, column: Array, weights: Array | None = None) -> Self:
        if weights is None:
            # numpy sorts -inf first, and inf and then NaN last.
            values = np.sort(column)
            least_finite = -np.finfo(float).max
            first, last, first_nan = values.searchsorted([least_finite, np.inf, np.nan])
            return cls(values[first:last], None, float(len(values) - first_nan))

        kept = np.flatnonzero(np.isfinite(column) & (weights > 0))
        kept = kept[np.argsort(column[kept])]
        missing = float(weights[np.isnan(column)].sum())
        return cls(column[kept], np.cumsum(weights[kept]), missing)

    @property
    def weight(self) -> float:
        """The total weight of the values."""
        if self.running is None or not len(self.values):
            return float(len(self.values))
        return float(self.running[-1])

    @cached_property
    def rows(self) -> int:
        """The number of rows, counting whole-number weights as repeats."""
        if self.running is None or np.array_equal(self.running, np.rint(self.running)):
            return int(self.weight)
        return len(self.values)

    @cached_property
    def distinct(self) -> Array:
        is_new = np.ones(len(self.values), dtype=bool)
        is_new[1:] = self.values[1:] != self.values[:-1]
        return self.values if is_new.all() else self.values[is_new]

    def inverted(self, numerators: Array, denominator: int) -> Array:
        """The smallest values with at least these shares of the weight at or below.

        The shares are fractions of whole numbers, so that a tie is judged exactly.
        """
        if self.running is None:
            # Division of the negative rounds up, without leaving whole numbers.
            ranks = -(-numerators * len(self.values) // denominator)
            return self.values[np.maximum(ranks - 1, 0)]
        wanted = numerators * self.weight / denominator
        return self.values[self.running.searchsorted(wanted * (1 - _QUANTILE_SLACK))]

    def linear(self, shares: Array) -> Array:
        """Quantiles that interpolate between rows, as `np.quantile` does by default."""
        position = np.asarray(shares) * (self.rows - 1)
        below = np.floor(position).astype(np.int64)
        part = position % 1
        low = self._at_rank(below)
        high = self._at_rank(below + 1)

        # Measured from the nearer end, so that rounding never passes it.
        from_low = low + (high - low) * part
        from_high = high - (high - low) * (1 - part)
        return np.where(part < 0.5, from_low, from_high)

    def ranks(self, limits: Array) -> Array:
        """How many of the `rows` lie at or below each limit, by share of the weight."""
        places = self.values.searchsorted(limits, side="right")
        if self.running is None:
            return places
        weights = np.where(places > 0, self.running[places - 1], 0)
        return np.rint(weights / self.weight * self.rows).astype(np.int64)

    def between(self, limits: Array) -> Array:
        """The weight up to the first limit, between each two, and past the last.

        A value on a limit belongs to the stretch below it.
        """
        inner = self.values.searchsorted(limits, side="right")
        places = np.concatenate([[0], inner, [len(self.values)]])
        if self.running is None:
            return np.diff(places.astype(float))
        return np.diff(np.append(0, self.running)[places])

    def without(self, values: Array) -> Self:
        """The column less the rows that hold these values or are missing."""
        kept = ~np.isin(self.values, values)
        running = None
        if self.running is not None:
            weights = np.diff(self.running, prepend=0)
            running = np.cumsum(weights[kept])
        return type(self)(self.values[kept], running, missing=0)

    def _at_rank(self, ranks: Array) -> Array:
        """The value at the middle of each row's share of the weight, counted from 0."""
        ranks = np.minimum(ranks, self.rows - 1)
        return self.inverted(2 * ranks + 1, 2 * self.rows)


def median(values: Array, weights: Array) -> float:
    """The weighted median, midway where two values tie for it, as for repeated rows."""
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    either_side = np.array([1 - _MEDIAN_SLACK, 1 + _MEDIAN_SLACK])
    middle = np.searchsorted(running, running[-1] / 2 * either_side)
    return float(values[order[middle]].mean())
