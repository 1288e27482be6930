"""ALE's local effects: each row moved across its bin, or to the levels beside its own.

With bin edges 0, 10 and 20, rows move like this:

    value   bin       stops       past
    4       0         0, 10       0.4
    20      1         10, 20      1
    NaN     missing   10, NaN     0

A row of level B, among A, B and C, has the stops A, B, C and so measures two steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.data import Change, Table
from effectscope.engines import Engine
from effectscope.methods.common.bins import bins_of, n_bins
from effectscope.support.typing import Array


@dataclass(frozen=True)
class Moves:
    """How a block's rows move along one axis.

    Attributes:
        bins: Each row's cell: its bin or level, or else a spare cell.
        stops: The values that each row takes, in order.
        steps: For each move between two stops, the step of the axis that it measures,
            numbered like `bins`.
        past: How far each row lies across its bin, from 0 to 1.
    """

    bins: Array
    stops: list[Array]
    steps: list[Array]
    past: Array


@dataclass(frozen=True)
class LocalEffects:
    """What happens to a block's rows in one panel.

    Attributes:
        moves: Those along each of the panel's axes.
        effects: The change in output, as moves by rows by outputs. For a pair it is
            the mixed difference, for each combination of the two axes' moves.
    """

    moves: list[Moves]
    effects: Array


def n_stops(axis: Axis) -> int:
    """How many values each row takes along the axis."""
    return 3 if axis.feature.categorical else 2


def local_effects(
    engine: Engine, block: Table, axes: Sequence[Sequence[Axis]]
) -> list[LocalEffects]:
    """Each panel's local effects, from one question to the engine."""
    moves = []
    changes = []
    for panel in axes:
        own = [_moves(axis, block) for axis in panel]
        moves.append(own)
        changes += _corners(panel, own)
    outputs = engine.changed(block, changes)

    found = []
    first = 0
    for own in moves:
        shape = [len(move.stops) for move in own]
        last = first + prod(shape)
        effects = outputs[first:last].reshape(*shape, len(block), engine.outputs)
        for dimension in range(len(own)):
            effects = np.diff(effects, axis=dimension)
        found.append(LocalEffects(own, effects.reshape(-1, *outputs.shape[1:])))
        first = last
    return found


def _moves(axis: Axis, block: Table) -> Moves:
    values = block.values(axis.feature)
    if axis.feature.categorical:
        return _to_neighbouring_levels(axis, values)
    return _across_bins(axis, values)


def _to_neighbouring_levels(axis: Axis, values: Array) -> Moves:
    size = n_bins(axis)
    left_out = size + 1
    levels = axis.nearest(values)
    stops = [axis.points.take(levels + shift, mode="clip") for shift in (-1, 0, 1)]
    steps = []
    for step in (levels - 1, levels):
        exists = (step >= 0) & (step < size - 1) & (levels < size)
        steps.append(np.where(exists, step, left_out))
    return Moves(levels, stops, steps, past=np.zeros(len(levels)))


def _across_bins(axis: Axis, values: Array) -> Moves:
    bins = bins_of(axis, values)
    edges = axis.points
    if len(edges) == 0:
        edges = np.array([np.nan])
    if len(edges) == 1:
        edges = edges.repeat(2)

    # A missing value moves from the middle edge to NaN. A row left out stays there.
    middle = edges[axis.middle]
    low = np.append(edges[:-1], [middle, middle]).take(bins)
    high = np.append(edges[1:], [np.nan, middle]).take(bins)
    with np.errstate(invalid="ignore", divide="ignore"):
        past = (values - low) / (high - low)
    # fmax also turns NaN to 0, for a missing value or a bin without width.
    past = np.minimum(np.fmax(past, 0), 1)
    return Moves(bins, stops=[low, high], steps=[bins], past=past)


def _corners(panel: Sequence[Axis], moves: Sequence[Moves]) -> list[Change]:
    """One change for each combination of the axes' stops."""
    corners = []
    for stops in product(*(move.stops for move in moves)):
        corner: Change = {}
        for axis, stop in zip(panel, stops, strict=True):
            corner |= axis.feature.assign(stop)
        corners.append(corner)
    return corners
