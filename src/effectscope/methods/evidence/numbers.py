"""A numeric feature on a scale near 1, with its knots and candidate breakpoints."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from effectscope.methods.evidence.projection import split_rows
from effectscope.stats.splines import natural_spline
from effectscope.support.typing import Array

_TAIL_RATIO = 1.5  # between the numbers of rows beyond neighbouring cuts in a tail
_MIN_KNOT_TAIL = 0.002  # the fraction of the rows beyond an outer knot
_MIN_ROWS_BEYOND_KNOT = 5


class ScaledNumber:
    """The values less their median, divided by the range of their middle 90%.

    Attributes
    ----------
    x : ndarray
        Each row's scaled value, or NaN.
    sorted_x : ndarray
        The same in ascending order, without NaN.
    unique_x : ndarray
        The distinct ones.
    counts : ndarray
        The number of rows with each.
    zero : float
        The scaled value of 0.
    unit : float
        The divisor.
    min_segment_size : int
        The number of rows required on each side of a breakpoint.
    """

    def __init__(self, values: Array) -> None:
        is_known = ~np.isnan(values)
        self._unique, inverse, counts = np.unique(
            values[is_known], return_inverse=True, return_counts=True
        )
        self._codes = np.full(len(values), -1)
        self._codes[is_known] = inverse
        low, self._center, high = np.quantile(values[is_known], [0.05, 0.5, 0.95])
        self.unit = float(high - low or np.ptp(self._unique) or 1.0)
        self.x = self.scale(values)
        self.unique_x = self.scale(self._unique)
        self.sorted_x = np.repeat(self.unique_x, counts)
        self.counts = counts
        self.zero = float(self.scale(np.zeros(1))[0])
        self._order = np.argsort(values)  # NaN comes last
        self.min_segment_size = int(np.clip(len(inverse) // 8, 5, 20))

    def scale(self, values: Array) -> Array:
        return (values - self._center) / self.unit

    def unscale(self, x: Array) -> Array:
        """Return values in the feature's own unit. An observed one is exact."""
        nearest = np.minimum(self.unique_x.searchsorted(x), len(self.unique_x) - 1)
        is_observed = self.unique_x[nearest] == x
        return np.where(
            is_observed, self._unique[nearest], x * self.unit + self._center
        )

    def evaluate(self, function: Callable[[Array], Array]) -> Array:
        """Return the columns `function(x)` for all rows, with zeros where x is NaN.

        The function gets each distinct value once, in chunks.
        """
        columns = np.zeros((len(self.x), function(self.unique_x[:1]).shape[1]))
        start = 0
        for chunk in split_rows(len(self.unique_x), columns.shape[1]):
            values = np.repeat(
                function(self.unique_x[chunk]), self.counts[chunk], axis=0
            )
            columns[self._order[start : start + len(values)]] = values
            start += len(values)
        return columns

    def evaluate_spline(self, knots: Array) -> Array:
        """Return the columns that, with a constant and x, span the natural splines."""
        return self.evaluate(partial(evaluate_curvature, knots=knots))

    def evaluate_with_logarithm(self) -> Array:
        """Return x and, for a positive feature, its logarithm."""
        if self.unique_x[0] <= self.zero:
            return self.evaluate(lambda x: x[:, None])
        return self.evaluate(lambda x: np.column_stack([x, np.log(x - self.zero)]))

    def count_rows_up_to(self, cuts: Array | float) -> Array:
        return np.asarray(self.sorted_x.searchsorted(cuts, side="right"))

    def get_value_below(self, cut: float) -> float:
        """Return the last observed value that is not beyond the cut."""
        return float(self.sorted_x[max(int(self.count_rows_up_to(cut)) - 1, 0)])

    def get_value_above(self, cut: float) -> float:
        """Return the first observed value beyond the cut."""
        index = min(int(self.count_rows_up_to(cut)), len(self.sorted_x) - 1)
        return float(self.sorted_x[index])

    def make_cuts(self, count: int) -> Array:
        """Return about `count` quantiles, and ever closer ones out to the last rows."""
        row_count = len(self.sorted_x)
        size = self.min_segment_size
        step = max(row_count / count, size / 4)
        tail_count = np.log(max(2 * step / size, 1)) / np.log(_TAIL_RATIO)
        tail = size * _TAIL_RATIO ** np.arange(int(tail_count) + 1)
        ranks = np.concatenate(
            [tail, np.arange(step, row_count, step), row_count - tail]
        )
        cuts = self._get_values_at(ranks)
        # Where a quantile falls among tied rows, the cut may go on either side of them.
        previous = self.sorted_x[np.maximum(self.sorted_x.searchsorted(cuts) - 1, 0)]
        is_tied = (
            self.count_rows_up_to(cuts) - self.count_rows_up_to(previous) > step / 2
        )
        return self._filter_cuts(np.concatenate([cuts, previous[is_tied]]))

    def make_cuts_near(self, cut: float, row_radius: float, count: int) -> Array:
        """Return the cut, and about `count` more within `row_radius` rows of it."""
        offsets = max(row_radius, 2) * np.linspace(-1, 1, count)
        observed = self._get_values_at(self.count_rows_up_to(cut) + offsets)
        # A change of slope can lie between two values that many rows share.
        previous = self.sorted_x[max(int(self.sorted_x.searchsorted(cut)) - 1, 0)]
        between = np.linspace(previous, self.get_value_above(cut), count // 2 + 1)
        return self._filter_cuts(np.concatenate([[cut], observed, between]))

    def make_knots(self, count: int) -> Array:
        """Return evenly spaced quantiles from the 5th to the 95th percentile."""
        levels = np.linspace(0.05, 0.95, count)
        knots = np.unique(self._get_values_at(levels * len(self.sorted_x) + 0.5))
        if len(knots) == count:
            return knots
        return np.unique(np.quantile(self.unique_x, levels, method="nearest"))

    def make_wide_knots(self, count: int) -> Array:
        """Return quantiles that reach into the tails, and are closer there."""
        row_count = len(self.sorted_x)
        tail = np.clip(_MIN_ROWS_BEYOND_KNOT / row_count, _MIN_KNOT_TAIL, 0.1)
        even = np.linspace(tail, 1 - tail, count)
        normal = ndtr(ndtri(1 - tail) * np.linspace(-1, 1, count))
        return np.unique(self._get_values_at((even + normal) / 2 * row_count + 0.5))

    def encode_cuts(self, cuts: Array) -> tuple[sparse.csr_array, Array]:
        """Return two factors of the columns of each cut's step, then of each hinge.

        The first is sparse: an indicator and a line for the rows between two cuts.
        """
        count = len(cuts)
        bins = np.append(cuts.searchsorted(self.unique_x) - 1, -1)[self._codes]
        is_beyond = bins >= 0
        bins = bins[is_beyond]
        values = np.column_stack([np.ones(len(bins)), self.x[is_beyond] - cuts[bins]])
        columns = np.column_stack([bins, bins + count])
        row_starts = 2 * np.cumulative_sum(is_beyond, include_initial=True)
        entries = (values.ravel(), columns.ravel(), row_starts)
        later = np.tri(count)
        mapping = np.block(
            [[later, later * (cuts[:, None] - cuts)], [0 * later, later]]
        )
        return sparse.csr_array(entries, (len(self.x), 2 * count)), mapping

    def _get_values_at(self, ranks: Array) -> Array:
        indices = np.clip(np.rint(ranks).astype(int), 1, len(self.sorted_x)) - 1
        return self.sorted_x[indices]

    def _filter_cuts(self, cuts: Array) -> Array:
        below = self.count_rows_up_to(cuts)
        sizes = np.minimum(below, len(self.sorted_x) - below)
        return np.unique(cuts[sizes >= self.min_segment_size])


def evaluate_curvature(x: Array, knots: Array) -> Array:
    """Return the natural spline's columns, less one for which x itself stands."""
    return natural_spline(x, knots, flat_ends=False)[:, :-1]
