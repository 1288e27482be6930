"""Two detectors: where a curve crosses its baseline, and where its band is clear of it.

Places are the floats of `Positions`.
"""

from typing import NamedTuple

import numpy as np

from effectscope.curves.matching import Intervals, intervals, match_replicates
from effectscope.curves.records import Curve
from effectscope.curves.traces import Trace
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.crossings import (
    Crossings,
    lasting,
    sign_changes,
    stretches,
    sweep,
)
from effectscope.stats.lingering import Threshold, departures
from effectscope.support.typing import Array

# What a model fits to pure noise, in standard errors of the output's mean.
_NOISE_AREA = 0.6  # the area of one stretch between crossings
_NOISE_SWEEP = 2.5  # the sweep of a whole curve
_MOST_WEAK_SHARE = 0.075  # or else, with few rows, real effects would count as weak

_BIN_BLUR = 0.5  # of a bin: a jump may lie anywhere within it
_SPAN_BLUR = 0.25  # of a LOWESS window
_WIDEST_SPAN_AT_A_JUMP = 0.1  # a default span that is wider saw no jump


class Thresholds(NamedTuple):
    """Where a curve crosses its baseline.

    `lingers` has the start and end of any stretch near zero around each, or NaN.
    `weak` says that fitted noise could give such a curve.
    """

    at: Array
    up: Array
    lingers: Array
    weak: bool
    intervals: Intervals | None = None


class Ranges(NamedTuple):
    """Stretches in ascending order, and whether the band lies above on each."""

    starts: Array
    ends: Array
    above: Array


def find_thresholds(
    trace: Trace, *, training_rows: int, every_crossing: bool, bands: Bootstrap | None
) -> Thresholds:
    """The crossings that last, or else every one, with intervals from any bands."""
    positions = trace.positions
    noise = _NOISE_AREA * trace.spread / np.sqrt(training_rows)

    def described(values: Array) -> list[Threshold]:
        centred = trace.centred(values)
        if every_crossing:
            changes = sign_changes(positions.grid, centred)
            return [Threshold(*own) for own in zip(*changes, strict=True)]
        changes = lasting(positions.grid, centred, positions.mass, noise)
        return departures(positions.grid, centred, positions.mass, changes)

    def detect(values: Array) -> Crossings:
        return _crossings(described(values))

    estimates = described(trace.estimate)
    found = _crossings(estimates)
    at = found.at
    lingers = np.reshape(
        [(own.linger_start, own.linger_end) for own in estimates], (-1, 2)
    )
    weak = is_weak(trace, training_rows)

    replicates = trace.curve.replicates
    if bands is None or replicates is None or not len(at):
        return Thresholds(at, found.up, lingers, weak)
    places = match_replicates(found, detect, trace.of_output(replicates))
    blur = _blur(trace, every_crossing)
    limits = intervals(at, places, bands, positions, blur)
    return Thresholds(at, found.up, lingers, weak, limits)


def is_weak(trace: Trace, training_rows: int) -> bool:
    """Whether the whole curve is no larger than fitted noise often is."""
    size = sweep(trace.centred(trace.estimate), trace.positions.mass)
    return bool(size <= weak_share(training_rows) * trace.spread)


def find_ranges(trace: Trace) -> Ranges:
    """The stretches over which the whole band lies on one side of the baseline."""
    curve = trace.curve
    assert curve.lower is not None
    assert curve.upper is not None
    positions = trace.positions
    baseline = trace.baseline(trace.estimate)
    above = stretches(positions.x, trace.less(trace.of_output(curve.lower), baseline))
    below = stretches(positions.x, -trace.less(trace.of_output(curve.upper), baseline))
    starts, ends = np.concatenate([above, below]).T

    # A stretch runs from a held value to a held value. One inside a gap holds no row.
    starts = positions.gaps.ceil(starts)
    ends = positions.gaps.floor(ends)
    order = np.argsort(starts)
    order = order[starts[order] <= ends[order]]
    return Ranges(starts[order], ends[order], above=order < len(above))


def has_order(curve: Curve) -> bool:
    """Whether the curve runs along an axis, so that it has places between points."""
    return curve.kind != "nominal" and len(curve.x) > 1


def has_two_values(curve: Curve) -> bool:
    """A curve through two values crosses its mean there, whatever the model does."""
    if curve.distribution is None:
        return len(curve.x) <= 2
    n_values = curve.distribution.n_values
    return n_values is not None and n_values <= 2


def weak_share(rows: int) -> float:
    """The sweep, in standard deviations of the output, that noise commonly reaches."""
    return min(_MOST_WEAK_SHARE, _NOISE_SWEEP / np.sqrt(rows))


def _crossings(found: list[Threshold]) -> Crossings:
    at = np.array([own.at for own in found], dtype=float)
    return Crossings(at, np.array([own.up for own in found], dtype=bool))


def _blur(trace: Trace, every_crossing: bool) -> float:
    """The share of rows by which smoothing or binning may have shifted a crossing."""
    curve = trace.curve
    if curve.span is not None:
        span = np.ravel(curve.span)[trace.output]
        if not every_crossing:
            span = min(span, _WIDEST_SPAN_AT_A_JUMP)
        return _SPAN_BLUR * span
    if curve.kind == "ordered":
        return 0
    return _BIN_BLUR / len(curve.x)
