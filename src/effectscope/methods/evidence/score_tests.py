"""Score tests of whether columns would improve a fit, and their combination."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc, ndtr, ndtri_exp, owens_t

from effectscope.methods.evidence.projection import (
    RANK_RTOL,
    Projection,
    Residualized,
)
from effectscope.methods.evidence.regression import Regression
from effectscope.methods.evidence.variance import (
    Residuals,
    estimate_sandwich,
    regularize_ratios,
)
from effectscope.support.typing import Array

_MAX_COMBINED_P = 0.9  # in Cauchy's rule, a p-value near 1 would cancel any other
_MIN_P = 1e-300


def compute_joint_p(fit: Regression, wider: Projection, residuals: Residuals) -> float:
    """Return the p-value of the last block of `wider`, or NaN if that adds no rank.

    The sandwich is not inverted, which would be unstable for many columns. It scales
    the statistic and its degrees of freedom instead (Rao and Scott 1984).
    """
    directions = wider.last_directions
    rank = directions.shape[1]
    if not rank:
        return np.nan
    scores = directions.T @ wider.design.multiply_transposed(fit.likelihood.residuals)
    sandwich = estimate_sandwich(wider, wider.design, directions, residuals)
    trace = sandwich.covariance.trace()
    ratio = regularize_ratios(trace / rank, sandwich.dof, residuals)
    squares = np.sum(sandwich.covariance**2) - sandwich.self_products
    dof = rank
    if squares > 0:
        dof = np.clip((trace**2 - sandwich.self_products) / squares, 1, rank)
    statistic = scores @ scores / (rank * ratio * residuals.dispersion)
    return float(fdtrc(dof, sandwich.dof, statistic))


def compute_scan_p_values(
    fit: Regression, candidates: Residualized, residuals: Residuals, chain_count: int
) -> list[float]:
    """Return the p-value of the best column in each of the equally long chains.

    Within a chain, neighbouring columns are correlated. A chain that adds no rank has
    NaN.
    """
    from scipy.stats import t as student

    squares = candidates.gram.diagonal()
    indices = np.flatnonzero(squares > RANK_RTOL * candidates.sums_of_squares)
    if not len(indices):
        return [np.nan] * chain_count
    lengths = np.sqrt(squares[indices])
    directions = candidates.directions[:, indices] / lengths
    design = candidates.design
    scores = directions.T @ design.multiply_transposed(fit.likelihood.residuals)
    sandwich = estimate_sandwich(fit.projection, design, directions, residuals)
    dofs = sandwich.column_dofs
    ratios = regularize_ratios(sandwich.covariance.diagonal(), dofs, residuals)
    statistics = np.abs(scores) / np.sqrt(ratios * residuals.dispersion)
    z_scores = -ndtri_exp(np.maximum(student.logsf(statistics, dofs), np.log(_MIN_P)))

    cosines = candidates.gram[indices[:-1], indices[1:]] / lengths[:-1] / lengths[1:]
    chains = indices * chain_count // len(squares)
    p_values = []
    for chain in range(chain_count):
        members = np.flatnonzero(chains == chain)
        if len(members):
            largest = z_scores[members].max()
            p_values.append(compute_exceedance(largest, cosines[members[:-1]]))
        else:
            p_values.append(np.nan)
    return p_values


def compute_exceedance(limit: float, cosines: Array) -> float:
    """Return the probability that any of a chain of standard normals passes ±`limit`.

    Either the first does, or one does whose neighbour did not (Hunter 1976, Worsley
    1982). `cosines` are the neighbours' correlations. The expected number of such
    exits is exact, and they are taken to be independent.
    """
    correlations = np.minimum(np.abs(cosines), 1)
    exits = 4 * owens_t(limit, np.sqrt((1 - correlations) / (1 + correlations))).sum()
    first = 2 * ndtr(-limit)
    return float(first - (1 - first) * np.expm1(-exits))


def combine_p_values(p_values: Sequence[float], weights: Sequence[float]) -> float:
    """Return one p-value for dependent tests, by Cauchy's rule (Liu and Xie 2020).

    A NaN is left out.

    Examples
    --------
    >>> round(combine_p_values([0.01, 0.5, np.nan], [1, 1, 1]), 3)
    0.02
    """
    is_tested = ~np.isnan(p_values)
    tested = np.asarray(p_values)[is_tested]
    if len(tested) < 2:
        return float(tested[0]) if len(tested) else np.nan
    quantiles = 1 / np.tan(np.pi * np.clip(tested, _MIN_P, _MAX_COMBINED_P))
    mean = np.average(quantiles, weights=np.asarray(weights)[is_tested])
    return float(np.arctan2(1, mean) / np.pi)
