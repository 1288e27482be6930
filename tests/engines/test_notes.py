"""A model of trees that ends on the predict engine says why."""

import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.multiclass import OneVsOneClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier

import effectscope as es
from tests.engines.checks import cat, classes, lgb, numbers, xgb


class Doubled:
    def __init__(self, model):
        self.models = {"only": model}

    def fit(self, X, y):
        self.models["only"].fit(X, y)
        return self

    def predict(self, X):
        return 2 * self.models["only"].predict(X)


def notes_of(model):
    X, y = numbers()
    found = es.Explainer(model.fit(X, classes(y, 3)), X).pdp("a", grid=2)
    assert found.engine == "predict"
    return " ".join(found.notes)


@pytest.mark.filterwarnings("ignore:y contains no unlabeled")
@pytest.mark.parametrize(
    "model",
    [
        OneVsOneClassifier(lgb("Classifier")),
        SelfTrainingClassifier(lgb("Classifier")),
        RFE(RandomForestRegressor(2)),
        Doubled(cat()),
        Doubled(make_pipeline(StandardScaler(), xgb())),
    ],
)
def test_an_unknown_wrapper_of_trees_is_named(model):
    assert f"no reader for the trees of this {type(model).__name__}" in notes_of(model)


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsRegressor(),
        Doubled(Ridge()),
        Doubled(make_pipeline(SelectFromModel(RandomForestRegressor(2)), Ridge())),
    ],
)
def test_a_model_that_predicts_without_trees_needs_no_reason(model):
    assert "tree" not in notes_of(model)
