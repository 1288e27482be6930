"""The detector of landmarks: where a curve jumps or changes slope.

Places are the floats of `Positions`.
"""

from typing import NamedTuple

import numpy as np

from effectscope.curves.axes import midpoints
from effectscope.curves.matching import Intervals, intervals
from effectscope.curves.traces import Trace
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.crossings import Crossings, matched
from effectscope.stats.landmarks import Detector, Landmark
from effectscope.support.typing import Array


class Landmarks(NamedTuple):
    """A curve's landmarks in ascending order, with intervals from any bands."""

    found: list[Landmark]
    intervals: Intervals | None = None


class _Means(NamedTuple):
    """A curve before any smoothing, at those of its points that have rows."""

    x: Array
    mass: Array
    estimate: Array
    replicates: Array | None


def find_landmarks(trace: Trace, bands: Bootstrap | None = None) -> Landmarks:
    means = _unsmoothed(trace)
    if len(means.x) < 2:
        return Landmarks([])
    replicates = means.replicates if bands else None
    found, *others = Detector(means.x, means.mass).find(means.estimate, replicates)
    sharpened = [_sharpened(landmark, trace, means.x) for landmark in found]
    if bands is None or not others or not found:
        return Landmarks(sharpened)

    places = np.array([matched(_sorts(found), _sorts(own)) for own in others])
    at = np.array([landmark.at for landmark in sharpened])
    limits = intervals(at, places, bands, trace.positions, blur=0)
    # Each replicate places a landmark only to within the curve's own points.
    before = np.maximum(means.x.searchsorted(limits.lower) - 1, 0)
    after = np.minimum(means.x.searchsorted(limits.upper, "right"), len(means.x) - 1)
    lower = np.where(np.isin(limits.lower, means.x), limits.lower, means.x[before])
    upper = np.where(np.isin(limits.upper, means.x), limits.upper, means.x[after])
    seen = limits.stability > 0
    lower, upper = np.where(seen, [lower, upper], np.nan)
    return Landmarks(sharpened, Intervals(lower, upper, limits.stability))


def _sorts(found: list[Landmark]) -> Crossings:
    """The landmarks as `matched` takes them, each with its sort for a direction."""
    at = np.array([landmark.at for landmark in found])
    return Crossings(at, np.array([landmark.sort for landmark in found]))


def _unsmoothed(trace: Trace) -> _Means:
    """Smoothing would make a slope of a jump, so SHAP values give their plain means."""
    curve = trace.curve
    x = trace.positions.x
    mass = trace.positions.point_counts
    estimate = trace.estimate
    replicates = None
    if curve.replicates is not None:
        replicates = trace.of_output(curve.replicates)

    if curve.unsmoothed is not None:
        estimate, replicates = np.split(trace.of_output(curve.unsmoothed), [1])
        estimate = estimate[0]
    elif rows := _rows(trace):
        cells = midpoints(x).searchsorted(rows.x)
        with np.errstate(invalid="ignore"):
            sums = np.bincount(cells, rows.values, len(x))
            estimate = sums / np.bincount(cells, minlength=len(x))

    kept = (mass > 0) & np.isfinite(estimate)
    if replicates is not None:
        replicates = np.where(np.isnan(replicates), estimate, replicates)[:, kept]
    # A curve that is flat but for rounding must not be magnified.
    flattened = trace.less(estimate[kept], estimate[kept][:1].sum())
    return _Means(x[kept], mass[kept], flattened, replicates)


class _Rows(NamedTuple):
    x: Array
    values: Array


def _rows(trace: Trace) -> _Rows | None:
    """Each row's place and SHAP value, where a number's curve has them."""
    points = trace.curve.points
    if points is None or trace.curve.kind == "ordered":
        return None
    x = trace.positions.floats(points.x)
    known = np.isfinite(x)
    return _Rows(x[known], trace.of_output(points.values)[known])


def _sharpened(landmark: Landmark, trace: Trace, x: Array) -> Landmark:
    """A step, moved to between the two rows at which their SHAP values jump."""
    rows = _rows(trace) if landmark.kind == "step" else None
    if rows is None:
        return landmark
    after = int(x.searchsorted(landmark.at))
    near = (rows.x >= x[max(after - 2, 0)]) & (rows.x <= x[min(after + 1, len(x) - 1)])
    held, places = np.unique(rows.x[near], return_inverse=True)
    if len(held) < 2 or np.isin(held, x).all():  # the points are the rows' own values
        return landmark
    values = rows.values[near] - rows.values[near].mean()
    below = np.cumsum(np.bincount(places))[:-1]
    shortfall = -np.sign(landmark.size) * np.cumsum(np.bincount(places, values))[:-1]
    last = np.argmax(shortfall / np.sqrt(below * (len(values) - below)))
    return landmark._replace(at=float(held[last : last + 2].mean()))
