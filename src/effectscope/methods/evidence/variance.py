"""Sandwich variances, robust to unequal variances and to clusters.

A sandwich is far too small where a few rows happen to agree, as in a tail without
events. So one that lies below the family's own variance is moved towards it, the more
so the fewer degrees of freedom it has.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from effectscope.methods.evidence.clusters import Clusters
from effectscope.methods.evidence.projection import (
    BlockDesign,
    Projection,
    split_rows,
)
from effectscope.methods.evidence.regression import Regression
from effectscope.stats.testing import Z_95
from effectscope.support.typing import Array

ESTIMABLE_ATOL = 1e-3
_PRIOR_DOF = 4  # the weight of the family's own variance
_FEW_CLUSTERS = 100
_MAX_LEVERAGE = 0.95


class IntervalEstimate(NamedTuple):
    """A number, with its 95% confidence interval and standard error."""

    value: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    standard_error: float = np.nan

    def divide(self, divisor: float) -> IntervalEstimate:
        return IntervalEstimate(*(number / divisor for number in self))


NO_ESTIMATE = IntervalEstimate()


class ErrorModel(NamedTuple):
    """What a variance allows for, beyond each row's own residual.

    Attributes
    ----------
    shared_leverages : ndarray or float
        From `Clusters.measure_leverages`.
    confounding : ndarray or None
        An allowance for what the controls may miss of the outcome, times the weights.
        Its product with a tested column counts as one further error.
    control_count : int
        The number of first columns in a design that are those controls.
    """

    clusters: Clusters
    shared_leverages: Array | float = 0.0
    confounding: Array | None = None
    control_count: int = 0


class Residuals(NamedTuple):
    """Residuals that are scaled up for their leverage, with what tests need of them.

    Attributes
    ----------
    dispersion : float
        The variance of the score of a unit-length column, were all rows alike.
    dof_factor : float
        The precision of their mean square, relative to that of normal residuals. It
        is 0 for classes, whose variance is at least binomial.
    fitted_columns : sequence of ndarray
        Orthonormal columns of the fit, times the weights. Where clusters are few, they
        can absorb much of each one's score.
    """

    values: Array
    dispersion: float
    dof_factor: float
    error_model: ErrorModel
    fitted_columns: Sequence[Array] = ()

    def with_fitted(self, projection: Projection, start: int) -> Residuals:
        """Return them with the projection's basis from column `start` as fitted."""
        clusters = self.error_model.clusters
        if not clusters.count or clusters.units.max() >= _FEW_CLUSTERS:
            return self
        chunks = projection.iterate_columns(projection.whitener[:, start:])
        columns = np.vstack([chunk for _, chunk in chunks])
        return self._replace(fitted_columns=list(projection.metric.weights * columns.T))

    @classmethod
    def from_fit(
        cls, fit: Regression, error_model: ErrorModel, wider: Projection | None = None
    ) -> Residuals:
        """Return the fit's residuals, after one Newton step on any `wider` design."""
        projection = wider or fit.projection
        weights = projection.metric.weights
        residuals = fit.likelihood.residuals
        if wider is not None:
            chunks = wider.iterate_columns(wider.solve(residuals)[:, None])
            shift = np.concatenate([columns[:, 0] for _, columns in chunks])
            residuals = residuals - weights * shift
        leverages = projection.leverages + error_model.shared_leverages
        values = residuals / np.sqrt(1 - np.minimum(leverages, _MAX_LEVERAGE))

        row_count = len(values)
        residual_dof = max(row_count - projection.rank, 1)
        dispersion = residuals @ residuals / weights.sum() * row_count / residual_dof
        dispersion = max(dispersion, fit.outcomes.min_dispersion)
        squares = values**2 / (dispersion * weights.mean())
        dof_factor = 0 if fit.outcomes.is_binary else 2 / max(squares.var(), 2)
        return cls(values, dispersion, dof_factor, error_model)


class Sandwich(NamedTuple):
    """The covariance of unit-length columns' scores, in units of the dispersion.

    Attributes
    ----------
    column_dofs : ndarray
        The degrees of freedom of each column's variance (Satterthwaite 1946).
    dof : float
        Those of their sum.
    self_products : float
        The part of the squared entries' sum that pairs a row or cluster with itself.
    """

    covariance: Array
    column_dofs: Array
    dof: float
    self_products: float


