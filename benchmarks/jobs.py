"""The races.

Each of our times counts from `Explainer(...)`, so it includes reading and checking the
model.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import PyALE
import shap
from lime.lime_tabular import LimeTabularExplainer
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from woodelf.pdp import woodelf_pdp_joint

import effectscope as es
from benchmarks import peers, workloads
from benchmarks.timing import Peer, distance, race

Rows = Iterator[dict[str, Any]]

BOOSTED = ("hgb", "xgb", "lgb")
SHAP_ROWS = {"hgb": 4000, "xgb": 4000, "lgb": 1000, "narrow": 2000, "forest": 20}

fitted = cache(workloads.fitted)


def main_jobs(name: str) -> Rows:
    """PDP, ALE, SHAP, importance and thresholds, for all features and rows."""
    model, X, y = fitted(name)
    forest, rows = name == "forest", SHAP_ROWS[name]

    def ex() -> es.Explainer:
        return es.Explainer(model, X, y)

    def pdp_peers(ours: Any) -> list[Peer]:
        return [peers.brute(model, X, ours)] + (
            [] if forest else [peers.woodelf_pdp(model, X, ours)]
        )

    yield race("PDP", name, lambda: ex().pdp(), pdp_peers)
    yield race(
        "ALE",
        name,
        lambda: ex().ale(),
        lambda _: [peers.pyale(model, X), peers.effector_ale(model, X)],
    )
    yield race(
        "SHAP",
        name,
        lambda: ex().shap(),
        lambda _: [peers.tree_shap(model, X, rows), peers.woodelf_shap(model, X)],
    )
    yield race(
        "permutation importance",
        name,
        lambda: ex().importance(),
        lambda _: [peers.permutation(model, X, y)],
    )
    yield race(
        "thresholds",
        name,
        lambda: ex().dependence().thresholds(),
        lambda _: [peers.shap_and_lowess(model, X, rows)],
    )


def further_jobs(name: str) -> Rows:
    """SHAP with a background and with interactions, pairs, ICE, bands, H and LIME."""
    model, X, _ = fitted(name)
    background, few, pairs = X[-100:], X[:2000], list(combinations(X.columns[:5], 2))

    def ex() -> es.Explainer:
        return es.Explainer(model, X)

    yield race(
        "SHAP, 100 background rows",
        name,
        lambda: ex().shap(background=background),
        lambda _: [
            peers.tree_shap(model, X, 200, background),
            peers.woodelf_shap(model, X, background),
        ],
    )
    yield race(
        "SHAP interactions, 2,000 rows",
        name,
        lambda: es.Explainer(model, few).shap(interactions=True),
        lambda _: [
            peers.tree_shap(model, few, 200, pairs=True),
            peers.woodelf_shap(model, few, pairs=True),
        ],
    )
    yield race(
        "PDP of ten pairs",
        name,
        lambda: ex().pdp(pairs),
        lambda ours: _pair_peers(model, X, ours),
    )
    two_way = Peer(
        "PyALE",
        lambda: peers.quietly(
            PyALE.ale, X, model, list(pairs[0]), grid_size=10, plot=False
        ),
        share=0.1,
    )
    yield race("ALE of ten pairs", name, lambda: ex().ale(pairs), lambda _: [two_way])
    yield race(
        "ICE of all rows",
        name,
        lambda: ex().ice(rows=None),
        lambda ours: [peers.brute(model, X, ours, kind="individual")],
    )
    yield race(
        "ALE with 200 replicates",
        name,
        lambda: ex().ale(bands=True),
        lambda _: [peers.pyale(model, X)],
    )
    yield race(
        "H, ten features",
        name,
        lambda: _h(model, X),
        lambda _: [Peer("predict engine", lambda: _h(model.predict, X), _h_error)],
    )
    yield race(
        "LIME",
        name,
        lambda: ex().lime(0),
        lambda _: [Peer("lime", lambda: _lime(model, X))],
    )


def pipeline_jobs() -> Rows:
    """PDP of every column through a one-hot Pipeline: 30,000 rows of six numbers and
    eight text columns.
    """
    numbers, y = workloads.table(30_000, 14)
    text = {
        name: pd.qcut(numbers[name], 2 + 4 * k, labels=False).map("level {}".format)
        for k, name in enumerate(numbers.columns[6:])
    }
    X = numbers.assign(**text)
    for name, final in (
        ("boosting", HistGradientBoostingClassifier(early_stopping=False)),
        ("logistic", LogisticRegression()),
    ):
        encode = make_column_transformer(
            (OneHotEncoder(sparse_output=name == "logistic"), list(text)),
            remainder=StandardScaler(),
        )
        model = make_pipeline(encode, final).fit(X, y > np.median(y))
        yield race(
            "PDP, one-hot Pipeline",
            name,
            lambda m=model: es.Explainer(m, X).pdp(),
            lambda ours, m=model: [peers.brute(m, X, ours)],
        )


def model_agnostic_shap(model: Any, X: pd.DataFrame) -> dict[str, Any]:
    rows, background = X[:20], X[-100:]
    peer = Peer(
        "shap",
        lambda: peers.quietly(shap.Explainer(model.predict, background), rows),
        lambda a, b: distance(a.values, b.values),
    )
    return race(
        "SHAP, 20 rows",
        type(model).__name__,
        lambda: es.Explainer(model, X).shap(rows, background=background),
        lambda _: [peer],
    )


def _pair_peers(model: Any, X: pd.DataFrame, ours: es.Effects) -> list[Peer]:
    surface = ours["x0", "x1"]
    grids = {"x0": surface.x[:3], "x1": surface.y[:3]}
    brute = Peer(
        "scikit-learn",
        lambda: partial_dependence(
            model, X, list(grids), custom_values=grids, method="brute"
        )["average"],
        lambda _, theirs: distance(surface.effect[:3, :3], theirs),
        9 / (10 * 400),
    )
    # It always gives every pair, on a grid of its own.
    return [
        brute,
        Peer(
            "woodelf",
            lambda: peers.quietly(woodelf_pdp_joint, model, X, k=20, verbose=False),
        ),
    ]


def _h(model: Any, X: pd.DataFrame) -> es.Interactions:
    return es.Explainer(model, X[:500]).interactions(X.columns[:10])


def _h_error(ours: es.Interactions, theirs: es.Interactions) -> float:
    return distance(
        *(
            result.to_frame().sort_values("features").strength
            for result in (ours, theirs)
        )
    )


def _lime(model: Any, X: pd.DataFrame) -> Any:
    explainer = LimeTabularExplainer(X.to_numpy(), mode="regression", random_state=0)
    return explainer.explain_instance(
        X.iloc[0].to_numpy(),
        lambda A: model.predict(pd.DataFrame(A, columns=X.columns)),
    )
