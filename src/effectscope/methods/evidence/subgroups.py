"""Each subgroup's effect, and a test of whether they differ."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from effectscope.methods.evidence.adjustment import Adjustment
from effectscope.methods.evidence.analysis import (
    BreakpointRequest,
    Description,
    Finding,
    attach_curve,
    describe_term,
    make_basis,
)
from effectscope.methods.evidence.bands import AdjustedCurve, estimate_curves
from effectscope.methods.evidence.problem import (
    check_outcomes,
)
from effectscope.methods.evidence.projection import (
    Matrix,
    encode_one_hot,
    restrict_rows,
    stack_columns,
)
from effectscope.methods.evidence.regression import Regression
from effectscope.methods.evidence.screens import screen_subgroup_slopes
from effectscope.methods.evidence.selection import Selector, fit_effects
from effectscope.methods.evidence.shapes import Shape
from effectscope.methods.evidence.terms import BaseTerm, NumberTerm
from effectscope.methods.evidence.variance import ErrorModel
from effectscope.stats.turns import columns_of
from effectscope.support.typing import Array


def compare_subgroups(
    pooled: Description,
    adjustment: Adjustment,
    codes: Array,
    request: BreakpointRequest,
) -> Finding:
    """Return the pooled finding with `p_difference` and each subgroup's finding.

    `codes` has the subgroup of each row of the tested table.
    """
    problem, term = adjustment.problem, adjustment.term
    count = codes.max() + 1
    codes = codes[problem.rows]
    scopes = [codes == code for code in range(count)]
    if any(check_outcomes(problem.outcomes, scope) for scope in scopes):
        return pooled.finding.add_note("A subgroup has too few rows or events.")

    common = term.flexible
    further = term.further
    if isinstance(term, NumberTerm) and pooled.shape and pooled.shape.turns:
        turns = term.number.evaluate(partial(columns_of, pooled.shape.turns))
        common = stack_columns(common, turns)
        further = stack_columns(turns, term.missing)
    difference = BaseTerm(
        *(_split_by_subgroup(columns, scopes) for columns in (term.main, further))
    )
    controls = _select_controls(adjustment, codes, scopes, common, difference)
    if controls.projection.rank > problem.max_rank:
        note = "The subgroups need fewer covariates. Name them with adjust=."
        return pooled.finding.add_note(note)
    base = controls.extend(common)
    error_model = adjustment.make_error_model(base)
    p_difference = difference.test(base, error_model).effect
    if np.isnan(p_difference):
        return pooled.finding.add_note("The subgroups share too few of its values.")

    terms = [problem.make_term(scope) for scope in scopes]
    descriptions = [
        _describe_subgroup(index, terms, controls, error_model, request)
        for index in range(count)
    ]
    findings = [
        replace(finding, rows=problem.rows[scope])
        for (finding, _), scope in zip(descriptions, scopes, strict=True)
    ]
    if len(problem.tested) == 1:
        # A subgroup too small to show the pooled breakpoints may still have them.
        shapes = [description.shape or pooled.shape for description in descriptions]
        curves = _estimate_subgroup_curves(
            adjustment, controls, error_model, shapes, scopes
        )
        findings = list(map(attach_curve, findings, curves, strict=True))
    return replace(pooled.finding, p_difference=p_difference, subgroups=tuple(findings))


def _split_by_subgroup(columns: Matrix, scopes: list[Array]) -> Matrix:
    """Return the columns once for each subgroup, with zeros in the others' rows."""
    return stack_columns(*(restrict_rows(columns, scope) for scope in scopes))


def _select_controls(
    adjustment: Adjustment,
    codes: Array,
    scopes: list[Array],
    common: Matrix,
    difference: BaseTerm,
) -> Regression:
    """Return the fit of controls that may act differently in each subgroup."""
    problem, pilot = adjustment.problem, adjustment.pilot
    effects = fit_effects(pilot, adjustment.term)
    assert pilot.projection.parent is not None
    predicted = effects - pilot.projection.parent.compute_residuals(effects)
    summaries = np.column_stack([pilot.compute_control_margin(), predicted])
    summaries = np.column_stack(
        [np.ones(len(codes)), summaries - summaries.mean(axis=0)]
    )
    controls = adjustment.controls.extend(_split_by_subgroup(summaries, scopes))

    base = controls.extend(common)
    selector = Selector(base.extend(difference.flexible), difference)
    screen = partial(screen_subgroup_slopes, encode_one_hot(codes, len(scopes)))
    selector.select(problem.make_screens(screen), adjustment.clusters, problem.max_rank)
    added = selector.projection.design.blocks[len(base.projection.design.blocks) :]
    return controls.extend(*added).correct_bias()


def _describe_subgroup(
    index: int,
    terms: list[BaseTerm | None],
    controls: Regression,
    error_model: ErrorModel,
    request: BreakpointRequest,
) -> Description:
    term = terms[index]
    if term is None:
        return Description(Finding())
    others = [
        sparse.csr_array(other.flexible)
        for other in terms
        if other is not None and other is not term
    ]
    if others:
        controls = controls.extend(stack_columns(*others))
    p_values = term.test(controls, error_model)
    if np.isnan(p_values.effect):
        return Description(Finding())
    return describe_term(term, controls, error_model, p_values, request)


def _estimate_subgroup_curves(
    adjustment: Adjustment,
    controls: Regression,
    error_model: ErrorModel,
    shapes: list[Shape | None],
    scopes: list[Array],
) -> list[AdjustedCurve]:
    (variable,) = adjustment.problem.tested
    size = controls.outcomes.effective_size // len(scopes)
    bases = [make_basis(adjustment.term, shape, size) for shape in shapes]
    is_covered = partial(_is_covered, is_categorical=variable.is_categorical)
    is_shared = np.all(
        [is_covered(variable.values, variable.values[scope]) for scope in scopes],
        axis=0,
    )
    curves = estimate_curves(controls, error_model, bases, scopes, is_shared)
    return [
        curve.mask(is_covered(curve.points, variable.values[scope]))
        for curve, scope in zip(curves, scopes, strict=True)
    ]


def _is_covered(values: Array, observed: Array, is_categorical: bool) -> Array:
    """Whether each value is among the observed levels, or in the observed range."""
    known = observed[~np.isnan(observed)]
    if is_categorical or not len(known):
        is_inside = np.isin(values, known)
    else:
        is_inside = (values >= known.min()) & (values <= known.max())
    return is_inside | (np.isnan(values) & (len(known) < len(observed)))
