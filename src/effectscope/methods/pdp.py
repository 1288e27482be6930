"""Partial dependence (Friedman 2001) and its individual lines (Goldstein et al. 2015).

A line is one row's output with the feature set to each grid value, and the PDP is
their mean. Where features are correlated this asks the model about rows that could
not exist.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from effectscope.curves.axes import Axis, asked, grid_axis
from effectscope.curves.building import CurveBuilder
from effectscope.curves.colouring import colouring_of
from effectscope.curves.records import squeeze
from effectscope.data import Change, Feature, Resolution, Table, Term
from effectscope.data.subgroups import Subgroups, terms_beside
from effectscope.engines import Engine
from effectscope.engines.base import points_of
from effectscope.execution.study import Study, Task
from effectscope.methods.common.axes import Axes, axes_for
from effectscope.methods.common.bands import Estimate, with_replicates
from effectscope.methods.common.each_model import ByModel, Summing, with_model_curves
from effectscope.methods.common.effects import effects_of
from effectscope.methods.common.fold_mix import Weighed, due_to_folds
from effectscope.methods.common.limits import sized_for
from effectscope.methods.common.subgroups import curves_by, totals_by
from effectscope.results import Curve, Effects, Surface
from effectscope.results.effects import Zero
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.sums import means
from effectscope.support.memory import check_fits
from effectscope.support.typing import Array

_POINTS = 50  # enough for a curve to look smooth
_PAIRED_POINTS = 20  # a side, so that a surface costs only eight curves
_SMALLER = "Lower `grid`, or ask for fewer features."


def pdp(
    study: Study,
    terms: Sequence[Term],
    grid: Resolution = None,
    percentiles: Sequence[float] | None = None,
    centered: bool = False,
    bands: Bootstrap | None = None,
    by: Subgroups | None = None,
) -> Effects:
    axes = _axes(study, terms_beside(by, terms), grid, percentiles)
    study = sized_for(study, _n_points(axes), bands, _SMALLER, by)
    if by is not None:
        return _pdp_by(study, axes, centered, bands, by)

    effects, known = with_replicates(study, partial(_estimate, axes, centered), bands)

    builder = CurveBuilder(study.provenance.rows, bands, study.table)
    panels: list[Curve | Surface] = []
    for panel, effect in zip(axes, effects, strict=True):
        if len(panel) == 1:
            panels.append(builder.curve(panel[0], effect))
        else:
            counts = _nearest_counts(study.table, panel)
            panels.append(builder.surface(panel, effect, counts))
    of_each = partial(_of_each, centered)
    panels = with_model_curves(study, axes, panels, _SUMMING, known, of_each)
    return effects_of(study, "pdp", axes, panels, zero=_zero(centered), bands=bands)


def ice(
    study: Study,
    features: Sequence[Feature],
    rows: int,
    grid: Resolution = None,
    centered: bool = False,
    color: Feature | None = None,
    percentiles: Sequence[float] | None = None,
) -> Effects:
    axes = _axes(study, [(feature,) for feature in features], grid, percentiles)
    study = sized_for(study, _n_points(axes), None, _SMALLER)

    shown = study.sampled(rows, "The lines are")
    lines = individual_lines(shown, [_grid(panel) for panel in axes])
    if centered:
        for own in lines:
            own -= own[0].copy()
    if shown is study:  # every row has a line, so the model need not be asked again
        effects = [_mean_line(study.table, own) for own in lines]
    else:
        effects = _estimate(axes, centered, study).effects

    builder = CurveBuilder(study.provenance.rows, bands=None)
    colouring = None if color is None else colouring_of(shown.table, color)
    curves = []
    for (axis,), effect, own in zip(axes, effects, lines, strict=True):
        present = np.count_nonzero(~np.isnan(axis.points))  # missing comes last
        by_row = squeeze(own[:present].swapaxes(0, 1))
        curves.append(builder.curve(axis, effect, lines=by_row, colouring=colouring))
    notes = shown.provenance.facts
    return effects_of(study, "ice", axes, curves, zero=_zero(centered), notes=notes)


def individual_lines(study: Study, grids: list[Change]) -> list[Array]:
    """For each grid, points by rows by outputs."""
    sizes = [points_of(grid) for grid in grids]
    rows = len(study.table)
    outputs = study.engine.outputs
    advice = "Lower `rows` or `grid`, or ask for fewer features."
    check_fits(sum(sizes) * rows * outputs, advice)
    lines = [np.empty((size, rows, outputs)) for size in sizes]

    def fill(engine: Engine, block: Table) -> None:
        first = block.start - study.table.start
        for whole, part in zip(lines, engine.swept(block, grids), strict=True):
            whole[:, first : first + len(block)] = part

    list(study.map(fill, study.engine.sweep_copies * sum(sizes)))
    return lines


def averages(study: Study, grids: list[Change]) -> list[Array]:
    """For each grid, resamples by points by outputs: the rows' mean output."""
    return [means(*own) for own in study.total(partial(_sums, grids))]


