"""One subgroup's rows, and its curves on the points that all subgroups share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from effectscope.curves.axes import Axis, number_axis
from effectscope.curves.records import Curve, Missing
from effectscope.data import Table
from effectscope.data.subgroups import Subgroups
from effectscope.support.typing import Array


@dataclass(frozen=True)
class _SharedAxis(Axis):
    """It has a point for missing values if any subgroup needs one."""

    any_missing: bool = False

    def with_missing(self, values: Array, last: float) -> Array:
        if self.any_missing:
            return np.append(values, last)
        return values


@dataclass(frozen=True)
class Subgroup:
    """One of the subgroups that a rule makes."""

    by: Subgroups
    code: int

    @classmethod
    def each_of(cls, by: Subgroups) -> list[Self]:
        return [cls(by, code) for code in range(len(by))]

    @property
    def label(self) -> str:
        return self.by.labels[self.code]

    def holds(self, table: Table) -> Array:
        """Marks the table's rows that are in the subgroup."""
        return self.by.codes(table) == self.code

    def rows_of(self, table: Table) -> Table:
        return table.take(np.flatnonzero(self.holds(table)))


def require_enough_groups(by: Subgroups, table: Table) -> None:
    """A subgroup's band rests on the groups that have rows in it."""
    if table.groups is None:
        return
    for subgroup in Subgroup.each_of(by):
        purpose = f"Bands for the subgroup {subgroup.label!r} need"
        subgroup.rows_of(table).units.require_enough(purpose)


def narrowed(axis: Axis, rows: Table) -> Axis:
    """The axis's points, with the counts and the distribution of only these rows."""
    feature = axis.feature
    size = len(axis.points)
    if feature.categorical:
        places = axis.nearest(rows.values(feature))
        counts = np.bincount(places, rows.weights, size + 1)
        return replace(axis, counts=counts[:size].astype(float))

    own = number_axis(rows, feature, lambda _: axis.points)
    return _SharedAxis(
        feature=feature,
        points=axis.points,
        counts=own.counts if len(own.counts) else np.zeros(size),
        missing=own.missing,
        distribution=own.distribution,
        traced=axis.traced,
        any_missing=bool(axis.missing),
    )


def point_counts(curve: Curve) -> Array:
    """The rows at or nearest each point."""
    if curve.nearest_counts is not None:
        return curve.nearest_counts
    if len(curve.counts) == len(curve.x):
        return curve.counts
    return np.convolve(curve.counts, [0.5, 0.5])  # from bins to their edges


def pooled(curves: Sequence[Curve]) -> Curve:
    """Subgroups' curves as one, with each weighted by its rows at each point."""
    counts = np.array([point_counts(curve) for curve in curves])
    effects = np.array([curve.effect for curve in curves])
    first = curves[0]
    effect = _mean(effects, counts)
    whole = Curve(first.feature, first.kind, first.x, effect, counts.sum(axis=0))

    points = [curve.when_missing for curve in curves if curve.when_missing]
    if not points:
        return whole
    counts = np.array([point.count for point in points])
    effects = np.array([point.effect for point in points])
    return replace(whole, when_missing=Missing(_mean(effects, counts), counts.sum()))


def _mean(effects: Array, counts: Array) -> Array:
    """Over the first axis, and NaN where no subgroup has rows."""
    if effects.ndim > counts.ndim:  # there are several outputs
        counts = counts[..., None]
    counts = counts * np.isfinite(effects)
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(effects) * counts).sum(axis=0) / counts.sum(axis=0)
