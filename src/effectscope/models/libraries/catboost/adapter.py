"""How a CatBoost model predicts, by what link, and from which columns."""

import json
from dataclasses import replace
from functools import partial

from effectscope.data import ModelColumns
from effectscope.models.estimands import (
    COUNT,
    MEAN,
    MEDIAN,
    Estimand,
    make_estimand,
)
from effectscope.models.inspection import Estimator, unfitted
from effectscope.models.libraries.catboost import trees
from effectscope.models.libraries.catboost.frames import with_categories
from effectscope.models.libraries.catboost.shap import own_shap
from effectscope.models.libraries.catboost.survival import survival_of
from effectscope.models.links import LOG, LOGIT, SOFTMAX
from effectscope.models.model import Model
from effectscope.support.typing import Array, UserTable

_LOG_LOSSES = ("Poisson", "Tweedie")
_LOGISTIC_LOSSES = (
    "Logloss",
    "CrossEntropy",
    "MultiClassOneVsAll",
    "MultiLogloss",
    "MultiCrossEntropy",
)


def adapt(estimator: Estimator) -> Model:
    if not estimator.is_fitted():
        raise unfitted(estimator)
    predict = partial(_predict, estimator)
    model = Model(
        estimator,
        response=predict,
        expected=_columns(estimator),
        read_trees=partial(trees.read, estimator),
        own_shap=partial(own_shap, estimator),
    )
    loss, parameters = read_loss(estimator)
    model = replace(model, estimand=_get_estimand(loss, parameters))
    survival = survival_of(loss, parameters)
    if survival is not None:
        return replace(model, identity=True, survival=survival)
    margin = partial(predict, prediction_type="RawFormulaVal")
    if loss in _LOG_LOSSES:
        mean = partial(predict, prediction_type="Exponent")
        return replace(model, response=mean, margin=margin, link=LOG)

    # Its labels tell a classifier, whatever its loss or the class that loaded it.
    classes = estimator.classes_
    if len(classes) == 0:
        if loss not in _LOGISTIC_LOSSES:
            # With uncertainty, its second output is a variance, which has a link.
            return replace(model, identity=loss != "RMSEWithUncertainty")
        classes = (0, 1)

    has_one_margin = len(classes) <= 2 and loss != "MultiClass"
    link = SOFTMAX
    if has_one_margin or loss in _LOGISTIC_LOSSES:
        link = LOGIT
    response = partial(predict, prediction_type="Probability")
    return replace(model, response=response, margin=margin, link=link, classes=classes)


def _predict(estimator: Estimator, X: UserTable, **options: str) -> Array:
    return estimator.predict(with_categories(estimator, X), **options)


def _columns(estimator: Estimator) -> ModelColumns:
    names = estimator.feature_names_
    width = len(names)
    if names == [str(j) for j in range(width)]:  # what it calls an array's
        names = None
    categories = estimator.get_cat_feature_indices()
    return ModelColumns(names=names, width=width, categories=categories)


def read_loss(estimator: Estimator) -> tuple[str, dict[str, str]]:
    """Return the name of its loss, or "" if that is unknown, and its parameters."""
    metadata = dict(estimator.get_metadata())
    # A sum of models has no parameters, and records a loss only if its parts share one.
    loss = json.loads(metadata.get("loss_function") or "{}")
    loss = json.loads(metadata.get("params") or "{}").get("loss_function", loss)
    return loss.get("type", ""), loss.get("params", {})


def _get_estimand(loss: str, parameters: dict[str, str]) -> Estimand:
    levels = parameters.get("alpha", "0.5").split(",")
    if loss in ("Quantile", "MultiQuantile"):
        return make_estimand("quantile", *levels)
    if loss == "Expectile":
        return make_estimand("expectile", *levels)
    return {"Poisson": COUNT, "MAE": MEDIAN}.get(loss, MEAN)
