"""Where along a feature the page shows numbers. Every point has five rows or more."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from effectscope.curves.axes import midpoints
from effectscope.curves.records import Curve
from effectscope.data import Feature, Table
from effectscope.data.features import DAY
from effectscope.execution.study import Study
from effectscope.report.findings import Axis
from effectscope.report.numbers import place_of, rounded, trimmed, written
from effectscope.results import Provenance
from effectscope.support import wording
from effectscope.support.typing import Array

LEAST_ROWS = 5
POOL = "(other levels)"
MISSING = "(missing)"

MOST_POINTS = 40  # more could not be read in a table
_ROWS_PER_POINT = 15  # so that a small table gets few points, each with some rows
_FEWEST_QUANTILES = 5
_EVEN_SHARE = 1 / 6  # of the points are evenly spaced, for a long tail
_TAIL = 0.01  # of the rows at each end lie past the last point
_HEAVIEST = 0.02  # of the rows: one common value must not take all the quantiles
_POPULAR = 0.005  # of the rows: a value that so many hold is not rounded away
_YEARS = (1800, 2200)  # numbers in this range are written without a comma
_DATE_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S%z")


@dataclass(frozen=True, eq=False)
class Points:
    """A feature's points: its own values, then any pool of levels, then any missing.

    Attributes
    ----------
    values : ndarray
        The feature's floats at its own points, in ascending order.
    pooled : ndarray
        The codes of the levels that share one point, if they have enough rows.
    has_missing : bool
        Whether missing values have enough rows for a point.
    """

    feature: Feature
    table: Table
    provenance: Provenance
    values: Array
    pooled: Array
    has_missing: bool

    @classmethod
    def of(cls, study: Study, feature: Feature, most: int) -> Self:
        table = study.table
        column = _counted(table, table.values(feature))
        present = np.sort(column[np.isfinite(column)])
        pooled = np.empty(0)
        if feature.categorical:
            values, pooled = _levels(present, most)
        else:
            values = _numbers(feature, present, most)
        has_missing = bool(np.isnan(column).sum() >= LEAST_ROWS)
        return cls(feature, table, study.provenance, values, pooled, has_missing)

    def __len__(self) -> int:
        return len(self.values) + bool(len(self.pooled)) + self.has_missing

    @property
    def label(self) -> str:
        """What to call the feature."""
        return self.provenance.label(self.feature.name)

    @property
    def edges(self) -> Array | None:
        """For the ALE of a number: the points, within ends that take in every row."""
        if self.feature.categorical or len(self.values) < 2:
            return None
        column = self.table.values(self.feature)
        finite = column[np.isfinite(column)]
        return np.union1d(self.values, [finite.min(), finite.max()])

    def cells(self, table: Table) -> Array:
        """Each row's point. A row that has none gets one past the last."""
        column = table.values(self.feature)
        cells = np.full(len(column), len(self))
        if self.feature.categorical:
            named = np.isin(column, self.values)
            cells[named] = self.values.searchsorted(column[named])
            cells[np.isin(column, self.pooled)] = len(self.values)
        elif len(self.values):
            finite = np.isfinite(column)
            cells[finite] = midpoints(self.values).searchsorted(column[finite])
        if self.has_missing:
            cells[np.isnan(column)] = len(self) - 1
        return cells

    def rows_in(self, table: Table) -> Array:
        """The rows at each point. A heavy row is still one person."""
        cells = _counted(table, self.cells(table))
        return np.bincount(cells, minlength=len(self) + 1)[:-1]

    def sums_in(self, table: Table, values: Array | float = 1.0) -> Array:
        """The weighted sum of the rows' values at each point."""
        weighted = values * table.resamples[:, 0]
        return np.bincount(self.cells(table), weighted, len(self) + 1)[:-1]

    @cached_property
    def shares(self) -> Array:
        """Each point's share of the rows' weight."""
        return self.sums_in(self.table) / self.table.resamples[:, 0].sum()

    def read(self, curve: Curve, part: str = "effect") -> Array:
        """A curve's `effect`, `lower` or `upper`, as points by outputs.

        It is NaN where the curve does not reach.
        """
        own = getattr(curve, part)
        if own.ndim == 1:
            own = own[:, None]
        found = np.full((len(self), own.shape[1]), np.nan)
        if self.feature.categorical:
            self._read_levels(curve, own, found)
        elif len(curve.x):
            x = self.feature.parse(curve.x)
            for output, column in enumerate(own.T):
                between = np.interp(self.values, x, column, np.nan, np.nan)
                found[: len(self.values), output] = between
        if self.has_missing and curve.when_missing is not None:
            found[-1] = getattr(curve.when_missing, part)
        return found

    def _read_levels(self, curve: Curve, own: Array, found: Array) -> None:
        places = {level: place for place, level in enumerate(curve.x)}
        for point, level in enumerate(self.feature.decode(self.values)):
            if level in places:
                found[point] = own[places[level]]
        pooled = [places.get(level) for level in self.feature.decode(self.pooled)]
        members = [place for place in pooled if place is not None]
        weights = curve.counts[members]
        if weights.sum() > 0:
            held = weights > 0
            mean = np.average(own[members][held], axis=0, weights=weights[held])
            found[len(self.values)] = mean

    @property
    def unit(self) -> float:
        """One unit of the page's axis, in the feature's floats."""
        return _unit(self.feature)

    @cached_property
    def axis(self) -> Axis:
        """The points as the page shows them."""
        rows = tuple(self.rows_in(self.table).tolist())
        missing = [MISSING] * self.has_missing
        if self.feature.categorical:
            levels = self.feature.decode(self.values)
            names = [self._named(level, wording.level(level)) for level in levels]
            labels = names + [POOL] * bool(len(self.pooled)) + missing
            order = tuple(map(float, range(len(self))))
            return Axis("levels", order, tuple(labels), rows)

        exact = self.values / self.unit
        # A common value, such as 7,688 or 1.25, is shown as it is.
        places = np.minimum(_places(exact) - 1, 0).tolist()
        x = [rounded(*pair) for pair in zip(exact, places, strict=True)]
        if self.feature.kind == "date":
            x = exact.tolist()
        texts = map(self.text, exact, places, strict=False)
        labels = [*map(self._named, self.values, texts, strict=False), *missing]
        edges, density = self._histogram(np.array(x))
        return Axis(
            kind="date" if self.feature.kind == "date" else "number",
            x=(*x, *[None] * self.has_missing),
            labels=tuple(labels),
            rows=rows,
            edges=tuple(edges.tolist()),
            density=tuple(density.round(3).tolist()),
        )

    def text(self, x: float, place: int) -> str:
        """A place on the page's axis, with digits down to this power of ten."""
        if self.feature.kind == "date":
            times = self.feature.index(np.array([x * DAY]))  # type: ignore[attr-defined]
            return str(times.round("s", ambiguous=True).strftime(self._date_format)[0])
        first, last = _YEARS
        are_years = first <= self.values[0] and self.values[-1] <= last
        return trimmed(written(x, place, commas=not are_years))

    @cached_property
    def _date_format(self) -> str:
        """The shortest that tells the points apart."""
        times = self.feature.index(self.values)  # type: ignore[attr-defined]
        distinct = (own for own in _DATE_FORMATS if times.strftime(own).is_unique)
        return next(distinct, _DATE_FORMATS[-1])

    def _named(self, value: object, default: str) -> str:
        return self.provenance.level_name(self.feature.name, value) or default

    def _histogram(self, x: Array) -> tuple[Array, Array]:
        """A bar around each point. Those at the ends are cut off at their points."""
        if len(x) < 2:
            return np.empty(0), np.empty(0)
        inner = midpoints(x)
        around = np.r_[2 * x[0] - inner[0], inner, 2 * x[-1] - inner[-1]]
        column = _counted(self.table, self.table.values(self.feature)) / self.unit
        counts, _ = np.histogram(column[np.isfinite(column)], around)
        density = np.where(counts >= LEAST_ROWS, counts / np.diff(around), 0)
        return np.r_[x[0], inner, x[-1]], density / (density.max() or 1)


