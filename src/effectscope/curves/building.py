"""From a method's estimate and its replicates to a curve or surface with a band."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.curves.records import Curve, Missing, Surface, squeeze
from effectscope.curves.support import units_behind
from effectscope.data import Table
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.typing import Array

# An edge of a curve that accumulates over bins rests on several of them.
_ACCUMULATED_SHARE = 1 / 8


class _Band(NamedTuple):
    """All are None where no band was asked for."""

    lower: Array | None = None
    upper: Array | None = None
    replicates: Array | None = None
    units: Array | float | None = None


@dataclass(frozen=True)
class CurveBuilder:
    """Turns effects, as resamples by points by outputs, into curves and surfaces.

    The first resample is the estimate. Any others are the replicates of `bands`.
    `rows` is how many rows are behind them, and `table` has those rows' groups.
    """

    rows: int
    bands: Bootstrap | None
    table: Table | None = None

    def of_part(self, part: Table) -> Self:
        """The builder for some of the table's rows."""
        assert self.table is not None
        rows = round(self.rows * len(part) / len(self.table))
        return replace(self, rows=rows, table=part)

    def curve(
        self,
        axis: Axis,
        effect: Array,
        counts: Array | None = None,
        support: Array | None = None,
        **extras: Any,
    ) -> Curve:
        """A number's missing point, if it has one, follows its others in every array.

        `support` is the weight on which each point rests. By default it is read from
        `counts`, and without those every point rests on all the rows. `extras` are
        further fields of the `Curve`.
        """
        points = axis.with_missing(axis.points, np.nan)
        if counts is None:
            counts = axis.with_missing(axis.counts, axis.missing)
        elif support is None:
            support = _support(axis, counts, len(points))

        shares: Array | float = 1.0
        if support is not None:
            shares = support[:, None] / (counts.sum() or 1)
        estimate = squeeze(effect[0])
        band = self._band(effect, axis, shares)

        present = ~np.isnan(points)
        when_missing = None
        if not present.all():
            place = int(present.argmin())
            # A number's counts may be of bins, and so one fewer than its points.
            count_place = place if axis.feature.categorical else -1
            when_missing = Missing(
                effect=estimate[place],
                count=float(counts[count_place]),
                lower=_select(band.lower, place),
                upper=_select(band.upper, place),
                replicates=_select(band.replicates, np.s_[:, place]),
            )
            counts = np.delete(counts, count_place)

        rows_behind = None
        if band.units is not None:
            rows = np.broadcast_to(band.units, (len(points), 1))[:, 0]
            rows_behind = np.append(rows[present], rows[~present])

        return Curve(
            feature=axis.feature.name,
            kind=axis.feature.kind,
            x=axis.feature.decode(points[present]),
            effect=estimate[present],
            counts=counts,
            distribution=axis.distribution,
            when_missing=when_missing,
            lower=_select(band.lower, present),
            upper=_select(band.upper, present),
            replicates=_select(band.replicates, np.s_[:, present]),
            level_order=axis.level_order,
            rows_behind=rows_behind,
            **extras,
        )

    def surface(self, axes: Sequence[Axis], effect: Array, counts: Array) -> Surface:
        """`effect` has two axes of points, one for each feature."""
        first, second = axes
        band = self._band(effect)
        return Surface(
            features=(first.feature.name, second.feature.name),
            kinds=(first.feature.kind, second.feature.kind),
            x=first.feature.decode(first.points),
            y=second.feature.decode(second.points),
            effect=squeeze(effect[0]),
            counts=counts,
            lower=band.lower,
            upper=band.upper,
            distributions=(first.distribution, second.distribution),
            level_orders=(first.level_order, second.level_order),
        )

    def _band(
        self, effect: Array, axis: Axis | None = None, shares: Array | float = 1.0
    ) -> _Band:
        """`shares` is the share of the rows on which each point rests."""
        if self.bands is None:
            return _Band()
        estimate = effect[0]
        replicates = self.bands.rescaled(estimate, effect[1:])
        units = shares * self.rows
        if self.table is not None:
            units = units_behind(self.table, self.rows, axis, shares)
        lower, upper = self.bands.band(estimate, replicates, units)
        return _Band(squeeze(lower), squeeze(upper), squeeze(replicates), units)


def _support(axis: Axis, counts: Array, n_points: int) -> Array:
    """The weight behind each point, from counts of points or of the bins between."""
    if len(counts) == n_points:
        return counts
    support = np.full(len(axis.points), counts.sum() * _ACCUMULATED_SHARE)
    return axis.with_missing(support, counts[-1])


def _select(values: Array | None, index: Any) -> Array | None:
    if values is None:
        return None
    return values[index]
