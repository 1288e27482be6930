"""Dependence curves have one zero, whatever made the SHAP values."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

import effectscope as es
from effectscope.methods.shap import planning

RNG = np.random.default_rng(0)
X = pd.DataFrame({"age": RNG.normal(60, 10, 6000), "other": RNG.normal(size=6000)})
ILL = RNG.random(6000) < 1 / (1 + np.exp(2.8 - 0.08 * (X.age - 60)))
FEW = X[:300]
STUMPS = {"n_estimators": 80, "max_depth": 1, "learning_rate": 0.2, "n_jobs": 1}


def line(table):
    return 2 * table.age + table.other


def oversampled(model):
    rows = np.append(np.arange(len(X)), np.flatnonzero(ILL).repeat(10))
    return model.fit(X.iloc[rows], ILL.iloc[rows])


@pytest.mark.parametrize(
    "fit",
    [
        lambda: LogisticRegression().fit(X, ILL),
        lambda: LGBMClassifier(**STUMPS, verbose=-1).fit(X, ILL),
        lambda: XGBClassifier(**STUMPS).fit(X, ILL),
        lambda: oversampled(LGBMClassifier(**STUMPS, verbose=-1)),
        lambda: XGBClassifier(**STUMPS, scale_pos_weight=10).fit(X, ILL),
    ],
    ids=["logistic", "LightGBM", "XGBoost", "oversampled", "class weights"],
)
def test_every_library_crosses_zero_at_the_mean_log_odds(fit):
    model = fit()
    effects = es.Explainer(model, X).dependence("age")
    # An additive model's own term in age, from its predictions alone.
    chances = model.predict_proba(X.assign(other=0.0))
    term = np.log(chances[:, 1] / chances[:, 0])
    assert_allclose(effects["age"].points.values, term - term.mean(), atol=1e-4)
    assert effects.thresholds().threshold.item() == pytest.approx(60, abs=2.5)


def test_every_way_to_a_curve_has_the_same_zero_on_rows_unlike_the_training_rows():
    model = DecisionTreeRegressor(max_depth=6).fit(X, X.age)
    old = X[X.age > 65][:300]
    explainer = es.Explainer(model, old)
    values = explainer.shap()
    results = [
        explainer.dependence("age"),
        explainer.compare("age")["SHAP"],
        values.dependence("age"),
        es.dependence(values, old, "age"),
        es.dependence(values.values + 7, old, "age"),
        es.Explainer(lambda table: model.predict(table), old).dependence("age"),
    ]
    predicted = model.predict(old)
    for result in results:
        assert result.zero == "mean"
        assert_allclose(
            result["age"].points.values, predicted - predicted.mean(), atol=1e-9
        )
        assert_allclose(result["age"].effect, results[0]["age"].effect, atol=1e-9)


def test_the_mean_is_weighted_and_counts_rows_with_a_missing_value():
    table = pd.DataFrame({"a": [1, 2, 3, np.nan]})
    curve = es.dependence(
        np.array([[1.0], [2], [3], [8]]), table, weights=[1, 1, 1, 3]
    )["a"]
    assert_allclose(curve.points.values, [-4, -3, -2, 3])
    assert curve.missing == pytest.approx(3)


def test_weights_that_would_be_ignored_are_refused():
    values = es.Explainer(line, FEW).shap()
    with pytest.raises(ValueError, match="its own `weights`"):
        es.dependence(values, FEW, weights=np.arange(300))


def test_a_pdp_and_a_shap_curve_cross_at_one_place_where_values_are_missing():
    table = pd.DataFrame({"a": np.append(np.linspace(0, 10, 41), [np.nan] * 9)})
    explainer = es.Explainer(lambda rows: rows.a.fillna(15), table)
    expected = table.a.fillna(15).mean()
    for result in (explainer.pdp(), explainer.dependence()):
        assert result.thresholds().threshold.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "zero"),
    [
        ({}, "mean"),
        ({"robust": 1}, "mean"),
        ({"centered": False}, "baseline"),
        ({"span": 0.5}, "baseline"),
        ({"span": 0.5, "centered": True}, "mean"),
    ],
)
def test_the_predict_engine_gives_the_zero_asked_for_and_names_it(
    options, zero, monkeypatch
):
    monkeypatch.setattr(planning, "_ESTIMATED_BACKGROUND", 100)
    explainer = es.Explainer(line, FEW)
    raw = explainer.shap().values[:, 0]
    assert abs(raw.mean()) > 0.01  # the background is a sample
    result = explainer.dependence("age", **options)
    expected = raw - raw.mean() if zero == "mean" else raw
    assert_allclose(result["age"].points.values, expected, atol=1e-9)
    assert result.zero == zero
    assert f"Zero is the {zero}" in repr(result)
    assert any("move with the seed" in note for note in result.notes) == (
        zero == "baseline"
    )


def test_each_refit_is_centred_on_the_explained_rows():
    y = line(FEW) + RNG.normal(size=300)
    old = FEW[FEW.age > 60]
    model = DecisionTreeRegressor(max_depth=5, random_state=0).fit(FEW, y)
    explainer = es.Explainer(model, old, train=(FEW, y), n_jobs=1, progress=False)
    curve = explainer.dependence("age", bands=es.Bootstrap(6, refit=True))["age"]
    # Their own baselines would put them near 16.
    assert_allclose(np.average(curve.replicates, 1, curve.counts), 0, atol=0.5)


def test_a_lines_threshold_interval_is_that_of_the_mean():
    explainer = es.Explainer(LinearRegression().fit(FEW, line(FEW)), FEW)
    found = explainer.dependence("age", bands=es.Bootstrap(400)).thresholds().iloc[0]
    assert found.threshold == pytest.approx(FEW.age.mean())
    assert found.upper - found.lower == pytest.approx(
        2 * 1.96 * FEW.age.sem(), rel=0.15
    )


def test_a_result_pickled_without_its_zero_claims_none():
    result = es.dependence(FEW[["age"]] - 50, FEW, centered=False)
    del vars(result)["zero"]
    opened = pickle.loads(pickle.dumps(result))
    assert opened.zero is None
    assert opened.thresholds().threshold.item() == pytest.approx(50)


def test_an_overlay_names_each_zero_where_they_differ():
    ours, raw = (
        es.dependence(FEW[["age"]], FEW, centered=flag) for flag in (None, False)
    )
    text = repr(es.overlay({"ours": ours, "raw": raw}))
    assert "ours: Zero is the mean" in text
    assert "raw: Zero is the baseline" in text
