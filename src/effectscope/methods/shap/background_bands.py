"""How far a SHAP curve would move if its background were resampled too.

Computing every replicate's values anew would cost too much. But in a random order of
the features, each other feature comes from the background half of the time. So to first
order, resampling the background changes the curve's shape by half as much as it changes
the partial dependence. That matters with groups, of which there may be only a few.
"""

from collections.abc import Sequence

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.curves.smoothers import Smoothed, Smoother
from effectscope.execution.study import Study
from effectscope.methods.pdp import averages
from effectscope.support.typing import Array

_KNOTS = 20  # of a number: few beside the evaluations that SHAP values take


def with_background_resampled(
    study: Study, smoothers: Sequence[Smoother], fits: Sequence[Smoothed]
) -> list[Smoothed]:
    """The fits, with each replicate moved by its own draw of the study's groups."""
    axes = {smoother.axis.feature: smoother.axis for smoother in smoothers}
    shifts = {feature: _shift(study, axis) for feature, axis in axes.items()}
    moved = []
    for smoother, fit in zip(smoothers, fits, strict=True):
        shift = shifts[smoother.axis.feature]
        moved.append(Smoothed(fit.curve + shift, fit.spans, fit.unsmoothed + shift))
    return moved


def _shift(study: Study, axis: Axis) -> Array:
    """Resamples by points by outputs. It averages zero over the rows."""
    knots = axis.points
    if not axis.feature.categorical and len(knots) > _KNOTS:
        knots = knots[np.linspace(0, len(knots) - 1, _KNOTS).astype(int)]
    grid = axis.feature.assign(axis.with_missing(knots, np.nan))
    (curves,) = averages(study, [grid])
    shift = (curves - curves[:1]) / 2

    if len(knots) < len(axis.points):
        at_knots, when_missing = np.split(shift, [len(knots)], axis=1)
        between = np.apply_along_axis(
            lambda values: np.interp(axis.points, knots, values), 1, at_knots
        )
        shift = np.hstack([between, when_missing])
    counts = axis.with_missing(axis.counts, axis.missing)
    return shift - np.average(shift, axis=1, weights=counts, keepdims=True)
