"""Wrappers around LightGBM: 10,000 rows by 9.

The "peer" of SHAP is our own time on the bare models inside, so the target there is a
speed-up of at least 1 / 1.5.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from xgboost import XGBRegressor

import effectscope as es
from benchmarks import peers, workloads
from benchmarks.timing import Peer, distance, race

# So that all the races together take under a minute.
REPEATS = 0.2  # seconds of them, for each time
PEER_POINTS = 3


class Case(NamedTuple):
    """`bare` gives the fitted models inside, with their rows, where SHAP is exact."""

    model: Any
    y: np.ndarray
    bare: Callable[[Any, pd.DataFrame], list[tuple[Any, Any]]] | None = None


def cases(y: np.ndarray, trees: int) -> dict[str, Case]:
    classifier = LGBMClassifier(n_estimators=trees, verbose=-1)
    regressor = LGBMRegressor(n_estimators=trees, verbose=-1)
    two = (y > np.median(y)).astype(int)
    three = np.searchsorted(np.quantile(y, [1 / 3, 2 / 3]), y)
    voters = [("lgb", regressor), ("xgb", XGBRegressor(n_estimators=trees))]
    logged = TransformedTargetRegressor(regressor, func=np.log1p, inverse_func=np.expm1)
    return {
        "sigmoid": Case(CalibratedClassifierCV(classifier, cv=3), two),
        "isotonic": Case(
            CalibratedClassifierCV(classifier, method="isotonic", cv=3), two
        ),
        "threshold": Case(
            FixedThresholdClassifier(classifier, threshold=0.3),
            two,
            lambda model, X: [(model.estimator_, X)],
        ),
        "voting": Case(VotingRegressor(voters), y, _members),
        "bagging": Case(
            BaggingRegressor(regressor, 3, max_features=0.8, random_state=0), y, _bagged
        ),
        "multi-output": Case(
            MultiOutputRegressor(regressor), np.column_stack([y, y**2]), _members
        ),
        "one against rest": Case(OneVsRestClassifier(classifier), three, _members),
        "log target": Case(
            logged, y - y.min(), lambda model, X: [(model.regressor_, X)]
        ),
    }


def wrapper_jobs(rows: int = 10_000, trees: int = 100) -> Iterator[dict[str, Any]]:
    X, y = workloads.table(rows, 9)
    for name, case in cases(y, trees).items():
        yield from _races(name, case, X)


def _races(name: str, case: Case, X: pd.DataFrame) -> Iterator[dict[str, Any]]:
    model = case.model.fit(X, case.y)
    yield race(
        "PDP",
        name,
        lambda: es.Explainer(model, X).pdp(),
        lambda ours: [peers.brute(model, X, ours, PEER_POINTS)],
        REPEATS,
    )
    yield race(
        "ALE",
        name,
        lambda: es.Explainer(model, X).ale(),
        lambda _: [peers.pyale(model, X, features=1)],
        REPEATS,
    )
    if case.bare is None:
        return
    inside = case.bare(model, X)
    bare = Peer(
        "the bare models",
        lambda: [es.Explainer(*pair).shap() for pair in inside],
        lambda ours, _: _gap_from_output(ours, model, X),
    )
    yield race(
        "SHAP", name, lambda: es.Explainer(model, X).shap(), lambda _: [bare], REPEATS
    )


def _members(model: Any, X: pd.DataFrame) -> list[tuple[Any, Any]]:
    return [(member, X) for member in model.estimators_]


def _bagged(model: Any, X: pd.DataFrame) -> list[tuple[Any, Any]]:
    drawn = zip(model.estimators_, model.estimators_features_, strict=True)
    return [(member, X.to_numpy()[:, columns]) for member, columns in drawn]


def _gap_from_output(ours: es.Attributions, model: Any, X: pd.DataFrame) -> float:
    """How far the values are from summing to what the wrapper itself gives."""
    sums = ours.base + ours.values.sum(axis=1)
    if isinstance(model, TransformedTargetRegressor):
        return distance(np.expm1(sums), model.predict(X))
    if not hasattr(model, "predict_proba"):
        return distance(sums, model.predict(X))
    probabilities = 1 / (1 + np.exp(-sums))
    if sums.ndim == 1:
        return distance(probabilities, model.predict_proba(X)[:, 1])
    shares = probabilities / probabilities.sum(axis=1, keepdims=True)
    return distance(shares, model.predict_proba(X))
