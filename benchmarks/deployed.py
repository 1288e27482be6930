"""Pipelines of several libraries, and CatBoost with its default for categories."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor, Pool
from category_encoders import CatBoostEncoder
from feature_engine.encoding import MeanEncoder
from lightgbm import LGBMRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skrub import TableVectorizer

import effectscope as es
from benchmarks import peers, workloads
from benchmarks.jobs import Rows
from benchmarks.timing import Peer, distance, race

_LEVELS = {"x6": 5, "x7": 12, "x8": 30}


def _as_codes(X: pd.DataFrame) -> pd.DataFrame:
    return X.assign(**{name: X[name].cat.codes for name in _LEVELS})


def _with_ratio(X: pd.DataFrame) -> pd.DataFrame:
    return _as_codes(X).assign(ratio=X["x0"] / (1 + X["x1"] ** 2))


STEPS: dict[str, Callable[[], Any]] = {
    "own function": lambda: FunctionTransformer(_as_codes),
    "category_encoders": CatBoostEncoder,
    "feature-engine": MeanEncoder,
    "skrub": TableVectorizer,
}


def deployed_jobs(rows: int = 10_000, trees: int = 100) -> Rows:
    """Six numbers and three categories. SHAP's peer is ours of the bare last model."""
    X, y = workloads.table(rows, 9)
    for name, count in _LEVELS.items():
        labels = [f"level {level}" for level in range(count)]
        X[name] = pd.qcut(X[name], count, labels=labels).cat.as_unordered()

    for name, step in STEPS.items():
        last = LGBMRegressor(n_estimators=trees, verbose=-1)
        model = make_pipeline(step(), last).fit(X, y)
        yield _pdp(name, model, X)
        yield _ale(name, model, X)
        yield _shap(name, model, X)

    last = LGBMRegressor(n_estimators=trees, verbose=-1)
    model = make_pipeline(FunctionTransformer(_with_ratio), last).fit(X, y)
    yield _pdp("one added ratio", model, X)
    yield _catboost(X, y, trees)


def _pdp(name: str, model: Any, X: pd.DataFrame) -> dict[str, Any]:
    return race(
        "PDP",
        name,
        lambda: es.Explainer(model, X).pdp(),
        lambda ours: [peers.brute(model, X, ours, points=5)],
    )


def _ale(name: str, model: Any, X: pd.DataFrame) -> dict[str, Any]:
    return race(
        "ALE",
        name,
        lambda: es.Explainer(model, X).ale(),
        lambda _: [peers.pyale(model, X, features=1)],
    )


def _shap(name: str, model: Any, X: pd.DataFrame) -> dict[str, Any]:
    transformed = model[:-1].transform(X)
    bare = Peer(
        "the bare model",
        lambda: es.Explainer(model[-1], transformed).shap(),
        lambda ours, theirs: distance(ours.values.sum(1), theirs.values.sum(1)),
    )
    return race("SHAP", name, lambda: es.Explainer(model, X).shap(), lambda _: [bare])


def _catboost(X: pd.DataFrame, y: np.ndarray, trees: int) -> dict[str, Any]:
    categories = list(_LEVELS)
    model = CatBoostRegressor(
        iterations=3 * trees, verbose=0, allow_writing_files=False
    )
    model.fit(X, y, cat_features=categories)

    def own_shap() -> np.ndarray:
        pool = Pool(X, cat_features=categories)
        return model.get_feature_importance(pool, type="ShapValues")[:, :-1]

    peer = Peer("CatBoost", own_shap, lambda ours, own: distance(ours.values, own))
    return race(
        "SHAP",
        "CatBoost, target statistics",
        lambda: es.Explainer(model, X).shap(),
        lambda _: [peer],
    )
