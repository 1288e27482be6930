"""XGBoost under a `base_margin`, which takes the place of its own `base_score`.

It still estimates that score when it is fitted with margins, and adds it to any
prediction that has none. LightGBM and CatBoost fit no intercept of their own then.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from effectscope.models import ubjson
from effectscope.models.inspection import Estimator, has_base
from effectscope.models.libraries.xgboost.trees import base_margins, learner_of
from effectscope.models.links import LOG, Link
from effectscope.models.model import Model, Predict
from effectscope.models.refusal import reading_internals
from effectscope.models.trees.ensemble import Ensemble
from effectscope.support.typing import Array, UserTable

# A Poisson booster's first step is about half its start's relative error. So this is
# a start within a fifth of the mean, which leaves room for `subsample`.
_SMALL_STEP = 0.1

# Factors beyond this do not come from that fifth.
_CLEARLY_OTHER = np.log(1.5)


def without_base_score(model: Model) -> Model:
    """The model whose margin is that of its trees alone."""
    assert model.read_trees is not None
    base = base_margins(
        learner_of(_booster(model.estimator).save_raw("ubj")), model.link
    )
    margin = partial(_less, partial(model.answer, linked=True), base)
    model = replace(model, read_trees=partial(_trees_alone, model.read_trees))
    if model.margin is None:
        return replace(model, response=margin)
    if model.link is None:
        return replace(model, margin=margin)
    response = partial(_through, model.link, margin)
    return replace(model, margin=margin, response=response)


@reading_internals()
def check_exposure(estimator: Estimator, exposure: Array) -> None:
    """Refuse a booster that did not start from the log of the exposure alone.

    Its first tree's root says how far off its start was. If that was about right, and
    was the exposure, then the mean count, its `base_score`, is about the mean exposure.
    """
    learner = learner_of(_booster(estimator).save_raw("ubj"))
    step = _read_first_step(learner)
    started_right = step is not None and abs(step) < _SMALL_STEP
    gap = base_margins(learner, LOG)[0] - np.log(exposure.mean())
    if started_right and abs(gap) > _CLEARLY_OTHER:
        raise ValueError(
            "With `exposure`, an XGBoost model must have been fitted with "
            "base_margin=log(exposure), and this one was not. If it was fitted to "
            "rates, pass the rates as y and the exposure as `weights`. If its "
            "base_margin held more, pass the rest as `offset`."
        )


@reading_internals()
def detect_base_margin(estimator: Estimator) -> bool:
    """Whether a Poisson booster started far from the mean, as under a margin."""
    learner = learner_of(_booster(estimator).save_raw("ubj"))
    step = _read_first_step(learner)
    has_own_start = learner["learner_model_param"]["boost_from_average"] == "0"
    return step is not None and abs(step) >= _SMALL_STEP and not has_own_start


def _read_first_step(learner: ubjson.Object) -> float | None:
    """Return the Newton step at the first root, unless that is a (shrunk) leaf."""
    trees = learner["gradient_booster"]["model"].get("trees")
    if not trees or len(trees[0]["left_children"]) == 1:
        return None
    return float(trees[0]["base_weights"][0])


def _booster(estimator: Estimator) -> Estimator:
    return estimator if has_base(estimator, "Booster") else estimator.get_booster()


def _less(margin: Predict, base: Array, X: UserTable) -> Array:
    return np.asarray(margin(X), dtype=float) - base


def _through(link: Link, margin: Predict, X: UserTable) -> Array:
    return link.inverse(margin(X))


def _trees_alone(read_trees: Callable[[], Ensemble]) -> Ensemble:
    ensemble = read_trees()
    return replace(ensemble, base=np.zeros_like(ensemble.base))
