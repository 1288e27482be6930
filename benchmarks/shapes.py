"""Models and sizes other than the standard workloads, against the usual tool for each
job.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import effectscope as es
from benchmarks import peers
from benchmarks.jobs import Rows, model_agnostic_shap
from benchmarks.timing import race
from benchmarks.workloads import table

# name: (rows, features, classes or 0, unfitted model)
SHAPES: dict[str, tuple[int, int, int, Callable[[], Any]]] = {
    "300 rows": (300, 13, 2, lambda: GradientBoostingClassifier(n_estimators=300)),
    "300 rows, forest": (300, 13, 2, lambda: RandomForestClassifier(n_jobs=-1)),
    "a million rows": (1_000_000, 10, 0, lambda: LGBMRegressor(verbose=-1)),
    "stumps": (20_000, 20, 0, lambda: XGBRegressor(n_estimators=500, max_depth=1)),
    "2,000 trees": (
        20_000,
        20,
        0,
        lambda: LGBMRegressor(n_estimators=2000, learning_rate=0.01, verbose=-1),
    ),
    "one unlimited tree": (50_000, 10, 0, DecisionTreeRegressor),
    "unlimited extra trees": (
        20_000,
        20,
        0,
        lambda: ExtraTreesRegressor(20, n_jobs=-1),
    ),
    "500 features": (5_000, 500, 0, lambda: XGBRegressor(n_estimators=100)),
    "ten classes": (
        10_000,
        20,
        10,
        lambda: LGBMClassifier(n_estimators=50, verbose=-1),
    ),
    "probabilities": (50_000, 30, 2, lambda: XGBClassifier(n_estimators=200)),
    "CatBoost": (
        50_000,
        20,
        0,
        lambda: CatBoostRegressor(iterations=500, verbose=0, allow_writing_files=False),
    ),
    "ridge": (50_000, 10, 0, Ridge),
    "neural network": (10_000, 10, 0, lambda: MLPRegressor(max_iter=30)),
    "support vectors": (1_000, 6, 0, SVR),
}
NOT_TREES = ("neural network", "support vectors")


def shape_jobs(name: str) -> Rows:
    rows, features, classes, make = SHAPES[name]
    X, y = table(rows, features, seed=1)
    y = np.asarray(pd.qcut(y, classes, labels=False)) if classes else y
    model = make().fit(X[:200_000], y[:200_000])

    def ex() -> es.Explainer:
        return es.Explainer(model, X, y)

    yield race(
        "PDP",
        name,
        lambda: ex().pdp(),
        lambda ours: [peers.brute(model, X, ours, 3 if rows > 10**5 else 25)],
    )
    yield race("ALE", name, lambda: ex().ale(), lambda _: [peers.pyale(model, X)])
    yield race(
        "permutation importance",
        name,
        lambda: ex().importance(),
        lambda _: [peers.permutation(model, X, y)],
    )
    if name == "ridge":
        yield race(
            "SHAP",
            name,
            lambda: ex().shap(background=X[-100:]),
            lambda _: [peers.linear_shap(model, X)],
        )
    elif name in NOT_TREES:
        yield model_agnostic_shap(model, X)
    else:
        timed_rows = (
            100
            if "unlimited" in name
            else 20_000
            if name in ("CatBoost", "stumps", "a million rows")
            else 1000
        )
        yield race(
            "SHAP",
            name,
            lambda: ex().shap(),
            lambda _: [peers.tree_shap(model, X, timed_rows)],
        )
