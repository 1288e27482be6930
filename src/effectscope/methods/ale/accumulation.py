"""From ALE's sums by cell to a curve or a surface.

Arrays are resamples by cells by outputs. Take three bins whose rows lie mid-bin:

    weight of each bin            2     1     1
    mean local effect (step)      4     0    -4
    accumulated, at the edges  0     4     4     0
    mass, at the edges         1    1.5    1    0.5

The mean by mass is 2.5, so the curve is -2.5, 1.5, 1.5, -2.5.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from effectscope.curves.axes import Axis, midpoints
from effectscope.methods.ale.tallies import Tallies
from effectscope.methods.common.bins import n_bins
from effectscope.stats.sums import means
from effectscope.support.typing import Array

# Of the squared mean: what subtracting it from the mean square leaves of equal values.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Support:
    """The rows under a curve or surface. A curve's missing point is last.

    Attributes:
        counts: The weight in each bin or level.
        mass: The weights of the points that give a mean over the rows.
        nearest: The weight nearest each point.
        heterogeneity: For a curve, the standard deviation of each step's local effects.
    """

    counts: Array
    mass: Array
    nearest: Array
    heterogeneity: Array | None = None


def line(axis: Axis, tallies: Tallies) -> tuple[Array, Support]:
    """The curve, with any missing point last. It averages zero over the rows."""
    size = n_bins(axis)
    points = len(axis.points)
    counts = tallies.weights[:, :size]
    behind = _behind_line(axis, counts)
    n_steps = behind.shape[1]
    steps = means(tallies.sums[:, :n_steps], behind)
    curve = _accumulated(steps, 1)[:, :points]

    mass = _shared(counts, tallies.past[:, :size], 1)[:, :points]
    nearest = _shared(counts[:1], tallies.past_half[:, :size], 1)[:, :points]
    counts = counts[:, :points]
    if axis.missing:
        weight = tallies.weights[:, [size]]
        when_missing = means(tallies.sums[:, [size]], weight)
        if points:  # it was measured from the middle edge
            when_missing += curve[:, [axis.middle]]
        curve = np.hstack([curve, when_missing])
        counts = np.hstack([counts, weight])
        mass = np.hstack([mass, weight])
        nearest = np.hstack([nearest, weight[:1]])

    squares = means(tallies.squares[:, :n_steps], behind[:1])
    spread = _deviation(steps[0], squares[0])[: max(0, points - 1)]
    support = Support(counts[0, :, 0], mass[0, :, 0], nearest[0, :, 0], spread)
    return curve - _mean(curve, mass, 1), support


def weights_of_steps(axis: Axis, tallies: Tallies) -> Array:
    """The weight behind each of a curve's `sums`."""
    behind = _behind_line(axis, tallies.weights[:, : n_bins(axis)])
    weights = tallies.weights.copy()
    weights[:, : behind.shape[1]] = behind
    return weights


def plane(panel: Sequence[Axis], tallies: Tallies) -> tuple[Array, Support]:
    """The accumulated mixed differences, less both main effects and the rows' mean."""
    first, second = panel
    counts = tallies.weights[:, : n_bins(first), : n_bins(second)]
    behind = _behind_steps(first, _behind_steps(second, counts, 2), 1)
    _, first_steps, second_steps, _ = behind.shape
    steps = means(tallies.sums[:, :first_steps, :second_steps], behind)
    steps = _filled(panel, steps, occupied=behind[0, ..., 0] > 0)
    raw = _accumulated(_accumulated(steps, 1), 2)
    surface = raw - _main_effect(panel, raw, counts, along=1, across=2)
    surface -= _main_effect(panel, raw, counts, along=2, across=1)

    rows = len(first.points)
    columns = len(second.points)
    surface = surface[:, :rows, :columns]
    mass = _at_corners(counts, tallies.past)[:, :rows, :columns]
    nearest = _at_corners(counts[:1], tallies.past_half)[:, :rows, :columns]
    support = Support(
        counts=counts[0, :rows, :columns, 0],
        mass=mass[0, ..., 0],
        nearest=nearest[0, ..., 0],
    )
    return surface - _mean(surface, mass, (1, 2)), support


