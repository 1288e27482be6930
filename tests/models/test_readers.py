"""A reader refuses in words a layout that it does not know."""

import json

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from effectscope.models import Unreadable, adapt, ubjson
from effectscope.models.libraries.catboost import trees as catboost_trees
from effectscope.models.outputs import unit_kind_of
from tests.engines.checks import cat, lgb, xgb

X = np.random.default_rng(0).normal(size=(60, 2))
Y = np.exp(X[:, 0] - X[:, 1])


def test_a_moved_attribute_of_scikit_learn_is_named():
    fitted = ensemble.HistGradientBoostingRegressor(max_iter=2).fit(X, Y)
    model = adapt(fitted)
    del fitted._baseline_prediction
    with pytest.raises(Unreadable, match="has no '_baseline_prediction'"):
        model.read_trees()


@pytest.mark.parametrize("key", ["sum_hessian", "tree_info", "base_score", "objective"])
def test_a_renamed_key_of_xgboost_is_named(key, monkeypatch):
    fitted = xgb().fit(X, Y)
    model = adapt(fitted)
    saved = fitted.get_booster().save_raw("ubj")
    renamed = saved.replace(key.encode(), key.upper().encode())
    monkeypatch.setattr(fitted.get_booster(), "save_raw", lambda kind: renamed)
    with pytest.raises(Unreadable, match=f"has no '{key}'"):
        model.read_trees()


@pytest.mark.parametrize("key", ["leaf_count", "threshold", "num_tree_per_iteration"])
def test_a_renamed_line_of_lightgbm_is_named(key, monkeypatch):
    fitted = lgb().fit(X, Y)
    model = adapt(fitted)
    renamed = fitted.booster_.model_to_string().replace(f"\n{key}=", "\nother=")
    monkeypatch.setattr(fitted.booster_, "model_to_string", lambda: renamed)
    with pytest.raises(Unreadable, match=f"has no '{key}'"):
        model.read_trees()


@pytest.mark.parametrize("key", ["leaf_weights", "border", "scale_and_bias"])
def test_a_renamed_key_of_catboost_is_named(key, monkeypatch):
    fitted = cat().fit(X, Y)
    text = json.dumps(catboost_trees.export(fitted))
    renamed = json.loads(text.replace(f'"{key}"', '"other"'))
    monkeypatch.setattr(catboost_trees, "export", lambda estimator: renamed)
    with pytest.raises(Unreadable, match=f"has no '{key}'"):
        adapt(fitted).read_trees()


def test_an_unknown_type_in_ubjson_is_named():
    with pytest.raises(ubjson.UnknownMarker, match="'H'"):
        ubjson.loads(b"H")


def test_a_subclass_that_predicts_in_its_own_way_is_not_read():
    class Doubled(DecisionTreeRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    model = adapt(make_pipeline(StandardScaler(), Doubled()).fit(X, Y))
    with pytest.raises(Unreadable, match="subclass"):
        model.read_trees()


def test_a_pipeline_gives_the_slopes_of_its_last_model():
    pipeline = make_pipeline(StandardScaler(), Ridge()).fit(X, Y)
    model = adapt(pipeline)
    margins = model.transform(X) @ model.read_slopes() + pipeline[-1].intercept_
    np.testing.assert_allclose(margins[:, 0], pipeline.predict(X))
    assert model.read_trees is None


@pytest.mark.parametrize(
    ("estimator", "y", "response", "link"),
    [
        (Ridge(), Y, "prediction", "prediction"),
        (xgb(objective="count:poisson"), Y, "prediction", "log"),
        (LogisticRegression(), Y > 1, "probability", "logit"),
        (LogisticRegression(), np.digitize(Y, [0.5, 2]), "probability", "other"),
    ],
)
def test_each_scale_has_its_kind_of_unit(estimator, y, response, link):
    model = adapt(estimator.fit(X, y))
    assert unit_kind_of(model, "response") == response
    assert unit_kind_of(model, "link") == link
