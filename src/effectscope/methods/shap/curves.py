"""SHAP dependence: each row's SHAP value against its feature's value.

The curve is LOWESS, or each level's mean. Zero is an average, not "no effect", so a
threshold is where a feature starts to push the output above what is usual for these
rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from effectscope.curves.dependence import (
    Scatter,
    check_bands_fit,
    curves_of,
    fit_scatter,
    smoothers_for,
)
from effectscope.curves.smoothers import Smoothed, Smoother, SmootherSums, Smoothing
from effectscope.data import Feature, Table
from effectscope.data.subgroups import terms_beside
from effectscope.engines import Engine
from effectscope.execution.study import Study
from effectscope.methods.common.bands import Estimate, checked_for, with_refits
from effectscope.methods.shap.background_bands import with_background_resampled
from effectscope.methods.shap.computing import compute
from effectscope.methods.shap.planning import Plan, plan_for, within_budget
from effectscope.results import Effects
from effectscope.results.dependence import dependence_effects
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.typing import Array

_ROUGH_BASELINE = (
    "The baseline is that sample's mean, so thresholds move with the seed. "
    "centered=True takes the mean over the explained rows."
)


def dependence(
    study: Study, features: Sequence[Feature], smoothing: Smoothing
) -> Effects:
    terms = terms_beside(smoothing.by, [(feature,) for feature in features])
    features = [feature for (feature,) in terms]
    study, plan = _planned(study, smoothing)
    rows = study.provenance.rows
    # A smoother holds its feature's axis.
    smoothers = smoothers_for(study.table, features, smoothing, study.runner)
    check_bands_fit(smoothers, rows, study.engine.outputs, smoothing)

    scatter = _scatter(study, plan, features)
    fits = _with_replicates(study, plan, smoothers, scatter, smoothing.bands)

    return dependence_effects(
        study.provenance.noting(*plan.notes),
        curves_of(scatter, smoothing, smoothers, fits),
        smoothing,
        output_spread=study.output_spread,
        training_rows=study.training_rows,
    )


def _planned(study: Study, smoothing: Smoothing) -> tuple[Study, Plan]:
    """The rows to explain, and how."""
    study, plan = within_budget(checked_for(study, smoothing.bands))
    if plan.rough_base and smoothing.zero == "baseline":
        plan = replace(plan, notes=(*plan.notes, _ROUGH_BASELINE))
    if smoothing.robust or smoothing.smoother:
        purpose = "Robust passes and a smoother need whole columns, so they use"
        study = study.sampled(len(study.table), purpose)
    return study, plan


def _scatter(study: Study, plan: Plan, features: Sequence[Feature]) -> Scatter:
    return Scatter(
        table=study.table,
        features=features,
        values=compute(study, plan, only=features).values,
        rows=study.provenance.rows,
        runner=study.runner,
        seed=study.seed,
    )


def _with_replicates(
    study: Study,
    plan: Plan,
    smoothers: list[Smoother],
    scatter: Scatter,
    bands: Bootstrap | None,
) -> list[Smoothed]:
    """As for the other methods, but with the model's own SHAP values already known."""
    if bands is None or not bands.refit:
        study = replace(study, resampling=bands)
        fits = _fit(study, plan, smoothers, scatter)
        has_background = plan.definition == "interventional"
        if bands and has_background and study.table.groups is not None:
            return with_background_resampled(study, smoothers, fits)
        return fits

    fits = _fit(study, plan, smoothers, scatter)
    # Refits keep the first fit's spans, so that only the model varies.
    held = [
        replace(smoother, spans=fit.spans)
        for smoother, fit in zip(smoothers, fits, strict=True)
    ]
    arrays = with_refits(study, partial(_estimate, held), bands, _arrays(fits))
    parts = zip(fits, arrays[: len(fits)], arrays[len(fits) :], strict=True)
    return [Smoothed(curve, fit.spans, plain) for fit, curve, plain in parts]


def _arrays(fits: list[Smoothed]) -> list[Array]:
    """All that varies between refits: the curves, and then their plain means."""
    return [fit.curve for fit in fits] + [fit.unsmoothed for fit in fits]


def _estimate(smoothers: list[Smoother], study: Study) -> Estimate[None]:
    fits = _fit(study, plan_for(study), smoothers)
    return Estimate(_arrays(fits), None)


def _fit(
    study: Study, plan: Plan, smoothers: list[Smoother], scatter: Scatter | None = None
) -> list[Smoothed]:
    """Each feature's curve: from partial sums in Dask, or from values in memory."""
    features = [smoother.axis.feature for smoother in smoothers]
    if not study.partitions:
        scatter = scatter or _scatter(study, plan, list(dict.fromkeys(features)))
        return fit_scatter(scatter, smoothers, study.resampling)

    places = [study.table.features.index(feature) for feature in features]
    task = partial(_sums, plan, smoothers, places)
    totals = study.total(task, len(study.table.features), plan.block_rows)
    return [own.finish(sums) for own, sums in zip(smoothers, totals, strict=True)]


def _sums(
    plan: Plan,
    smoothers: list[Smoother],
    places: list[int],
    engine: Engine,
    block: Table,
) -> list[SmootherSums]:
    values = plan.task(engine, block).values
    return [
        smoother.sums(block, values[:, place])
        for smoother, place in zip(smoothers, places, strict=True)
    ]
