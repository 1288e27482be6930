import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import ensemble, tree
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

import effectscope as es
from tests import naive
from tests.engines.checks import (
    assert_falls_back,
    assert_read,
    assert_sums,
    classes,
    close,
    mixed,
    needs_tree_categories,
    numbers,
    toy,
)

FOREST = {"n_estimators": 4, "max_depth": 5, "random_state": 0}
HISTOGRAM = {"max_iter": 5, "max_leaf_nodes": 7, "min_samples_leaf": 5}

REGRESSORS = [
    tree.DecisionTreeRegressor(random_state=0),
    tree.DecisionTreeRegressor(ccp_alpha=0.02, criterion="poisson"),
    tree.ExtraTreeRegressor(max_depth=6, random_state=0),
    ensemble.RandomForestRegressor(**FOREST),
    ensemble.ExtraTreesRegressor(**FOREST),
    ensemble.HistGradientBoostingRegressor(**HISTOGRAM),
    ensemble.HistGradientBoostingRegressor(loss="poisson", **HISTOGRAM),
    ensemble.HistGradientBoostingRegressor(loss="gamma", **HISTOGRAM),
    ensemble.HistGradientBoostingRegressor(loss="quantile", quantile=0.8, **HISTOGRAM),
    ensemble.GradientBoostingRegressor(subsample=0.7, **FOREST),
    ensemble.GradientBoostingRegressor(loss="huber", init="zero", **FOREST),
]
CLASSIFIERS = [
    tree.DecisionTreeClassifier(max_depth=5, class_weight="balanced"),
    ensemble.RandomForestClassifier(**FOREST),
    ensemble.ExtraTreesClassifier(**FOREST),
    ensemble.GradientBoostingClassifier(**FOREST),
    ensemble.HistGradientBoostingClassifier(**HISTOGRAM),
]


def name_of(model):
    return type(model).__name__


def table_for(model):
    return numbers(missing=not name_of(model).startswith("GradientBoosting"))


@pytest.mark.parametrize("model", REGRESSORS, ids=name_of)
def test_regressors(model):
    X, y = table_for(model)
    assert_read(model.fit(X, y), X)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=name_of)
def test_classifiers(model, count):
    X, y = table_for(model)
    assert_read(model.fit(X, np.array(["no", "yes", "maybe"])[classes(y, count)]), X)


def test_exponential_loss_doubles_the_margin():
    X, y = numbers()
    assert_read(
        ensemble.GradientBoostingClassifier(loss="exponential", **FOREST).fit(
            X, classes(y)
        ),
        X,
    )


def test_several_targets():
    X, y = numbers()
    assert_read(ensemble.RandomForestRegressor(**FOREST).fit(X, np.c_[y, -y * y]), X)
    forest = ensemble.RandomForestClassifier(**FOREST).fit(
        X, np.c_[classes(y), classes(X["a"], 3)]
    )
    assert assert_read(forest, X).outputs == ["y0=0", "y0=1", "y1=0", "y1=1", "y1=2"]


def test_early_stopping():
    X, y = numbers()
    settings = {"n_iter_no_change": 2, "learning_rate": 0.9, "random_state": 0}
    boosting = ensemble.GradientBoostingRegressor(**settings).fit(X, y)
    histogram = ensemble.HistGradientBoostingRegressor(
        early_stopping=True, **settings
    ).fit(X, y)
    assert max(boosting.n_estimators_, histogram.n_iter_) < 100
    assert_read(boosting, X)
    assert_read(histogram, X)


@pytest.mark.parametrize(
    "search",
    [GridSearchCV, lambda *given, cv: RandomizedSearchCV(*given, cv=cv, n_iter=2)],
)
def test_searches(search):
    X, y = numbers()
    assert_read(
        search(
            ensemble.GradientBoostingClassifier(**FOREST), {"max_depth": [1, 2]}, cv=2
        ).fit(X, classes(y)),
        X,
    )


