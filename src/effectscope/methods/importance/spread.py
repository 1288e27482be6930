"""Importance without targets: how far ALE curves or SHAP values move the output."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from effectscope.curves.rowwise import at_rows
from effectscope.data import Feature, Table
from effectscope.engines import Engine
from effectscope.execution.study import Study
from effectscope.methods.ale import ale
from effectscope.methods.shap.computing import compute, keeper
from effectscope.methods.shap.planning import Plan, within_budget
from effectscope.results import Curve, Importance, Provenance
from effectscope.results.frames import ranked
from effectscope.support.typing import Array

_READ_ROWS = 2**16  # in a block: reading curves asks no model, so blocks can be large


class _Moments(NamedTuple):
    """The rows' weight, and weighted sums of effects as features by outputs."""

    weight: float
    sums: Array
    squares: Array


def ale_importance(study: Study, features: Sequence[Feature]) -> Importance:
    """The standard deviation of ALE over the rows. It does not count interactions."""
    effects = ale(study, [(feature,) for feature in features])
    moments = study.total(partial(_moments, effects.curves, features), rows=_READ_ROWS)
    mean = moments.sums / moments.weight
    variance = moments.squares / moments.weight - mean**2
    sizes = np.sqrt(np.maximum(variance, 0))
    provenance = study.provenance.noting(*effects.provenance.facts)
    return _result(provenance, features, sizes, "ale", "standard deviation of ALE")


def shap_importance(study: Study, features: Sequence[Feature]) -> Importance:
    """The mean absolute SHAP value."""
    study, plan = within_budget(study)
    table = study.table
    if plan.rough_base:  # with all the rows as background their mean would be zero
        values = compute(study, plan, only=features).values
        centred = values - np.average(values, axis=0, weights=table.weights)
        sizes = np.average(np.abs(centred), axis=0, weights=table.weights)
    elif keeper(study, plan) and not study.partitions:
        values = compute(study, plan, only=features).values
        sizes = np.average(np.abs(values), axis=0, weights=table.weights)
    else:
        task = partial(_absolute_sums, plan)
        weight, sums = study.total(task, len(table.features), plan.block_rows)
        places = [table.features.index(feature) for feature in features]
        sizes = sums[places] / weight
    provenance = study.provenance.noting(*plan.notes)
    return _result(provenance, features, sizes, "shap", "mean absolute SHAP value")


def _moments(
    curves: Sequence[Curve], features: Sequence[Feature], engine: Engine, block: Table
) -> _Moments:
    weights = block.resamples[:, 0]
    sums = []
    squares = []
    for curve, feature in zip(curves, features, strict=True):
        effect = at_rows(curve, block, feature)
        sums.append(np.einsum("r,rk->k", weights, effect))
        squares.append(np.einsum("r,rk->k", weights, effect**2))
    return _Moments(weights.sum(), np.array(sums), np.array(squares))


def _absolute_sums(plan: Plan, engine: Engine, block: Table) -> tuple[float, Array]:
    weights = block.resamples[:, 0]
    sizes = np.abs(plan.task(engine, block).values)
    return weights.sum(), np.einsum("r,rjk->jk", weights, sizes)


def _result(
    provenance: Provenance,
    features: Sequence[Feature],
    sizes: Array,
    method: Literal["ale", "shap"],
    measure: str,
) -> Importance:
    names = [feature.name for feature in features]
    numbers = {"importance": sizes, "std": np.full(sizes.shape, np.nan)}
    table = ranked("feature", names, numbers, "importance", provenance)
    return Importance(provenance, table, method, measure, groups={})
