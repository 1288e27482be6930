"""How bin edges and grid points are spaced along a column of numbers.

Quantiles alone leave a long tail in one bin, and even steps alone leave the bulk of
the rows in one. The defaults heed both.
"""

import statistics
from collections.abc import Callable, Sequence

import numpy as np

from effectscope.stats.quantiles import Sorted
from effectscope.support.typing import Array

type Snap = Callable[[Array], Array]  # to values that the column can hold

_ROWS_IN_A_BIN = 5
_ROWS_IN_A_HALF = 20  # a wide bin's step is large, and so is its noise
# In even shares of the axis. It is over 1, so that chance alone seldom cuts a bin.
_WIDEST = 1.25
_WIDENING = 4  # from one bin to the next: keeps detail where a tail begins

_TRACED_WIDTH = 0.2  # of the axis; a normal column's outer bins are mostly narrower
_TRACING_BUDGET = 0.5  # evaluations for each row of the table, beside ALE's own two
_MOST_TRACED_POINTS = 40  # in one bin: as fine as a whole curve

_GRID_REACH = (0.005, 0.995)  # into the tails, but short of a stray value
_MARKS = 200  # enough to follow a distribution at any usual size of grid
_NEARLY_NONE = 0.1  # of the marks: too few to show where the other values lie


def bin_edges(column: Sorted, bins: int | None, default: int) -> Array:
    """Quantiles for the number of bins asked for. By default, wide bins are halved."""
    if bins:
        return _quantile_edges(column, bins)
    count = int(np.clip(column.rows // _ROWS_IN_A_BIN, 2, default))
    edges = _quantile_edges(column, count)
    widest = _WIDEST * np.ptp(edges) / count
    while len(edges) > 1:
        wide = _wide_bins(edges, widest)
        cuts = _halving_cuts(column, edges[wide], edges[wide + 1])
        if not len(cuts):
            break
        edges = np.union1d(edges, cuts)
    return edges


def tracing_points(column: Sorted, edges: Array, snap: Snap) -> Array:
    """Points inside the bins that are still wide, through which to move their rows."""
    widths = np.diff(edges)
    wide = np.flatnonzero(widths > _TRACED_WIDTH * np.ptp(edges))
    # Where every value is an edge, the column may have no meaning between them.
    if not len(wide) or len(column.distinct) == len(edges):
        return np.empty(0)
    shares = column.between(edges[1:-1]) / column.weight
    affordable = _TRACING_BUDGET / len(wide) / shares[wide]
    inner = affordable - 2  # the bin's own edges are evaluated again
    counts = np.clip(inner, 0, _MOST_TRACED_POINTS).astype(int)
    usual_width = _median(widths)
    points = []
    for place, count in zip(wide, counts, strict=True):
        near, far = edges[place : place + 2]
        if place < len(widths) // 2:
            near, far = far, near
        points.append(_outwards(near, far, usual_width, count))
    return np.setdiff1d(snap(np.concatenate(points)), edges)


def even_grid(
    column: Sorted, count: int, percentiles: Sequence[float], snap: Snap
) -> Array:
    """Even steps between two percentiles."""
    marks = _quantiles(column, np.array(percentiles))
    return np.unique(snap(np.linspace(marks[0], marks[-1], count)))


def following_grid(column: Sorted, count: int, snap: Snap) -> Array:
    """Points that reach into both tails, and lie closer where the rows do."""
    marks = _quantiles(column, np.linspace(*_GRID_REACH, _MARKS))
    points = snap(_along(marks, count))
    # Rounding must not pull an end inwards.
    values = column.values
    if points[0] > marks[0]:
        points[0] = values[values.searchsorted(marks[0], side="right") - 1]
    if points[-1] < marks[-1]:
        points[-1] = values[values.searchsorted(marks[-1])]
    return np.unique(points)


def _quantile_edges(column: Sorted, count: int) -> Array:
    """The minimum and the inverted-CDF quantiles.

    Where ties swallow most bins, the other values get them.
    """
    quantiles = column.inverted(np.arange(count + 1), count)
    edges, repeats = np.unique(quantiles, return_counts=True)
    if 2 * (len(edges) - 1) >= count:
        return edges
    if len(column.distinct) <= count + 1:
        return column.distinct
    rest = column.without(edges[repeats > 1])
    lost = max(3, count + 1 - len(edges))
    spare = int(np.clip(rest.rows // _ROWS_IN_A_BIN, 3, lost))
    return np.union1d(edges, rest.inverted(np.arange(1, spare + 1), spare))


def _wide_bins(edges: Array, widest: float) -> Array:
    """Those over `widest`, or far wider than both a neighbour and the usual bin."""
    widths = np.diff(edges)
    padded = np.concatenate([[np.inf], widths, [np.inf]])
    neighbour = np.minimum(padded[:-2], padded[2:])
    allowed = _WIDENING * np.maximum(neighbour, _median(widths))
    return np.flatnonzero(widths > np.minimum(allowed, widest))


def _median(widths: Array) -> float:
    """Of so few numbers, numpy's takes ten times as long."""
    return statistics.median(widths.tolist())


def _halving_cuts(column: Sorted, low: Array, high: Array) -> Array:
    """In each bin, the value nearest its middle that leaves rows on both sides."""
    first = column.ranks(low) + _ROWS_IN_A_HALF
    last = column.ranks(high) - _ROWS_IN_A_HALF
    middle = column.ranks(low + (high - low) / 2)
    ranks = np.minimum(np.maximum(middle, first), last)
    cuts = column.inverted(np.maximum(ranks, 0), column.rows)
    reached = column.ranks(cuts)
    return cuts[(first <= reached) & (reached <= last)]


def _outwards(near: float, far: float, first_step: float, count: int) -> Array:
    """Points strictly between two values, closer together at the near one."""
    width = abs(far - near)
    # Rounded up, so that the points that a report shows do not give away an extreme.
    reach = 2 ** np.ceil(np.log2(width))
    distances = np.geomspace(first_step, first_step + reach, _MARKS)
    offsets = _along(distances - first_step, count + 2)[1:-1]
    return near + np.sign(far - near) * offsets[offsets < width]


def _quantiles(column: Sorted, shares: Array) -> Array:
    """The distinct quantiles. Where ties take nearly all, other values add theirs."""
    marks, repeats = np.unique(column.linear(shares), return_counts=True)
    if len(marks) > max(1, _NEARLY_NONE * len(shares)):
        return marks
    others = column.without(marks[repeats > 1])
    if not others.weight:
        return marks
    return np.union1d(marks, others.linear(shares))


def _along(marks: Array, count: int) -> Array:
    """Points from the first mark to the last, evenly spaced in rank plus distance."""
    ranks = np.linspace(0, 1, len(marks))
    distances = (marks - marks[0]) / np.ptp(marks)
    return np.interp(np.linspace(0, 2, count), ranks + distances, marks)
