"""A subgroup's ALE, on the bins of all the rows.

Its steps are those of its own rows. To be summed along the axis and centred on the
pooled rows, it also needs steps in the bins where it has no rows:

- Beyond its range it takes the other rows' steps. Those points are not shown.
- In a gap within its range it takes the other rows' step, and adds the difference in
  slope that it has from them on either side.

So where the feature interacts with nothing, every subgroup has the pooled curve.
"""

from dataclasses import replace

import numpy as np

from effectscope.curves.axes import Axis, midpoints
from effectscope.methods.ale.accumulation import Support, line, weights_of_steps
from effectscope.methods.ale.tallies import Tallies
from effectscope.stats.sums import means
from effectscope.support.typing import Array

# Of a bin's weight. What is left of it without a subgroup may be only rounding.
_ROUNDING = 1e-9


def subgroup_line(
    axis: Axis, own: Tallies, pooled: Tallies, due_to_folds: Array | float = 0.0
) -> tuple[Array, Support]:
    """The curve, which is NaN where the subgroup has no rows."""
    sums = own.sums - due_to_folds
    weights = weights_of_steps(axis, own)
    pooled_weights = weights_of_steps(axis, pooled)
    measured = weights[0, :, 0] > 0

    other_weights = pooled_weights - weights
    other_weights[other_weights <= _ROUNDING * pooled_weights] = 0
    other_steps = means(pooled.sums - sums, other_weights)
    steps = np.where(measured[:, None], means(sums, weights), other_steps)
    if not axis.feature.categorical:
        compared = measured & (other_weights[0, :, 0] > 0)
        steps += _across_gaps(axis, steps - other_steps, measured, compared)

    curve, _ = line(axis, pooled._replace(sums=steps * pooled_weights))
    _, support = line(axis, own)
    curve[:, ~_reached(axis, measured, support)] = np.nan

    assert support.heterogeneity is not None
    known = measured[: len(support.heterogeneity), None]
    heterogeneity = np.where(known, support.heterogeneity, np.nan)
    return curve, replace(support, heterogeneity=heterogeneity)


def _across_gaps(axis: Axis, excess: Array, measured: Array, compared: Array) -> Array:
    """By how much the subgroup's steps exceed the others' in the gaps of its range.

    `excess` is known for the steps that are `compared`.
    """
    widths = np.diff(axis.points)
    known = np.flatnonzero(compared[: len(widths)])
    gaps = np.flatnonzero(_spanned(measured[: len(widths)]) & ~measured[: len(widths)])
    filled = np.zeros_like(excess)
    if not len(known) or not len(gaps):
        return filled

    centres = midpoints(axis.points)

    def in_gaps(slopes: Array) -> Array:
        return np.interp(centres[gaps], centres[known], slopes)

    slopes = excess[:, known] / widths[known, None]
    filled[:, gaps] = np.apply_along_axis(in_gaps, 1, slopes) * widths[gaps, None]
    return filled


def _reached(axis: Axis, measured: Array, support: Support) -> Array:
    """Marks the subgroup's own levels, or the edges of the bins within its range."""
    reached = support.nearest > 0
    if not axis.feature.categorical and len(axis.points) > 1:
        inside = np.flatnonzero(_spanned(measured[: len(axis.points) - 1]))
        reached[inside] = True
        reached[inside + 1] = True
    return reached


def _spanned(marks: Array) -> Array:
    """Everything from the first mark to the last."""
    return np.maximum.accumulate(marks) & np.maximum.accumulate(marks[::-1])[::-1]
