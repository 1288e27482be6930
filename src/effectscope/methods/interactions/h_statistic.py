"""Friedman's H (Friedman and Popescu 2008): what separate effects leave of a joint one.

Each partial dependence is evaluated at the sampled rows, with those rows as
background, and centred. For a pair,

    h2 = mean((PD_ab - PD_a - PD_b)²) / mean(PD_ab²)

It divides by the joint effect's own size, so two features that do almost nothing can
score highly: rank by `strength`, the root of the numerator, in the output's units.
"""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np

from effectscope.curves.rowwise import at_rows
from effectscope.data import Feature
from effectscope.execution.study import Study
from effectscope.methods.ale import ale
from effectscope.methods.interactions.partials import Dependences, ratio
from effectscope.methods.interactions.screening import Screened, screened
from effectscope.results import Interactions
from effectscope.results.frames import ranked
from effectscope.support.memory import check_fits
from effectscope.support.typing import Array

# A joint effect under a twentieth of the output's standard deviation hardly shows.
_WEAK = 0.05**2
_MOST_NAMED = 1_000_000  # combinations: every pair of 1,414 features


def interactions(
    study: Study, features: Sequence[Feature], order: int, rows: int, named: bool
) -> Interactions:
    _check_count(len(features), order, named)
    if order == 1 and study.table.folds is not None:
        raise ValueError(
            "With order=1, differences between the folds' models would count as "
            "interaction. Use order=2, or Explainer(scores['estimator'], X)."
        )
    study = study.without_offset("Friedman's H")
    sample = study.sampled(rows, "Friedman's H uses")
    _check_size(sample)
    effects = Dependences(sample)

    asked = set(features)
    features = [feature for feature in study.table.features if feature in asked]
    if named or order == 1:
        chosen = Screened(list(combinations(features, order)))
    else:
        chosen = screened(effects, order)
    if order == 1:
        parts = effects.against_the_rest(features)
    else:
        parts = effects.among(chosen.groups)

    numbers = {
        "h2": ratio(parts.numerators, parts.denominators),
        "strength": np.sqrt(parts.numerators),
        "weak": parts.denominators <= _WEAK * effects.variance,
    }
    names = [tuple(feature.name for feature in group) for group in chosen.groups]
    members = {":".join(group): group for group in names}
    provenance = sample.provenance.noting(*chosen.notes)
    frame = ranked("features", list(members), numbers, "strength", provenance)

    total = provenance.squeeze(_left_by_pdps(effects))[()]
    unexplained = provenance.squeeze(_left_by_ale(study, effects))[()]
    return Interactions(provenance, frame, order, members, total, unexplained)


def _left_by_pdps(effects: Dependences) -> Array:
    """The share of the variance that the sum of every feature's PDP leaves."""
    singles = [(feature,) for feature in effects.table.features]
    return effects.share_left_by(np.sum(effects.of(singles), axis=0))


def _left_by_ale(study: Study, effects: Dependences) -> Array:
    """The same for ALE curves, which are cheap enough to come from all the rows."""
    features = study.table.features
    curves = ale(study, [(feature,) for feature in features]).curves
    additive = np.zeros_like(effects.output)
    for curve, feature in zip(curves, features, strict=True):
        additive += at_rows(curve, effects.table, feature)
    return effects.share_left_by(effects.centred(additive))


def _check_count(n_features: int, order: int, named: bool) -> None:
    if n_features < order:
        raise ValueError(
            f"order={order} needs at least {order} features, not {n_features}."
        )
    count = comb(n_features, order)
    if named and count > _MOST_NAMED:
        raise ValueError(
            f"That is {count:,} combinations, over the limit of {_MOST_NAMED:,}. "
            "Name fewer features, or none to get the likeliest."
        )


def _check_size(study: Study) -> None:
    """Every row is swept over every row's values, and each feature's effect is kept."""
    rows = len(study.table)
    swept = rows**2 / 8  # a byte for each row and point
    kept = 4 * rows * len(study.table.features)  # its PDP, and copies to add them up
    check_fits((swept + kept) * study.engine.outputs, "Lower `rows`.")
