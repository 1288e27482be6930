"""From an adjusted term to its finding: shape, slope, breakpoints and curve."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from effectscope.methods.evidence.bands import (
    AdjustedCurve,
    Basis,
    estimate_curves,
    find_extremes,
    make_level_basis,
    make_number_basis,
)
from effectscope.methods.evidence.breakpoints import (
    Breakpoint,
    estimate_breakpoints,
    replace_level_steps,
)
from effectscope.methods.evidence.regression import Regression
from effectscope.methods.evidence.shapes import Shape, ShapeSelector
from effectscope.methods.evidence.terms import BaseTerm, LevelTerm, NumberTerm, PValues
from effectscope.methods.evidence.variance import (
    NO_ESTIMATE,
    ErrorModel,
    IntervalEstimate,
    TermEstimates,
)
from effectscope.stats.turns import Turn, columns_of
from effectscope.support.typing import Array

ALPHA = 0.05  # at which a shape is claimed

# A number of changes of slope, their positions, or None to choose the shape.
type BreakpointRequest = int | Array | None


@dataclass(frozen=True)
class Finding:
    """What the data say of one term and output. What does not apply is NaN.

    Attributes
    ----------
    subgroups : tuple of Finding
        With `by`, one for each subgroup.
    rows : ndarray
        The indices of the rows that the test used.
    is_serial : bool
        Whether errors were summed within blocks of consecutive rows.
    """

    shape: str = "untested"
    p_effect: float = np.nan
    p_nonlinear: float = np.nan
    p_difference: float = np.nan
    slope: IntervalEstimate = NO_ESTIMATE
    breakpoints: tuple[Breakpoint, ...] = ()
    are_requested: bool = False
    curve: AdjustedCurve | None = None
    subgroups: tuple[Finding, ...] = ()
    rows: Array = field(default_factory=partial(np.arange, 0))
    collinear_with: tuple[str, ...] = ()
    is_serial: bool = False
    is_bias_corrected: bool = False
    notes: tuple[str, ...] = ()

    def add_note(self, note: str) -> Finding:
        return replace(self, notes=(*self.notes, note)) if note else self


class Description(NamedTuple):
    """A finding without its curve, and that curve's shape unless it is a line."""

    finding: Finding
    shape: Shape | None = None


def describe_term(
    term: BaseTerm,
    controls: Regression,
    error_model: ErrorModel,
    p_values: PValues,
    request: BreakpointRequest,
) -> Description:
    finding = Finding("none", p_values.effect, p_values.nonlinear)
    if isinstance(term, NumberTerm):
        return _describe_number(finding, term, controls, error_model, p_values, request)
    if p_values.effect <= ALPHA:
        finding = replace(
            finding, shape="levels" if isinstance(term, LevelTerm) else "joint"
        )
    if isinstance(term, LevelTerm) and np.isfinite(term.levels).sum() == 2:
        fit = controls.extend(term.main).correct_bias()
        estimates = TermEstimates.from_fit(fit, error_model)
        if estimates.is_estimable(np.array([-1, 1])):
            finding = replace(finding, slope=estimates.estimate(np.array([-1, 1])))
    return Description(finding)


def make_basis(term: BaseTerm, shape: Shape | None, size: int) -> Basis:
    if isinstance(term, NumberTerm):
        return make_number_basis(term, shape, size)
    assert isinstance(term, LevelTerm)
    return make_level_basis(term)


def add_curve(
    description: Description,
    term: BaseTerm,
    controls: Regression,
    error_model: ErrorModel,
) -> Finding:
    """Return the finding with its curve, and the peaks and troughs of a smooth one."""
    finding, shape = description
    if not isinstance(term, NumberTerm | LevelTerm):
        return finding
    basis = make_basis(term, shape, controls.outcomes.effective_size)
    every_row = np.ones(len(controls.margin), bool)
    (curve,) = estimate_curves(controls, error_model, [basis], [every_row], every_row)
    is_hidden = np.isnan(curve.effect)
    if is_hidden.any():
        is_missing = (
            isinstance(term, NumberTerm) and np.isnan(curve.points[is_hidden]).all()
        )
        what = "where it is missing" if is_missing else "some of its levels"
        finding = finding.add_note(f"The other features determine {what}.")
    return attach_curve(finding, curve)


def attach_curve(finding: Finding, curve: AdjustedCurve) -> Finding:
    if np.isnan(curve.effect).all():
        return finding
    if finding.shape == "curve" and not finding.breakpoints:
        finding = replace(finding, breakpoints=tuple(find_extremes(curve)))
    return replace(finding, curve=curve)


def _describe_number(
    finding: Finding,
    term: NumberTerm,
    controls: Regression,
    error_model: ErrorModel,
    p_values: PValues,
    request: BreakpointRequest,
) -> Description:
    number = term.number
    base = term.add_missing(controls)
    line = base.extend(term.main)
    slope = TermEstimates.from_fit(line.correct_bias(), error_model).estimate(
        np.ones(1)
    )
    finding = replace(finding, slope=slope.divide(number.unit))

    is_bent = p_values.effect <= ALPHA and p_values.nonlinear <= ALPHA
    shape = None
    if request is not None:
        shape = _fit_requested(line, term, error_model, request)
        if shape is None and len(number.unique_x) > 2:
            finding = finding.add_note(
                "Too few rows lie beside the requested breakpoints."
            )
    elif is_bent and len(number.unique_x) <= 3:
        shape = Shape([])
    elif is_bent:
        shape = ShapeSelector(line, number, error_model).select()
        shape = shape._replace(turns=replace_level_steps(base, number, shape.turns))
        finding = finding.add_note(shape.note)
    if shape is not None and shape.turns:
        breakpoints = estimate_breakpoints(base, number, shape, error_model)
        finding = replace(
            finding, breakpoints=tuple(breakpoints), are_requested=shape.is_requested
        )

    kinds = [landmark.kind for landmark in finding.breakpoints]
    if p_values.effect > ALPHA:
        name = "none"
    elif is_bent:
        name = "several" if len(kinds) > 1 else kinds[0] if kinds else "curve"
    elif p_values.values > ALPHA or len(number.unique_x) == 2:
        name = "levels"
    elif np.isnan(p_values.nonlinear):
        name = "trend"
        finding = finding.add_note(
            "It has too few values to test whether it is a line."
        )
    else:
        name = "line"
    return Description(replace(finding, shape=name), shape)


def _fit_requested(
    line: Regression, term: NumberTerm, error_model: ErrorModel, request: int | Array
) -> Shape | None:
    number = term.number
    if isinstance(request, int):
        turns = []
        if term.can_bend:
            turns = ShapeSelector(line, number, error_model).fit_hinges(request)
        return Shape(turns, is_requested=True) if turns else None
    turns = [Turn(at, False) for at in number.scale(request)]
    columns = number.evaluate(partial(columns_of, turns))
    if line.projection.extend(columns).last_directions.shape[1] < len(turns):
        return None
    return Shape(turns, is_requested=True, is_fixed=True)
