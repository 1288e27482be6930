import catboost
import lightgbm
import numpy as np
import pytest
from sklearn import ensemble
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from effectscope.models.cloning import check_clonable, fit_clone
from tests.engines.checks import (
    cat,
    close,
    lgb,
    mixed,
    numbers,
    xgb,
)


def refit(model, X, y, weights=None):
    return fit_clone(model, X, y, weights, np.random.default_rng(0))


def searched(model):
    return GridSearchCV(model, {}, cv=2)


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        ensemble.RandomForestRegressor(3, random_state=1),
        ensemble.HistGradientBoostingRegressor(max_iter=3),
        xgb(),
        xgb("RFRegressor"),
        lgb(),
        cat(),
        cat(grow_policy="Lossguide", num_leaves=3),
        catboost.CatBoost(
            {
                "n_estimators": 3,
                "eta": 0.5,
                "logging_level": "Silent",
                "allow_writing_files": False,
            }
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_clone_fitted_to_the_same_rows_is_the_same_model(model):
    X, y = numbers()
    weights = np.arange(len(X)) % 3 + 1.0
    before = model.fit(X, y, sample_weight=weights).predict(X)
    close(refit(model, X, y, weights).predict(X), before, 1e-6)
    refit(model, X, -y)
    close(model.predict(X), before)


def test_weights_reach_the_end_of_nested_pipelines_and_searches():
    X, y = numbers()
    model = searched(
        make_pipeline(StandardScaler(), "passthrough", searched(make_pipeline(Ridge())))
    ).fit(X, y)
    before, weights = model.predict(X), np.arange(len(X)) % 3.0
    expected = make_pipeline(StandardScaler(), Ridge()).fit(
        2 * X, y, ridge__sample_weight=weights
    )
    close(refit(model, 2 * X, y, weights).predict(X), expected.predict(X))
    close(model.predict(X), before)


def test_an_unseeded_model_is_refitted_alike_every_time():
    X, y = numbers()
    model = make_pipeline(
        ensemble.RandomTreesEmbedding(3), ensemble.ExtraTreesRegressor(3)
    ).fit(X, y)
    close(refit(model, X, y).predict(X), refit(model, X, y).predict(X))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (
            xgb(n_estimators=99, learning_rate=0.9, early_stopping_rounds=2),
            {"verbose": False},
        ),
        (lgb(n_estimators=99, learning_rate=0.9, early_stopping_round=2), {}),
        (
            lgb(num_iterations=99, learning_rate=0.9),
            {"callbacks": [lightgbm.early_stopping(2, verbose=False)]},
        ),
        (
            cat(
                iterations=99,
                learning_rate=0.9,
                early_stopping_rounds=2,
                use_best_model=True,
            ),
            {},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_early_stopped_rounds_are_frozen(model, options):
    X, y = numbers()
    model.fit(X[:100], y[:100], eval_set=[(X[100:], y[100:])], **options)
    close(refit(model, X[:100], y[:100]).predict(X), model.predict(X), 1e-6)


def test_scikit_learns_early_stopping_is_frozen():
    X, y = numbers()
    settings = {"n_iter_no_change": 2, "learning_rate": 0.9, "random_state": 0}
    boosting = ensemble.GradientBoostingRegressor(**settings).fit(X, y)
    histogram = ensemble.HistGradientBoostingRegressor(
        early_stopping=True, **settings
    ).fit(X, y)
    assert refit(boosting, X, -y).n_estimators_ == boosting.n_estimators_ < 100
    assert refit(histogram, X, -y).n_iter_ == histogram.n_iter_ < 100


def test_categories_named_when_fitting_are_kept():
    X, y = mixed()
    codes = X.assign(colour=X["colour"].cat.codes)
    for model in (
        lgb().fit(codes, y, categorical_feature=["colour"]),
        cat().fit(codes, y, cat_features=[1]),
    ):
        close(refit(model, codes, y).predict(codes), model.predict(codes), 1e-6)


@pytest.mark.filterwarnings("ignore")
def test_pygam_keeps_its_terms():
    pygam = pytest.importorskip("pygam")
    X, y = numbers()
    gam = pygam.LinearGAM(pygam.s(0, n_splines=5) + pygam.l(2)).fit(X, y)
    close(refit(gam, X, 2 * y, np.ones(len(y))).predict(X), 2 * gam.predict(X), 1e-6)


def test_what_cannot_be_cloned_asks_for_a_fit_function():
    X, y = numbers()
    for model in (
        (lambda X: X["a"]),
        xgb().fit(X, y).get_booster(),
        lgb().fit(X, y).booster_,
    ):
        with pytest.raises(TypeError, match="fit=function"):
            check_clonable(model)
