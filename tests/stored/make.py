"""Writes one pickle of each kind of result, and what each held, as plain values.

Run it once for each stored format, with that format's commit installed:

    python tests/stored/make.py tests/stored/version_1    # commit 3f2df85
    python tests/stored/make.py tests/stored/version_2    # commit 606fd99
"""

import dataclasses
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier as Classifier
from sklearn.ensemble import HistGradientBoostingRegressor as Regressor

import effectscope as es

ROWS = 160


def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "dose": rng.normal(size=ROWS),
            "age": rng.integers(20, 80, ROWS),
            "ward": pd.Categorical(rng.choice(["east", "north", "west"], ROWS)),
        }
    )
    y = 2 * (X["dose"] > 0.3) + X["age"] / 30 * (X["ward"] == "west")
    X.loc[:11, "dose"] = np.nan
    return X, y + 0.1 * rng.normal(size=ROWS)


def results():
    X, y = table()
    model = Regressor(max_iter=12, learning_rate=0.4, min_samples_leaf=8).fit(X, y)
    weights = 1 + np.arange(ROWS) % 3
    labels = {"dose": "Dose (mg)"}
    ex = es.Explainer(model, X, y, train=(X, y), labels=labels, n_jobs=1)
    weighted = es.Explainer(model, X, y, weights=weights, seed=3, n_jobs=1)
    grades = pd.qcut(y, 3, labels=["low", "mid", "high"]).astype(str)
    classes = es.Explainer(Classifier(max_iter=5).fit(X, grades), X, grades, n_jobs=1)
    bands = es.Bootstrap(12)
    refits = es.Bootstrap(6, refit=True, simultaneous=True)
    added = {"evidence": ex.evidence("dose")} if hasattr(ex, "evidence") else {}
    return added | {
        "ale": ex.ale(bins=8, bands=bands),
        "ale_pair": ex.ale([("age", "ward")], bins=4),
        "ale_refits": ex.ale("dose", bins=8, bands=refits),
        "pdp": ex.pdp(grid=8, centered=True),
        "pdp_classes": classes.pdp("dose", grid=8, bands=bands),
        "ice": ex.ice("dose", grid=8, rows=5, color="ward"),
        "marginal": weighted.marginal(bins=5, bands=bands),
        "dependence": ex.dependence("dose", bands=bands, color="age"),
        "dependence_span": ex.dependence("dose", span=2 / 3, robust=3),
        "dependence_centered": ex.dependence("dose", centered=True),
        "shap": weighted.shap(interactions=True),
        "shap_classes": classes.shap(),
        "compare": ex.compare("dose"),
        "overlay": es.overlay({"a": ex.ale("age"), "b": weighted.ale("age")}),
        "importance": ex.importance({"both": ["dose", "age"], "ward": "ward"}),
        "interactions": ex.interactions(rows=40),
        "regions": ex.regions("age", depth=1),
        "lime": ex.lime(20),
        "significance": ex.significance("dose", refits=5),
        "curve": ex.ale("dose", bins=8)["dose"],
        "surface": ex.pdp([("age", "ward")], grid=4)["age", "ward"],
        "bootstrap": refits,
    }


def leaves(value, skipped=()):
    """Every array, frame and scalar that a record holds, but for `skipped` fields."""
    if dataclasses.is_dataclass(value):
        value = [part for name, part in vars(value).items() if name not in skipped]
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return [leaf for part in value for leaf in leaves(part, skipped)]
    return [] if value is None or callable(value) else [value]


def expected(result):
    held = {"leaves": leaves(result)}
    for view in ("to_frame", "thresholds"):
        if hasattr(result, view):
            held[view] = getattr(result, view)()
    return held


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    made = results()
    for name, result in made.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(result))
    held = {name: expected(result) for name, result in made.items()}
    (folder / "expected.plain").write_bytes(pickle.dumps(held))
