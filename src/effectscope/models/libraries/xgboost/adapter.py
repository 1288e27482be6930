"""How an XGBoost model predicts, by what link, and from which columns."""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from effectscope.data import ModelColumns
from effectscope.data.sources import DType
from effectscope.models.estimands import (
    COUNT,
    MEAN,
    MEDIAN,
    Estimand,
    EstimandKind,
    make_estimand,
)
from effectscope.models.inspection import Estimator, Settings, has_base, unfitted
from effectscope.models.libraries.xgboost import trees
from effectscope.models.libraries.xgboost.levels import read_training_levels
from effectscope.models.libraries.xgboost.survival import survival_of
from effectscope.models.links import LOG, LOG_HAZARD, LOG_TIME, LOGIT, SOFTMAX, Link
from effectscope.models.model import Answer, Model, Predict
from effectscope.models.refusal import Unreadable
from effectscope.models.trees.ensemble import Ensemble
from effectscope.support.typing import Array, UserTable

_LINKS = {
    "binary:logistic": LOGIT,
    "binary:logitraw": LOGIT,
    "reg:logistic": LOGIT,
    "count:poisson": LOG,
    "reg:gamma": LOG,
    "reg:tweedie": LOG,
    "survival:cox": LOG_HAZARD,
    "survival:aft": LOG_TIME,
    "multi:softprob": SOFTMAX,
    "multi:softmax": SOFTMAX,
}
# These have a link, but `predict` gives margins or labels.
_WITHOUT_PROBABILITIES = ("binary:logitraw", "multi:softmax")
_ASYMMETRIC_OBJECTIVES: dict[str, EstimandKind] = {
    "reg:quantileerror": "quantile",
    "reg:expectileerror": "expectile",
}


def adapt(estimator: Estimator) -> Model:
    is_raw = has_base(estimator, "Booster")
    predict: Callable[..., Answer]
    if is_raw:
        booster = estimator
        predict = partial(_predict_raw, booster)
    elif estimator.__sklearn_is_fitted__():
        booster = estimator.get_booster()
        predict = estimator.predict
    else:
        raise unfitted(estimator)

    learner = json.loads(booster.save_config())["learner"]
    objective = learner["objective"]["name"]
    classes = getattr(estimator, "classes_", None)
    if is_raw and objective.startswith(("binary:", "multi:")):
        n_classes = int(learner["learner_model_param"]["num_class"])  # 0 if binary
        classes = range(max(n_classes, 2))

    link = _LINKS.get(objective)
    if objective == "binary:logitraw" and classes is None:  # a regressor of margins
        link = None
    missing = _missing_marker(estimator)
    model = Model(
        estimator,
        response=getattr(estimator, "predict_proba", predict),
        link=link,
        classes=classes,
        expected=_columns(booster, missing),
        identity=link is None and classes is None,
        estimand=_read_estimand(learner["objective"]),
        survival=survival_of(learner["objective"]),
        read_trees=partial(_read_trees, estimator, link, missing),
    )

    margin = partial(predict, output_margin=True)
    if objective == "binary:hinge":
        return replace(model, response=None, margin=margin)
    if link is None:
        return model
    if objective in _WITHOUT_PROBABILITIES:
        model = replace(model, response=partial(_through_link, link, margin))
    return replace(model, margin=margin)


def _read_estimand(objective: Settings) -> Estimand:
    """`objective` is that part of a booster's configuration."""
    name = objective["name"]
    if name not in _ASYMMETRIC_OBJECTIVES:
        return {"count:poisson": COUNT, "reg:absoluteerror": MEDIAN}.get(name, MEAN)
    kind = _ASYMMETRIC_OBJECTIVES[name]
    levels = json.loads(objective[f"{kind}_loss_param"][f"{kind}_alpha"])
    return make_estimand(kind, *np.atleast_1d(levels))


def _read_trees(estimator: Estimator, link: Link | None, missing: float) -> Ensemble:
    """An estimator predicts with the trees up to its best round, a booster with all."""
    if has_base(estimator, "Booster"):
        return trees.read(estimator, link, missing, stop_at_best=False)
    # Asked for now, since each fit makes a new one.
    return trees.read(estimator.get_booster(), link, missing, stop_at_best=True)


def _predict_raw(booster: Estimator, X: UserTable, **options: bool) -> Array:
    matrix = sys.modules["xgboost"].DMatrix(X, enable_categorical=True)
    has_names = hasattr(X, "columns")
    return booster.predict(matrix, validate_features=has_names, **options)


def _through_link(link: Link, margin: Predict, X: UserTable) -> Array:
    return link.inverse(np.asarray(margin(X), dtype=float))


def _missing_marker(estimator: Estimator) -> float:
    """The number that it takes as missing."""
    marker = getattr(estimator, "missing", None)
    return float(marker) if isinstance(marker, Real) else np.nan


def _columns(booster: Estimator, missing: float) -> ModelColumns:
    width = booster.num_features()
    types = booster.feature_types or ()
    categories = [j for j, kind in enumerate(types) if kind == "c"]
    columns = ModelColumns(
        names=booster.feature_names, width=width, categories=categories, absent=np.nan
    )
    if not np.isnan(missing):
        columns = replace(columns, missing=dict.fromkeys(range(width), missing))
    if not categories:
        return columns

    try:
        levels = read_training_levels(booster.save_raw("ubj"))
    except Unreadable:  # XGBoost then matches the labels itself, in `predict`
        return replace(columns, levels=partial(_declare_categories, categories))
    return replace(columns, levels=lambda dtypes: levels)


def _declare_categories(positions: list[int], dtypes: list[DType]) -> dict[int, list]:
    """Have text columns reach the model as categories of the labels that they hold."""
    return {j: [] for j in positions if pd.api.types.is_string_dtype(dtypes[j])}
