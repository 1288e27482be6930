"""A saved model's own levels decide how a column is read."""

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

CODES = np.arange(120) % 3
Y = 3.0 * CODES
OPTIONS = "data.csv --target y --model model --features code --trust-pickle --jobs 1"


def save_lightgbm(X):
    model = lightgbm.LGBMRegressor(n_estimators=8, learning_rate=0.7, verbose=-1)
    model.fit(X.astype({"code": "category"}), Y).booster_.save_model("model")


def save_xgboost(X):
    model = xgboost.XGBRegressor(
        n_estimators=8, learning_rate=0.7, enable_categorical=True
    )
    joblib.dump(model.fit(X.astype({"code": "category"}), Y), "model")


def fit_catboost(X):
    options = {"one_hot_max_size": 5, "silent": True, "allow_writing_files": False}
    return catboost.CatBoostRegressor(20, 0.7, **options).fit(
        X, Y, cat_features=["code"]
    )


def save_catboost(X):
    fit_catboost(X).save_model("model")


def save_catboost_sum(X):
    catboost.sum_models([fit_catboost(X)] * 2, weights=[0.5, 0.5]).save_model("model")


def save_pipeline(X):
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, ["code"]), remainder="passthrough")
    joblib.dump(make_pipeline(columns, LinearRegression()).fit(X, Y), "model")


def write_data(levels):
    frame = pd.DataFrame({"code": np.array(levels)[CODES], "a": np.arange(120) % 7 / 2})
    frame.assign(y=Y).to_csv("data.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "save",
    [save_lightgbm, save_xgboost, save_catboost, save_catboost_sum, save_pipeline],
)
@pytest.mark.parametrize(
    ("trained", "written"),
    [
        (["01", "02", "10"], ["01", "02", "10"]),
        (["1", "2", "3"], ["1", "2", "3"]),
        ([1, 2, 10], ["01", "02", "10"]),
    ],
)
def test_each_level_has_its_own_prediction(run, table, save, trained, written):
    save(write_data(trained))
    write_data(written)
    run(f"pdp {OPTIONS} -o out.csv")
    assert_allclose(pd.read_csv("out.csv")["effect"], [0, 3, 6], atol=0.05)


@pytest.mark.parametrize(
    ("trained", "written"),
    [(["01", "02", "10"], [1, 2, 10]), (list("abc"), list("Abc"))],
)
def test_respelled_level_is_named(run, table, trained, written):
    save_lightgbm(write_data(trained))
    write_data(written)
    assert f"knows as {trained[0]!r}" in run(f"pdp {OPTIONS}", code=1).stderr


def test_lightgbm_without_levels_asks_for_codes(run, table):
    model = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1)
    model.fit(write_data([0, 1, 2]), Y, categorical_feature=["code"])
    model.booster_.save_model("model")
    write_data(["x", "y", "z"])
    assert "numeric codes" in run(f"pdp {OPTIONS}", code=1).stderr
