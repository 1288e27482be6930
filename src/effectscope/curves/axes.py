"""Where along a feature a method looks: bin edges, grids and levels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Self

import numpy as np

from effectscope.curves import spacing
from effectscope.curves.records import Distribution
from effectscope.data import Feature, Resolution, Table
from effectscope.stats.gaps import gaps_of
from effectscope.stats.quantiles import Sorted
from effectscope.stats.seriation import level_distances, scaled_order
from effectscope.support.typing import Array

_BARS = 40  # in a histogram: about as many as a small panel can show
_QUANTILES = 200  # enough for a rug, and to weigh a curve by its rows
_MOST_SERIATED = 2000  # levels; ordering costs their square
_COMPARED_QUANTILES = 100  # at which levels' distributions are compared; fit in a byte


@dataclass(frozen=True)
class Axis:
    """A feature's points, as floats. For levels, missing is one of them.

    Attributes
    ----------
    counts : ndarray
        The table's weight at or nearest each point.
    missing : float
        The weight of a number's missing values.
    traced : tuple of slice
        For ALE, the steps that make up each bin that has points inside it.
    """

    feature: Feature
    points: Array
    counts: Array
    missing: float = 0
    distribution: Distribution | None = None
    notes: tuple[str, ...] = ()
    traced: tuple[slice, ...] = ()

    @property
    def middle(self) -> int:
        """The point against which a missing number is measured: the middle bin edge."""
        is_edge = np.ones(len(self.points), bool)
        for steps in self.traced:
            is_edge[steps.start + 1 : steps.stop] = False
        edges = np.flatnonzero(is_edge)
        if not len(edges):
            return 0
        return int(edges[len(edges) // 2])

    @property
    def level_order(self) -> Array | None:
        """Unordered levels as the column has them, whatever order the points have."""
        if self.feature.kind != "nominal":
            return None
        return self.feature.decode(np.sort(self.points))

    def nearest(self, values: Array) -> Array:
        """The position of each value's point.

        A missing number, or a level that is no point, gets one past the last.
        """
        size = len(self.points)
        missing = np.isnan(values)
        if not self.feature.categorical:
            places = midpoints(self.points).searchsorted(values)
            return np.where(missing, size, places)

        # A table with a slot for missing, one for each code, and one for all later.
        own_slots = np.nan_to_num(self.points, nan=-1).astype(np.intp) + 1
        places = np.full(own_slots.max(initial=0) + 2, size)
        places[own_slots] = np.arange(size)
        slots = np.where(missing, 0, values + 1).astype(np.intp)
        return places.take(slots, mode="clip")

    def with_missing(self, values: Array, last: float) -> Array:
        """The values, and then `last` if a number has a point for missing values."""
        if self.missing:
            return np.append(values, last)
        return values

    def reordered(self, order: Array) -> Self:
        """The points at these positions, in this order."""
        return replace(self, points=self.points[order], counts=self.counts[order])


def notes_of(axes: Sequence[Sequence[Axis]]) -> list[str]:
    """The notes of every panel's axes."""
    return [note for panel in axes for axis in panel for note in axis.notes]


def asked(resolution: Resolution, feature: Feature) -> int | Array | None:
    """The count or the values that the user gave for this feature."""
    if isinstance(resolution, Mapping):
        return resolution.get(feature)
    return resolution


def midpoints(points: Array) -> Array:
    """The points halfway between neighbours."""
    return points[:-1] + np.diff(points) / 2


def level_axis(
    table: Table, feature: Feature, given: int | Array | None = None
) -> Axis:
    """The levels given; or else those that have rows, in order, and then missing."""
    n_levels = len(feature.levels)  # type: ignore[attr-defined]
    codes = np.append(np.arange(n_levels), np.nan)
    uncounted = Axis(feature, codes, counts=np.zeros(len(codes)))
    places = uncounted.nearest(table.values(feature))
    counts = np.bincount(places, table.weights, len(codes)).astype(float)
    every = replace(uncounted, counts=counts)
    if isinstance(given, np.ndarray):
        return every.reordered(given.astype(np.intp))
    return every.reordered(np.flatnonzero(counts))


def number_axis(
    table: Table, feature: Feature, place: Callable[[Sorted], Array]
) -> Axis:
    """The points that `place` chooses along a number's or a date's sorted values."""
    column = Sorted.of(table.values(feature), table.weights)
    if not len(column.values):
        return Axis(feature, np.empty(0), np.empty(0), column.missing)
    points = place(column)
    counts = column.between(midpoints(points))
    return Axis(feature, points, counts, column.missing, distribution(feature, column))


def distribution(feature: Feature, column: Sorted) -> Distribution:
    """Where the column's rows lie, in its own values."""
    edges = _histogram_edges(feature, column)
    # The middle of each equal share of the rows.
    halves = 2 * _QUANTILES
    quantiles = column.inverted(np.arange(1, halves, 2), halves)
    gaps = gaps_of(column)
    return Distribution(
        quantiles=feature.decode(quantiles),
        edges=feature.decode(edges),
        counts=column.between(edges[1:-1]),
        n_values=len(column.distinct),
        gap_starts=feature.decode(gaps.starts),
        gap_ends=feature.decode(gaps.ends),
        median=feature.decode(column.linear(np.array([0.5])))[0],
    )


