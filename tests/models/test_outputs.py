import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import effectscope as es
from tests import naive
from tests.engines.checks import (
    cat,
    classes,
    close,
    lgb,
    numbers,
    xgb,
)


@pytest.mark.parametrize("labels", [["low", "mid", "high"], [2, 0, 1], [30, 10, 20]])
@pytest.mark.parametrize(
    "model", [LogisticRegression(), lgb("Classifier")], ids=["predict", "trees"]
)
def test_output_is_a_label_looked_up_in_classes(model, labels):
    X, y = numbers()
    model.fit(X, np.array(labels)[classes(y, 3)])
    curves = [
        es.Explainer(model, X, output=label).pdp("a", grid=4)["a"]
        for label in model.classes_
    ]
    close(
        np.transpose([curve.effect for curve in curves]),
        naive.pdp(model.predict_proba, X, "a", curves[0].x),
    )
    close(sum(curve.effect for curve in curves), np.ones(4))
    with pytest.raises(ValueError, match="no class or output 7"):
        es.Explainer(model, X, output=7)


@pytest.mark.parametrize(
    ("model", "count", "curves", "shap"),
    [
        (
            RandomForestClassifier(3),
            2,
            "probability of class 1",
            "probability of class 1",
        ),
        (RandomForestClassifier(3), 3, "probability", "probability"),
        (
            HistGradientBoostingClassifier(max_iter=3),
            2,
            "probability of class 1",
            "log-odds of class 1",
        ),
        (xgb("Classifier"), 2, "probability of class 1", "log-odds of class 1"),
        (cat("Classifier"), 2, "probability of class 1", "log-odds of class 1"),
        (
            cat("Classifier", loss_function="MultiClass"),
            2,
            "probability of class 1",
            "margin of class 1",
        ),
        (lgb("Classifier"), 3, "probability", "margin"),
        (lgb(objective="tweedie"), 2, "prediction", "log prediction"),
    ],
)
def test_results_name_their_scale_and_share_one_shape(model, count, curves, shap):
    X, y = numbers()
    explainer = es.Explainer(model.fit(X, classes(y, count)), X)
    effects, attributions, last = (
        explainer.pdp("a", grid=4),
        explainer.shap(),
        (3,) * (count == 3),
    )
    assert (effects.provenance.quantity, attributions.provenance.quantity) == (
        curves,
        shap,
    )
    assert (effects.scale, attributions.scale) == (
        "response",
        "response" if shap == curves else "link",
    )
    assert (effects.engine, attributions.engine) == ("trees", "trees")
    assert effects["a"].effect.shape == (4, *last)
    assert (attributions.values.shape, np.shape(attributions.base)) == (
        (*X.shape, *last),
        last,
    )


def test_a_forest_classifier_has_no_link():
    X, y = numbers()
    with pytest.raises(ValueError, match="has no link"):
        es.Explainer(RandomForestClassifier(2).fit(X, classes(y)), X, scale="link")


def test_a_functions_columns_name_its_outputs():
    X = numbers()[0]

    def function(X):
        return pd.DataFrame({"up": X["a"], "down": -X["a"]})

    assert es.Explainer(function, X).pdp("a").outputs == ["up", "down"]
    curve = es.Explainer(function, X, output="down").pdp("a")["a"]
    close(curve.effect, -curve.x)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda X: 1.0, ValueError, r"shape \(\)"),
        (lambda X: X[:-1, 0], ValueError, "returned the shape"),
        (lambda X: X.T, ValueError, "returned the shape"),
        (lambda X: X[:, :, None], ValueError, "returned the shape"),
        (lambda X: np.zeros(8), ValueError, "returned the shape"),
        (lambda X: X[:, : 1 + (len(X) > 16)], ValueError, "outputs for some rows"),
        (lambda X: np.where(X[:, 0] > 1, np.nan, 0), ValueError, "NaN or infinity"),
        (lambda X: np.full(len(X), np.inf), ValueError, "NaN or infinity"),
        (lambda X: ["yes"] * len(X), TypeError, "must return numbers"),
        (lambda X: 1 // 0, ZeroDivisionError, "by zero"),
    ],
)
def test_bad_outputs(function, error, message):
    with pytest.raises(error, match=message):
        es.Explainer(function, numbers()[0].to_numpy()).pdp()


def test_optional_libraries_are_not_imported():
    script = """
import sys, numpy, effectscope
effectscope.Explainer(lambda X: X[:, 0], numpy.eye(3)).pdp()
optional = "xgboost lightgbm catboost polars dask statsmodels pygam torch".split()
print(*set(optional) & set(sys.modules))
"""
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()
