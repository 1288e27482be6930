"""Cox's model from a Poisson regressor, so that it needs no survival library."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from effectscope.data.events import events_of
from effectscope.stats.survival import Events, breslow
from effectscope.support.typing import Array, ArrayLike, UserTable


class CoxByPoisson(BaseEstimator):
    """Predicts the relative hazard, from two columns of times and events.

    Given the baseline hazard, Cox's likelihood is Poisson's, with each row's cumulative
    baseline hazard as its exposure. So the two are estimated in turn.

    Parameters
    ----------
    estimator
        A regressor with Poisson's loss and a log link.
    turns
        How often it is fitted. Too few leave strong effects a little too weak.
    """

    def __init__(self, estimator: BaseEstimator, turns: int = 4) -> None:
        self.estimator = estimator
        self.turns = turns

    def fit(
        self, X: UserTable, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        events = events_of(y, "columns")
        weights = np.ones(len(X))
        if sample_weight is not None:
            weights = np.asarray(sample_weight, dtype=float)

        hazards = np.ones(len(X))
        for _ in range(self.turns):
            rates, sizes = as_rates(events, weights, hazards)
            self.estimator_ = clone(self.estimator).fit(X, rates, sample_weight=sizes)
            hazards = self.predict(X)
        return self

    def predict(self, X: UserTable) -> Array:
        return self.estimator_.predict(X)


def as_rates(events: Events, weights: Array, hazards: Array) -> tuple[Array, Array]:
    """The target and the weights of the Poisson fit, given these relative hazards."""
    exposure = breslow(events, hazards, weights, events.time)
    # A row that left before the first event has no exposure, and so no weight.
    rates = np.zeros(len(exposure))
    np.divide(events.event, exposure, out=rates, where=exposure > 0)
    return rates, weights * exposure