def _counted(table: Table, per_row: Array) -> Array:
    """Without the rows that have no weight."""
    if table.weights is None:
        return per_row
    return per_row[table.weights > 0]


def _unit(feature: Feature) -> float:
    return DAY if feature.kind == "date" else 1.0


def _levels(codes: Array, most: int) -> tuple[Array, Array]:
    """The levels that may be named, and the others if together they have the rows."""
    levels, counts = np.unique(codes, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:most]
    named = np.zeros(len(levels), dtype=bool)
    named[commonest] = counts[commonest] >= LEAST_ROWS
    if counts[~named].sum() < LEAST_ROWS:
        return levels[named], np.empty(0)
    return levels[named], levels[~named]


def _numbers(feature: Feature, present: Array, most: int) -> Array:
    """Common values and round numbers, short of the four lowest and highest rows."""
    if len(present) < 2 * LEAST_ROWS:
        distinct, counts = np.unique(present, return_counts=True)
        return distinct[counts >= LEAST_ROWS]
    low = present[LEAST_ROWS - 1]
    high = present[-LEAST_ROWS]
    distinct, counts = np.unique(present, return_counts=True)
    common = distinct[counts >= LEAST_ROWS]
    if len(distinct) <= most and len(common) >= len(distinct) / 2:
        return _with_enough_rows(common, present)

    wanted = _spread_over(distinct, counts, most).clip(low, high)
    wanted = np.unique(wanted)
    unit = _unit(feature)
    places = _places(wanted / unit)
    if feature.kind == "date":
        places = np.minimum(places, 0)
    pairs = zip(wanted / unit, places.tolist(), strict=True)
    nearby = feature.snap(unit * np.array([rounded(*pair) for pair in pairs]))
    popular = distinct[counts >= max(LEAST_ROWS, _POPULAR * len(present))]
    chosen = np.unique(np.where(np.isin(wanted, popular), wanted, nearby))
    return _with_enough_rows(chosen[(low <= chosen) & (chosen <= high)], present)


