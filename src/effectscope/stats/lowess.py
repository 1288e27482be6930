"""LOWESS from partial sums, so that row blocks and replicates share one path.

`cuts` divides the axis into cells, `moments` sums a block of rows within them, and
`fit` turns the added sums into curves. Rows of one cell share a tricube weight, so the
fit is exact where each cell is one value.

The moments are one array, of terms by cells by resamples. With d a row's offset from
its cell's centre, as a share of the axis's length, the terms are the sums of::

    rows, mass, 1, d, d squared, each output's y, each output's d times y

`rows` counts the rows, and all else is weighted. The terms from 1 on are those of the
regressions, and are weighted by any robustness as well.

References
----------
Cleveland (1979). Robust locally weighted regression and smoothing scatterplots. Journal
of the American Statistical Association 74(368).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from effectscope.stats.quantiles import median
from effectscope.stats.sums import sum_by_cell
from effectscope.support.typing import Array

# Places among the terms of the moments.
_ROWS, _MASS, _ONE, _D, _D_SQUARED, _FIRST_Y = range(6)

# Even the narrow span's window then covers dozens of cells.
_MOST_CELLS = 1000

# The default span, which keeps a jump in place, unless its window has too few rows.
_NARROW_SPAN = 0.05
_FEWEST_WINDOW_ROWS = 8

# Where spans are compared. The ends are left out, as every span is rough there.
_PILOT_QUANTILES = np.linspace(0.03, 0.97, 95)

# A default window ends up with its point within this many standard deviations of its
# rows' mean. At the end of evenly spread rows it lies at 1.5.
_MAX_POINT_DISTANCE = 2
_SHRINK_FACTOR = 0.8

# How much a window is widened, to measure how the curve depends on its width.
_STRETCH = 1.1

# Cleveland's: a residual of this many times the median one gets no weight.
_OUTLIER_RESIDUALS = 6

# Of the mean absolute y. A smaller scale of residuals is rounding noise.
_EXACT_FIT = 1e-7

# Not zero, so that a window that holds only outliers falls back on its plain fit.
_LEAST_ROBUSTNESS = 1e-14

# In squared radii. A window whose x varies less holds one value, and gets no slope.
_LEAST_VARIANCE = 1e-10

# Tricube weights vanish at the radius, so a window that one tied value fills has to
# reach just beyond that value.
_JUST_BEYOND = 1.001

# Slack, so that rounding cannot pass over an exact tie: in a share of the mass, in a
# number of rows, and in a curve's size.
_SHARE_SLACK = 1e-12
_ROW_SLACK = 1e-10
_CURVE_SLACK = 1e-9


class _WideSpan(NamedTuple):
    """A span, and how far its curve may lie from the narrow one. See `default_span`."""

    span: float
    largest_gap: float
    typical_gap: float


_WIDE_SPANS = (
    _WideSpan(0.4, largest_gap=0.75, typical_gap=8),
    _WideSpan(0.2, largest_gap=0.55, typical_gap=4),
)


class Cells(NamedTuple):
    """Stretches of the axis: the limits between them, and a central value in each."""

    limits: Array
    centres: Array


class Curves(NamedTuple):
    """The fitted values, as resamples by points by outputs, and the span used."""

    values: Array
    span: float


def cuts(x: Array, weights: Array | None = None) -> Cells:
    """Cells for finite `x`: one for each value if those are few, else by quantile."""
    values, mass = _distinct(np.asarray(x, dtype=float), weights)
    if len(values) <= _MOST_CELLS:
        return Cells(limits=values[:-1] + np.diff(values) / 2, centres=values)

    # Cosine spacing makes the cells finer in the tails, where values lie far apart.
    shares = (1 - np.cos(np.pi * np.arange(_MOST_CELLS) / _MOST_CELLS)) / 2
    running = np.cumsum(mass)
    starts = np.searchsorted(running, shares * running[-1], side="right")

    # A value that fills a cell shares it with no other.
    tied = starts[1:][np.diff(starts) == 0]
    starts = np.union1d(starts, np.minimum(tied + 1, len(values) - 1))

    # Means are taken from each cell's first value, so that a large x keeps its digits.
    firsts = values[starts]
    sizes = np.diff(starts, append=len(values))
    offsets = values - np.repeat(firsts, sizes)
    summed_offsets = np.add.reduceat(mass * offsets, starts)
    centres = firsts + summed_offsets / np.add.reduceat(mass, starts)

    previous = values[starts[1:] - 1]
    limits = firsts[1:] - (firsts[1:] - previous) / 2
    return Cells(limits, centres)


def moments(
    cells: Cells, x: Array, y: Array, weights: Array, robustness: Array | None = None
) -> Array:
    """A block's sums, to be added to other blocks': terms by cells by resamples.

    Parameters
    ----------
    cells : Cells
        The same for every block.
    x : ndarray
        Each row's finite value.
    y : ndarray
        Rows by outputs.
    weights : ndarray
        Rows by resamples: the case weights, then each replicate's.
    robustness : ndarray, optional
        Weighs a row in the regressions, but not in the size of their windows.
    """
    cell = np.searchsorted(cells.limits, x)
    d = (x - cells.centres[cell]) / _length(cells.centres)
    ones = np.ones(len(x))
    regression_terms = [ones, d, d * d, *y.T, *(d * y.T)]

    n_cells = len(cells.centres)
    sums = np.empty((_ONE + len(regression_terms), n_cells, weights.shape[1]))
    sums[_ROWS] = np.bincount(cell, weights[:, 0] > 0, n_cells)[:, None]
    sums[_MASS] = sum_by_cell(cell, n_cells, weights)
    for place, term in enumerate(regression_terms, start=_ONE):
        if robustness is not None:
            term = term * robustness
        sums[place] = sum_by_cell(cell, n_cells, weights, term)
    return sums


def each_output(moments: Array) -> Iterator[Array]:
    """The moments of several outputs as those of each alone, one at a time."""
    for y, dy in zip(*_output_terms(moments), strict=True):
        yield moments[[*range(_FIRST_Y), y, dy]]


def fit(
    cells: Cells,
    moments: Array,
    at: Array,
    span: float | None = None,
    *,
    shrink_tails: bool = False,
) -> Curves:
    """The curves at the points `at`, from the moments of all the rows.

    At each point a line is fitted to the nearest share `span` of the rows, with tricube
    weights. Replicates are NaN where they have no row in the full sample's window.
    Outputs share one span. `shrink_tails` narrows the windows in sparse tails.

    Examples
    --------
    >>> x = np.arange(10.0)
    >>> cells = cuts(x)
    >>> sums = moments(cells, x, y=2 * x[:, None], weights=np.ones((10, 1)))
    >>> fit(cells, sums, at=np.array([2.5, 7.0]), span=0.5).values[0, :, 0]
    array([ 5., 14.])
    """
    if span is None:
        span = default_span(cells, moments)
    at = np.asarray(at, dtype=float)

    n_rows = _count_rows(moments)
    window_rows = max(2, np.floor(span * n_rows + _ROW_SLACK))  # a line needs two
    share = min(1, window_rows / n_rows)
    mass = moments[_MASS, :, 0]
    radii = _radii(cells.centres, mass, at, share)
    # A line through distant rows would only extrapolate their trend to the point.
    far = np.arange(len(at) if shrink_tails else 0)
    while (
        len(far) and (share := share * _SHRINK_FACTOR) * n_rows >= _FEWEST_WINDOW_ROWS
    ):
        far = far[_is_extrapolated(cells.centres, mass, at[far], radii[far])]
        radii[far] = _radii(cells.centres, mass, at[far], share)

    curves = _local_lines(cells.centres, moments, at, radii)
    if len(curves) > 1:
        curves[1:] += _window_shifts(cells.centres, moments, at, radii, curves[0])
    return Curves(curves, span)


def default_span(cells: Cells, moments: Array) -> float:
    """0.05, which keeps a jump in place, or 0.2 or 0.4 if that only removes noise.

    A wide span is taken where its curve stays near the narrow one in two ways:

    - Their largest gap is small beside the curve's standard deviation. That keeps out
      a large jump.
    - Their root mean square gap is small beside the curve's noise, measured as the
      median change from doubling the narrow span. That keeps out a clean bend or jump.
    """
    narrow = max(_NARROW_SPAN, _FEWEST_WINDOW_ROWS / _count_rows(moments))
    narrow = float(min(1, narrow))
    running = np.cumsum(moments[_MASS, :, 0])
    wanted = (_PILOT_QUANTILES - _SHARE_SLACK) * running[-1]
    at = cells.centres[np.searchsorted(running, wanted)]

    def pilot(span: float) -> Array:
        return fit(cells, moments[..., :1], at, span).values[0]

    curve = pilot(narrow)
    noise = np.median(np.abs(curve - pilot(2 * narrow)), axis=0)
    noise = noise - _CURVE_SLACK * _root_mean_square(curve)
    for wide in _WIDE_SPANS:
        if wide.span <= narrow:
            continue
        gap = curve - pilot(wide.span)
        never_far = np.all(np.abs(gap) <= wide.largest_gap * curve.std(axis=0))
        mostly_noise = np.all(_root_mean_square(gap) < wide.typical_gap * noise)
        if never_far and mostly_noise:
            return wide.span
    return narrow


def robust_weights(
    x: Array, y: Array, weights: Array | None, span: float | None, passes: int
) -> Array:
    """Each row's bisquare weight after `passes` fits of one output, for `moments`.

    Robust passes follow the bulk of skewed values rather than their mean. They stop
    once the median residual is about zero, where the weights would be rounding noise.
    """
    if weights is None:
        weights = np.ones(len(x))
    cells = cuts(x, weights)
    at = np.union1d(cells.centres, [x.min(), x.max()])

    robustness = np.ones(len(x))
    for _ in range(passes):
        sums = moments(cells, x, y[:, None], weights[:, None], robustness)
        curve = fit(cells, sums, at, span, shrink_tails=span is None).values[0, :, 0]
        residuals = np.abs(y - np.interp(x, at, curve))
        scale = _OUTLIER_RESIDUALS * median(residuals, weights)
        if scale <= _EXACT_FIT * np.average(np.abs(y), weights=weights):
            break
        bisquare = (1 - np.minimum(residuals / scale, 1) ** 2) ** 2
        robustness = np.maximum(bisquare, _LEAST_ROBUSTNESS)
    return robustness


def _distinct(x: Array, weights: Array | None) -> tuple[Array, Array]:
    """The values that carry weight, and how much."""
    if weights is None or np.all(weights == 1):
        return np.unique(x, return_counts=True)
    carries = weights > 0
    values, places = np.unique(x[carries], return_inverse=True)
    return values, np.bincount(places, weights[carries])


def _output_terms(moments: Array) -> list[Array]:
    """The places among the terms of each output's y, and of each d times y."""
    return np.split(np.arange(_FIRST_Y, len(moments)), 2)


