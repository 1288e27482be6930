"""A finished curve's numbers, dates or ordered levels as plain floats, and back."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from effectscope.curves.records import Curve
from effectscope.stats.gaps import Gaps
from effectscope.support.typing import Array, ArrayLike

_SECOND = pd.Timedelta(seconds=1)
_SECOND_DECIMALS = 6  # dates are given back to the microsecond
_RANK_STEP = 1e-9  # keeps ranks rising across points that hold no row


class Positions:
    """Where a curve's points and its rows lie.

    Attributes
    ----------
    x : ndarray
        The curve's points: numbers, seconds since the first, or positions of levels.
    grid : ndarray
        Those points, and the rows' quantiles between them.
    mass : ndarray
        The share of rows at each point of `grid`.
    """

    def __init__(self, curve: Curve) -> None:
        self._curve = curve
        if curve.kind == "ordered":
            self.x: Array = np.arange(len(curve.x), dtype=float)
        else:
            self.x = self.floats(curve.x)

        if curve.distribution is None or curve.kind == "ordered":
            self.grid = self.x
            counts = self._counts
        else:
            quantiles = self.floats(curve.distribution.quantiles)
            quantiles = np.clip(quantiles, self.x[0], self.x[-1])
            self.grid = np.union1d(self.x, quantiles)
            places = np.searchsorted(self.grid, quantiles)
            counts = np.bincount(places, minlength=len(self.grid))
        self.mass = counts / (counts.sum() or 1)

    @property
    def point_counts(self) -> Array:
        """In proportion to the rows at or nearest each point of `x`."""
        if self._curve.nearest_counts is not None:
            return self._curve.nearest_counts
        return self._counts

    @property
    def _counts(self) -> Array:
        counts = self._curve.counts
        if len(counts) != len(self.x):  # of bins: each counts at both of its edges
            return np.convolve(counts, [1, 1])
        return counts

    @property
    def gaps(self) -> Gaps:
        """The stretches between the column's values that hold no row."""
        rows = self._curve.distribution
        if rows is None or rows.gap_starts is None or rows.gap_ends is None:
            return Gaps(np.empty(0), np.empty(0))
        return Gaps(self.floats(rows.gap_starts), self.floats(rows.gap_ends))

    def on_grid(self, values: Array) -> Array:
        """Values at `x` as values at `grid`, bridging any NaN."""
        known = np.isfinite(values)
        if not known.any():
            return np.zeros(len(self.grid))
        return np.interp(self.grid, self.x[known], values[known])

    def shifted(self, at: Array, share: float) -> Array:
        """Each place, moved along the axis past that share of the rows."""
        ranks = np.cumsum(self.mass) - self.mass / 2
        ranks += _RANK_STEP * np.arange(len(ranks))
        moved = np.interp(at, self.grid, ranks) + share
        return np.interp(moved, ranks, self.grid)

    def values(
        self, at: Array, rounding: Callable[[Array], Array] = np.ceil
    ) -> ArrayLike:
        """Floats in the column's own values. Between two levels, the later one."""
        if self._curve.kind == "ordered":
            levels = pd.Series(self._curve.x)
            return levels.reindex(rounding(at)).to_numpy()
        if self._curve.kind == "date":
            elapsed = pd.to_timedelta(np.round(at, _SECOND_DECIMALS), unit="s")
            return pd.Timestamp(self._curve.x[0]) + elapsed.as_unit("us")
        return at

    def floats(self, values: Array) -> Array:
        """A number's or a date's own values as floats."""
        if self._curve.kind == "date":
            first = pd.to_datetime(self._curve.x[0], utc=True)
            elapsed = pd.to_datetime(values, utc=True) - first
            return np.asarray(elapsed / _SECOND)
        return np.asarray(values, dtype=float)
