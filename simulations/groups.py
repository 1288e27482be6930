"""How often 95% bands cover where rows come in groups: python -m simulations.groups.

Its arguments are the number of runs and of groups. Groups differ in size, and in a
feature that changes the effects of the others. The truth is the same curve on 4,000
groups. For refits it is the slope that made the data.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from scipy.special import ndtr
from sklearn.linear_model import LinearRegression

import effectscope as es

MEAN_SIZE = 20
EDGES = {name: np.linspace(0, 1, 6) for name in ("of_row", "of_group")}
CALLS = {
    "ale": {"bins": EDGES},
    "pdp": {"grid": EDGES},
    "marginal": {"bins": EDGES},
    "dependence": {"span": 0.5, "centered": True},
}


def signal(X):
    return (X["of_row"] + X["of_group"]) * (1 + X["site"])


@cache
def model():
    X = draw(500, seed=10**6).drop(columns="group")
    booster = LGBMRegressor(
        n_estimators=40, learning_rate=0.3, num_leaves=8, n_jobs=1, verbose=-1
    )
    return booster.fit(X, signal(X))


def draw(n_groups, seed):
    rng = np.random.default_rng(seed)
    sizes = 1 + rng.poisson(rng.gamma(4, MEAN_SIZE / 4, n_groups))
    group = np.arange(n_groups).repeat(sizes)
    of_row = 0.5 * rng.normal(size=n_groups)[group] + rng.normal(size=len(group))
    X = pd.DataFrame({"of_row": ndtr(of_row), "group": group})
    X["of_group"] = rng.random(n_groups)[group]
    X["site"] = rng.normal(size=n_groups)[group]
    return X


def explainer(X, grouped, noise=0):
    y = model().predict(X[model().feature_name_]) + noise
    return es.Explainer(model(), X, y, groups="group" if grouped else None, n_jobs=1)


def covered(curve, lower, upper, truth):
    """The share of the points with rows whose limits hold the truth."""
    expected = np.interp(curve.x, truth.x, truth.effect)
    if len(curve.x) == len(truth.x):
        expected = truth.effect
    inside = (lower <= expected) & (expected <= upper)
    return inside[np.isfinite(lower) & (upper > lower)].mean()


def fixed_model(X, noise, grouped, truths):
    ex = explainer(X, grouped, noise)
    for method, options in CALLS.items():
        curves = getattr(ex, method)(list(EDGES), bands=True, **options)
        for name in EDGES:
            curve = curves[name]
            truth = truths[method][name]
            yield method, name, covered(curve, curve.lower, curve.upper, truth)
            if curve.observed is not None:
                limits = curve.observed_lower, curve.observed_upper
                yield "observed", name, covered(curve, *limits, truth)


def refits(X, noise, grouped):
    y = signal(X) + noise
    features = X[list(EDGES)]
    ex = es.Explainer(
        LinearRegression().fit(features, y),
        features,
        groups=X["group"] if grouped else None,
        train=(features, y),
        n_jobs=1,
        progress=False,
    )
    grid = {name: [0.0, 1.0] for name in EDGES}
    curves = ex.pdp(grid=grid, centered=True, bands=es.Bootstrap(39, refit=True))
    for name in EDGES:
        yield "refits", name, curves[name].lower[1] <= 1 <= curves[name].upper[1]


def main(runs=150, n_groups=30):
    population = explainer(draw(4000, seed=runs), grouped=False)
    truths = {
        method: getattr(population, method)(list(EDGES), **options)
        for method, options in CALLS.items()
    }
    found = []
    for run in range(runs):
        X = draw(n_groups, run)
        noise = np.random.default_rng([1, run]).normal(size=len(X))
        # Ignoring the groups misses by so much that a fifth of the runs shows it.
        for grouped in (True, False) if run % 5 == 0 else (True,):
            cases = [
                *fixed_model(X, noise, grouped, truths),
                *refits(X, noise, grouped),
            ]
            found += [(grouped, *case) for case in cases]
    frame = pd.DataFrame(found, columns=["grouped", "curve", "feature", "covered"])
    shares = frame.pivot_table("covered", "curve", ["grouped", "feature"])
    print((100 * shares.astype(float)).round(1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
