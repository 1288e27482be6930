"""How a LightGBM model predicts, by what link, and from which columns."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from effectscope.data import ModelColumns
from effectscope.models.estimands import (
    COUNT,
    MEAN,
    MEDIAN,
    Estimand,
    make_estimand,
)
from effectscope.models.inspection import Estimator, has_base, unfitted
from effectscope.models.libraries.lightgbm import trees
from effectscope.models.libraries.lightgbm.trees import Section, parse_section
from effectscope.models.links import LOG, LOGIT, SOFTMAX, Link, logistic
from effectscope.models.model import Label, Model
from effectscope.models.trees.ensemble import Ensemble
from effectscope.support.typing import Array, UserTable

_LINKS = {
    "poisson": LOG,
    "gamma": LOG,
    "tweedie": LOG,
    "cross_entropy": LOGIT,
    "cross_entropy_lambda": Link("margin", partial(np.logaddexp, 0)),
    "multiclass": SOFTMAX,
}
# With `reg_sqrt`, it is fitted to the signed root of the target.
_ROOT = Link("root of the prediction", lambda margin: margin * np.abs(margin))


def adapt(estimator: Estimator) -> Model:
    is_raw = has_base(estimator, "Booster")
    if not is_raw and not estimator.__sklearn_is_fitted__():
        raise unfitted(estimator)
    booster = estimator if is_raw else estimator.booster_

    header = _header(booster)
    objective, *options = header.get("objective", "custom").split()
    link = _link(objective, options)
    classes = getattr(estimator, "classes_", None)
    if is_raw and objective.startswith(("binary", "multiclass")):
        n_classes = int(header["num_class"])  # 1 if binary
        classes = range(max(n_classes, 2))
    model = Model(
        estimator,
        response=getattr(estimator, "predict_proba", estimator.predict),
        link=link,
        classes=classes,
        expected=_columns(booster, header),
        identity=link is None and classes is None,
        estimand=_read_estimand(booster, objective),
        read_trees=partial(_read_trees, estimator),
    )

    # In forest mode the prediction averages the trees, but the raw score sums them.
    divisor = 1
    if "average_output" in header:
        divisor = max(booster.best_iteration, 0) or booster.current_iteration()
    margin = partial(_margin, estimator, divisor)
    if classes is not None and objective == "custom":  # it has no probabilities
        return replace(model, response=None, margin=margin)
    if link is None:
        return model
    return replace(model, margin=margin)


def _read_estimand(booster: Estimator, objective: str) -> Estimand:
    if objective != "quantile":
        return {"poisson": COUNT, "regression_l1": MEDIAN}.get(objective, MEAN)
    # Its text ends in its parameters, as lines such as "[alpha: 0.9]".
    level = re.search(r"\n\[alpha: (.+)\]", booster.model_to_string(num_iteration=1))
    if level is None:
        raise KeyError("alpha")
    return make_estimand("quantile", level[1])


def _read_trees(estimator: Estimator) -> Ensemble:
    # Its booster is asked for now, since each fit makes a new one.
    return trees.read(getattr(estimator, "booster_", estimator))


def _header(booster: Estimator) -> Section:
    text = booster.model_to_string(num_iteration=1)
    header, _, _ = text.partition("\n\n")
    return parse_section(header)


def _link(objective: str, options: list[str]) -> Link | None:
    """The header has a line such as "objective=binary sigmoid:1"."""
    if "sqrt" in options:
        return _ROOT
    for option in options:
        name, _, value = option.partition(":")
        if name == "sigmoid":
            return logistic(float(value))
    return _LINKS.get(objective)


def _margin(estimator: Estimator, divisor: int, X: UserTable) -> Array:
    return estimator.predict(X, raw_score=True) / divisor


def _columns(booster: Estimator, header: Section) -> ModelColumns:
    names = booster.feature_name()
    width = len(names)
    if names == [f"Column_{j}" for j in range(width)]:  # what it calls an array's
        names = None
    # A number is described as "[0:9]", an unused column as "none", and codes as "0:1".
    descriptions = enumerate(header["feature_infos"].split())
    categories = [j for j, text in descriptions if not text.startswith(("[", "none"))]
    level_lists = booster.pandas_categorical or []
    return ModelColumns(
        names=names,
        width=width,
        spelling=_spelling,
        categories=categories,
        levels=partial(_levels, level_lists, categories),
    )


def _spelling(name: Label) -> str:
    return str(name).replace(" ", "_")


def _levels(
    level_lists: list[list[Label]], categories: list[int], dtypes: list[np.dtype]
) -> dict[int, list[Label]]:
    """LightGBM keeps the lists of levels in order, but not which columns they are of.

    So they go to the likeliest set of columns that has the right size.
    """
    text = {position for position, dtype in enumerate(dtypes) if dtype.kind in "OU"}
    for positions in (text, text | set(categories)):
        if len(positions) == len(level_lists):
            return dict(zip(sorted(positions), level_lists, strict=True))
    if text:
        raise ValueError(
            f"The columns at positions {sorted(text)} hold labels, but this LightGBM "
            f"model records the levels of {len(level_lists)} columns. Give each such "
            "column the numeric codes that the model was fitted on."
        )
    return {}
