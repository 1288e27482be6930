"""What holds for every tree library."""

import numpy as np
import pytest
import shap
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import effectscope as es
from effectscope.models import adapt
from tests import naive
from tests.datasets import read_data
from tests.engines.checks import (
    TREE_CATEGORIES,
    assert_curves,
    assert_falls_back,
    assert_read,
    assert_sums,
    cat,
    classes,
    close,
    lgb,
    margin_of,
    mixed,
    numbers,
    tolerance_of,
    xgb,
)


def forest(kind="Regressor", family="RandomForest", **given):
    return getattr(ensemble, family + kind)(
        **{"n_estimators": 4, "max_depth": 4, "random_state": 0} | given
    )


def extra(kind="Regressor", **given):
    return forest(kind, "ExtraTrees", **given)


def boosting(kind="Regressor", **given):
    return forest(kind, "GradientBoosting", **given)


def histogram(kind="Regressor", **given):
    small = {
        "max_iter": 5,
        "max_depth": 3,
        "min_samples_leaf": 5,
        "early_stopping": False,
    }
    return getattr(ensemble, f"HistGradientBoosting{kind}")(**small | given)


def with_categories(make, kind="Regressor", columns=("colour",)):
    if make is cat:
        return cat(kind, one_hot_max_size=50, cat_features=list(columns))
    return (
        make(kind)
        if make in (xgb, lgb)
        else make(kind, categorical_features=list(columns))
    )


def fitted(make, X, y, count, build=lambda make, kind: make(kind)):
    return (
        build(make, "Classifier").fit(X, classes(y, count))
        if count
        else build(make, "Regressor").fit(X, y)
    )


FAMILIES = [forest, extra, boosting, histogram, xgb, lgb, cat]
CATEGORICAL = [histogram, xgb, lgb, cat, *([forest, extra] if TREE_CATEGORIES else [])]


@pytest.mark.parametrize("count", [0, 2, 3])
@pytest.mark.parametrize("make", FAMILIES)
def test_shap_equals_the_shap_package(make, count):
    if make is boosting and count == 3:
        pytest.skip("shap does not read this model")
    X, y = numbers(missing=make in (histogram, xgb, lgb, cat))
    model = fitted(make, X, y, count)
    ours, theirs = (
        es.Explainer(model, X).shap(),
        shap.TreeExplainer(model).shap_values(X),
    )
    close(
        ours.values,
        theirs[..., 1] if theirs.shape[2:] == (2,) else theirs,
        tolerance_of(model),
    )


def test_categorical_shap_equals_the_libraries_own():
    X, y = mixed(missing=True)
    first, second = xgb().fit(X, y), lgb().fit(X, y)
    matrix = xgboost.DMatrix(X, enable_categorical=True)
    joint = first.get_booster().predict(matrix, pred_interactions=True)[:, :-1, :-1]
    close(es.Explainer(first, X).shap(interactions=True).interactions, joint, 1e-5)
    close(
        es.Explainer(second, X).shap().values,
        second.predict(X, pred_contrib=True)[:, :-1],
    )


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("make", CATEGORICAL)
def test_categorical_shap_is_shapleys_formula(make, count):
    X, y = mixed(missing=make is not cat)
    if count and make is forest:
        count = 2  # its category splits need two classes
    model = fitted(make, X, y, count, with_categories)
    explainer, rows, tolerance = es.Explainer(model, X), X[:12], tolerance_of(model)
    outputs = {0: 0, 2: 1, 3: slice(None)}[count]

    path, worth = explainer.shap(rows, interactions=True), naive.path_worth(model, rows)
    close(path.values, naive.shapley(worth, 3)[..., outputs])
    close(path.interactions, naive.shapley_interactions(worth, 3)[..., outputs])

    worth = naive.interventional_worth(margin_of(model), rows, X[20:50])
    given = explainer.shap(rows, background=X[20:50])
    assert (given.engine, given.definition) == ("trees", "interventional")
    close(given.values, naive.shapley(worth, 3), tolerance)
    assert_sums(given, margin_of(model)(rows), tolerance)
    joint = explainer.shap(rows, background=X[20:50], interactions=True).interactions
    close(joint, naive.shapley_interactions(worth, 3), tolerance)


@pytest.mark.parametrize("make", [boosting, histogram, xgb, lgb, cat])
def test_each_class_on_each_scale(make):
    X, y = numbers()
    binary, three = fitted(make, X, y, 2), fitted(make, X, y, 3)
    assert_curves(binary, X, lambda X: -margin_of(binary)(X), output=0, scale="link")
    assert_curves(binary, X, lambda X: binary.predict_proba(X)[:, 0], output=0)
    assert_curves(three, X, lambda X: margin_of(three)(X)[:, 2], output=2, scale="link")
    assert_curves(three, X, lambda X: three.predict_proba(X)[:, 1], output=1)
    probabilities = es.Explainer(three, X[:20], scale="response").shap()
    assert_sums(probabilities, three.predict_proba(X[:20]), tolerance_of(three))


@pytest.mark.parametrize("make", [forest, histogram, xgb, lgb, cat])
def test_missing_values_that_training_never_saw(make):
    assert_read(make().fit(*numbers()), numbers(missing=True)[0])