def _count_rows(moments: Array) -> float:
    """Whole-number weights count as repeated rows."""
    mass = moments[_MASS, :, 0]
    if np.all(mass == np.round(mass)):
        return float(mass.sum())
    return float(moments[_ROWS, :, 0].sum())


def _length(centres: Array) -> float:
    """The axis's length. Offsets in this unit can be squared, whatever x's size."""
    return float(np.ptp(centres)) or 1.0


def _root_mean_square(values: Array) -> Array:
    return np.sqrt(np.mean(values**2, axis=0))


def _radii(centres: Array, mass: Array, at: Array, share: float) -> Array:
    """How far from each point one must reach to hold `share` of the mass."""
    centres = centres[mass > 0]
    running = np.cumsum(np.append(0, mass[mass > 0]))

    # The shortest window that starts at each cell, where there is one.
    wanted = running[:-1] + (share - _SHARE_SLACK) * running[-1]
    ends = np.searchsorted(running[1:], wanted)
    complete = ends < len(centres)
    left = centres[complete]
    right = centres[ends[complete]]

    # The best for a point is one of the two whose middles lie on either side of it.
    windows = _neighbours(left + (right - left) / 2, at)
    radii = np.maximum(at - left[windows], right[windows] - at).min(axis=0)

    nearest = np.abs(centres[_neighbours(centres, at)] - at).min(axis=0)
    radii = np.maximum(radii, _JUST_BEYOND * nearest)

    # Offsets will be divided by the radius twice, which must not overflow.
    least = max(1e-100 * _length(centres), np.finfo(float).tiny)
    return np.maximum(radii, least)


