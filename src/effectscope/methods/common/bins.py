"""The bins between an axis's points, as ALE and the M plot use them.

An axis has `n_bins` cells for its bins or levels, and two spare ones after them: the
first for missing numbers, and the second for rows that are left out.
"""

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.support.typing import Array

# Fine enough to place a threshold. Small tables get fewer, so that bins have rows.
DEFAULT_BINS = 40

# Below this, comparing with every edge is up to four times as fast as a binary search,
# whose branches cannot be predicted. The count also fits in a byte.
_MOST_COMPARED = 128


def n_bins(axis: Axis) -> int:
    """How many bins or levels the axis has. A constant number has one bin."""
    if axis.feature.categorical:
        return len(axis.points)
    return max(1, len(axis.points) - 1)


def n_cells(axis: Axis) -> int:
    """The bins and the two spare cells."""
    return n_bins(axis) + 2


def bins_of(axis: Axis, values: Array) -> Array:
    """Each number's cell. A bin is closed on the right."""
    edges = axis.points
    inner = edges[1:-1]
    if len(inner) < _MOST_COMPARED:
        passed = inner[:, None] < values
        bins = passed.view(np.uint8).sum(axis=0, dtype=np.uint8).astype(int)
    else:
        bins = inner.searchsorted(values)
    if axis.notes:  # only edges that the user gave can leave rows out
        outside = (values < edges[0]) | (values > edges[-1])
        bins[outside] = n_bins(axis) + 1
    bins[np.isnan(values)] = n_bins(axis)
    return bins
