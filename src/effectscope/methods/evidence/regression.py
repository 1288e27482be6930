"""Maximum-likelihood regression in any family, extended one block at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from effectscope.methods.evidence.families import Family, Likelihood
from effectscope.methods.evidence.projection import BlockDesign, Matrix, Projection
from effectscope.support.typing import Array

_MAX_ITERATIONS = 50
_MAX_HALVINGS = 40
_MAX_SHIFT = 10  # of any row's log-odds or log rate in one step
_DEVIANCE_ATOL = 1e-5  # still to be gained, in units of the dispersion
_MAX_MARGIN_VARIANCE = 2.0  # past this, maximum likelihood is biased or infinite
_MAX_FIRTH_ITERATIONS = 8
_LEVERAGE_RTOL = 0.1


@dataclass(frozen=True, eq=False)
class Regression:
    """A fit. The last block of its design holds the terms of interest.

    Attributes
    ----------
    outcomes : Family
        As observed.
    family : Family
        As fitted: `outcomes`, with any pseudo-observations of Firth's correction.
    projection : Projection
        Of the design, under the metric of `likelihood`.
    """

    outcomes: Family
    family: Family
    projection: Projection
    coefficients: Array
    margin: Array
    likelihood: Likelihood

    @classmethod
    def from_design(cls, outcomes: Family, design: BlockDesign) -> Regression:
        """Fit a design whose first column is constant."""
        outcomes = outcomes.prepare(design)
        coefficients = np.zeros(design.column_count)
        coefficients[0] = outcomes.estimate_intercept()
        margin = np.full(design.row_count, coefficients[0])
        likelihood = outcomes.evaluate(margin)
        projection = Projection.from_design(design, likelihood.metric)
        start = Regression(
            outcomes, outcomes, projection, coefficients, margin, likelihood
        )
        # Starting with the correction avoids a long approach to infinite margins.
        return start._apply_firth_correction().correct_bias()

    @property
    def is_corrected(self) -> bool:
        return self.family is not self.outcomes

    @property
    def is_separated(self) -> bool:
        """Whether the columns all but predict the events, so that few rows inform."""
        weights = self.likelihood.metric.weights
        effective_count = weights.sum() ** 2 / (weights @ weights)
        return self.outcomes.has_events and effective_count < 3 * self.projection.rank

    @property
    def term_coefficients(self) -> Array:
        count = self.projection.design.blocks[-1].shape[1]
        return self.coefficients[len(self.coefficients) - count :]

    @cached_property
    def dispersion(self) -> float:
        """The deviance that a useless column removes, if variances are equal."""
        row_count = len(self.margin)
        residual_dof = max(row_count - self.projection.rank, 1)
        return _estimate_dispersion(self.outcomes, self.likelihood) * (
            row_count / residual_dof
        )

    def compute_control_margin(self) -> Array:
        """Return the margin without the last block's part."""
        assert self.projection.parent is not None
        controls = self.projection.parent.design
        return controls @ self.coefficients[: controls.column_count]

    def extend(self, *blocks: Matrix) -> Regression:
        """Return the fit with these blocks too."""
        projection = self.projection
        for block in blocks:
            projection = projection.extend(block)
        return self.refit(projection)

    def refit(self, projection: Projection) -> Regression:
        """Return the fit of a projection that extends this fit's."""
        return self.widen(projection)._maximize(self.family)

    def widen(self, projection: Projection) -> Regression:
        """Return this fit, with the further columns of `projection` fixed at zero."""
        coefficients = np.zeros(projection.design.column_count)
        coefficients[: len(self.coefficients)] = self.coefficients
        return Regression(
            self.outcomes,
            self.family,
            projection,
            coefficients,
            self.margin,
            self.likelihood,
        )

    def correct_bias(self) -> Regression:
        """Refit with Firth's correction if some margin is uncertain, else without."""
        if self.outcomes.has_events:
            unit = self.outcomes.get_event_size(self.dispersion)
            variance = unit * self.projection.margin_variances.max()
            if variance > _MAX_MARGIN_VARIANCE:
                return self._apply_firth_correction()
        return self._maximize(self.outcomes) if self.is_corrected else self

    def _apply_firth_correction(self) -> Regression:
        if not self.outcomes.has_events:
            return self._maximize(self.outcomes)
        fit = self
        leverages = np.full(len(self.margin), np.inf)
        for _ in range(_MAX_FIRTH_ITERATIONS):
            previous, leverages = leverages, np.minimum(fit.projection.leverages, 1)
            if np.abs(leverages - previous).sum() < _LEVERAGE_RTOL * leverages.sum():
                break
            unit = self.outcomes.get_event_size(fit.dispersion)
            fit = fit._maximize(self.outcomes.augment(unit * leverages))
        return fit

    def _maximize(self, family: Family) -> Regression:
        """Run Newton's method from this fit, halving any step that does not help."""
        projection = self.projection
        design = projection.design
        coefficients, margin = self.coefficients, self.margin
        likelihood = (
            self.likelihood if family is self.family else family.evaluate(margin)
        )
        for iteration in range(_MAX_ITERATIONS + 1):
            if not likelihood.metric.is_close(projection.metric):
                projection = Projection.from_design(design, likelihood.metric)
            gradient = design.multiply_transposed(likelihood.residuals)
            scores = projection.whitener.T @ gradient
            tolerance = _DEVIANCE_ATOL * _estimate_dispersion(family, likelihood)
            is_last = iteration == _MAX_ITERATIONS
            if is_last or (iteration and scores @ scores <= tolerance):
                break
            step = projection.whitener @ scores
            shift = design @ step
            # Far beyond the optimum, the rows' weights would be lost to rounding.
            overshoot = np.abs(shift).max() / _MAX_SHIFT if family.has_events else 0
            for size in 0.5 ** np.arange(_MAX_HALVINGS) / max(overshoot, 1):
                trial = family.evaluate(margin + size * shift)
                if trial.deviance <= likelihood.deviance + tolerance:
                    break
            else:
                break
            coefficients = coefficients + size * step
            margin = margin + size * shift
            is_quadratic = trial.metric.weights is likelihood.metric.weights
            likelihood = trial
            if is_quadratic:  # one step is exact
                break
        return Regression(
            self.outcomes, family, projection, coefficients, margin, likelihood
        )


def _estimate_dispersion(family: Family, likelihood: Likelihood) -> float:
    total_weight = likelihood.metric.weights.sum()
    ratio = likelihood.residuals @ likelihood.residuals / total_weight
    return max(float(ratio), family.min_dispersion)