def estimate_sandwich(
    projection: Projection, design: BlockDesign, directions: Array, residuals: Residuals
) -> Sandwich:
    """Return the sandwich of the unit-length columns `design @ directions`."""
    clusters, _, confounding, control_count = residuals.error_model
    metric = projection.metric
    center = metric.make_centering(design, directions)
    count = directions.shape[1]
    fitted_columns = residuals.fitted_columns

    def iterate_chunks() -> Iterator[tuple[slice, list[Array]]]:
        for rows in split_rows(design.row_count, (4 + len(fitted_columns)) * count):
            columns, remainder = center(rows, design.take(rows) @ directions)
            scores = columns * residuals.values[rows, None]
            if remainder is not None:
                scores += remainder
            overlaps = [columns * fitted[rows, None] for fitted in fitted_columns]
            squares = np.square(columns, out=columns)
            squares *= metric.weights[rows, None]
            yield rows, [scores, squares, *overlaps]

    covariance = np.zeros((count, count))
    totals, column_concentrations = np.zeros((2, count))
    concentration = self_products = 0.0
    for scores, fractions, *overlaps in clusters.sum_chunks(iterate_chunks()):
        if clusters.count:  # the fit shrinks a cluster's score by its leverage
            leverages = fractions
            if overlaps:
                squares = np.sum(np.square(overlaps), axis=0)
                leverages = squares / np.where(fractions > 0, fractions, np.inf)
            scores = scores / np.sqrt(1 - np.minimum(leverages, _MAX_LEVERAGE))
        covariance += scores.T @ scores
        self_products += np.sum(np.einsum("ij,ij->i", scores, scores) ** 2)
        totals += fractions.sum(axis=0)
        column_concentrations += np.einsum("ij,ij->j", fractions, fractions)
        concentration += np.sum(fractions.sum(axis=1) ** 2)
    if confounding is not None:
        products = design.multiply_transposed(confounding)
        shifts = products[control_count:] @ directions[control_count:]
        covariance += np.outer(shifts, shifts)
    return Sandwich(
        covariance / residuals.dispersion,
        totals**2 / column_concentrations,
        totals.sum() ** 2 / concentration,
        self_products / residuals.dispersion**2,
    )


def regularize_ratios(
    ratios: Array, dofs: Array | float, residuals: Residuals
) -> Array:
    """Move ratios of sandwich to family variance towards 1, if they are below it."""
    weight = _PRIOR_DOF / (_PRIOR_DOF + dofs * residuals.dof_factor)
    ratios = np.maximum(ratios, 0)
    return ratios + weight * np.maximum(1 - ratios, 0)


def convert_to_t(z: float, dof: float) -> float:
    """Return the quantile of Student's t that has the tail probability of `z`."""
    return float(-stdtrit(dof, ndtr(-z)))


class TermEstimates(NamedTuple):
    """The coefficients of a fit's last block, with their covariance.

    Attributes
    ----------
    factors : ndarray
        Coefficients by independent errors of variance 1.
    unit_factors : ndarray
        The same from the information alone, at a dispersion of 1.
    null_vector : ndarray
        A generic change of the coefficients that the controls can undo. An estimable
        contrast is orthogonal to it.
    """

    coefficients: Array
    factors: Array
    unit_factors: Array
    null_vector: Array
    dof: float
    dispersion: float

    @classmethod
    def from_fit(cls, fit: Regression, error_model: ErrorModel) -> TermEstimates:
        projection = fit.projection
        coefficients = fit.term_coefficients
        directions = projection.last_directions
        unit_factors = directions[len(directions) - len(coefficients) :]
        generic = np.cos(np.arange(len(coefficients)) ** 2 + 1)
        estimable = unit_factors @ (unit_factors.T @ (projection.last_gram @ generic))
        null_vector = generic - estimable
        if not directions.size:
            return cls(
                coefficients,
                unit_factors,
                unit_factors,
                null_vector,
                1.0,
                fit.dispersion,
            )
        residuals = Residuals.from_fit(fit, error_model)
        sandwich = estimate_sandwich(
            projection, projection.design, directions, residuals
        )
        ratios, axes = np.linalg.eigh(sandwich.covariance)
        ratios = regularize_ratios(ratios, sandwich.dof / len(ratios), residuals)
        factors = unit_factors @ axes * np.sqrt(residuals.dispersion * ratios)
        return cls(
            coefficients,
            factors,
            unit_factors,
            null_vector,
            sandwich.dof,
            fit.dispersion,
        )

    def is_estimable(self, contrast: Array) -> bool:
        """Whether this weighted sum of the first coefficients is identified."""
        padded = np.pad(contrast, (0, len(self.coefficients) - len(contrast)))
        return bool(abs(padded @ self.null_vector) < ESTIMABLE_ATOL)

    def estimate(self, contrast: Array) -> IntervalEstimate:
        """Return a weighted sum of the first coefficients."""
        value = float(contrast @ self.coefficients[: len(contrast)])
        error = float(np.linalg.norm(contrast @ self.factors[: len(contrast)]))
        half_width = convert_to_t(Z_95, self.dof) * error
        return IntervalEstimate(value, value - half_width, value + half_width, error)

    def estimate_dispersion(self, indices: slice | list[int]) -> float:
        """Return the deviance that one of these terms would remove if it were useless.

        It is widened for the estimate's own degrees of freedom.
        """
        robust = np.sum(self.factors[indices] ** 2, axis=1)
        plain = np.sum(self.unit_factors[indices] ** 2, axis=1)
        ratio = (
            np.mean(robust[plain > 0] / plain[plain > 0])
            if plain.any()
            else self.dispersion
        )
        return float(ratio * (convert_to_t(Z_95, self.dof) / Z_95) ** 2)