def _spread_over(distinct: Array, counts: Array, most: int) -> Array:
    """Some of the distinct values: mostly quantiles, and a few evenly spaced."""
    rows = counts.sum()
    n_points = min(most, max(_FEWEST_QUANTILES, rows // _ROWS_PER_POINT))
    n_even = int(_EVEN_SHARE * n_points)
    running = np.cumsum(np.minimum(counts, max(1, _HEAVIEST * rows)))
    # Twice the fewest rows at each end, so that rounding seldom passes the limit.
    tail = max(_TAIL, min(2 * LEAST_ROWS / rows, 0.1))
    shares = np.linspace(tail, 1 - tail, n_points - n_even)
    places = running.searchsorted(shares * running[-1])
    if counts[0] >= LEAST_ROWS:
        places[0] = 0
    if counts[-1] >= LEAST_ROWS:
        places[-1] = len(distinct) - 1
    quantiles = distinct[places]

    even = np.linspace(quantiles[0], quantiles[-1], n_even + 2)
    distances = np.abs(even[:, None] - quantiles).min(axis=1)
    in_gaps = even[distances > (even[1] - even[0]) / 3]
    return np.union1d(quantiles, distinct[distinct.searchsorted(in_gaps)])


def _places(values: Array) -> Array:
    """For each value, the power of ten that tells it from its neighbours."""
    if len(values) < 2:
        return np.array([place_of(abs(value)) - 1 for value in values], dtype=int)
    gaps = np.diff(values)
    nearest = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
    return np.array([place_of(gap) for gap in nearest])


def _with_enough_rows(points: Array, present: Array) -> Array:
    """Drop points until each has enough rows nearest it, and since the one before."""
    while len(points) > 1:
        ends = present.searchsorted(midpoints(points), "right")
        nearest = np.diff(np.r_[0, ends, len(present)])
        since = np.diff(np.r_[0, present.searchsorted(points, "right")])
        rows = np.minimum(nearest, since)
        if rows.min() >= LEAST_ROWS:
            break
        points = np.delete(points, rows.argmin())
    return points
