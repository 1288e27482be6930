"""ALE, PDP, M and SHAP curves on one axis, and how far the PDP leaves the data.

They agree for independent features that act alone. The M plot parts from ALE where
features are correlated, and the PDP where the model then does something else away
from the data.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from effectscope.curves.rowwise import at_rows
from effectscope.curves.smoothers import Smoothing
from effectscope.data import Feature, Table
from effectscope.engines import Engine
from effectscope.execution.study import Study
from effectscope.methods.ale import ale
from effectscope.methods.compare.extrapolation import extrapolation
from effectscope.methods.marginal import marginal
from effectscope.methods.pdp import pdp
from effectscope.methods.shap import dependence
from effectscope.results import Comparison, Curve, Effects
from effectscope.support.typing import Array


def compare(study: Study, features: Sequence[Feature]) -> Comparison:
    accumulated = ale(study, [(feature,) for feature in features])
    methods = (
        accumulated,
        _centred_pdp(study, features, accumulated),
        _centred_marginal(study, features),
        dependence(study, features, Smoothing()),
    )
    series = {effects.name: effects for effects in methods}
    notes = [fact for effects in methods for fact in effects.provenance.facts]
    provenance = study.provenance.noting(*notes)
    return Comparison(provenance, series, "method", extrapolation(study, features))


def _centred_pdp(
    study: Study, features: Sequence[Feature], accumulated: Effects
) -> Effects:
    """The PDP at ALE's points, and averaging zero over all the rows as ALE does."""
    grids = {}
    for feature in features:
        edges = accumulated[feature.name].x
        if feature.kind == "number" and len(edges):
            grids[feature] = feature.parse(edges)
    terms = [(feature,) for feature in features]
    effects = pdp(study, terms, grids, percentiles=(0, 1))
    weight, sums = study.total(partial(_sums_at_rows, effects.curves, features))
    return _less(effects, study.provenance.squeeze(sums / weight))


def _sums_at_rows(
    curves: Sequence[Curve], features: Sequence[Feature], engine: Engine, block: Table
) -> list[Array]:
    weights = block.resamples[:, 0]
    sums = [
        weights @ at_rows(curve, block, feature)
        for curve, feature in zip(curves, features, strict=True)
    ]
    return [weights.sum(), np.array(sums)]


def _centred_marginal(study: Study, features: Sequence[Feature]) -> Effects:
    # The observed means would not be on the centred scale.
    without_y = replace(study, table=replace(study.table, y=None))
    effects = marginal(without_y, features)
    return _less(effects, map(_mean_of_bins, effects.curves))


def _mean_of_bins(curve: Curve) -> Array:
    """An M curve's points are means already. Read as a line, it loses its tails."""
    effect = curve.effect
    counts = curve.counts
    if curve.when_missing:
        effect = np.concatenate([effect, [curve.missing]])
        counts = np.append(counts, curve.when_missing.count)
    return np.average(effect, axis=0, weights=counts)


def _less(effects: Effects, means: Iterable[Array]) -> Effects:
    """Each curve less its mean."""
    curves = []
    for curve, mean in zip(effects.curves, means, strict=True):
        missing = curve.when_missing
        if missing:
            missing = replace(missing, effect=missing.effect - mean)
        curves.append(replace(curve, effect=curve.effect - mean, when_missing=missing))
    return replace(effects, panels=tuple(curves), zero="mean")
