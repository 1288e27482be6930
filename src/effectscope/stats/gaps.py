"""The stretches between a column's values, in which data cannot place a threshold."""

from typing import NamedTuple

import numpy as np

from effectscope.stats.quantiles import Sorted
from effectscope.support.typing import Array

# Counts, scores, months and hours. With more values, a column reads as a scale.
_FEW_VALUES = 30

# Of the range of the middle 90% of the rows. Such a gap shows on an axis.
_WIDE = 0.05

# Of a gap's width. A place any nearer to an end is at that end.
_ROUNDING = 1e-9


class Gaps(NamedTuple):
    """The held values on either side of each gap, in ascending order."""

    starts: Array
    ends: Array

    def around(self, places: Array) -> Gaps:
        """The gap in which each place lies, or NaN where it lies in none."""
        following = np.searchsorted(self.ends, places)
        starts = np.append(self.starts, np.nan)[following]
        ends = np.append(self.ends, np.nan)[following]
        margin = _ROUNDING * (ends - starts)
        inside = (places > starts + margin) & (places < ends - margin)
        return Gaps(np.where(inside, starts, np.nan), np.where(inside, ends, np.nan))

    def floor(self, places: Array) -> Array:
        """Each place, moved down to the start of any gap in which it lies."""
        return np.fmin(places, self.around(places).starts)

    def ceil(self, places: Array) -> Array:
        """Each place, moved up to the end of any gap in which it lies."""
        return np.fmax(places, self.around(places).ends)


def gaps_of(column: Sorted) -> Gaps:
    """Every gap of a column with few values, and the wide gaps of any other."""
    values = column.distinct
    if len(values) <= _FEW_VALUES:
        return Gaps(values[:-1], values[1:])
    low, high = column.inverted(np.array([5, 95]), 100)
    if low == high:  # one value fills the middle, so the others set the scale
        low, high = values[0], values[-1]
    wide = np.flatnonzero(np.diff(values) > _WIDE * (high - low))
    return Gaps(values[wide], values[wide + 1])