def traced_axis(table: Table, feature: Feature, default: int) -> Axis:
    """The default bin edges, and points inside any bin that fills much of the axis."""
    traced = []

    def place(column: Sorted) -> Array:
        edges = spacing.bin_edges(column, None, default)
        inside = spacing.tracing_points(column, edges, feature.snap)
        inside = inside[(edges[0] < inside) & (inside < edges[-1])]
        points = np.union1d(edges, inside)
        for first, last in pairwise(points.searchsorted(edges).tolist()):
            if last - first > 1:
                traced.append(slice(first, last))
        return points

    axis = number_axis(table, feature, place)
    return replace(axis, traced=tuple(traced))


def binned_axis(
    table: Table, feature: Feature, bins: int | Array | None, default: int
) -> Axis:
    """Bin edges: those given, less any that close an empty bin; or else quantiles."""
    name = feature.name
    notes = []

    def place(column: Sorted) -> Array:
        if not isinstance(bins, np.ndarray):
            return spacing.bin_edges(column, bins, default)
        # The first bin takes in its lower edge too.
        limits = np.append(np.nextafter(bins[0], -np.inf), bins[1:])
        below, *inside, above = column.between(limits)
        filled = np.flatnonzero(inside)
        if not len(filled):
            raise ValueError(f"No value of {name!r} lies between the bin edges given.")
        if below or above:
            notes.append(f"Rows outside the edges given for {name} are left out.")
        if len(filled) < len(inside):
            notes.append(
                f"Empty bins of {name} are joined to the next, or dropped at the ends."
            )
        return bins[np.append(filled[0], filled + 1)]

    axis = number_axis(table, feature, place)
    return replace(axis, notes=tuple(notes))


def grid_axis(
    table: Table,
    feature: Feature,
    grid: int | Array | None,
    default: int,
    percentiles: Sequence[float] | None,
) -> Axis:
    """The values given; else the distinct ones, if they are few; else a spaced grid."""
    if feature.categorical:
        return level_axis(table, feature, grid)

    def place(column: Sorted) -> Array:
        if isinstance(grid, np.ndarray):
            return grid
        count = grid or default
        if len(column.distinct) <= count:
            return column.distinct
        if percentiles is None:
            return spacing.following_grid(column, count, feature.snap)
        return spacing.even_grid(column, count, percentiles, feature.snap)

    return number_axis(table, feature, place)


def similarity_order(table: Table) -> Callable[[Axis], Axis]:
    """A function that puts unordered levels beside those with similar rows.

    It bins each other column once, however many axes it orders.
    """

    @cache
    def cells(feature: Feature) -> Array | None:
        return _coarse_cells(table, feature)

    def others(feature: Feature) -> Iterator[tuple[Array, bool]]:
        """Each other column's cells, and whether those have an order."""
        for other in table.features:
            if other is feature:
                continue
            binned = cells(other)
            if binned is not None:
                yield binned, not other.categorical

    def order(axis: Axis) -> Axis:
        feature = axis.feature
        size = len(axis.points)
        if feature.kind != "nominal" or size <= 2:
            return axis
        if size > _MOST_SERIATED:
            return _commonest_first(axis)
        places = axis.nearest(table.values(feature))
        distances = level_distances(places, size, table.weights, others(feature))
        return axis.reordered(scaled_order(distances))

    return order


def _histogram_edges(feature: Feature, column: Sorted) -> Array:
    low = column.values[0]
    high = column.values[-1]
    if feature.kind != "number" or feature.dtype.kind not in "iu":
        return np.linspace(low, high, _BARS + 1)
    # Whole numbers get bars of whole widths, so that no bar is favoured.
    n_integers = high - low + 1
    width = np.ceil(n_integers / _BARS)
    n_bars = np.ceil(n_integers / width)
    return low - 0.5 + width * np.arange(n_bars + 1)


def _coarse_cells(table: Table, feature: Feature) -> Array | None:
    """Each row's level or percentile. None for an empty column, or too many levels."""
    values = table.values(feature)
    if feature.categorical:
        axis = level_axis(table, feature)
        if len(axis.points) > _MOST_SERIATED:
            return None
        return axis.nearest(values).astype(np.uint16)
    column = Sorted.of(values, table.weights)
    if not column.weight:
        return None
    quantiles = column.linear(np.linspace(0, 1, _COMPARED_QUANTILES))
    return quantiles.searchsorted(values).astype(np.uint8)


def _commonest_first(axis: Axis) -> Axis:
    note = (
        f"{axis.feature.name} has over {_MOST_SERIATED:,} levels, "
        "so they are ordered by count, not similarity."
    )
    order = np.argsort(-axis.counts, kind="stable")
    return replace(axis.reordered(order), notes=(note,))
