"""A feature's effect in the data, with a band that covers all of it at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from effectscope.methods.evidence.breakpoints import (
    Breakpoint,
)
from effectscope.methods.evidence.projection import (
    Matrix,
    restrict_rows,
    stack_columns,
)
from effectscope.methods.evidence.regression import Regression
from effectscope.methods.evidence.score_tests import compute_exceedance
from effectscope.methods.evidence.shapes import Shape
from effectscope.methods.evidence.terms import LevelTerm, NumberTerm
from effectscope.methods.evidence.variance import (
    ESTIMABLE_ATOL,
    ErrorModel,
    IntervalEstimate,
    TermEstimates,
    convert_to_t,
)
from effectscope.stats.splines import natural_spline
from effectscope.stats.testing import Z_95
from effectscope.stats.turns import Turn, columns_of
from effectscope.support.typing import Array

_ALPHA = 0.05
_SELECTED_SHAPE_ALPHA = 0.02  # choosing a shape from the same rows uses up the rest
_POINT_COUNT = 60  # so many by rank, and as many evenly spaced
_TRIMMED_FRACTION = 0.005  # of the rows at each end, which lie beyond the curve
_MIN_TRIMMED_COUNT = 4
_UNDERSMOOTHING = 1.5  # more knots than fit best, so that bias stays within the band


@dataclass(frozen=True)
class Basis:
    """The columns whose weighted sum is a curve.

    Attributes
    ----------
    points : ndarray
        Where the curve is given: values or level codes, and NaN for missing.
    at_points, at_rows : matrix
        The columns there.
    derivative_count : int
        So many last columns are not fitted, and only widen the errors.
    is_selected : bool
        Whether the outcomes had a part in choosing the columns.
    """

    points: Array
    at_points: Array
    at_rows: Matrix
    derivative_count: int = 0
    is_selected: bool = False


@dataclass(frozen=True)
class AdjustedCurve:
    """A curve that averages zero over the rows, with its simultaneous 95% band.

    Attributes
    ----------
    half_width : ndarray
        From the curve to either limit.
    factors : ndarray
        Points by independent normal errors, scaled so that a 95% band of their draws is
        this band. One feature's subgroups share those errors.
    """

    points: Array
    effect: Array
    half_width: Array
    factors: Array

    def mask(self, is_visible: Array) -> AdjustedCurve:
        return replace(self, effect=np.where(is_visible, self.effect, np.nan))


def make_level_basis(term: LevelTerm) -> Basis:
    return Basis(term.levels, np.eye(len(term.levels)), term.main)


def make_number_basis(term: NumberTerm, shape: Shape | None, size: int) -> Basis:
    """Return a spline for `size` effective rows, and the columns of any `shape`."""
    number = term.number
    turns = [] if shape is None else shape.turns
    points = _choose_points(term, turns)
    knot_count = round(1 + size**0.2)  # the rate that suits a cubic spline
    if shape is not None and not turns:
        knot_count = max(knot_count, round(_UNDERSMOOTHING * shape.knot_count))
    knots = points
    if len(points) > knot_count:
        inner = number.make_wide_knots(knot_count)[1:-1].clip(points[0], points[-1])
        knots = np.unique([points[0], *inner, points[-1]])
    derivatives = [] if shape is None else shape.list_derivatives()

    def evaluate(x: Array) -> Array:
        if shape is not None and shape.is_requested:
            return np.column_stack([x, columns_of(turns + derivatives, x)])
        # Rows beyond the ends get separate slopes, so that outliers cannot bend it.
        ends = [np.minimum(x - knots[0], 0), np.maximum(x - knots[-1], 0)]
        if shape is not None and not turns:  # a natural spline is straight at its ends
            inside = x.clip(knots[0], knots[-1])
            ends.append(inside**2)
            if knots[0] > number.zero:
                ends.append(np.log(inside - number.zero))
        sharp = columns_of(turns + derivatives, x)
        return np.column_stack([natural_spline(x, knots), *ends, sharp])

    at_points = evaluate(points)
    at_rows = number.evaluate(evaluate)
    values = number.unscale(points)
    if term.missing.size:
        values = np.append(values, np.nan)
        at_rows = np.hstack([term.missing, at_rows])
        at_points = np.pad(at_points, ((0, 1), (1, 0)))
        at_points[-1, 0] = 1
    is_selected = shape is not None and not shape.is_requested
    return Basis(values, at_points, at_rows, len(derivatives), is_selected)


def estimate_curves(
    controls: Regression,
    error_model: ErrorModel,
    bases: Sequence[Basis],
    scopes: Sequence[Array],
    is_centering: Array,
) -> list[AdjustedCurve]:
    """Fit each basis to the rows in its scope, all in one regression.

    Every curve averages zero over the rows that `is_centering` marks. A point that the
    controls leave no way to compare with most others is NaN, and its rows do not count.
    """
    columns = stack_columns(
        *map(restrict_rows, [basis.at_rows for basis in bases], scopes, strict=True)
    )
    widths = [basis.at_rows.shape[1] for basis in bases]
    is_fitted = np.concatenate(
        [
            np.arange(-width, 0) < -basis.derivative_count
            for width, basis in zip(widths, bases, strict=True)
        ]
    )
    if is_fitted.all():
        fit = controls.extend(columns).correct_bias()
    else:
        fit = controls.extend(
            columns @ sparse.diags_array(1.0 * is_fitted)
        ).correct_bias()
        assert fit.projection.parent is not None
        fit = fit.widen(fit.projection.parent.extend(columns))
    estimates = TermEstimates.from_fit(fit, error_model)

    null_vector = estimates.null_vector
    slices = [slice(*limits) for limits in pairwise(np.cumsum([0, *widths]))]
    visible_masks = []
    weights = controls.outcomes.weights * is_centering
    for basis, block in zip(bases, slices, strict=True):
        signatures = basis.at_points @ null_vector[block]
        is_equal = np.abs(signatures - signatures[:, None]) < ESTIMABLE_ATOL
        index = is_equal.sum(axis=0).argmax()
        visible_masks.append(is_equal[index] & (is_equal[index].sum() > 1))
        differences = basis.at_rows @ null_vector[block] - signatures[index]
        weights = weights * (np.abs(differences) < ESTIMABLE_ATOL)

    curves = []
    for basis, block, is_visible in zip(bases, slices, visible_masks, strict=True):
        contrasts = basis.at_points - weights @ basis.at_rows / (weights.sum() or 1)
        factors = contrasts @ estimates.factors[block]
        is_visible &= weights.any()
        alpha = _SELECTED_SHAPE_ALPHA if basis.is_selected else _ALPHA
        limit = convert_to_t(
            _find_critical_z(factors[is_visible], alpha), estimates.dof
        )
        curve = AdjustedCurve(
            basis.points,
            contrasts @ estimates.coefficients[block],
            limit * np.linalg.norm(factors, axis=1),
            factors * limit / _find_critical_z(factors[is_visible], _ALPHA),
        )
        curves.append(curve.mask(is_visible))
    return curves


def find_extremes(curve: AdjustedCurve) -> list[Breakpoint]:
    """Return where a smooth curve clearly rises and then falls, or the reverse.

    An interval holds the positions at which the slope cannot be told from zero.
    """
    is_known = np.isfinite(curve.points + curve.effect)
    points, effect = curve.points[is_known], curve.effect[is_known]
    slope_factors = np.diff(curve.factors[is_known], axis=0)
    errors = np.linalg.norm(slope_factors, axis=1)
    z_scores = np.diff(effect) / np.where(errors > 0, errors, np.inf)
    clear = np.flatnonzero(np.abs(z_scores) > _find_critical_z(slope_factors, _ALPHA))
    extremes = []
    for start, stop in pairwise(clear):
        sign = np.sign(z_scores[start])
        if sign == np.sign(z_scores[stop]):
            continue
        index = start + 1 + np.argmax(sign * effect[start + 1 : stop + 1])
        lower = np.flatnonzero(sign * z_scores[:index] > Z_95)[-1]
        upper = index + 1 + np.argmax(sign * z_scores[index:] < -Z_95)
        at = IntervalEstimate(*points[[index, lower, upper]])
        extremes.append(Breakpoint("peak" if sign > 0 else "trough", at))
    return extremes


def _choose_points(term: NumberTerm, turns: Sequence[Turn]) -> Array:
    """Return observed values between the trimmed ends, with both sides of each step."""
    number = term.number
    row_count = len(number.sorted_x)
    trimmed = max(int(_TRIMMED_FRACTION * row_count), _MIN_TRIMMED_COUNT)
    ranks = number.count_rows_up_to(np.array([turn.at for turn in turns]))
    first = min([trimmed, *ranks // 2])
    last = max([row_count - 1 - trimmed, *(ranks + row_count) // 2])
    inside = number.sorted_x[first : last + 1]
    if inside[0] == inside[-1]:
        inside = number.sorted_x
    sides = [
        [number.get_value_below(at), number.get_value_above(at)] if is_step else [at]
        for at, is_step in turns
    ]
    if len(number.unique_x) <= _POINT_COUNT:
        return np.unique(np.concatenate([inside, *sides]))
    by_rank = inside[np.linspace(0, len(inside) - 1, _POINT_COUNT).round().astype(int)]
    by_value = np.linspace(inside[0], inside[-1], _POINT_COUNT)[1:-1]
    return np.unique(
        np.concatenate([by_rank, inside[inside.searchsorted(by_value)], *sides])
    )


def _find_critical_z(factors: Array, alpha: float) -> float:
    """Return how many standard errors all the rows of `factors` stay within."""
    from scipy.optimize import brentq

    lengths = np.linalg.norm(factors, axis=1)
    directions = factors[lengths > 0] / lengths[lengths > 0, None]
    cosines = np.sum(directions[1:] * directions[:-1], axis=1)
    return float(brentq(lambda z: compute_exceedance(z, cosines) - alpha, 1, 8))
