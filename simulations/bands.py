"""How often fixed-model bands cover the model's population curve: python -m
simulations.bands [runs] [rows].

One model is fitted for each task. Each run draws fresh rows, and the truth is the same
curve on 100,000 rows.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit, ndtr

import effectscope as es

EDGES = {name: np.linspace(0, 1, 41) for name in "ab"}
COARSE = {name: np.linspace(0, 1, 6) for name in "ab"}
CASES = {
    "ale, number": ("ale", "a", {"bins": EDGES}),
    "ale, category": ("ale", "c", {}),
    "ale, two numbers": ("ale", ("a", "b"), {"bins": COARSE}),
    "ale, number by category": ("ale", ("a", "c"), {"bins": {"a": COARSE["a"]}}),
    "pdp, number": ("pdp", "a", {"grid": EDGES}),
    "pdp, category": ("pdp", "c", {}),
    "pdp, two numbers": ("pdp", ("a", "b"), {"grid": COARSE}),
    "marginal, number": ("marginal", "a", {"bins": EDGES}),
    "marginal, category": ("marginal", "c", {}),
    "dependence, number": ("dependence", "a", {}),
    "dependence, category": ("dependence", "c", {}),
}


def draw(rows, seed):
    """Three correlated numbers, and a category whose order is fixed so that its ALE has
    one truth.
    """
    rng = np.random.default_rng(seed)
    u = ndtr(0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, 4)))
    level = pd.Categorical.from_codes(
        np.digitize(u[:, 3], [0.35, 0.65, 0.85]), list("pqrs"), ordered=True
    )
    return pd.DataFrame({"a": u[:, 0], "b": u[:, 1], "d": u[:, 2], "c": level})


@cache
def model(task):
    X, rng = draw(5000, 0), np.random.default_rng(0)
    a, b, d, c = X.a, X.b - 0.5, X.d - 0.5, X.c.cat.codes
    signal = (
        np.sin(5 * a)
        + 4 * a * b
        + 12 * a * b * d
        + (c % 2) * (1 + 2 * d)
        + a * c * (b + 0.3)
        - 1
    )
    options = {"n_estimators": 60, "num_leaves": 16, "n_jobs": 1, "verbose": -1}
    if task == "regression":
        return LGBMRegressor(**options).fit(X, signal + rng.normal(size=len(X)))
    return LGBMClassifier(**options).fit(X, rng.random(len(X)) < expit(2 * signal))


def panel(explainer, case, **more):
    method, feature, options = CASES[case]
    return getattr(explainer, method)([feature], **options, **more)[feature]


@cache
def population(task, case, span, rows):
    explainer = es.Explainer(model(task), draw(rows, 1), n_jobs=1)
    return panel(explainer, case, **({"span": span, "centered": True} if span else {}))


def covered(task, case, rows, seed, population_rows=100_000):
    """The share of points that the pointwise band covers, and whether the simultaneous
    one covers all.
    """
    explainer = es.Explainer(model(task), draw(rows, 100 + seed), n_jobs=1, seed=seed)
    inside = []
    for simultaneous in (False, True):
        found = panel(explainer, case, bands=es.Bootstrap(simultaneous=simultaneous))
        span = getattr(found, "span", None)
        truth = population(task, case, span, population_rows)
        effect = np.interp(found.x, truth.x, truth.effect) if span else truth.effect
        inside.append((found.lower - 1e-9 <= effect) & (effect <= found.upper + 1e-9))
    return inside[0].mean(), inside[1].all()


def main(runs=300, rows=1000):
    print(f"{'coverage (%)':42}pointwise  simultaneous")
    for case in CASES:
        for task in ("regression", "classification"):
            shares = 100 * np.mean(
                [covered(task, case, rows, seed) for seed in range(runs)], axis=0
            )
            print(f"{case:26}{task:16}{shares[0]:9.1f}{shares[1]:14.1f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
