"""Curves, landmarks and tables say only what the points show."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import effectscope as es
from effectscope.support import wording
from tests.datasets import read_data

X = pd.DataFrame({"x": np.random.default_rng(0).uniform(0, 10, 2000)})


def smooth_values(x, values, **options):
    return es.dependence(values[:, None], pd.DataFrame({"x": x}), **options)


def assert_thresholds_are_zeros(effects):
    for row in effects.thresholds().itertuples():
        curve = effects[row.feature]
        assert np.interp(row.threshold, curve.x, curve.effect) == pytest.approx(
            0, abs=1e-9
        )


@pytest.mark.parametrize("subsample", [1.0, 0.7])
@pytest.mark.parametrize("is_stratified", [True, False])
def test_heart_thresholds_are_zeros(subsample, is_stratified):
    heart = read_data("heart.csv").dropna()
    y = heart.pop("target")
    strata = y if is_stratified else None
    X_train, _, y_train, _ = train_test_split(
        heart, y, test_size=0.2, stratify=strata, random_state=42
    )
    model = GradientBoostingClassifier(
        n_estimators=300, learning_rate=0.01, subsample=subsample, random_state=42
    )
    effects = es.Explainer(model.fit(X_train, y_train), heart).dependence(
        ["oldpeak", "age"]
    )
    assert len(effects.thresholds()) >= 2
    assert_thresholds_are_zeros(effects)


@given(st.integers(0, 10_000))
def test_thresholds_of_staircases_are_zeros(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=400)
    values = (x[:, None] > rng.beta(0.4, 0.4, 4)) @ rng.standard_cauchy(4)
    effects = smooth_values(x, values + 0.02 * rng.normal(size=400))
    assert_thresholds_are_zeros(effects)
    frame = effects.thresholds()
    assert (frame["direction"] != frame["direction"].shift()).all()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("seed", range(4))
def test_curve_follows_a_sparse_tail(seed, sign):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(1.25, 0.47, 1500)
    values = np.minimum(x, 8.5) + 0.3 * rng.normal(size=1500)
    curve = smooth_values(sign * x, values)["x"]
    expected = np.minimum(sign * curve.x, 8.5) - values.mean()
    assert_allclose(curve.effect, expected, atol=0.7)  # the release was 1.4 to 2.2 off
    assert curve.effect.max() < values.max() - values.mean()


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda x: x + 4 * np.minimum(x, 1), "bend"),
        (lambda x: x + 4 * np.maximum(x, 9), "bend"),
        (lambda x: 0.02 * x + 5 * np.minimum(x, 1), "plateau"),
    ],
)
def test_flat_means_flat(function, kind):
    ex = es.Explainer(lambda X: function(X["x"]), X)
    assert ex.dependence().landmarks()["kind"].tolist() == [kind]
    y = function(X["x"]) + 0.3 * np.random.default_rng(1).normal(size=len(X))
    assert ex.evidence(held_out=(X, y)).landmarks()["kind"].tolist() == [kind]


@pytest.mark.parametrize(("width", "has_step"), [(0.01, True), (0.4, False)])
def test_step_only_where_points_jump(width, has_step):
    x = X["x"].to_numpy()
    noise = np.random.default_rng(1).normal(size=len(x))
    kinds = smooth_values(x, 0.3 * x + 2 * expit((x - 4) / width) + noise).landmarks()[
        "kind"
    ]
    assert ("step" in set(kinds)) == has_step


def test_housing_has_no_false_plateau_or_step():
    housing = read_data("california_housing.csv")
    y = housing.pop("median_house_value")
    ex = es.Explainer(LGBMRegressor(verbose=-1).fit(housing, y), housing)
    assert set(ex.dependence("population").landmarks()["kind"]) <= {"bend"}
    assert "step" not in set(ex.dependence("total_bedrooms").landmarks()["kind"])


def test_reasons_name_the_class_and_only_raise_it():
    loans = pd.DataFrame({"debt": [9.0, 1, 8, 2], "income": [9.0, 5, 1, 6]})
    model = LogisticRegression().fit(loans, ["good", "good", "bad", "good"])
    assert set(es.Explainer(model, loans).shap().reasons()["output"]) == {"good"}
    reasons = es.Explainer(model, loans, output="bad").shap().reasons()
    assert reasons.loc[[0], ["output", "feature"]].to_numpy().tolist() == [
        ["bad", "debt"]
    ]


def test_reasons_may_be_empty():
    assert es.Explainer(lambda X: 0 * X["x"], X[:20]).shap().reasons().empty


def test_table_and_methods_text_agree():
    rng = np.random.default_rng(2)
    rows = X.assign(
        z=rng.normal(size=2000), w=rng.uniform(1, 2, 2000), site=X.index % 40
    )
    rows["y"] = 0.02 * rows["x"] + rng.normal(size=2000)
    ex = es.Explainer(lambda X: X["x"], rows, "y", weights="w", groups="site")
    result = ex.evidence(held_out=(rows, "y"))
    expected = result.to_frame()["p_effect_adjusted"].map(wording.p_value)
    assert result.to_table()["Adjusted P, any effect"].tolist() == expected.tolist()
    assert "both unadjusted and adjusted" in result.methods_text()
    for text in (result.methods_text(), ex.ale("x").methods_text()):
        assert "case weights (w)" in text
        assert "groups of rows (site)" in text


@pytest.mark.parametrize("scale", [-4.76e-15, 1 / 3, 1.23456789e-200])
def test_files_keep_every_digit(scale, tmp_path):
    result = es.Explainer(lambda X: scale * X["x"], X).pdp(grid=3)
    expected = result.to_frame()["effect"].tolist()
    result.save(tmp_path / "a.json")
    assert [
        row["effect"] for row in json.loads((tmp_path / "a.json").read_text())
    ] == expected
    result.save(tmp_path / "a.csv")
    assert (
        pd.read_csv(tmp_path / "a.csv", float_precision="round_trip")["effect"].tolist()
        == expected
    )
