"""How often sound models pass the check on refits, and how often refit bands cover.

python -m simulations.refits check [runs]
python -m simulations.refits bands [runs]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor

import effectscope as es
from effectscope.execution.refits import RefitError, checked
from simulations.intervals import SMALL

# The networks stop long before they converge, so their seeds matter the more.
NETWORK = {"learning_rate_init": 0.03, "max_iter": 30}
UNSEEDED = {
    "forest, regression": RandomForestRegressor(10),
    "forest, classification": RandomForestClassifier(10),
    "network, regression": MLPRegressor(hidden_layer_sizes=(16,), **NETWORK),
    "network, classification": MLPClassifier(hidden_layer_sizes=(4,), **NETWORK),
    "boosting that stops early": HistGradientBoostingRegressor(
        learning_rate=0.3, max_depth=3, early_stopping=True, n_iter_no_change=3
    ),
}
BANDED = {
    "least squares": LinearRegression(),
    "ridge, heavily shrunk": Ridge(300),
    "LightGBM": LGBMRegressor(**SMALL),
}
GRID = np.linspace(-1.5, 1.5, 7)
QUIET = {"n_jobs": 1, "progress": False}


def explainer(template, seed, rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + rng.normal(size=rows)
    model = clone(template)
    if is_classifier(model):
        y = y > 0
    if "random_state" in model.get_params():
        model.random_state = seed  # so that a run repeats; the refits never see it
    model.fit(X, y)
    if "random_state" in model.get_params():
        model.random_state = None
    return es.Explainer(model, X, train=(X, y), seed=seed, **QUIET)


def passes(name, seed, rows=200):
    try:
        checked(explainer(UNSEEDED[name], seed, rows)._study(), "The check")
    except RefitError:
        return False
    return True


def curve(name, seed, bands=None, rows=300):
    ex = explainer(BANDED[name], seed, rows)
    return ex.pdp(0, grid={0: GRID}, bands=bands)["x0"]


def check(runs=200):
    for name in UNSEEDED:
        passed = sum(passes(name, seed) for seed in range(runs))
        print(f"{name:28}{passed} of {runs} passed", flush=True)


def bands(runs=60):
    """The truth is the mean curve of models fitted to other samples of this size."""
    settings = es.Bootstrap(39, refit=True)
    for name in BANDED:
        others = pd.DataFrame(curve(name, 10_000 + seed).effect for seed in range(200))
        truth = others.mean().to_numpy()
        found = [curve(name, seed, settings) for seed in range(runs)]
        covered = np.mean([(c.lower <= truth) & (truth <= c.upper) for c in found])
        width = np.mean([c.upper - c.lower for c in found]) / (
            2 * 1.96 * others.std().mean()
        )
        print(
            f"{name:28}covered {covered:.1%}, at {width:.2f} of the ideal width",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"check": check, "bands": bands}[sys.argv[1]](*map(int, sys.argv[2:]))
