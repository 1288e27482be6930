import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn import inspection
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import effectscope as es


def assert_as_brute(model, X, features, **options):
    ours = es.partial_dependence(model, X, features, **options)
    theirs = inspection.partial_dependence(
        model, X, features, **options | {"method": "brute"}
    )
    assert set(ours) == {*theirs, "values"}
    for name in set(theirs) - {"grid_values"}:
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-9, strict=True)
    for mine, other in zip(ours["values"], theirs.grid_values, strict=True):
        np.testing.assert_array_equal(mine, other)


@pytest.fixture(scope="module")
def forest(X, y):
    return RandomForestRegressor(3, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (es.partial_dependence, inspection.partial_dependence),
        (
            es.PartialDependenceDisplay.from_estimator,
            inspection.PartialDependenceDisplay.from_estimator,
        ),
    ],
)
def test_every_argument_has_scikit_learns_default(ours, theirs):
    def arguments(function):
        return {
            (p.name, p.kind, p.default)
            for p in inspect.signature(function).parameters.values()
        }

    assert arguments(ours) >= arguments(theirs)


@pytest.mark.parametrize("kind", ["average", "individual", "both"])
@pytest.mark.parametrize(
    "features", ["a", [1], ["c"], ("b", "a"), [0, 1, 2], [True, False, True]]
)
def test_values_and_shapes_are_the_brute_methods(forest, X, features, kind):
    assert_as_brute(forest, X, features, kind=kind, grid_resolution=4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "recursion", "grid_resolution": 5},
        {"percentiles": (0, 0.5), "grid_resolution": 5},
        {"sample_weight": np.arange(100) ** 2, "grid_resolution": 5},
        {"sample_weight": np.arange(100) % 3, "grid_resolution": 5, "kind": "both"},
        {"custom_values": {"a": [2, -1, 0.5, 2], "b": [0]}, "kind": "both"},
    ],
)
def test_options(forest, X, options):
    assert_as_brute(forest, X, ["a"], **options)


@pytest.mark.parametrize("categorical", [["c"], [2], [False, False, True]])
def test_a_declared_category_keeps_every_level(forest, X, categorical):
    assert_as_brute(
        forest, X, ["c", "a"], categorical_features=categorical, grid_resolution=2
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "response"),
    [
        (GradientBoostingClassifier(n_estimators=3), "auto"),
        (GradientBoostingClassifier(n_estimators=3), "decision_function"),
        (LogisticRegression(), "predict_proba"),
        (LinearSVC(), "auto"),
    ],
)
def test_classifiers(X, y, model, response, classes):
    model.fit(X, pd.qcut(y, classes, labels=list("zxy")[:classes]).astype(str))
    for kind in ("average", "both"):
        assert_as_brute(
            model, X, ["a", "b"], response_method=response, kind=kind, grid_resolution=3
        )


@pytest.mark.parametrize("form", [np.asarray, lambda X: X.to_numpy().tolist()])
def test_several_outputs_on_unnamed_columns(X, y, form):
    model = LinearRegression().fit(X.to_numpy(), np.column_stack([y, -y, X.b]))
    assert_as_brute(model, form(X), [1], kind="both", grid_resolution=4)


def test_single_precision(X, y):
    single = X.to_numpy(np.float32)
    assert_as_brute(
        RandomForestRegressor(3).fit(single, y), single, [0], grid_resolution=9
    )


@pytest.mark.parametrize(
    "dtype", [object, pd.CategoricalDtype(["low", "mid", "high", "unused"])]
)
def test_text_levels_come_sorted(X, y, dtype):
    X = X.assign(c=X.c.map({0: "low", 1: "mid", 2: "high"}).astype(dtype))
    encoder = make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough")
    model = make_pipeline(encoder, LinearRegression()).fit(X, y)
    assert_as_brute(model, X, ["c"], categorical_features=["c"], kind="both")
    assert_as_brute(
        model,
        X,
        ["c"],
        categorical_features=["c"],
        custom_values={"c": ["mid", "high"]},
    )


def test_missing_values_are_a_last_level_and_do_not_spoil_a_grid(X, y):
    X = X.mask(np.random.default_rng(1).random(X.shape) < 0.2)
    model = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=5).fit(X, y)
    assert_as_brute(model, X, ["c"])
    assert np.isfinite(
        es.partial_dependence(model, X, "a", grid_resolution=5).grid_values
    ).all()


def test_integer_columns_are_not_rounded(X):
    X = (X * 100).astype(int)
    result = es.partial_dependence(
        LinearRegression().fit(X, X.a), X, "a", grid_resolution=7
    )
    np.testing.assert_allclose(result.average, result.grid_values, atol=1e-9)


def test_an_integer_is_a_position_even_among_integer_labels(X):
    X = X.set_axis([2, 0, 1], axis=1)
    assert_as_brute(LinearRegression().fit(X, X[2]), X, [0], grid_resolution=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["d"]}, "no feature 'd'"),
        ({"features": []}, "at least one"),
        ({"features": ["a", 0]}, "twice"),
        ({"kind": "all"}, "kind"),
        ({"method": "fast"}, "method"),
        ({"response_method": "predict_proba"}, "classifiers"),
        ({"grid_resolution": 1}, "grid_resolution"),
        ({"percentiles": (0.9, 0.1)}, "percentiles"),
        ({"feature_names": ["a", "a", "b"]}, "feature_names"),
        ({"categorical_features": [True]}, "mask"),
        ({"custom_values": {"a": [[1, 2]]}}, "flat"),
    ],
)
def test_bad_arguments_are_named(forest, X, options, message):
    with pytest.raises(ValueError, match=message):
        es.partial_dependence(forest, X, **{"features": ["a"]} | options)


@pytest.mark.parametrize(
    "options",
    [
        {"features": [-1]},
        {"features": [1.5]},
        {"features": None},
        {"kind": "all"},
        {"method": 3},
        {"grid_resolution": 2.5},
        {"percentiles": 0.5},
        {"sample_weight": "heavy"},
        {"custom_values": [0]},
        {"categorical_features": [1.0]},
        {"estimator": "forest"},
        {"estimator": KMeans(2).fit(np.eye(3))},
        {"estimator": LinearRegression()},
        {"estimator": make_pipeline(OneHotEncoder(), LinearRegression())},
    ],
)
def test_an_error_is_caught_by_whatever_catches_scikit_learns(forest, X, options):
    def caught_by(function):
        kinds = (ValueError, TypeError, NotFittedError)
        with pytest.raises(kinds) as raised:
            function(**{"estimator": forest, "X": X, "features": [0]} | options)
        return {kind for kind in kinds if isinstance(raised.value, kind)}

    assert caught_by(es.partial_dependence) >= caught_by(inspection.partial_dependence)


@pytest.mark.parametrize("resolution", [4, 200])
def test_a_number_that_marks_missing_stays_in_the_grid(X, y, resolution):
    xgboost = pytest.importorskip("xgboost")
    X = X.assign(a=X.a.mask(X.b > 0.5, -999))
    model = xgboost.XGBRegressor(n_estimators=3, missing=-999, n_jobs=1).fit(X, y)
    ours, theirs = (
        function(model, X, ["a"], grid_resolution=resolution)
        for function in (es.partial_dependence, inspection.partial_dependence)
    )
    np.testing.assert_array_equal(ours.grid_values, theirs.grid_values)
    np.testing.assert_allclose(ours.average, theirs.average, atol=1e-5)
