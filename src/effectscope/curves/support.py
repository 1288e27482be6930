"""How many independent units lie behind each point of a curve."""

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.data import Table
from effectscope.stats.resampling import effective_count
from effectscope.support.streams import stream
from effectscope.support.typing import Array

# Groups are counted among at most these rows. Thousands of them stretch no band.
_COUNTED_ROWS = 20_000


def units_behind(
    table: Table, rows: int, axis: Axis | None = None, shares: Array | float = 1.0
) -> Array | float:
    """The rows that each point rests on, or the groups where the table has those.

    `shares` is each point's share of all the `rows`, as a column, or 1 for all.
    """
    if table.groups is None:
        return shares * rows
    if axis is None or np.ndim(shares) == 0:
        return effective_count(table.groups, table.weights)

    # A feature of the groups puts few of them at a point, and one of the rows, most.
    table = table.sample(_COUNTED_ROWS, stream(0, "counted groups"))
    assert table.groups is not None
    values = table.values(axis.feature)
    weights = table.resamples[:, 0]
    points = axis.with_missing(axis.points, np.nan)
    counts = []
    for point, share in zip(points, np.ravel(shares), strict=True):
        if np.isnan(point):
            near = np.isnan(values)
        elif axis.feature.categorical:
            near = values == point
        else:
            near = _nearest(values, point, share)
        counts.append(effective_count(table.groups[near], weights[near]))
    return np.array(counts)[:, None]


def _nearest(values: Array, point: float, share: float) -> Array:
    """Marks the share of the values nearest the point, and any tied with them."""
    distances = np.abs(values - point)
    last = np.clip(round(share * len(values)), 1, len(values)) - 1
    farthest = np.partition(np.nan_to_num(distances, nan=np.inf), last)[last]
    return distances <= farthest
