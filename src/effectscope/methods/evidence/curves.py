"""Adjusted curves, as the records that every other method gives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from effectscope.curves.axes import Axis, level_axis, number_axis
from effectscope.curves.building import CurveBuilder
from effectscope.curves.records import Curve
from effectscope.curves.subgroups import narrowed
from effectscope.data import Feature, Table
from effectscope.data.subgroups import Subgroups
from effectscope.execution.study import Study
from effectscope.methods.evidence.bands import AdjustedCurve
from effectscope.methods.evidence.frames import TestedTerm
from effectscope.stats.bootstrap import NormalDraws
from effectscope.support.streams import stream
from effectscope.support.typing import Array

BANDS = NormalDraws(replicates=400, simultaneous=True)

type _ByOutput = Sequence[AdjustedCurve | None]


def build_curves(
    study: Study, term: TestedTerm, subgroups: Subgroups | None
) -> list[Curve]:
    """Return the feature's curve, or one for each subgroup on shared points."""
    (feature,) = term.features
    table = study.table
    if subgroups is None:
        curves = [finding.curve for finding in term.findings]
        return [_build_curve(study, _build_axis(table, feature, curves), curves)]

    by_subgroup = [
        [
            finding.subgroups[code].curve if finding.subgroups else None
            for finding in term.findings
        ]
        for code in range(len(subgroups))
    ]
    every_curve = [curve for curves in by_subgroup for curve in curves]
    if not any(every_curve):
        return []
    axis = _build_axis(table, feature, every_curve)
    codes = subgroups.codes(table)
    records = []
    for code, label in enumerate(subgroups.labels):
        rows = table.take(np.flatnonzero(codes == code))
        record = _build_curve(study, narrowed(axis, rows), by_subgroup[code])
        records.append(replace(record, group=label))
    return records


def _build_curve(study: Study, axis: Axis, curves: _ByOutput) -> Curve:
    """The record is NaN for an output that has no curve."""
    points = axis.with_missing(axis.points, np.nan)
    effects = np.full((1 + BANDS.replicates, len(points), len(curves)), np.nan)
    half_widths = np.full(effects.shape[1:], np.nan)
    feature_index = study.table.features.index(axis.feature)
    for output, curve in enumerate(curves):
        if curve is None:
            continue
        # Every subgroup has the same stream, as their errors may be correlated.
        rng = stream(study.seed, "adjusted curve", feature_index, output)
        errors = curve.factors @ _draw_normals(rng, curve.factors.shape[1])
        values = np.column_stack([curve.effect, curve.effect[:, None] + errors])
        effects[..., output] = _interpolate(points, curve.points, values).T
        half_widths[:, [output]] = _interpolate(
            points, curve.points, curve.half_width[:, None]
        )

    # The exact band replaces the one that the draws would give.
    record = CurveBuilder(len(study.table), BANDS).curve(axis, effects)
    builder = CurveBuilder(len(study.table), None)
    lower = builder.curve(axis, effects[:1] - half_widths)
    upper = builder.curve(axis, effects[:1] + half_widths)
    missing = record.when_missing
    if missing is not None:
        missing = replace(missing, lower=lower.missing, upper=upper.missing)
    return replace(record, lower=lower.effect, upper=upper.effect, when_missing=missing)


def _draw_normals(rng: np.random.Generator, count: int) -> Array:
    """Return errors by replicates, whose sample covariance is exact where it can be."""
    draws = rng.normal(size=(BANDS.replicates, count))
    if count < BANDS.replicates:
        orthonormal = np.linalg.qr(draws - draws.mean(axis=0)).Q
        draws = orthonormal * np.sqrt(BANDS.replicates)
    return draws.T


def _build_axis(table: Table, feature: Feature, curves: _ByOutput) -> Axis:
    points = np.unique(np.concatenate([curve.points for curve in curves if curve]))
    if not feature.categorical:
        return number_axis(table, feature, lambda _: points[np.isfinite(points)])
    axis = level_axis(table, feature)
    has_effect = np.isin(
        np.nan_to_num(axis.points, nan=-1), np.nan_to_num(points, nan=-1)
    )
    return axis.reordered(np.flatnonzero(has_effect))


def _interpolate(points: Array, known_points: Array, values: Array) -> Array:
    """Return the rows of `values` at `points`. They are NaN past the known ends."""
    is_number = ~np.isnan(known_points)
    indices = np.full(len(points), np.nan)
    if is_number.any():
        known_indices = np.flatnonzero(is_number)
        indices = np.interp(
            points, known_points[is_number], known_indices, np.nan, np.nan
        )
    indices[np.isnan(points)] = np.nan if is_number.all() else np.argmin(is_number)
    below, above = (
        np.nan_to_num(rounder(indices)).astype(int) for rounder in (np.floor, np.ceil)
    )
    return values[below] + (indices - below)[:, None] * (values[above] - values[below])
