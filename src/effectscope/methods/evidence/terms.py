"""What is tested: a number, a category or a group of features, as columns."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from effectscope.methods.evidence.numbers import ScaledNumber
from effectscope.methods.evidence.projection import (
    Matrix,
    encode_one_hot,
    stack_columns,
)
from effectscope.methods.evidence.regression import Regression
from effectscope.methods.evidence.score_tests import (
    combine_p_values,
    compute_joint_p,
    compute_scan_p_values,
)
from effectscope.methods.evidence.variance import ErrorModel, Residuals
from effectscope.support.typing import Array

MIN_DIFFERING_ROWS = 10  # apart from those with a feature's most frequent value
MIN_LEVEL_SIZE = 5  # rarer levels are pooled
_SCANNED_CUTS = 24  # closer ones raise the limit more than the statistic
_TESTED_KNOTS = 4
_FLEXIBLE_KNOTS = (5, 8)  # of the spline whose residuals give the variances

# Weights of tests in a combination. Most real effects have a trend.
_TREND_AND_CURVATURE = (0.7, 0.3)
_SPLINE_STEPS_HINGES = (0.5, 0.25, 0.25)
_VALUES_AND_MISSING = (0.8, 0.2)


class Variable(NamedTuple):
    """A feature's numbers or level codes, with NaN for missing."""

    name: str
    values: Array
    is_categorical: bool = False

    def take(self, rows: Array) -> Variable:
        return self._replace(values=self.values[rows])


class PValues(NamedTuple):
    """`values` tests a number's observed values, without whether it is missing."""

    effect: float = np.nan
    nonlinear: float = np.nan
    values: float = np.nan


class BaseTerm:
    """The columns of an effect.

    Attributes
    ----------
    main : matrix
        A line for each number, and an indicator for each level.
    further : matrix
        Splines, and indicators of missing numbers.
    """

    def __init__(self, main: Matrix, further: Matrix | None = None) -> None:
        self.main = main
        self.further = np.empty((main.shape[0], 0)) if further is None else further

    @cached_property
    def flexible(self) -> Matrix:
        """All the columns."""
        return stack_columns(self.main, self.further)

    def test(self, controls: Regression, error_model: ErrorModel) -> PValues:
        """Test the main columns, and the further ones beyond them."""
        main = controls.projection.extend(self.main)
        if not self.further.shape[1]:
            residuals = Residuals.from_fit(controls, error_model, main)
            return PValues(compute_joint_p(controls, main, residuals))
        full = main.extend(self.further)
        residuals = Residuals.from_fit(controls, error_model, full)
        p_values = [
            compute_joint_p(controls, wider, residuals) for wider in (main, full)
        ]
        return PValues(combine_p_values(p_values, _TREND_AND_CURVATURE))


class JointTerm(BaseTerm):
    def __init__(self, members: Sequence[BaseTerm]) -> None:
        main = stack_columns(*(member.main for member in members))
        super().__init__(main, stack_columns(*(member.further for member in members)))


class LevelTerm(BaseTerm):
    """A category, or a number that varies only by being missing.

    Attributes
    ----------
    levels : ndarray
        The codes that have a column, in ascending order, with NaN last.
    """

    def __init__(self, values: Array, in_scope: Array) -> None:
        levels, counts = np.unique(values[in_scope], return_counts=True)
        self.levels = levels[counts >= MIN_LEVEL_SIZE]
        indices = np.minimum(self.levels.searchsorted(values), len(self.levels) - 1)
        matches = self.levels[indices]
        has_column = (matches == values) | (np.isnan(matches) & np.isnan(values))
        codes = np.where(has_column & in_scope, indices, -1)
        super().__init__(encode_one_hot(codes, len(self.levels)))


class NumberTerm(BaseTerm):
    """A number.

    Attributes
    ----------
    missing : ndarray
        An indicator of missing values, or no column if there are none.
    """

    def __init__(self, values: Array, in_scope: Array) -> None:
        self.number = number = ScaledNumber(np.where(in_scope, values, np.nan))
        is_missing = np.isnan(values) & in_scope
        self.missing = np.tile(is_missing[:, None], int(is_missing.any())).astype(float)
        knot_count = int(np.clip(round(len(number.sorted_x) ** 0.25), *_FLEXIBLE_KNOTS))
        self._spline = number.evaluate_spline(number.make_knots(knot_count))
        line = np.nan_to_num(number.x)[:, None]
        super().__init__(line, stack_columns(self._spline, self.missing))

    @property
    def can_bend(self) -> bool:
        """Whether enough rows lie off any line through two of the values."""
        return bool(np.sort(self.number.counts)[:-2].sum() >= MIN_LEVEL_SIZE)

    def add_missing(self, controls: Regression) -> Regression:
        return controls.extend(self.missing) if self.missing.size else controls

    def test(self, controls: Regression, error_model: ErrorModel) -> PValues:
        """Test a trend, any departure from it, and being missing."""
        base = self.add_missing(controls)
        line = base.projection.extend(self.main)
        if not line.last_directions.size:
            return PValues()
        flexible = line.extend(self._spline)
        residuals = Residuals.from_fit(base, error_model, flexible)
        residuals = residuals.with_fitted(flexible, base.projection.rank)
        p_trend = compute_joint_p(base, line, residuals)
        p_nonlinear = np.nan
        if self.can_bend:
            p_nonlinear = self._test_linearity(base.refit(line), error_model)
        p_values = combine_p_values([p_trend, p_nonlinear], _TREND_AND_CURVATURE)
        p_missing = np.nan
        if self.missing.sum() >= MIN_DIFFERING_ROWS:
            p_missing = BaseTerm(self.missing).test(controls, error_model).effect
        p_effect = combine_p_values([p_values, p_missing], _VALUES_AND_MISSING)
        return PValues(p_effect, p_nonlinear, p_values)

    def _test_linearity(self, line: Regression, error_model: ErrorModel) -> float:
        # A bend would inflate the line's residuals, so variances come from a spline's.
        flexible = line.projection.extend(self._spline)
        residuals = Residuals.from_fit(line, error_model, flexible)
        residuals = residuals.with_fitted(flexible, line.projection.rank - 1)
        spline = self.number.evaluate_spline(self.number.make_knots(_TESTED_KNOTS))
        p_spline = compute_joint_p(line, line.projection.extend(spline), residuals)
        cuts = self.number.make_cuts(_SCANNED_CUTS)
        if not len(cuts):
            return p_spline
        candidates = line.projection.residualize(*self.number.encode_cuts(cuts))
        p_scans = compute_scan_p_values(line, candidates, residuals, chain_count=2)
        return combine_p_values([p_spline, *p_scans], _SPLINE_STEPS_HINGES)


def make_term(variable: Variable, in_scope: Array | None = None) -> BaseTerm | None:
    """Return the variable's columns, or None if too few rows differ in it.

    The columns are zero outside the mask `in_scope`.
    """
    if in_scope is None:
        in_scope = np.ones(len(variable.values), bool)
    values = variable.values[in_scope]
    if not variable.is_categorical and _has_variation(values[~np.isnan(values)], 1):
        return NumberTerm(variable.values, in_scope)
    if _has_variation(values, MIN_LEVEL_SIZE):
        return LevelTerm(variable.values, in_scope)
    return None


def _has_variation(values: Array, min_mode_count: int) -> bool:
    mode_count = int(np.unique(values, return_counts=True)[1].max(initial=0))
    return min_mode_count <= mode_count <= len(values) - MIN_DIFFERING_ROWS
