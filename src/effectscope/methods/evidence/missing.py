"""Which covariates confound a test in the rows where they are missing.

An indicator of missing values leaves the confounding in the rows that it marks. Leaving
those rows out removes it, but costs power, so that is done only where it matters.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from effectscope.methods.evidence.covariates import ColumnSource, Covariates
from effectscope.methods.evidence.problem import TermProblem
from effectscope.methods.evidence.projection import (
    scale_rows,
)
from effectscope.methods.evidence.regression import Regression
from effectscope.support.typing import Array

_ASSOCIATION_ALPHA = 0.01
_MAX_BIAS = 0.3  # in standard errors, from all incomplete covariates together


class IncompleteConfounders(NamedTuple):
    """Indices of covariates.

    Attributes
    ----------
    required : list of int
        A row must have these to be tested.
    mostly_missing : list of int
        For these, missing counts as a value of its own.
    """

    required: list[int]
    mostly_missing: list[int]


def find_incomplete_confounders(
    problem: TermProblem,
    pilot: Regression,
    effects: Array,
    sources: Sequence[ColumnSource],
) -> IncompleteConfounders:
    """Return the covariates whose missing values would bias the test.

    A category that is missing in most rows is usually absent by design, like the
    quality of a pool. So is such a number, if its rows alone are too few.
    """
    covariates = problem.covariates
    biases = _estimate_biases(pilot, effects, sources, covariates)
    ascending = sorted(biases, key=biases.__getitem__)
    is_material = np.cumsum([biases[index] for index in ascending]) > _MAX_BIAS
    indices = np.compress(is_material, ascending).tolist()

    is_complete = np.ones(len(problem.rows), bool)
    required, mostly_missing = [], []
    for index in sorted(indices, key=covariates.missing_counts.__getitem__):
        _, values, is_categorical = covariates.variables[index]
        is_known = ~np.isnan(values)
        max_rank = problem.max_rank * np.mean(is_complete & is_known)
        is_by_design = is_categorical or pilot.projection.rank > max_rank
        if is_known.mean() < 0.5 and is_by_design:
            mostly_missing.append(index)
        else:
            required.append(index)
            is_complete &= is_known
    return IncompleteConfounders(sorted(required), mostly_missing)


def _estimate_biases(
    pilot: Regression,
    effects: Array,
    sources: Sequence[ColumnSource],
    covariates: Covariates,
) -> dict[int, float]:
    """Return the shift of the test's z-score by each incomplete covariate.

    It is about the odds of being missing, times the covariate's z-scores for the
    outcome and for the feature, over the root of the number of rows.
    """
    used = frozenset[int]().union(*(source.indices for source in sources))
    indices = [index for index in sorted(used) if covariates.missing_counts[index]]
    controls = pilot.projection.parent
    assert controls is not None
    weights = controls.metric.weights
    x_dispersions = weights @ controls.compute_residuals(effects) ** 2 / len(weights)
    x_coefficients = controls.solve(scale_rows(effects, weights))
    y_coefficients = pilot.coefficients[: len(x_coefficients)]
    dispersions = np.append(pilot.dispersion, x_dispersions)
    coefficients = np.column_stack([y_coefficients, x_coefficients])
    coefficients /= np.sqrt(np.where(dispersions > 0, dispersions, np.inf))

    row_count = len(weights)
    masks = np.array(
        [np.isnan(covariates.variables[index].values) for index in indices]
    )
    biases = {}
    for index, mask in zip(indices, masks, strict=True):
        # Correlated covariates that are missing together would hide each other.
        overlaps = np.count_nonzero(masks[:, mask], axis=1)
        together = set(np.compress(overlaps > mask.sum() / 2, indices))
        columns = [
            column
            for column, source in enumerate(sources)
            if not source.marks_missing and not source.indices.isdisjoint(together)
        ]
        z_scores = controls.compute_wald_scores(coefficients, columns)
        critical = chdtri(len(z_scores), _ASSOCIATION_ALPHA)
        is_associated = np.sum(z_scores**2, axis=0) > critical
        if is_associated[0]:
            products = np.abs(z_scores[:, 0] @ z_scores) * is_associated
            odds = mask.sum() / (row_count - mask.sum())
            biases[index] = odds * products[1:].max() / np.sqrt(row_count)
    return biases
