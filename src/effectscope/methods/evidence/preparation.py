"""From a study's rows to one regression problem for each term and outcome."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from effectscope.data import Feature, Table, Term
from effectscope.data.dependence import find_dependence, list_row_orders
from effectscope.execution.study import Study
from effectscope.methods.evidence.clusters import RowStructure
from effectscope.methods.evidence.covariates import Covariates
from effectscope.methods.evidence.outcomes import Outcomes
from effectscope.methods.evidence.problem import (
    TermProblem,
    check_outcomes,
)
from effectscope.methods.evidence.terms import Variable
from effectscope.support.memory import check_fits
from effectscope.support.streams import stream
from effectscope.support.threads import limit_blas_threads
from effectscope.support.typing import Array

_WORKING_COLUMNS = 100  # about as many as one test holds at once, beside the covariates
_MAX_CONCURRENT_FLOATS = 2**25  # larger tests run one at a time, on BLAS's threads

# Threads would wait for the interpreter, and so many tests repay starting processes.
_MIN_PROCESS_TASKS = 16


class GroupedRows(NamedTuple):
    """A study whose groups are what a fold must keep whole, and how its rows depend."""

    study: Study
    structure: RowStructure


def group_rows(study: Study) -> GroupedRows:
    """Drop the rows without weight, and find any dependence among the others."""
    table = study.table
    if table.weights is not None and not table.weights.all():
        table = table.take(np.flatnonzero(table.weights))
    if table.groups is not None:
        table.units.require_enough("A test needs")
        groups = np.unique(table.groups, return_inverse=True)[1]
        return GroupedRows(study.on(table), RowStructure(groups))

    copy_groups = np.arange(len(table))
    notes = []
    if dependence := find_dependence(table):
        copy_groups = dependence.copy_groups
        labels = pd.RangeIndex(dependence.group_count)
        table = replace(table, groups=dependence.groups, group_labels=labels)
    structure = RowStructure(copy_groups, list_row_orders(table))
    if structure.distinct_count < len(table):
        count = structure.distinct_count
        notes.append(
            f"Copies of a row count as one group, which leaves {count:,} groups."
        )
    return GroupedRows(study.on(table, *notes), structure)


def read_variable(feature: Feature, values: Array) -> Variable:
    """An infinite value lies on no axis, so it counts as missing."""
    is_infinite = np.isinf(values)
    if is_infinite.any():
        values = np.where(is_infinite, np.nan, values)
    return Variable(feature.name, values, feature.categorical)


def read_features(table: Table, features: Sequence[Feature]) -> list[Variable]:
    return [read_variable(feature, table.values(feature)) for feature in features]


def check_memory(study: Study, term_count: int) -> None:
    column_count = 3 * len(study.table.features) + term_count * study.engine.outputs
    hint = "Test fewer features or outputs, or pass fewer rows as held_out."
    check_fits(len(study.table) * (column_count + _WORKING_COLUMNS), hint)


def solve_problems[T](
    rows: GroupedRows,
    outcomes: Outcomes,
    terms: Sequence[Term],
    variables: Sequence[Variable],
    margins: Array | None,
    solve: Callable[[TermProblem], T],
) -> list[list[T]]:
    """Return `solve(problem)` for each term and each of the outcomes' families.

    `variables` are the covariates, and `margins` are from `predict_without_terms`.
    """
    study, structure = rows
    table = study.table
    family = next(
        (candidate for candidate in outcomes.families if not check_outcomes(candidate)),
        None,
    )
    outcome = (
        np.zeros(len(table)) if family is None else family.compute_null_residuals()
    )
    covariates = Covariates(variables, outcome)
    all_rows = np.arange(len(table))
    family_count = len(outcomes.families)

    def make_problem(index: int) -> TermProblem:
        term_index, output = divmod(index, family_count)
        term = terms[term_index]
        predictions = np.empty((len(table), 0))
        if margins is not None:
            predictions = margins[term_index][:, outcomes.get_outputs(output)]
        rng = stream(study.seed, "controls", output, *map(table.features.index, term))
        return TermProblem(
            tested=read_features(table, term),
            outcomes=outcomes.families[output],
            covariates=covariates,
            structure=structure,
            predictions=predictions,
            rows=all_rows,
            seed=int(rng.integers(2**63)),
        )

    count = len(terms) * family_count
    is_small = len(table) * _WORKING_COLUMNS <= _MAX_CONCURRENT_FLOATS
    problems = map(make_problem, range(count))
    if is_small and count >= _MIN_PROCESS_TASKS:
        results = list(study.runner.map_in_processes(solve, problems, count))
    else:
        with limit_blas_threads() if is_small else nullcontext():
            results = list(study.runner.map(solve, problems, count, is_small))
    return [
        results[start : start + family_count] for start in range(0, count, family_count)
    ]