def _main_effect(
    panel: Sequence[Axis], surface: Array, counts: Array, along: int, across: int
) -> Array:
    """The surface's own ALE along one dimension, averaged across the other."""
    axis = panel[along - 1]
    other = panel[across - 1]
    differences = _in_bins(other, np.diff(surface, axis=along), across)
    weights = _behind_steps(axis, counts, along)
    return _accumulated(_mean(differences, weights, across), along)


def _shared(weights: Array, upper: Array, dimension: int) -> Array:
    """From each bin's weight to each point's, when `upper` of it goes to the next."""
    none = _zero_slice(upper, dimension)
    staying = np.concatenate([weights - upper, none], dimension)
    return staying + np.concatenate([none, upper], dimension)


def _at_corners(weights: Array, past: Array) -> Array:
    """From each cell's weight to each point's, shared as in bilinear interpolation."""
    _, rows, columns, _ = weights.shape
    first, second, both = np.split(past[:, :rows, :columns], 3, axis=-1)
    return _shared(_shared(weights, second, 2), _shared(first, both, 2), 1)


def _deviation(mean: Array, mean_square: Array) -> Array:
    variance = mean_square - mean**2
    return np.sqrt(np.where(variance > _ROUNDING * mean**2, variance, 0))


def _filled(panel: Sequence[Axis], steps: Array, occupied: Array) -> Array:
    """Each empty cell takes the nearest occupied one's value."""
    if occupied.all() or not occupied.any():
        return steps
    centres = [_step_centres(axis) for axis in panel]
    cells = np.stack(np.meshgrid(*centres, indexing="ij"), axis=-1)
    _, nearest = KDTree(cells[occupied]).query(cells[~occupied])
    steps[:, ~occupied] = steps[:, occupied][:, nearest]
    return steps


def _step_centres(axis: Axis) -> Array:
    """Where each step lies, in units of the axis's range."""
    places = axis.points
    if len(places) <= 1:
        return np.zeros(1)
    if axis.feature.categorical:
        places = np.arange(len(places))
    return midpoints(places) / np.ptp(places)


def _behind_line(axis: Axis, counts: Array) -> Array:
    """The weight behind each step of a curve."""
    behind = _behind_steps(axis, counts, 1).copy()
    for traced in axis.traced:  # each of the bin's rows takes all of its steps
        behind[:, traced] = behind[:, traced].sum(axis=1, keepdims=True)
    return behind


def _behind_steps(axis: Axis, weights: Array, dimension: int) -> Array:
    """From the weight in each bin or level to that behind each step."""
    if axis.feature.categorical:  # the rows of both its levels take a step
        return _neighbour_sums(weights, dimension)
    return weights


def _in_bins(axis: Axis, values: Array, dimension: int) -> Array:
    """From values at the points to values in the bins or levels."""
    if axis.feature.categorical:
        return values
    return _neighbour_sums(values, dimension) / 2


def _neighbour_sums(values: Array, dimension: int) -> Array:
    return np.delete(values, 0, dimension) + np.delete(values, -1, dimension)


def _accumulated(steps: Array, dimension: int) -> Array:
    start = _zero_slice(steps, dimension)
    return np.concatenate([start, steps.cumsum(dimension)], dimension)


def _zero_slice(like: Array, dimension: int) -> Array:
    shape = list(like.shape)
    shape[dimension] = 1
    return np.zeros(shape)


def _mean(values: Array, weights: Array, over: int | tuple[int, ...]) -> Array:
    sums = (values * weights).sum(over, keepdims=True)
    return means(sums, weights.sum(over, keepdims=True))
