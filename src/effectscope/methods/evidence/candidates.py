"""Further columns that might adjust a test, and the gain that they need."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from effectscope.methods.evidence.covariates import (
    ColumnSource,
)
from effectscope.support.typing import Array

_SELECTION_ALPHA = 0.1  # for all the candidates of one kind together
_MIN_SHIFT = 0.3  # of a test's z-score, by omitting a candidate
_UNCERTAIN_GAIN = 4.0  # a gain may be this large, however small its estimate
# Screening understates the gain of a column that the controls partly span.
SCREENED_FRACTION = 0.6
OUTLIER_RANGE = np.array([-4, 4])  # standard deviations; no outlier proposes candidates


class Candidate(NamedTuple):
    """Columns that enter together.

    Attributes
    ----------
    key : hashable
        Identifies it from one round of screening to the next.
    rival_count : float
        The number of candidates among which it was found.
    priority : float
        Its approximate gain, as a multiple of the gain that it needs.
    """

    key: Hashable
    make_columns: Callable[[], Array]
    width: int
    source: ColumnSource
    rival_count: float
    priority: float


class Targets(NamedTuple):
    """Residuals times their weights, scaled to a dispersion of 1.

    Attributes
    ----------
    values : ndarray
        Rows by targets: the outcome's, then uncorrelated ones of the feature.
    """

    values: Array
    mean_weight: float

    def compute_gains(self, scores: Array, sums_of_squares: Array | float) -> Array:
        """Return squared z-scores, from unweighted columns' scores by target."""
        norms = self.mean_weight * np.where(sums_of_squares, sums_of_squares, np.inf)
        return np.asarray(scores**2 / norms)

    def prioritize(self, gains: Array, width: Array | int, rival_count: float) -> Array:
        """Return candidates' gains as multiples of what they need to be selected.

        `gains` has a first axis of targets. A gain must be significant, and omitting
        the candidate must be able to shift a test. That shift is the product of its
        z-scores for the outcome and the feature, over the root of the number of rows.
        """
        row_count, target_count = self.values.shape
        critical = _compute_critical_gains(
            target_count, int(np.max(width, initial=1)), max(rival_count, 1)
        )[width]
        y_gains = np.maximum(gains[0] - width, _UNCERTAIN_GAIN)
        x_gains = np.maximum(gains[1:].sum(axis=0) - width, _UNCERTAIN_GAIN)
        shifts = np.sqrt(y_gains * x_gains / row_count)
        return np.minimum(gains.sum(axis=0) / critical, shifts / _MIN_SHIFT)


@lru_cache
def _compute_critical_gains(
    target_count: int, max_width: int, rival_count: float
) -> Array:
    """Return the gain that is significant for each width, from 0."""
    dofs = target_count * np.arange(max_width + 1)
    return np.asarray(chdtri(dofs, _SELECTION_ALPHA / rival_count))