@pytest.mark.parametrize(
    "model",
    [
        forest(min_samples_split=999),
        boosting(min_samples_split=999),
        histogram(min_samples_leaf=999),
        xgb(gamma=1e9),
        lgb(min_child_samples=999),
        cat(depth=0),
        xgb(gamma=8, n_estimators=12),
        boosting(min_impurity_decrease=10, n_estimators=12, learning_rate=0.5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_trees_of_one_leaf(model):
    X, y = numbers()
    assert_read(model.fit(X, y), X)


@pytest.mark.parametrize("make", FAMILIES)
def test_values_at_a_split_take_the_librarys_branch(make):
    X, y = numbers()
    X = X.astype(float)
    model = make().fit(X, y)
    read = adapt(model).read_trees()
    for column, at in zip(
        X.columns[read.used],
        np.split(read.cuts.values, read.cuts.starts[1:-1]),
        strict=True,
    ):
        single = at.astype(np.float32)
        beside = [
            np.nextafter(values, side)
            for values in (at, single)
            for side in (-np.inf, np.inf)
        ]
        grid = np.unique(np.concatenate([at, single, *beside, (at + beside[-1]) / 2]))
        rows = (
            X[:10]
            .iloc[np.arange(10).repeat(len(grid))]
            .assign(**{column: np.tile(grid, 10)})
        )
        lines = es.Explainer(model, X[:10]).ice(column, grid={column: grid})
        assert lines.engine == "trees"
        close(lines[column].lines.ravel(), model.predict(rows), tolerance_of(model))
        assert_sums(
            es.Explainer(model, X).shap(rows), model.predict(rows), tolerance_of(model)
        )


@pytest.mark.parametrize("make", CATEGORICAL)
def test_boolean_and_nullable_columns(make):
    X, y = numbers()
    X = X.assign(c=X["c"] == 0).astype({"b": "Int8"})
    assert_read(make().fit(X, y), X)
    assert_read(with_categories(make, columns=["c"]).fit(X, y), X)


@pytest.mark.parametrize("make", [histogram, xgb, lgb])
def test_text_serves_a_model_that_was_fitted_on_categories(make):
    X, y = mixed(missing=True)
    model = make().fit(X, y)
    rows = X[X["colour"] != "red"]
    attributions = es.Explainer(model, rows.astype({"colour": "string"})).shap()
    assert attributions.engine == "trees"
    assert_sums(attributions, model.predict(rows), tolerance_of(model))


@pytest.mark.parametrize("make", [forest, histogram, xgb, lgb, cat])
def test_a_subclass_with_its_own_predict_is_asked_itself(make):
    X, y = numbers()
    model = make(**{"objective": "count:poisson"} if make is xgb else {}).fit(X, y)
    base = type(model)
    model.__class__ = type("Plain", (base,), {})
    assert es.Explainer(model, X).pdp("a").engine == "trees"
    model.__class__ = type(
        "Capped",
        (base,),
        {"predict": lambda self, X: base.predict(self, X).clip(max=2)},
    )
    assert_sums(
        assert_falls_back(model, X, "subclass").shap(X[:5]),
        model.predict(X[:5]),
        tolerance_of(model),
    )


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    make=st.sampled_from(FAMILIES),
    count=st.sampled_from([0, 2, 3]),
    rows=st.integers(30, 140),
    depth=st.integers(1, 6),
    seed=st.integers(0, 999),
    levels=st.integers(2, 40),
    missing=st.booleans(),
    precision=st.sampled_from(["float32", "float64"]),
)
def test_random_models_on_random_tables(
    make, count, rows, depth, seed, levels, missing, precision
):
    native = make in (histogram, xgb, lgb)
    tables = [
        mixed(rows, missing and make is not boosting, seed + k, range(levels))
        for k in (0, 7)
    ]
    (train, y), (X, _) = [
        (X.astype({"a": precision} | ({} if native else {"colour": float})), y)
        for X, y in tables
    ]
    model = fitted(
        lambda kind: make(kind, **{"depth" if make is cat else "max_depth": depth}),
        train,
        y,
        count,
    )
    assert_read(model, X, weights=np.random.default_rng(seed).integers(1, 4, rows))


@pytest.fixture(scope="module", params=["adult.csv.gz", "bike_hour.csv"])
def public(request):
    """The table as pandas reads it, its target, the kind of model, some features."""
    X = read_data(request.param)
    if "income" in X:
        return (
            X.drop(columns="income"),
            X["income"],
            "Classifier",
            ["age", "workclass", "native-country"],
        )
    return (
        X.drop(columns=["cnt", "casual", "registered"]),
        X["cnt"],
        "Regressor",
        ["hr", "temp"],
    )


@pytest.mark.parametrize("make", FAMILIES)
def test_public_data_behind_an_encoder(make, public):
    X, y, kind, features = public
    encoder = OrdinalEncoder(encoded_missing_value=-1)
    steps = make_column_transformer(
        (encoder, list(X.select_dtypes(exclude="number"))), remainder="passthrough"
    )
    X, y = X[::8], y[::8] == ">50K" if kind == "Classifier" else y[::8]
    model = make_pipeline(steps, make(kind)).fit(X, y)
    assert_read(
        model,
        X[::10],
        lambda X: margin_of(model[-1])(steps.transform(X)),
        features=features,
    )


@pytest.mark.parametrize("make", [xgb, lgb])
def test_public_data_with_native_categories(make, public):
    X, y, kind, features = public
    typed = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model = make(kind).fit(typed, y == ">50K" if kind == "Classifier" else y)
    assert_read(model, typed[::50], features=features)
    assert_sums(
        es.Explainer(model, X).shap(), margin_of(model)(typed), tolerance_of(model)
    )
