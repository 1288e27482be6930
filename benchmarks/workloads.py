"""The standard benchmark workloads: a seeded table of correlated features and a model
fitted to it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from xgboost import XGBRegressor

# name: (rows, features, unfitted model)
WORKLOADS: dict[str, tuple[int, int, Callable[[], Any]]] = {
    "hgb": (17_000, 8, lambda: HistGradientBoostingRegressor(early_stopping=False)),
    "xgb": (
        50_000,
        30,
        lambda: XGBRegressor(n_estimators=300, max_depth=6, learning_rate=0.05),
    ),
    "lgb": (
        50_000,
        30,
        lambda: LGBMRegressor(
            n_estimators=300, num_leaves=63, learning_rate=0.05, verbose=-1
        ),
    ),
    "narrow": (
        50_000,
        9,
        lambda: XGBRegressor(n_estimators=250, max_depth=7, learning_rate=0.05),
    ),
    "forest": (
        10_000,
        12,
        lambda: RandomForestRegressor(100, n_jobs=-1, random_state=0),
    ),
}


def table(rows: int, features: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """Features that share a common factor, and a target with waves, a step and two
    interactions.
    """
    rng = np.random.default_rng(seed)
    x = 0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, features))
    waves = (np.sin(1.5 * x) / np.sqrt(1 + np.arange(features))).sum(axis=1)
    y = waves + x[:, 0] * x[:, 1] + 2 * (x[:, 2] > 0.7) + x[:, 3] * np.abs(x[:, 4])
    return pd.DataFrame(x).add_prefix("x"), y + 0.5 * rng.normal(size=rows)


def fitted(name: str) -> tuple[Any, pd.DataFrame, np.ndarray]:
    rows, features, make = WORKLOADS[name]
    X, y = table(rows, features)
    if name == "narrow":  # real tables hold grades and counts
        for column, levels in {"x0": 5, "x3": 7, "x5": 8}.items():
            X[column] = pd.qcut(X[column], levels, labels=False).astype(float)
    return make().fit(X, y), X, y
