"""A library's unusual objects and changed internals give right answers or an error."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import effectscope as es
from effectscope.execution.refits.checking import reproduction

RNG = np.random.default_rng(0)
CODES = RNG.integers(3, size=200)
X = pd.DataFrame({"a": RNG.normal(size=200), "b": RNG.normal(size=200)})
Y = X["a"] + CODES**2
TIMES = np.exp(X["a"] + RNG.normal(size=200))


def assert_pdp(model, X, predict):
    result = es.Explainer(model, X).pdp("a", grid={"a": [-1, 1]})
    expected = [np.mean(predict(X.assign(a=value))) for value in (-1.0, 1.0)]
    assert_allclose(result["a"].effect, expected, rtol=1e-5)
    return result


def fit_xgboost(levels):
    frame = X.assign(level=pd.Categorical(levels[CODES]))
    return xgboost.XGBRegressor(n_estimators=5, enable_categorical=True).fit(
        frame, Y
    ), frame


@pytest.mark.parametrize(
    "levels",
    [
        np.array(["b", "é", "中"]),
        np.array([-3, 0, 9], "int8"),
        np.array([1, 5, 9], "int32"),
        np.array([1, 5, 60_000], "uint16"),
    ],
)
def test_xgboost_category_dtypes(levels):
    model, frame = fit_xgboost(levels)
    assert assert_pdp(model, frame, model.predict).engine == "trees"
    plain = frame.assign(level=levels[CODES].tolist())
    assert (
        es.Explainer(model, plain).pdp("level")["level"].x.tolist() == levels.tolist()
    )


@pytest.mark.parametrize("key", [b"utf8_bytes", b"cats", b"split_conditions"])
@pytest.mark.parametrize("dtype", ["category", str])
def test_xgboost_renamed_key_falls_back(key, dtype, monkeypatch):
    model, frame = fit_xgboost(np.array(["x", "y", "z"]))
    renamed = model.get_booster().save_raw("ubj").replace(key, key.upper())
    expected = es.Explainer(model, frame).pdp("level")["level"].effect
    monkeypatch.setattr(model.get_booster(), "save_raw", lambda kind: renamed)
    result = es.Explainer(model, frame.astype({"level": dtype})).pdp("level")
    assert result.engine == "predict"
    assert_allclose(result["level"].effect, expected, rtol=1e-5)


def test_unreadable_configuration_is_named(monkeypatch):
    model = xgboost.XGBRegressor(n_estimators=2).fit(X, Y)
    renamed = model.get_booster().save_config().replace('"objective"', '"loss"')
    monkeypatch.setattr(model.get_booster(), "save_config", lambda: renamed)
    with pytest.raises(TypeError, match=r"has no 'objective'.*Pass a function"):
        es.Explainer(model, X)


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "survival:cox"},
        {"objective": "survival:aft", "aft_loss_distribution": "logistic"},
        {"objective": "survival:aft", "base_score": 2, "subsample": 0.7, "seed": 3},
    ],
)
def test_survival_booster_refit_is_the_same_model(parameters):
    rows = xgboost.DMatrix(X, TIMES, label_lower_bound=TIMES, label_upper_bound=TIMES)
    booster = xgboost.train(parameters | {"max_depth": 2, "eta": 0.2}, rows, 5)
    y = TIMES if "cox" in parameters["objective"] else np.column_stack([TIMES, TIMES])
    assert reproduction(es.Explainer(booster, X, train=(X, y))._study()).distance < 1e-6


def test_cv_booster_is_the_mean_of_its_folds():
    options = {"nfold": 3, "stratified": False, "return_cvbooster": True}
    scores = lightgbm.cv({"verbose": -1}, lightgbm.Dataset(X, Y), 5, **options)
    model = scores["cvbooster"]
    assert assert_pdp(model, X, model.predict).engine == "trees"


@pytest.mark.filterwarnings("ignore")
def test_flaml_with_a_date():
    automl = pytest.importorskip("flaml").AutoML()
    frame = X.assign(day=pd.date_range("2024", periods=200))
    automl.fit(
        frame, Y, task="regression", estimator_list=["lgbm"], max_iter=2, verbose=0
    )
    assert_pdp(automl, frame, automl.predict)


def test_positional_model_still_needs_its_columns():
    class Positional:
        feature_names_in_ = np.array(["a", "c"])

        def predict(self, X):
            return np.asarray(X)[:, 0]

    with pytest.raises(ValueError, match="lacks columns that the model needs: 'c'"):
        es.Explainer(Positional(), X)


def test_multinomial_labels_without_the_private_map():
    labels = np.array(["low", "mid", "high"])[CODES]
    model = sm.MNLogit(labels, sm.add_constant(X)).fit(disp=0)
    del model.model._ynames_map
    assert es.Explainer(model, X).pdp("a").provenance.outputs == ("high", "low", "mid")


def test_log_link_without_the_private_loss():
    model = HistGradientBoostingRegressor(loss="gamma", max_iter=3).fit(X, TIMES)
    loss = model._loss
    model._loss = type(
        "Renamed", (), {"link": type("Link", (), {"inverse": loss.link.inverse})}
    )
    assert es.Explainer(model, X, scale="link").pdp("a").provenance.unit_kind == "log"


@pytest.mark.parametrize(
    "selection", [["code"], [2], [False, False, True], slice("code", None)]
)
def test_column_transformer_selections(selection):
    frame = X.assign(code=CODES)
    encoder = make_column_transformer(
        (OneHotEncoder(), selection), remainder="passthrough"
    )
    model = make_pipeline(encoder, Ridge()).fit(frame, Y)
    assert es.models.adapt(model).expected.categories == [2]


def test_failed_fold_is_named():
    def fit(X, y, weights):
        if 0 not in X["row"].to_numpy():
            raise RuntimeError("no convergence")
        return Ridge().fit(X, y)

    frame = X.assign(row=RNG.permutation(200))
    ex = es.Explainer(Ridge().fit(frame, Y), frame, train=(frame, Y), fit=fit, n_jobs=1)
    with pytest.raises(ValueError, match=r"fold \d failed: no convergence"):
        ex.evidence()
