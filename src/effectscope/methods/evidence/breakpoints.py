"""Breakpoints with confidence intervals, in the feature's own unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from effectscope.methods.evidence.numbers import ScaledNumber
from effectscope.methods.evidence.regression import Regression
from effectscope.methods.evidence.shapes import (
    COARSE_CUT_COUNT,
    Shape,
    compute_jump_and_bend_gains,
    list_positions,
    make_search,
)
from effectscope.methods.evidence.variance import (
    NO_ESTIMATE,
    ErrorModel,
    IntervalEstimate,
    TermEstimates,
)
from effectscope.stats.turns import (
    LandmarkKind,
    Turn,
    apportion_change,
    columns_of,
    hinge_kind,
    slope_contrasts,
    with_true_steps,
)
from effectscope.support.typing import Array

# 95% limits for the deviance at the true position.
_STEP_LIMIT = 7.35  # Hansen 2000
_HINGE_LIMIT = 4.5  # chi-squared's 3.84, with an allowance for a rough likelihood
_PROFILE_FRACTIONS = (0.0002, 0.002, 0.02, 0.1)  # of the rows, around the estimate
_PROFILE_CUT_COUNT = 20


@dataclass(frozen=True)
class Breakpoint:
    """A landmark in the data. An estimate that does not apply is NaN."""

    kind: LandmarkKind
    at: IntervalEstimate
    size: IntervalEstimate = NO_ESTIMATE
    slope_before: IntervalEstimate = NO_ESTIMATE
    slope_after: IntervalEstimate = NO_ESTIMATE
    slope_change: IntervalEstimate = NO_ESTIMATE


def _evaluate_terms(turns: Sequence[Turn], x: Array) -> Array:
    return np.column_stack([x, columns_of(turns, x)])


def _convert_end_hinge(turn: Turn, values: Array) -> Turn:
    if turn.is_step or values[1] < turn.at < values[-2]:
        return turn
    return Turn(values[0 if turn.at <= values[1] else -2], True)


def replace_level_steps(
    base: Regression, number: ScaledNumber, turns: list[Turn]
) -> list[Turn]:
    """Return the turns, with hinges for any step that only undoes the slope.

    A hinge with a single value beyond it fits as a step does, and is judged as one.
    """
    turns = sorted({_convert_end_hinge(turn, number.unique_x) for turn in turns})
    if not any(turn.is_step for turn in turns):
        return turns
    fit = base.extend(number.evaluate(partial(_evaluate_terms, turns)))
    return with_true_steps(turns, fit.term_coefficients, number.unique_x)


def estimate_breakpoints(
    base: Regression,
    number: ScaledNumber,
    shape: Shape,
    error_model: ErrorModel,
) -> list[Breakpoint]:
    """Describe the shape's turns. `base` is the fit of the controls."""
    turns = shape.turns
    fit = base.extend(number.evaluate(partial(_evaluate_terms, turns))).correct_bias()
    controls = fit.projection.parent
    assert controls is not None
    estimates = TermEstimates.from_fit(fit, error_model)
    if derivatives := shape.list_derivatives():
        columns = number.evaluate(partial(_evaluate_terms, turns + derivatives))
        estimates = TermEstimates.from_fit(
            fit.widen(controls.extend(columns)), error_model
        )

    positions = list_positions(turns)
    fitted = _evaluate_terms(turns, number.unique_x) @ fit.term_coefficients
    hinges = [Turn(at, False) for at in positions]
    fractions = apportion_change(hinges, number.unique_x, fitted, number.counts)
    befores, afters = slope_contrasts(turns)
    breakpoints = []
    for index, position in enumerate(positions):
        indices = [
            turn_index for turn_index, turn in enumerate(turns) if turn.at == position
        ]
        before_contrast, after_contrast = befores[indices[0]], afters[indices[0]]
        before = estimates.estimate(before_contrast).divide(number.unit)
        after = estimates.estimate(after_contrast).divide(number.unit)
        change = NO_ESTIMATE
        if not turns[indices[0]].is_step:
            change = estimates.estimate(after_contrast - before_contrast)
            change = change.divide(number.unit)

        size = NO_ESTIMATE
        center = position
        if turns[indices[-1]].is_step:
            kind: LandmarkKind = "step"
            center = (
                number.get_value_below(position) + number.get_value_above(position)
            ) / 2
            jump = (center - position) * (after_contrast - before_contrast)
            jump[1 + indices[-1]] = 1
            size = estimates.estimate(jump)
        else:
            gentle = min(before, after, key=lambda slope: abs(slope.value))
            sides = fractions[index : index + 2].tolist()
            may_be_flat = gentle.lower <= 0 <= gentle.upper
            kind = hinge_kind(before.value, after.value, sides, may_be_flat)

        limits = (np.nan, np.nan)
        if not shape.is_fixed:
            step_index = (turns + derivatives).index(Turn(position, True))
            dispersion = estimates.estimate_dispersion([1 + step_index])
            limits = _profile_position(fit, number, shape, position, dispersion)
        at = IntervalEstimate(*number.unscale(np.array([center, *limits])))
        breakpoints.append(Breakpoint(kind, at, size, before, after, change))
    return breakpoints


