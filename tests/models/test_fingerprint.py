"""An Explainer never mixes the answers of two models."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeRegressor
from xgboost import XGBRegressor

import effectscope as es
from effectscope.models import Model

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
y = X["a"] + X["b"] ** 2
MODELS = {
    "forest": lambda: RandomForestRegressor(5, random_state=0),
    "lightgbm": lambda: LGBMRegressor(n_estimators=5, verbose=-1),
    "pipeline": lambda: make_pipeline(StandardScaler(), Ridge()),
    "xgboost": lambda: XGBRegressor(n_estimators=5),
    "bagging": lambda: BaggingRegressor(MODELS["lightgbm"](), 2, random_state=0),
    "voting": lambda: VotingRegressor(
        [(k, MODELS[k]()) for k in ("forest", "xgboost")]
    ),
    "target": lambda: TransformedTargetRegressor(MODELS["forest"]()),
    "steps": lambda: make_pipeline(StandardScaler(), MODELS["lightgbm"]()),
}
CALLS = {
    "ale": lambda ex: ex.ale(),
    "shap": lambda ex: ex.shap(),
    "importance": lambda ex: ex.importance(),
    "lime": lambda ex: ex.lime(0),
}


@pytest.mark.parametrize("used", [False, True])
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("kind", MODELS)
def test_a_model_fitted_again_is_refused(kind, call, used):
    model = MODELS[kind]().fit(X, y)
    ex = es.Explainer(model, X, y)
    if used:
        ex.ale("a")
    model.fit(X, -y)
    with pytest.raises(ValueError, match="model has changed"):
        CALLS[call](ex)


def test_one_of_several_models_fitted_again_is_refused():
    models = [MODELS[kind]().fit(X, y) for kind in ("forest", "lightgbm")]
    ex = es.Explainer(models, X)
    models[1].fit(X, -y)
    with pytest.raises(ValueError, match="model has changed"):
        ex.pdp()


@pytest.mark.parametrize("kind", ["forest", "lightgbm", "xgboost"])
def test_trees_are_called_once_for_the_first_answer(kind, monkeypatch):
    model = MODELS[kind]().fit(X, y)
    calls = []
    predict = model.predict
    monkeypatch.setattr(
        Model, "answer", lambda _, rows, linked=False: calls.append(1) or predict(rows)
    )
    assert es.Explainer(model, X).pdp().provenance.engine == "trees"
    assert len(calls) == 1


def test_a_model_fitted_again_to_the_same_end_gives_the_same_answers():
    model = MODELS["forest"]().fit(X, y)
    ex = es.Explainer(model, X)
    before = ex.pdp().to_frame()
    model.fit(X, y)
    pd.testing.assert_frame_equal(ex.pdp().to_frame(), before)


def test_another_tree_that_fits_the_same_rows_exactly_is_refused():
    model = ExtraTreeRegressor(random_state=0).fit(X, y)
    ex = es.Explainer(model, X)
    model.set_params(random_state=1).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y)
    with pytest.raises(ValueError, match="model has changed"):
        ex.ale()


def test_further_training_behind_a_function_is_refused():
    model = SGDRegressor(random_state=0).fit(X, y)
    ex = es.Explainer(lambda rows: model.predict(rows), X)
    model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="model has changed"):
        ex.pdp()


def test_a_model_fitted_to_other_columns_is_refused():
    model = Ridge().fit(X, y)
    ex = es.Explainer(model, X)
    model.fit(X[["a"]], y)
    with pytest.raises(ValueError, match="model has changed"):
        ex.pdp()


def test_a_search_run_again_leaves_the_answers_as_they_were():
    search = GridSearchCV(Ridge(), {"alpha": [1, 10]}, cv=2).fit(X, y)
    ex = es.Explainer(search, X)
    before = ex.pdp().to_frame()
    search.fit(X, -y)
    pd.testing.assert_frame_equal(ex.pdp().to_frame(), before)