CATEGORICAL = [
    pytest.param(
        lambda **given: ensemble.HistGradientBoostingRegressor(**HISTOGRAM, **given),
        id="histogram",
    ),
    pytest.param(
        lambda **given: tree.DecisionTreeRegressor(max_depth=5, **given),
        id="tree",
        marks=needs_tree_categories,
    ),
    pytest.param(
        lambda **given: ensemble.RandomForestRegressor(**FOREST, **given),
        id="forest",
        marks=needs_tree_categories,
    ),
    pytest.param(
        lambda **given: ensemble.ExtraTreesRegressor(**FOREST, **given),
        id="extra",
        marks=needs_tree_categories,
    ),
]


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("make", CATEGORICAL)
def test_native_categories_with_other_levels(make, missing):
    X, y = mixed(missing=missing)
    model = make(categorical_features=["colour"]).fit(X, y)
    colours = X["colour"].cat.reorder_categories(
        ["teal", "grey", "red", "amber", "blue"]
    )
    others = colours.cat.rename_categories({"red": "unseen"}).cat.remove_categories(
        "grey"
    )
    assert_read(model, X.assign(colour=others))
    assert_read(model, X.assign(colour=colours.astype("str")))


@pytest.mark.parametrize("make", CATEGORICAL)
def test_native_categories_in_an_array(make):
    X, y = mixed(levels=np.arange(70) * 3 + 2, rows=600)
    X = X.astype(float).to_numpy()
    model = make(categorical_features=[1]).fit(X, y)
    assert_read(model, X[:100])
    assert es.Explainer(model, X).pdp("x1")["x1"].kind == "nominal"


@pytest.mark.parametrize("make", CATEGORICAL)
def test_none_is_a_level_of_its_own(make):
    X, y = mixed(missing=True)
    X["colour"] = pd.Series(
        X["colour"].to_numpy(dtype=object, na_value=None), dtype=object
    )
    model = make(categorical_features=["colour"]).fit(X, y)
    assert_read(model, X)
    assert_sums(es.Explainer(model, X.dropna()).shap(X), model.predict(X))
    assert_read(model, pl.from_pandas(X))


def test_a_custom_start_goes_through_predict():
    X, y = numbers()
    assert_falls_back(
        ensemble.GradientBoostingRegressor(init=LinearRegression(), **FOREST).fit(X, y),
        X,
        "starts",
    )


def test_native_category_keeps_the_intercept():
    X, y = toy()
    model = ensemble.HistGradientBoostingRegressor(max_iter=20, learning_rate=0.7).fit(
        X, y
    )
    explainer = es.Explainer(model, X)
    effects, values = explainer.pdp(), explainer.shap().values
    assert effects.engine == "trees"
    close(effects["a"].effect, np.full(50, 105.0))
    close(effects["c"].effect, [100, 110, 100, 110])
    close(values, np.c_[np.zeros(300), y - 105], 1e-8)


def test_correlated_columns_are_overwritten_in_the_given_rows():
    rng = np.random.default_rng(0)
    a = rng.integers(2, size=200)
    X = pd.DataFrame({"a": a, "b": np.where(rng.random(200) < 0.9, a, 1 - a)})
    model = tree.DecisionTreeRegressor().fit(
        X, 5 * X["a"] + X["a"] * X["b"] + 2 * X["b"]
    )
    for given, engine in ((model, "trees"), (model.predict, "predict")):
        effects = es.Explainer(given, X).pdp()
        assert effects.engine == engine
        for name in X:
            close(effects[name].effect, naive.pdp(model.predict, X, name, [0, 1]))


def test_a_missing_value_follows_the_learned_direction():
    X = np.array([[1], [np.nan], [100]])
    attributions = es.Explainer(
        tree.DecisionTreeRegressor().fit(X, [1, 0, 0]), X
    ).shap()
    close(attributions.values[:, 0], [2 / 3, -1 / 3, -1 / 3])


def test_more_cuts_in_a_column_than_two_bytes_can_rank():
    X = np.random.default_rng(0).normal(size=(70_000, 1))
    model = tree.DecisionTreeRegressor().fit(X, 1000 * X[:, 0].argsort().argsort())
    assert model.get_n_leaves() > 2**16
    grid = np.sort(X[:3000, 0])
    curve = es.Explainer(model, X[:10]).pdp(0, grid={0: grid})
    assert curve.engine == "trees"
    close(curve.curves[0].effect, model.predict(grid[:, None]))
