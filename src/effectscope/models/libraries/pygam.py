"""pyGAM's generalised additive models."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np

from effectscope.data import ModelColumns
from effectscope.models.estimands import COUNT, MEAN, make_estimand
from effectscope.models.inspection import Estimator, has_base, unfitted
from effectscope.models.library import Library
from effectscope.models.links import link_from
from effectscope.models.model import Model
from effectscope.support.typing import Array, UserTable


def adapt(gam: Estimator) -> Model:
    if not hasattr(gam, "coef_"):
        raise unfitted(gam)
    factors = [term.feature for term in gam.terms if has_base(term, "FactorTerm")]
    expected = ModelColumns(width=gam.statistics_["m_features"], categories=factors)
    estimand = COUNT if has_base(gam.distribution, "PoissonDist") else MEAN
    if has_base(gam, "ExpectileGAM"):
        estimand = make_estimand("expectile", gam.expectile)
    model = Model(gam, partial(_mean, gam), expected=expected, estimand=estimand)

    trials = getattr(gam.distribution, "levels", None)  # of a binomial
    if trials == 1:
        model = replace(model, classes=(0, 1))

    link = link_from(partial(gam.link.mu, dist=gam.distribution))
    if link is None:
        return replace(model, identity=True)
    return replace(model, link=link, margin=partial(_linear_predictor, gam))


def _mean(gam: Estimator, X: UserTable) -> Array:
    return gam.predict_mu(np.asarray(X, dtype=float))


def _linear_predictor(gam: Estimator, X: UserTable) -> Array:
    return gam._linear_predictor(np.asarray(X, dtype=float))


PYGAM = Library(
    "pygam",
    adapt,
    fresh_copy=deepcopy,  # its terms do not survive scikit-learn's clone
    weights_argument="weights",
)
