"""The size of each feature's ALE (Okoli 2023), with the p-value of `evidence`.

The null is that the feature tells nothing about `y` once the other features are known.
A large p does not say that the model ignores the feature: of two near copies, neither
adds to the other.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from effectscope.data import Feature, Table, Term
from effectscope.execution.refits import checked, training_of
from effectscope.execution.study import Study
from effectscope.methods.ale.effects import ale_axes, estimate
from effectscope.methods.common.targets import get_estimand, targets_of
from effectscope.methods.evidence.adjustment import adjust_term
from effectscope.methods.evidence.outcomes import make_generic_outcomes, make_outcomes
from effectscope.methods.evidence.predictions import (
    FOLD_COUNT,
    fit_on_half,
    predict_without_terms,
)
from effectscope.methods.evidence.preparation import (
    check_memory,
    group_rows,
    read_features,
    solve_problems,
)
from effectscope.methods.evidence.problem import (
    TermProblem,
    UntestableError,
    check_outcomes,
)
from effectscope.methods.evidence.score_tests import combine_p_values
from effectscope.models.estimands import COUNT
from effectscope.results import Significance
from effectscope.results.base import listing
from effectscope.results.frames import tidy
from effectscope.stats.testing import adjusted_p, normalised
from effectscope.support.typing import Array

_SIZES = ("aled", "aler_min", "aler_max", "naled", "naler_min", "naler_max")
_NOTE = "P-values test each feature on the training rows, adjusted for the others."


def significance(
    study: Study, features: Sequence[Feature], *, refits: int | None = None
) -> Significance:
    """One row for each feature and output, the most significant first."""
    study = checked(study, "significance")
    training = training_of(study).get_tested_table()
    fit_count = min(refits or FOLD_COUNT, FOLD_COUNT)
    columns = _compute_sizes(study, features, training)
    terms = [
        (training.features[study.table.features.index(feature)],)
        for feature in features
    ]
    p_values, notes = _compute_p_values(study.on(training), terms, fit_count)
    columns |= {"p_value": p_values, "p_adjusted": adjusted_p(p_values)}

    provenance = study.provenance.noting(_NOTE, *notes)
    numbers = {name: provenance.squeeze(values) for name, values in columns.items()}
    table = tidy(
        {"feature": [feature.name for feature in features]}, numbers, provenance
    )
    order = {"by": ["p_value", "aled"], "ascending": [True, False]}
    return Significance(
        provenance, table.sort_values(**order, ignore_index=True), fit_count
    )


def _compute_sizes(
    study: Study, features: Sequence[Feature], training: Table
) -> dict[str, Array]:
    """Each statistic as features by outputs."""
    outcomes, weights = _get_reference_outcomes(study, training)
    axes = ale_axes(study, [(feature,) for feature in features])
    rows = []
    for effect, support in zip(*estimate(axes, study), strict=True):
        curve = effect[0]
        by_output = zip(curve.T, outcomes.T, strict=True)
        ranks = np.column_stack([normalised(*pair, weights) for pair in by_output])
        rows.append(
            [
                *_measure_extent(curve, support.mass),
                *_measure_extent(ranks, support.mass),
            ]
        )
    return dict(zip(_SIZES, np.swapaxes(rows, 0, 1), strict=True))


def _measure_extent(curve: Array, mass: Array) -> list[Array]:
    """The mean absolute value over the rows, the lowest value and the highest."""
    return [np.average(np.abs(curve), 0, mass), curve.min(axis=0), curve.max(axis=0)]


def _get_reference_outcomes(study: Study, training: Table) -> tuple[Array, Array]:
    """What effects are normalised by, and its weights: a numeric `y` or predictions."""
    known = study if study.table.y is not None else study.on(training)
    y = np.asarray(known.table.y)
    is_quantity = y.dtype.kind in "iuf" and len(np.unique(y)) > 2
    if study.provenance.unit_kind == "prediction" and is_quantity:
        return targets_of(known)(y), known.table.resamples[:, 0]
    return study.predictions(), study.table.resamples[:, 0]


def _compute_p_values(
    study: Study, terms: Sequence[Term], fit_count: int
) -> tuple[Array, list[str]]:
    """Return features by outputs, and notes on any that are untested and so have 1."""
    rows = group_rows(study)
    if fit_count == 1:
        half = fit_on_half(rows.study)
        if study.table.groups is None:  # they were found, and are found again
            half = half.on(replace(half.table, groups=None))
        rows = group_rows(half)
        fit_count = 0
    study, table = rows.study, rows.study.table
    try:
        outcomes = make_outcomes(study)
    except ValueError:
        if study.survival is not None or get_estimand(study) == COUNT:
            raise  # such as for a missing exposure, without which no test is right
        outcomes = make_generic_outcomes(table)
    check_memory(study, len(terms))

    margins = None
    if not all(map(check_outcomes, outcomes.families)):
        margins, _ = predict_without_terms(study, outcomes.scale, terms, fit_count)
    variables = read_features(table, table.features)
    results = solve_problems(rows, outcomes, terms, variables, margins, _test_effect)
    p_values = np.ones((len(terms), study.engine.outputs))
    untested: dict[str, dict[str, None]] = {}
    for index, ((feature,), by_family) in enumerate(zip(terms, results, strict=True)):
        family_p_values = [p_value for p_value, _ in by_family]
        p_values[index] = (
            family_p_values
            if outcomes.is_paired
            else combine_p_values(family_p_values, [1] * len(by_family))
        )
        for note in filter(None, (note for _, note in by_family)):
            untested.setdefault(note, {})[feature.name] = None
    notes = [
        f"A p-value of 1 means untested for {listing(list(names))}. {note}"
        for note, names in untested.items()
    ]
    return np.nan_to_num(p_values, nan=1), notes


def _test_effect(problem: TermProblem) -> tuple[float, str]:
    """Return the p-value, or NaN and a note on why there is none."""
    try:
        return adjust_term(problem).adjustment.p_values.effect, ""
    except UntestableError as error:
        return np.nan, str(error)
