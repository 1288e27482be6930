import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model as linear
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC, LinearSVR

import effectscope as es
from tests.engines.checks import (
    assert_curves,
    classes,
    close,
    margin_of,
    mixed,
    numbers,
)


def assert_shortcut(model, X, function=None, **options):
    """Its curves and exact SHAP values are those of the model as a function."""
    explainer = assert_curves(model, X, function, "predict", **options)
    margin = margin_of(model)
    output = options.get("output")
    plain = es.Explainer(margin, X, output=output).shap(X[:4])
    ours = explainer.shap(X[:4])
    close(ours.values, plain.values, scale=1)
    close(np.asarray(ours.base), np.asarray(plain.base))
    assert ours.provenance.samples == plain.provenance.samples == ()
    assert explainer._study(explainer._additive_scale).engine.additive


@pytest.mark.parametrize(
    "make",
    [
        linear.LinearRegression,
        linear.Lasso,
        linear.RidgeCV,
        linear.SGDRegressor,
        linear.HuberRegressor,
        LinearSVR,
    ],
)
def test_regressors(make):
    X, y = numbers()
    X = X.assign(c=X["c"] == 0)
    assert_shortcut(make().fit(X, y), X)


@pytest.mark.parametrize("output", [None, 1])
def test_several_targets(output):
    X, y = numbers()
    model = linear.Ridge().fit(X, np.c_[y, -np.log(y), X["a"]])
    assert_shortcut(
        model,
        X,
        lambda T: model.predict(T)[:, slice(None) if output is None else output],
        output=output,
    )


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    "make", [linear.LogisticRegression, LinearDiscriminantAnalysis]
)
def test_classifiers(make, count):
    X, y = numbers()
    model = make().fit(X, classes(y, count))
    assert_shortcut(model, X)
    assert_curves(model, X, lambda T: model.predict_proba(T)[:, 0], "predict", output=0)


@pytest.mark.parametrize("make", [linear.RidgeClassifier, LinearSVC])
def test_classifiers_without_probabilities(make):
    X, y = numbers()
    model = make().fit(X, classes(y))
    assert_shortcut(model, X, model.decision_function)


def test_a_log_link_and_a_link_that_is_not_known():
    X, y = numbers()
    model = linear.PoissonRegressor().fit(X, y)
    values = assert_curves(model, X, engine="predict").shap(background=X).values
    close(values, (X - X.mean()).to_numpy() * model.coef_)
    assert_curves(
        linear.SGDClassifier("modified_huber", random_state=0).fit(X, classes(y)),
        X,
        engine="predict",
    )


def test_a_pipeline_and_a_sparse_table():
    X, y = mixed()
    steps = make_column_transformer(
        (OneHotEncoder(), ["colour"]), remainder=StandardScaler(), sparse_threshold=1
    )
    assert_shortcut(
        make_pipeline(steps, linear.LogisticRegression()).fit(X, classes(y)), X
    )
    matrix = sparse.csr_array(numbers(240)[0].to_numpy())
    assert_curves(linear.Ridge().fit(matrix, y), matrix, engine="predict")


def test_a_subclass_that_bends_its_predictions_is_asked_itself():
    class Bent(linear.Ridge):
        def predict(self, X):
            return np.maximum(super().predict(X), 1)

    X, y = numbers()
    assert_curves(Bent().fit(X, y), X, engine="predict")


def test_dependence_of_many_rows_needs_no_sample_of_them():
    X, y = numbers(60_000)
    model = linear.Ridge().fit(X, y)
    curve = es.Explainer(model, X).dependence("a")["a"]
    assert len(curve.points.values) == len(X)
    close(curve.effect, model.coef_[0] * (curve.x - X["a"].mean()))
