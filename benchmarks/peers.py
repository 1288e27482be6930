"""Each peer's way to do a job, on our rows and grid, with a check that it gives our
answer.
"""

import copy
import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import effector
import joblib
import numpy as np
import pandas as pd
import PyALE
import shap
from sklearn.base import is_classifier
from sklearn.inspection import partial_dependence, permutation_importance
from statsmodels.nonparametric.smoothers_lowess import lowess
from woodelf import WoodelfExplainer
from woodelf.pdp import woodelf_fast_pdp

import effectscope as es
from benchmarks.timing import Peer, distance


def quietly(function: Any, *arguments: Any, **options: Any) -> Any:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return function(*arguments, **options)


def response(model: Any) -> Any:
    """The model as ALE tools want it: its `predict` gives one number a row."""
    predict = model.predict_proba if is_classifier(model) else model.predict

    def last_column(X: Any) -> np.ndarray:
        return np.reshape(predict(X), (len(X), -1))[:, -1]

    return SimpleNamespace(predict=last_column)


def last_output(effect: np.ndarray, of: es.Effects) -> np.ndarray:
    return of.provenance.by_output(effect)[..., -1]


def brute(
    model: Any,
    X: pd.DataFrame,
    ours: es.Effects,
    points: int = 10,
    kind: str = "average",
) -> Peer:
    """scikit-learn on the first points of the first feature; its cost is linear in
    points.
    """
    curve = ours.curves[0]
    grid, total = curve.x[:points], sum(len(other.x) for other in ours.curves)

    def run() -> Any:
        values = {curve.feature: grid}
        return partial_dependence(
            model, X, [curve.feature], custom_values=values, method="brute", kind=kind
        )[kind][-1]

    mine = last_output(curve.effect if kind == "average" else curve.lines, ours)[
        ..., :points
    ]
    # It can spread features over the cores, which helps a model with one thread.
    threaded = getattr(model, "n_jobs", 1) == -1 or type(model).__name__.startswith(
        ("Hist", "XGB", "LGBM", "Cat", "Pipe")
    )
    threaded |= "LGBM" in repr(model)  # inside a wrapper
    cores = 1 if threaded else min(len(ours), joblib.cpu_count())
    return Peer(
        "scikit-learn",
        run,
        lambda _, theirs: distance(mine, theirs),
        min(1, cores * len(grid) / total),
    )


def woodelf_pdp(model: Any, X: pd.DataFrame, ours: es.Effects) -> Peer:
    sizes = {name: len(ours[name].x) for name in X}
    # It wants as many points for every feature, so shorter grids repeat.
    longest = max(sizes.values())
    grid = pd.DataFrame({name: np.resize(ours[name].x, longest) for name in X})

    def error(_: Any, theirs: Any) -> float:
        return distance(
            np.concatenate([np.diff(ours[name].effect) for name in X]),
            np.concatenate([np.diff(theirs[name][: sizes[name]]) for name in X]),
        )

    return Peer(
        "woodelf", lambda: woodelf_fast_pdp(model, grid, X, verbose=False), error
    )


def pyale(model: Any, X: pd.DataFrame, features: int = 2) -> Peer:
    """PyALE places its own edges, so ours is run again on those for the check."""
    names = list(X)[:features]

    def run() -> Any:
        options = {
            "feature_type": "continuous",
            "grid_size": 40,
            "include_CI": False,
            "plot": False,
        }
        return [
            quietly(PyALE.ale, X, response(model), [name], **options) for name in names
        ]

    def error(_: Any, theirs: Any) -> float:
        ours = es.Explainer(model, X).ale(names[0], bins={names[0]: theirs[0].index})
        return distance(
            np.diff(last_output(ours[names[0]].effect, ours)), np.diff(theirs[0]["eff"])
        )

    return Peer("PyALE", run, error, len(names) / X.shape[1])


def effector_ale(model: Any, X: pd.DataFrame, features: int = 2) -> Peer:
    """effector's bins have equal widths, so it does as much work on other edges, and is
    not checked.
    """

    def run() -> None:
        ale = effector.ALE(
            X.to_numpy(),
            lambda A: model.predict(pd.DataFrame(A, columns=X.columns)),
            nof_instances="all",
        )
        ale.fit(
            list(range(features)),
            binning_method=effector.axis_partitioning.Fixed(nof_bins=40),
        )

    return Peer("effector", lambda: quietly(run), share=features / X.shape[1])


def some_trees(model: Any, count: int) -> tuple[Any, float]:
    """Part of a forest, for peers whose cost is linear in trees but not in rows."""
    if not hasattr(model, "bootstrap"):
        return model, 1
    part = copy.copy(model)
    part.estimators_, part.n_estimators = model.estimators_[:count], count
    return part, count / len(model.estimators_)


def tree_shap(
    model: Any, X: pd.DataFrame, rows: int, background: Any = None, pairs: bool = False
) -> Peer:
    def run() -> Any:
        if pairs:
            return shap.TreeExplainer(model).shap_interaction_values(X[:rows])
        masker = (
            None
            if background is None
            else shap.maskers.Independent(background, max_samples=len(background))
        )
        return quietly(
            shap.TreeExplainer(model, masker).shap_values,
            X[:rows],
            check_additivity=False,
        )

    def error(_: Any, theirs: Any) -> float:
        ours = es.Explainer(model, X).shap(
            X[:rows], background=background, interactions=pairs
        )
        mine = ours.interactions if pairs else ours.values
        return distance(mine, theirs[..., -1] if theirs.ndim > mine.ndim else theirs)

    return Peer("shap", run, error, min(1, rows / len(X)))


def linear_shap(model: Any, X: pd.DataFrame) -> Peer:
    return Peer(
        "shap",
        lambda: shap.LinearExplainer(model, X[-100:]).shap_values(X),
        lambda a, b: distance(a.values, b),
    )


def woodelf_shap(
    model: Any, X: pd.DataFrame, background: Any = None, pairs: bool = False
) -> Peer:
    part, share = some_trees(model, 1)

    def run() -> Any:
        explainer = WoodelfExplainer(part, background)
        return quietly(
            explainer.shap_interaction_values if pairs else explainer.shap_values,
            X,
            verbose=False,
        )

    def error(_: Any, theirs: Any) -> float:
        ours = es.Explainer(part, X).shap(
            X[:200], background=background, interactions=pairs
        )
        return distance(ours.interactions if pairs else ours.values, theirs[:200])

    return Peer("woodelf", run, error, share)


def permutation(model: Any, X: pd.DataFrame, y: Any) -> Peer:
    """One repeat of the five.

    Shuffles are random, so the tests check agreement instead.
    """
    scoring = "neg_log_loss" if is_classifier(model) else "neg_mean_squared_error"
    return Peer(
        "scikit-learn",
        lambda: permutation_importance(model, X, y, scoring=scoring, n_repeats=1),
        share=1 / 5,
    )


def shap_and_lowess(model: Any, X: pd.DataFrame, rows: int) -> Peer:
    """The papers' script on one feature, with statsmodels as seaborn calls it."""
    values = es.Explainer(model, X).shap().values[:, 0]
    smoothing = Peer(
        "statsmodels", lambda: lowess(values, X.iloc[:, 0]), share=1 / X.shape[1]
    )
    return replace(tree_shap(model, X, rows), name="shap + statsmodels", then=smoothing)
