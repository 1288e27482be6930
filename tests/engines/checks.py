"""Small tables and models, and the check that an engine gives a model's own answers."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.tree import DecisionTreeRegressor

import effectscope as es
from effectscope.data import read_table
from effectscope.models import adapt

TREE_CATEGORIES = "categorical_features" in DecisionTreeRegressor().get_params()
needs_tree_categories = pytest.mark.skipif(
    not TREE_CATEGORIES, reason="needs scikit-learn 1.10"
)


def numbers(rows=160, missing=False, seed=0):
    """Floats, integers and mostly zeros, and a positive target with an interaction."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=rows), rng.integers(-3, 6, rows)
    c = rng.normal(size=rows) * (rng.random(rows) < 0.5)
    y = np.exp(
        0.5 * a
        + 0.1 * b * (a > 0)
        + 0.6 * (c == 0)
        - 0.4 * c
        + rng.normal(0, 0.1, rows)
    )
    if missing:
        a[rng.random(rows) < 0.15] = np.nan
    return pd.DataFrame({"a": a, "b": b, "c": c}), y


def mixed(
    rows=240, missing=False, seed=0, levels=("red", "blue", "teal", "amber", "grey")
):
    """Two numbers around a category whose levels are not in sorted order."""
    X, y = numbers(rows, missing, seed)
    rng = np.random.default_rng(seed + 1)
    codes = rng.integers(-missing, len(levels), rows)
    X.insert(1, "colour", pd.Categorical.from_codes(codes, levels))
    return X.drop(columns="c"), y + 2 * (codes % 2) + (codes == 2) * X[
        "b"
    ].abs().to_numpy()


def toy():
    """Noise `a`, and a category `c` that alone sets the target."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"a": rng.normal(size=300), "c": pd.Categorical(np.arange(300) % 4)}
    )
    return X, 100.0 + 10 * (np.arange(300) % 2)


def classes(y, count=2):
    return np.searchsorted(np.quantile(y, np.arange(1, count) / count), y)


def xgb(kind="Regressor", **settings):
    defaults = {
        "n_estimators": 5,
        "max_depth": 3,
        "n_jobs": 1,
        "enable_categorical": True,
    }
    return getattr(xgboost, f"XGB{kind}")(**defaults | settings)


def lgb(kind="Regressor", **settings):
    small = {
        "min_child_samples": 5,
        "min_data_per_group": 5,
        "cat_smooth": 1,
        "num_leaves": 7,
    }
    return getattr(lightgbm, f"LGBM{kind}")(
        **small | {"n_estimators": 5, "n_jobs": 1, "verbose": -1} | settings
    )


def cat(kind="Regressor", **settings):
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return getattr(catboost, f"CatBoost{kind}")(
        **quiet | {"iterations": 5, "depth": 3, "learning_rate": 0.3} | settings
    )


def response_of(model):
    """The library's own prediction; of a binary classifier, for the positive class."""
    if isinstance(model, xgboost.Booster):
        return lambda X: model.predict(xgboost.DMatrix(X, enable_categorical=True))
    if not hasattr(model, "predict_proba"):
        return model.predict

    def probabilities(X):
        answer = model.predict_proba(X)
        answer = np.hstack(answer) if isinstance(answer, list) else answer
        return answer[:, 1] if answer.shape[1] == 2 else answer

    return probabilities


def margin_of(model):
    """The library's own margin, where it has one."""
    if isinstance(model, xgboost.Booster):
        return lambda X: model.predict(
            xgboost.DMatrix(X, enable_categorical=True), output_margin=True
        )
    if isinstance(model, xgboost.XGBModel):
        return lambda X: model.predict(X, output_margin=True)
    if isinstance(model, lightgbm.LGBMModel | lightgbm.Booster):
        rounds = (
            model.n_estimators if getattr(model, "boosting_type", None) == "rf" else 1
        )
        return lambda X: model.predict(X, raw_score=True) / rounds
    if isinstance(model, catboost.CatBoost):
        return lambda X: model.predict(X, prediction_type="RawFormulaVal")
    if getattr(model, "loss", None) in ("poisson", "gamma"):
        return lambda X: np.log(model.predict(X))
    return getattr(model, "decision_function", None) or response_of(model)


def tolerance_of(model):
    return 1e-5 if "XGB" in repr(model) or isinstance(model, xgboost.Booster) else 1e-9


def close(actual, expected, tolerance=1e-9, scale=None):
    assert np.shape(actual) == np.shape(expected)
    scale = np.abs(expected).max() if scale is None else scale
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


def assert_curves(model, X, function=None, engine="trees", features=None, **options):
    """This engine's ALE, PDP, ICE and pair equal those of the model as a function."""
    function = function or response_of(model)
    shared = {
        name: value
        for name, value in options.items()
        if name not in ("scale", "output")
    }
    table = read_table(
        X, adapt(model).expected
    )  # a function has to be told of the model's categories
    levels = [feature.name for feature in table.features if feature.categorical]
    markers = {f.name: f.marker for f in table.features if f.marker is not None}
    if markers:  # blanks make floats of whole numbers, which get another grid
        X = X.astype({name: float for name in markers if X[name].dtype.kind == "i"})
    ours = es.Explainer(model, X, n_jobs=1, **options)
    blanked = (
        X.replace(markers, np.nan) if markers else X
    )  # and of what it takes as missing
    plain = es.Explainer(function, blanked, n_jobs=1, categorical=levels, **shared)
    limits = tolerance_of(model), np.abs(np.asarray(function(X))).max()
    names = features or ours.features
    panels = [*names, (names[0], names[1])]
    # The function is on the curves' scale, and a pair's ALE would default to the link.
    scale = ours.pdp(names[0], grid=2).scale
    same_scale = es.Explainer(model, X, n_jobs=1, **options | {"scale": scale})
    for ask in (lambda ex: ex.ale(panels, bins=4), lambda ex: ex.pdp(panels, grid=4)):
        actual, expected = ask(same_scale), ask(plain)
        assert actual.engine == engine, actual.notes
        for panel in panels:
            close(actual[panel].effect, expected[panel].effect, *limits)
        for name in names:
            if expected[name].missing is not None:
                close(actual[name].missing, expected[name].missing, *limits)
    actual, expected = (
        ex.ice(names[0], grid=4, rows=None)[names[0]] for ex in (ours, plain)
    )
    close(actual.lines, expected.lines, *limits)
    return ours


def assert_sums(attributions, outputs, tolerance=1e-9):
    close(attributions.base + attributions.values.sum(axis=1), outputs, tolerance)


def assert_read(model, X, margin=None, **options):
    """The tree engine gives the model's curves, and SHAP values that sum to it."""
    explainer = assert_curves(model, X, **options)
    attributions = explainer.shap()
    assert (attributions.engine, attributions.definition) == ("trees", "path")
    assert_sums(attributions, (margin or margin_of(model))(X), tolerance_of(model))
    return attributions


def assert_falls_back(model, X, why, function=None):
    explainer = assert_curves(model, X, function, "predict")
    assert any(
        "tree engine cannot read" in note and why in note
        for note in explainer.pdp(0, grid=2).notes
    )
    return explainer
