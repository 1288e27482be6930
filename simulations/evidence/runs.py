"""One run: outcomes, a model, and its evidence."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

import effectscope as es

MODELS = ("boosted", "linear")
BOOSTER = {"n_estimators": 30, "learning_rate": 0.15, "max_depth": 4, "n_jobs": 1}
LINEAR_BOOSTER = {"booster": "gblinear", "n_jobs": 1, "learning_rate": 0.05}


def make_model(name, outcome):
    if outcome == "survival":
        booster = BOOSTER if name == "boosted" else LINEAR_BOOSTER
        model = XGBRegressor(objective="survival:cox", verbosity=0, **booster)
    elif name == "boosted":
        options = BOOSTER | {"verbose": -1, "max_bin": 63}
        if outcome == "classes":
            return LGBMClassifier(**options)
        objective = "poisson" if outcome == "counts" else "regression"
        return LGBMRegressor(objective=objective, **options)
    else:
        linear = {"numbers": Ridge, "classes": LogisticRegression}
        model = linear.get(outcome, lambda: PoissonRegressor(alpha=0.01))()
    encoder = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_include="category"),
        ),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    return make_pipeline(encoder, model)


def draw_outcomes(rng, signal, outcome, noise=None):
    """Return numbers with unit noise, or outcomes with `signal` on their link scale.

    A `noise` that is given replaces the numbers' own, and adds to the other signals.
    """
    signal = np.asarray(signal - np.mean(signal))
    if outcome == "numbers":
        return signal + (rng.normal(size=len(signal)) if noise is None else noise)
    signal = signal if noise is None else signal + noise
    if outcome == "classes":
        return 1 * (rng.random(len(signal)) < expit(signal))
    if outcome == "counts":
        return rng.poisson(np.exp(signal))
    times = rng.exponential(size=len(signal)) / np.exp(signal)
    ends = rng.exponential(2, size=len(signal))
    return np.where(times < ends, times, -ends)  # XGBoost's form


def run_evidence(X, y, outcome, run, features="x", groups=None, **options):
    """Even runs take the boosted model, and odd ones the linear."""
    model = make_model(MODELS[run % 2], outcome).fit(X, y)
    settings = {"n_jobs": 1, "progress": False, "seed": run, "groups": groups}
    explainer = es.Explainer(model, X, train=(X, y), **settings)
    return explainer.evidence(features, **options)


def repeat_rows(X, y, count):
    return pd.concat([X] * count, ignore_index=count > 1), np.tile(y, count)
