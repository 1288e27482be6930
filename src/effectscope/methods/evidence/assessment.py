"""The `evidence` method: its rows, its tests, and the `Evidence` that they make."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from effectscope.data import Table, Term
from effectscope.data.subgroups import (
    Subgroups,
    read_column,
    subgroups_of,
    terms_beside,
)
from effectscope.execution.held_out import HeldOut
from effectscope.execution.refits import checked
from effectscope.execution.study import Study
from effectscope.methods.evidence.adjustment import adjust_term
from effectscope.methods.evidence.analysis import (
    BreakpointRequest,
    Finding,
    add_curve,
    describe_term,
)
from effectscope.methods.evidence.arguments import Breakpoints, check_positions
from effectscope.methods.evidence.frames import TestedTerm
from effectscope.methods.evidence.outcomes import Outcomes, make_outcomes
from effectscope.methods.evidence.predictions import FOLD_COUNT, predict_without_terms
from effectscope.methods.evidence.preparation import (
    check_memory,
    group_rows,
    read_features,
    read_variable,
    solve_problems,
)
from effectscope.methods.evidence.problem import (
    TermProblem,
    UntestableError,
    check_outcomes,
)
from effectscope.methods.evidence.result import build_evidence
from effectscope.methods.evidence.subgroups import compare_subgroups
from effectscope.results import Evidence
from effectscope.support.typing import Array, ArrayLike
from effectscope.support.wording import listed

_NEEDS_ROWS = (
    "evidence needs outcomes that the model was not fitted on. Pass "
    "Explainer(..., train=(X_train, y_train)), to fit it again in folds, or "
    "evidence(held_out=(X_test, y_test)). With adjust=[...], the Explainer's own X and "
    "y will do, if they are in memory."
)


class Assessment(NamedTuple):
    """The evidence, the rows that it tested, and any out-of-fold responses for them."""

    evidence: Evidence
    table: Table
    responses: Array | None


def assess_features(
    study: Study,
    terms: Mapping[str, Term],
    *,
    by: ArrayLike = None,
    held_out: HeldOut | None = None,
    adjust: Sequence[str] | None = None,
    breakpoints: Breakpoints | None = None,
) -> Assessment:
    """Test each named term, on `held_out` or else on the training rows.

    `adjust` names the covariates. With None, they are all the other features, and the
    model's predictions enter too.
    """
    table, source = _choose_rows(study, held_out)
    features = dict(zip(study.table.features, table.features, strict=True))
    terms = {
        name: tuple(map(features.__getitem__, term)) for name, term in terms.items()
    }
    subgroups = None if by is None else subgroups_of(by, table, table.native())
    if subgroups is not None:
        terms = _drop_subgroup_feature(terms, subgroups)

    rows = group_rows(study.on(table, *(held_out.notes if held_out else ())))
    study, table = rows.study, rows.study.table
    outcomes = make_outcomes(study)
    _check_enough_data(outcomes, subgroups, table)
    check_memory(study, len(terms))
    requests = {
        term[0].name: check_positions(breakpoints, term[0], table)
        for term in terms.values()
        if len(term) == 1
    }

    margins = responses = None
    if adjust is None:
        variables = read_features(table, table.features)
        fit_count = FOLD_COUNT if held_out is None else 0
        if fit_count:
            study = checked(study, "evidence")
            source += f", in {fit_count} folds"
        margins, responses = predict_without_terms(
            study, outcomes.scale, list(terms.values()), fit_count
        )
        covariate_text = "adjusted for the other features"
    else:
        variables = [
            read_variable(*read_column(name, table, "adjust")) for name in adjust
        ]
        labels = [study.provenance.label(name) for name in adjust]
        covariate_text = f"adjusted for {listed(labels)}" if adjust else "unadjusted"

    codes = None if subgroups is None else subgroups.codes(table)
    solve = partial(_assess_problem, requests, codes)
    findings = solve_problems(
        rows, outcomes, list(terms.values()), variables, margins, solve
    )
    tested = list(map(TestedTerm, terms, terms.values(), findings, strict=True))
    note = f"The evidence is from the {len(table):,} {source}, {covariate_text}."
    covariates = [variable.name for variable in variables]
    evidence = build_evidence(
        study.on(table, note), outcomes, tested, subgroups, covariates, adjust is None
    )
    return Assessment(evidence, table, responses)


def _choose_rows(study: Study, held_out: HeldOut | None) -> tuple[Table, str]:
    """Return the rows to test, and what notes call them."""
    if held_out is not None:
        return held_out.table, held_out.description
    if study.training is not None:
        return study.training.get_tested_table(), "training rows"
    raise ValueError(_NEEDS_ROWS)


def _drop_subgroup_feature(
    terms: Mapping[str, Term], subgroups: Subgroups
) -> dict[str, Term]:
    members = {
        name: tuple(feature for feature in term if feature != subgroups.feature)
        for name, term in terms.items()
    }
    # This raises if nothing is left.
    terms_beside(subgroups, [(feature,) for term in terms.values() for feature in term])
    return {name: term for name, term in members.items() if term}


def _check_enough_data(
    outcomes: Outcomes, subgroups: Subgroups | None, table: Table
) -> None:
    notes = [check_outcomes(family) for family in outcomes.families]
    if all(notes):
        raise ValueError(f"evidence() has too little data. {notes[0]}")
    if subgroups is None:
        return
    codes = subgroups.codes(table)
    for code, label in enumerate(subgroups.labels):
        notes = [check_outcomes(family, codes == code) for family in outcomes.families]
        if all(notes):
            raise ValueError(
                f"evidence() has too little data where {subgroups.name} is {label}. "
                f"{notes[0]} Merge that subgroup with another, or leave it out."
            )


def _assess_problem(
    requests: Mapping[str, BreakpointRequest], codes: Array | None, problem: TermProblem
) -> Finding:
    try:
        adjustment, collinear_with, notes = adjust_term(problem)
    except UntestableError as error:
        return Finding(collinear_with=error.collinear_with, notes=(str(error),))
    problem, term = adjustment.problem, adjustment.term
    controls, error_model = adjustment.controls, adjustment.error_model
    request = requests.get(problem.tested[0].name)
    description = describe_term(
        term, controls, error_model, adjustment.p_values, request
    )
    finding = replace(
        add_curve(description, term, controls, error_model),
        rows=problem.rows,
        collinear_with=collinear_with,
        is_serial=adjustment.clusters.are_blocks,
        is_bias_corrected=controls.is_corrected,
    )
    finding = finding.add_note(" ".join(notes))
    if codes is None:
        return finding
    description = description._replace(finding=finding)
    return compare_subgroups(description, adjustment, codes, request)
