"""The shape within ALE's widest bins: each of a bin's rows takes every step inside it.

Those steps add up to the bin's own, so the rest of the curve keeps its shape.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.data import Change, Feature, Table
from effectscope.engines import Engine
from effectscope.engines.base import weigh
from effectscope.methods.ale.tallies import Tallies
from effectscope.support.typing import Array

# A call reads every column, and a batch changes all of its features in all of its rows.
_BINS_IN_A_CALL = 32


@dataclass(frozen=True)
class WideBin:
    """A traced bin, its `rows` in one block, and the `tallies` of its curve."""

    feature: Feature
    steps: slice
    points: Array
    rows: Array
    tallies: Tallies


def wide_bins(axis: Axis, bins: Array, tallies: Tallies) -> Iterator[WideBin]:
    """The axis's traced bins that hold any of the block's rows."""
    for steps in axis.traced:
        rows = np.flatnonzero((steps.start <= bins) & (bins < steps.stop))
        if len(rows):
            points = axis.points[steps.start : steps.stop + 1]
            yield WideBin(axis.feature, steps, points, rows, tallies)


def trace(engine: Engine, block: Table, bins: Sequence[WideBin]) -> None:
    """Measure the bins' steps anew, and write them into their tallies."""
    by_size = defaultdict(list)
    for wide in bins:
        size = None if engine.slow_to_start else len(wide.points)
        by_size[size].append(wide)
    for alike in by_size.values():
        for first in range(0, len(alike), _BINS_IN_A_CALL):
            _trace_together(engine, block, alike[first : first + _BINS_IN_A_CALL])


def _trace_together(engine: Engine, block: Table, bins: Sequence[WideBin]) -> None:
    """One call for all the bins. Each bin's rows move in its feature."""
    stacked = block.take(np.concatenate([wide.rows for wide in bins]))
    bounds = accumulate((len(wide.rows) for wide in bins), initial=0)
    parts = [slice(first, last) for first, last in pairwise(bounds)]

    changes = _changes(stacked, bins, parts)
    effects = np.diff(engine.changed(stacked, changes), axis=0)
    for wide, part in zip(bins, parts, strict=True):
        rows = stacked.take(part)
        own = effects[: len(wide.points) - 1, part]
        wide.tallies.sums[:, wide.steps] = weigh(rows, own)
        wide.tallies.squares[:, wide.steps] = weigh(rows, own**2)[:1]


def _changes(
    stacked: Table, bins: Sequence[WideBin], parts: Sequence[slice]
) -> list[Change]:
    """The n-th change puts each bin's part of the rows at that bin's n-th point.

    A bin that has run out of points leaves its rows as they are.
    """
    size = max(len(wide.points) for wide in bins)
    stops: dict[Feature, Array] = {}  # points by rows
    for wide, part in zip(bins, parts, strict=True):
        if wide.feature not in stops:
            stops[wide.feature] = np.tile(stacked.values(wide.feature), (size, 1))
        stops[wide.feature][: len(wide.points), part] = wide.points[:, None]

    changes: list[Change] = [{} for _ in range(size)]
    for feature, own in stops.items():
        for change, values in zip(changes, own, strict=True):
            change.update(feature.assign(values))
    return changes