def _profile_position(
    fit: Regression,
    number: ScaledNumber,
    shape: Shape,
    position: float,
    dispersion: float,
) -> tuple[float, float]:
    """Return the range of positions that fit about as well, as step or hinge."""
    turns = shape.turns
    others = [turn for turn in turns if turn.at != position]
    nearby = [
        number.make_cuts_near(
            position, fraction * len(number.sorted_x), _PROFILE_CUT_COUNT
        )
        for fraction in _PROFILE_FRACTIONS
    ]
    cuts = np.unique(
        np.concatenate([number.make_cuts(COARSE_CUT_COUNT), [position], *nearby])
    )
    assert fit.projection.parent is not None
    fixed = others + Shape(others).list_derivatives()
    base = fit.projection.parent.extend(
        number.evaluate(partial(_evaluate_terms, fixed))
    )
    effect = fit.projection.design.blocks[-1] @ fit.term_coefficients
    search = make_search(number, cuts, base, fit.likelihood.residuals, effect)
    step_gains, hinge_gains = search.gains([]).clip(0).reshape(2, -1) / dispersion
    has_step, has_hinge = (
        Turn(position, is_step) in turns for is_step in (True, False)
    )
    if has_step and has_hinge:
        step_gains = compute_jump_and_bend_gains(search, []) / dispersion

    index = cuts.searchsorted(position)
    best = max((step_gains if has_step else hinge_gains)[index], 0)
    fits_as_step = (step_gains >= best - _STEP_LIMIT) & (not shape.is_requested)
    # A step that wins narrowly has won by chance as often as not, so hinges are then
    # measured against the best hinge.
    min_gain = min(best, hinge_gains.max()) - _HINGE_LIMIT
    fits_as_hinge = (hinge_gains >= min_gain) & (
        hinge_gains.max() >= best - _STEP_LIMIT
    )
    (fits_as_step if has_step else fits_as_hinge)[index] = True

    padded = np.concatenate([number.unique_x[:1], cuts, number.unique_x[-1:]])
    limits = []
    if fits_as_hinge.any():
        first, last = np.flatnonzero(fits_as_hinge)[[0, -1]]
        excesses = np.pad(hinge_gains - min_gain, 1, constant_values=-np.inf)
        for pair in ([first, first + 1], [last + 2, last + 1]):
            limits.append(_interpolate_zero(padded[pair], excesses[pair]))
    if fits_as_step.any():  # the limits lie at the first cuts that are ruled out
        first, last = np.flatnonzero(fits_as_step)[[0, -1]]
        below, above = number.get_value_below, number.get_value_above
        limits.append(min(above(padded[first]), below(cuts[first])))
        limits.append(max(below(padded[last + 2]), above(cuts[last])))
    return min(limits), max(limits)


def _interpolate_zero(cuts: Array, excesses: Array) -> float:
    """Return where the excess is zero, between an excluded cut and an included one."""
    if not np.isfinite(excesses).all():
        return float(cuts[0])
    return float(np.interp(0, excesses, cuts))