def _is_extrapolated(centres: Array, mass: Array, at: Array, radii: Array) -> Array:
    """Mark the points that lie outside the bulk of their windows' weighted rows."""
    u, tricube = _weigh_cells(centres, at, radii)
    weighted_u = tricube * u
    weight, sum_u, sum_uu = tricube @ mass, weighted_u @ mass, weighted_u * u @ mass
    return sum_u**2 > _MAX_POINT_DISTANCE**2 * (weight * sum_uu - sum_u**2)


def _weigh_cells(centres: Array, at: Array, radii: Array) -> tuple[Array, Array]:
    """Return each cell's offset from each point, in radii, and its tricube weight."""
    u = np.clip((centres - at[:, None]) / radii[:, None], -1, 1)
    tricube = 1 - np.abs(u * u * u)
    tricube *= tricube * tricube
    return u, tricube


def _neighbours(ascending: Array, at: Array) -> Array:
    """The positions on either side of each point: 2 by points."""
    after = np.searchsorted(ascending, at)
    return np.clip([after - 1, after], 0, len(ascending) - 1)


def _window_shifts(
    centres: Array, moments: Array, at: Array, radii: Array, curve: Array
) -> Array:
    """How each replicate's curve would move, to first order, with windows of its own.

    One with more of its rows in a window would narrow it in proportion. Beside a jump
    that is most of the error.
    """
    in_window = np.abs(centres - at[:, None]) <= radii[:, None]
    totals = moments[_MASS].sum(axis=0).clip(1e-300)  # a replicate may have no rows
    shares = in_window @ moments[_MASS] / totals
    widening = (1 - shares[:, 1:] / shares[:, :1]).T

    wider = _local_lines(centres, moments[..., :1], at, radii * _STRETCH)
    return widening[..., None] * (wider - curve) / np.log(_STRETCH)