def _pdp_by(
    study: Study, axes: Axes, centered: bool, bands: Bootstrap | None, by: Subgroups
) -> Effects:
    """The first point may lie far from a subgroup, so centring is on all the rows."""
    found = with_replicates(study, partial(_estimate_by, axes, centered, by), bands)
    curves = curves_by(study, by, axes, bands, found, CurveBuilder.curve)
    zero: Zero = "mean" if centered else "none"
    effects = effects_of(study, "pdp", axes, curves, zero=zero, bands=bands, by=by)
    return replace(effects, centered=centered)


def _estimate_by(
    axes: Axes, centered: bool, by: Subgroups, study: Study
) -> Estimate[list[Array | None]]:
    task = _task(axes)
    totals = totals_by(study, by, task)
    uneven = due_to_folds(study, by, task, list)
    effects = []
    for place, (axis,) in enumerate(axes):
        counts = axis.with_missing(axis.counts, axis.missing)
        for code, own in enumerate(totals):
            sums, weights = own[place]
            effect = means(sums - uneven[code, place], weights)
            if centered:
                effect -= np.average(effect, axis=1, weights=counts, keepdims=True)
            effects.append(effect)
    return Estimate(effects, [None] * len(effects))


def _axes(
    study: Study,
    terms: Sequence[Term],
    grid: Resolution,
    percentiles: Sequence[float] | None,
) -> Axes:
    def make(feature: Feature, paired: bool) -> Axis:
        given = asked(grid, feature)
        if not paired:
            return grid_axis(study.table, feature, given, _POINTS, percentiles)
        axis = grid_axis(study.table, feature, given, _PAIRED_POINTS, percentiles)
        return replace(axis, missing=0)  # a surface has no place for missing numbers

    return axes_for(study, terms, make)


def _sums(grids: list[Change], engine: Engine, block: Table) -> list[Weighed]:
    weight = block.resamples.sum(axis=0)[:, None, None]
    return [Weighed(sums, weight) for sums in engine.summed(block, grids)]


def _task(axes: Axes) -> Task[list[Weighed]]:
    return partial(_sums, [_grid(panel) for panel in axes])


_SUMMING = Summing(_task)


def _estimate(axes: Axes, centered: bool, study: Study) -> Estimate[ByModel[Weighed]]:
    totals = _SUMMING.with_models(study, axes)
    return Estimate(_effects(axes, centered, totals.whole), totals.by_model)


def _effects(axes: Axes, centered: bool, totals: list[Weighed]) -> list[Array]:
    effects = []
    for panel, own in zip(axes, totals, strict=True):
        effect = means(*own)
        if centered:
            effect = effect - effect[:, :1]
        effects.append(effect.reshape(len(effect), *_shape(panel), -1))
    return effects


def _of_each(
    centered: bool, axes: Axes, _: list[Study], totals: list[list[Weighed]]
) -> list[list[Array]]:
    return [_effects(axes, centered, own) for own in totals]


def _grid(panel: Sequence[Axis]) -> Change:
    """Every combination of the axes' points, flattened."""
    points = [axis.with_missing(axis.points, np.nan) for axis in panel]
    grid: Change = {}
    for axis, values in zip(panel, np.meshgrid(*points, indexing="ij"), strict=True):
        grid |= axis.feature.assign(values.ravel())
    return grid


def _shape(panel: Sequence[Axis]) -> list[int]:
    return [len(axis.points) + bool(axis.missing) for axis in panel]


def _n_points(axes: Axes) -> int:
    return sum(prod(_shape(panel)) for panel in axes)


def _zero(centered: bool) -> Zero:
    return "start" if centered else "none"


def _mean_line(table: Table, lines: Array) -> Array:
    """As an effect with one resample."""
    shares = table.resamples[:, 0] / table.resamples.sum()
    return np.einsum("prk,r->pk", lines, shares)[None]


def _nearest_counts(table: Table, panel: Sequence[Axis]) -> Array:
    """The weight nearest each point of a surface."""
    rows, columns = _shape(panel)
    first, second = (axis.nearest(table.values(axis.feature)) for axis in panel)
    shape = (rows + 1, columns + 1)  # the last place is for rows that have no point
    counts = np.bincount(first * shape[1] + second, table.weights, prod(shape))
    return counts.reshape(shape)[:rows, :columns].astype(float)
