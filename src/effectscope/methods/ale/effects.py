"""Accumulated local effects (Apley and Zhu 2020).

Each row is moved across its own bin, or to the levels on either side of its own. The
changes in output are averaged by bin, summed along the axis and centred on the rows. No
row leaves its neighbourhood, so correlated features do no harm, but distant parts of a
curve rest on different rows: it is not any one row's path.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from effectscope.curves.axes import (
    Axis,
    asked,
    binned_axis,
    level_axis,
    similarity_order,
    traced_axis,
)
from effectscope.curves.building import CurveBuilder
from effectscope.curves.records import squeeze
from effectscope.data import Feature, Resolution, Table, Term
from effectscope.data.subgroups import Subgroups, terms_beside
from effectscope.engines import Engine
from effectscope.execution.study import Study, Task
from effectscope.methods.ale.accumulation import Support, line, plane, weights_of_steps
from effectscope.methods.ale.moves import local_effects, n_stops
from effectscope.methods.ale.subgroups import subgroup_line
from effectscope.methods.ale.tallies import Tallies, tallies_of
from effectscope.methods.ale.tracing import WideBin, trace, wide_bins
from effectscope.methods.common.axes import Axes, axes_for
from effectscope.methods.common.bands import Estimate, with_replicates
from effectscope.methods.common.bins import DEFAULT_BINS
from effectscope.methods.common.each_model import ByModel, Summing, with_model_curves
from effectscope.methods.common.effects import effects_of
from effectscope.methods.common.fold_mix import Weighed, due_to_folds
from effectscope.methods.common.limits import sized_for
from effectscope.methods.common.subgroups import curves_by, totals_by
from effectscope.results import Curve, Effects, Surface
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.sums import added, means
from effectscope.support.typing import Array

_PAIRED_BINS = 10  # a side, so that the hundred cells still hold some rows each
_HELD_PER_STOP = 3  # a row's value there, its output, and their differences


def ale(
    study: Study,
    terms: Sequence[Term],
    bins: Resolution = None,
    bands: Bootstrap | None = None,
    by: Subgroups | None = None,
) -> Effects:
    axes = ale_axes(study, terms_beside(by, terms), bins)
    points = sum(prod(len(axis.points) for axis in panel) for panel in axes)
    advice = "Lower `bins`, or ask for fewer features."
    study = sized_for(study, points, bands, advice, by)

    if by is not None:
        found = with_replicates(study, partial(_estimate_by, axes, by), bands)
        curves = curves_by(study, by, axes, bands, found, _curve)
        return effects_of(study, "ale", axes, curves, zero="mean", bands=bands, by=by)

    estimator = partial(_estimate_with_models, axes)
    effects, (supports, known) = with_replicates(study, estimator, bands)

    builder = CurveBuilder(study.provenance.rows, bands, study.table)
    panels: list[Curve | Surface] = []
    for panel, effect, support in zip(axes, effects, supports, strict=True):
        if len(panel) == 1:
            panels.append(_curve(builder, panel[0], effect, support))
        else:
            surface = builder.surface(panel, effect, support.counts)
            panels.append(replace(surface, nearest_counts=support.nearest))
    of_each = partial(_of_each, study)
    panels = with_model_curves(study, axes, panels, _SUMMING, known, of_each)
    notes = _notes_on_pairs(axes)
    return effects_of(study, "ale", axes, panels, zero="mean", bands=bands, notes=notes)


def ale_axes(study: Study, terms: Sequence[Term], bins: Resolution = None) -> Axes:
    by_similarity = similarity_order(study.table)

    def make(feature: Feature, paired: bool) -> Axis:
        given = asked(bins, feature)
        if feature.categorical:
            axis = level_axis(study.table, feature, given)
            if isinstance(given, np.ndarray):  # the user's own order stands
                return axis
            return by_similarity(axis)
        if paired:
            return binned_axis(study.table, feature, given, _PAIRED_BINS)
        if given is None:
            return traced_axis(study.table, feature, DEFAULT_BINS)
        return binned_axis(study.table, feature, given, DEFAULT_BINS)

    return axes_for(study, terms, make)


def _sums(axes: Axes, engine: Engine, block: Table) -> list[Tallies]:
    """Each panel's tallies for one block."""
    sums = []
    wide: list[WideBin] = []
    for panel, local in zip(axes, local_effects(engine, block, axes), strict=True):
        tallies = tallies_of(panel, local, block.resamples)
        sums.append(tallies)
        wide.extend(wide_bins(panel[0], local.moves[0].bins, tallies))
    trace(engine, block, wide)
    return sums


def estimate(axes: Axes, study: Study) -> Estimate[list[Support]]:
    """Each panel's effect, and the rows under it."""
    return _accumulated(axes, _SUMMING.total(study, axes))


