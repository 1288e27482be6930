"""How far the covariates determine a term, and which of them do."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from effectscope.methods.evidence.covariates import ColumnSource
from effectscope.methods.evidence.projection import Projection
from effectscope.methods.evidence.terms import (
    BaseTerm,
    NumberTerm,
)
from effectscope.support.typing import Array

# Fractions of a feature's variance that the covariates leave unexplained.
DETERMINED_FRACTION = 0.001
COLLINEAR_FRACTION = 0.1  # a variance inflation factor of 10
_OUTLIER_DEVIATIONS = 5


class Collinearity(NamedTuple):
    """The fraction of a term's variance left by the covariates, and the main ones."""

    unexplained: float = 1.0
    indices: tuple[int, ...] = ()


def measure_collinearity(
    projection: Projection, sources: Sequence[ColumnSource], term: BaseTerm
) -> Collinearity:
    """Measure how well the controls, which have these sources, predict the term."""
    weights = projection.metric.weights
    if isinstance(term, NumberTerm):
        versions = term.number.evaluate_with_logarithm()
        fractions = _measure_unexplained(projection, versions, term)
        unexplained = fractions.min()
        columns = versions[:, [fractions.argmin()]]
    else:
        columns = term.main
    _, directions, gram, sums_of_squares = projection.residualize(columns)
    total = np.sum(sums_of_squares - (weights @ columns) ** 2 / weights.sum())
    if not isinstance(term, NumberTerm):
        unexplained = gram.trace() / total
    if unexplained > COLLINEAR_FRACTION:
        return Collinearity(unexplained)

    def compute_loss(dropped: Sequence[int]) -> float:
        return float(np.sum(projection.compute_wald_scores(directions, dropped) ** 2))

    owned: dict[int, list[int]] = {}
    for column, source in enumerate(sources):
        for index in source.indices:
            owned.setdefault(index, []).append(column)
    order = sorted(owned, key=lambda index: -compute_loss(owned[index]))

    def is_sufficient(count: int) -> bool:
        """Whether keeping only `count` covariates at most doubles the residual."""
        dropped = sorted({column for index in order[count:] for column in owned[index]})
        return bool(compute_loss(dropped) <= gram.trace() + DETERMINED_FRACTION * total)

    count = bisect_left(range(len(order)), True, key=is_sufficient)
    return Collinearity(unexplained, tuple(sorted(order[:count])))


def _measure_unexplained(
    projection: Projection, columns: Array, term: NumberTerm
) -> Array:
    """Both sums are winsorized, so that one shared outlier is no near-duplicate."""
    is_known = ~np.isnan(term.number.x)
    if term.missing.size:
        projection = projection.extend(term.missing)
    residuals = projection.compute_residuals(columns)[is_known]
    fractions = []
    for values, errors in zip(columns[is_known].T, residuals.T, strict=True):
        deviations = np.abs(values - np.median(values))
        limit = _OUTLIER_DEVIATIONS * np.median(deviations[deviations > 0])
        sums = [
            np.sum(np.minimum(np.abs(terms), limit) ** 2)
            for terms in (errors, deviations)
        ]
        fractions.append(sums[0] / sums[1])
    return np.array(fractions)