def _local_lines(centres: Array, moments: Array, at: Array, radii: Array) -> Array:
    """Each window's weighted least-squares line, at the window's own point.

    A row's offset from the point, in radii, is its cell's offset u plus its own d. So
    the sums that a line needs follow from the moments, times powers of u.
    """
    u, tricube = _weigh_cells(centres, at, radii)

    # Each is terms by points by resamples, for the regressions' terms alone.
    plain = tricube @ moments[_ONE:]
    times_u = (tricube * u) @ moments[_ONE:]
    weight, sum_d, sum_dd = plain[:3]
    sum_u, sum_ud = times_u[:2]
    sum_uu = (tricube * u * u) @ moments[_ONE]
    sum_y, sum_dy = np.split(plain[3:], 2)
    sum_uy, _ = np.split(times_u[3:], 2)

    radii = radii[:, None] / _length(centres)  # in the unit of d
    with np.errstate(invalid="ignore", divide="ignore"):
        mean_x = (sum_u + sum_d / radii) / weight
        mean_xx = (sum_uu + (2 * sum_ud + sum_dd / radii) / radii) / weight
        mean_y = sum_y / weight
        mean_xy = (sum_uy + sum_dy / radii) / weight
        variance = mean_xx - mean_x**2
        covariance = mean_xy - mean_x * mean_y
        slope = np.where(variance > _LEAST_VARIANCE, covariance / variance, 0)
    return (mean_y - slope * mean_x).T
