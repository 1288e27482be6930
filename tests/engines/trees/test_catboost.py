import catboost
import numpy as np
import pytest
from scipy.special import expit

from tests.engines.checks import (
    assert_falls_back,
    assert_read,
    cat,
    classes,
    margin_of,
    mixed,
    numbers,
)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"nan_mode": "Max"},
        {"grow_policy": "Depthwise"},
        {"grow_policy": "Lossguide", "max_leaves": 6},
        {"loss_function": "Poisson"},
        {"loss_function": "Tweedie:variance_power=1.5"},
        {"loss_function": "Quantile:alpha=0.8"},
        {"ignored_features": [1]},
        {"depth": 7},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_regressors(settings):
    X, y = numbers(missing=True)
    assert_read(cat(**settings).fit(X, y), X)


@pytest.mark.parametrize(
    ("count", "settings"),
    [
        (2, {}),
        (3, {}),
        (3, {"grow_policy": "Depthwise"}),
        (3, {"loss_function": "MultiClassOneVsAll"}),
    ],
)
def test_classifiers(count, settings):
    X, y = numbers(missing=True)
    assert_read(
        cat("Classifier", **settings).fit(
            X, np.array(["no", "yes", "maybe"])[classes(y, count)]
        ),
        X,
    )


def test_several_targets():
    X, y = numbers()
    assert_read(
        cat(loss_function="MultiRMSE").fit(X.to_numpy(), np.c_[y, -y * y]), X.to_numpy()
    )
    labels = np.c_[classes(y), X["b"] > 0, X["c"] == 0]
    assert_read(cat("Classifier", loss_function="MultiLogloss").fit(X, labels), X)


def test_scale_and_bias_and_early_stopping():
    X, y = numbers()
    model = cat(iterations=60, learning_rate=1).fit(
        X[:80], y[:80], eval_set=(X[80:], y[80:])
    )
    assert model.tree_count_ < 60
    model.set_scale_and_bias(0.5, [3])
    assert_read(model, X)


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
@pytest.mark.parametrize("levels", [("red", "蓝", "teal", "amber"), (30, 10, -20, 7)])
def test_one_hot_categories_with_an_unseen_level(levels, policy):
    X, y = mixed(levels=levels)
    X["size"] = np.where(X["b"] > 2, "big", "small")
    model = cat(
        one_hot_max_size=9, cat_features=["colour", "size"], grow_policy=policy
    ).fit(X, y)
    assert_read(model, X)
    assert_read(
        model,
        X.assign(
            colour=[2 * level if level == levels[1] else level for level in X["colour"]]
        ),
    )


def test_models_from_files(tmp_path):
    X, y = mixed()
    model = cat("Classifier", one_hot_max_size=9, cat_features=["colour"]).fit(
        X, classes(y)
    )
    model.save_model(path := str(tmp_path / "model.cbm"))
    assert_read(catboost.CatBoostClassifier().load_model(path), X)
    assert_read(
        catboost.CatBoost().load_model(path),
        X,
        function=lambda X: expit(margin_of(model)(X)),
    )


def test_target_statistics_go_through_predict():
    X, y = mixed()
    assert_falls_back(cat(cat_features=["colour"]).fit(X, y), X, "target statistics")


def test_an_output_that_is_not_a_margin_goes_through_predict():
    X, y = numbers()
    assert_falls_back(
        cat(loss_function="RMSEWithUncertainty").fit(X, y), X, "own predictions"
    )