def _estimate_with_models(
    axes: Axes, study: Study
) -> Estimate[tuple[list[Support], ByModel[Tallies]]]:
    totals = _SUMMING.with_models(study, axes)
    effects, supports = _accumulated(axes, totals.whole)
    return Estimate(effects, (supports, totals.by_model))


def _accumulated(axes: Axes, totals: list[Tallies]) -> Estimate[list[Support]]:
    effects = []
    supports = []
    for panel, tallies in zip(axes, totals, strict=True):
        if len(panel) == 1:
            effect, support = line(panel[0], tallies)
        else:
            effect, support = plane(panel, tallies)
        effects.append(effect)
        supports.append(support)
    return Estimate(effects, supports)


def _estimate_by(axes: Axes, by: Subgroups, study: Study) -> Estimate[list[Support]]:
    task = partial(_sums, axes)
    totals = totals_by(study, by, task, _width(axes))
    uneven = due_to_folds(study, by, task, partial(_weighed, axes), _width(axes))
    effects = []
    supports = []
    for place, (axis,) in enumerate(axes):
        tallies = [own[place] for own in totals]
        pooled = added(tallies)
        for code, own in enumerate(tallies):
            effect, support = subgroup_line(axis, own, pooled, uneven[code, place])
            effects.append(effect)
            supports.append(support)
    return Estimate(effects, supports)


def _weighed(axes: Axes, tallies: list[Tallies]) -> list[Weighed]:
    panels = zip(axes, tallies, strict=True)
    return [Weighed(own.sums, weights_of_steps(axis, own)) for (axis,), own in panels]


def _of_each(
    whole: Study, axes: Axes, studies: list[Study], totals: list[list[Tallies]]
) -> list[list[Array]]:
    """Each model's curves."""
    pooled = [added(tallies) for tallies in zip(*totals, strict=True)]
    every_row = replace(whole.table, folds=None)
    by_model = []
    for study, tallies in zip(studies, totals, strict=True):
        everywhere = replace(whole, engine=study.engine, table=every_row)
        curves = []
        for (axis,), own, of_all in zip(axes, tallies, pooled, strict=True):
            curves.append(_fold_line(axis, own, of_all, everywhere))
        by_model.append(curves)
    return by_model


def _fold_line(axis: Axis, own: Tallies, pooled: Tallies, everywhere: Study) -> Array:
    """In a bin where the fold has no rows, its model is asked about the others'."""
    weights = weights_of_steps(axis, own)
    pooled_weights = weights_of_steps(axis, pooled)
    steps = means(own.sums, weights)
    empty = (weights == 0) & (pooled_weights > 0)
    if empty.any():
        (wider,) = _SUMMING.total(everywhere, [(axis,)])
        steps = np.where(empty, means(wider.sums, weights_of_steps(axis, wider)), steps)
    curve, _ = line(axis, pooled._replace(sums=steps * pooled_weights))
    return curve


def _width(axes: Axes) -> int:
    """The numbers that `_sums` holds for each row and output."""
    stops = sum(prod(n_stops(axis) for axis in panel) for panel in axes)
    return _HELD_PER_STOP * stops


def _task(axes: Axes) -> Task[list[Tallies]]:
    return partial(_sums, axes)


def _of_outputs(tallies: Tallies, outputs: slice) -> Tallies:
    sums = tallies.sums[..., outputs]
    return tallies._replace(sums=sums, squares=tallies.squares[..., outputs])


_SUMMING = Summing(_task, _width, _of_outputs)


def _curve(builder: CurveBuilder, axis: Axis, effect: Array, support: Support) -> Curve:
    assert support.heterogeneity is not None
    heterogeneity = _between_present_points(axis, support.heterogeneity)
    present = np.flatnonzero(~np.isnan(axis.points))
    return builder.curve(
        axis,
        effect,
        support.counts,
        heterogeneity=squeeze(heterogeneity),
        nearest_counts=support.nearest[present],
    )


def _between_present_points(axis: Axis, by_step: Array) -> Array:
    """Without the steps to and from a missing level, which is not among a curve's `x`.

    Where it lay between two levels, nothing is known of the step that joins them.
    """
    gaps = np.flatnonzero(np.isnan(axis.points))
    if not len(gaps) or not len(by_step):
        return by_step
    gap = gaps[0]
    by_step = by_step.copy()
    by_step[gap : gap + 1] = np.nan
    return np.delete(by_step, max(gap - 1, 0), axis=0)


def _notes_on_pairs(axes: Axes) -> list[str]:
    paired = [axis for panel in axes if len(panel) > 1 for axis in panel]
    names = sorted({axis.feature.name for axis in paired if axis.missing})
    return [f"Pairs leave out the rows where {name} is missing." for name in names]
