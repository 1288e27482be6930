"""What tests adjust for, and when they decline."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import effectscope as es
from simulations.evidence.runs import draw_outcomes, repeat_rows
from simulations.evidence.tables import DEVELOPMENT_TABLES, REVISION_TABLES, draw_series
from tests.methods.evidence.helpers import draw_normals, get_row, run_evidence

quick = settings(max_examples=6, deadline=None, derandomize=True, database=None)
HARD_TABLES = DEVELOPMENT_TABLES | REVISION_TABLES


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", HARD_TABLES)
def test_confounded_feature_is_no_finding(name):
    p_values = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        sample = HARD_TABLES[name](rng)
        y = draw_outcomes(rng, sample.signal, "numbers", sample.noise)
        X, y = repeat_rows(sample.X, y, sample.copy_count)
        p_values.append(get_row(run_evidence(X, y))["p_effect"])
    assert np.median(p_values) > 0.05


def test_correlated_feature_without_effect_holds_the_level():
    run_count, max_count = 80, 9
    assert stats.binom.sf(max_count, run_count, 0.05) < 0.01
    assert stats.binom.cdf(max_count, run_count, 0.2) < 0.03
    finding_count = 0
    for seed in range(run_count):
        X = draw_normals(seed, 150, ["x", "z", "noise"])
        X["x"] = 0.8 * X["z"] + 0.6 * X["x"]
        y = np.sin(X["z"]) + X["z"] + X.pop("noise")
        finding_count += get_row(run_evidence(X, y))["p_effect"] <= 0.05
    assert finding_count <= max_count


def test_forest_adjusts_for_what_no_product_fits():
    X = draw_normals(0, 2000, ["a", "b", "x", "noise"])
    waves = 2 * np.sin(3 * X["a"] + 2 * X["b"])
    y = waves + X.pop("noise")
    row = get_row(run_evidence(X.assign(x=X["x"] + waves), y))
    assert row["slope_lower"] < 0 < row["slope_upper"]


def test_strong_effect_is_found_under_stronger_confounding():
    X = draw_normals(15, 5000, ["a", "b", "x", "noise"])
    waves = 2 * np.sin(3 * X["a"] + 2 * X["b"])
    X["x"] += waves
    y = 0.8 * X["x"] + waves + X.pop("noise")
    row = get_row(run_evidence(X, y))
    assert row["p_effect"] < 1e-6
    assert row["slope_lower"] < 0.8 < row["slope_upper"]


def test_processes_give_the_results_of_one_thread():
    X = draw_normals(16, 200, [f"x{index}" for index in range(16)] + ["noise"])
    y = X["x0"] * X["x1"] + X["x2"] + X.pop("noise")
    frames = [
        es.Explainer(lambda rows: rows["x0"], X, y, n_jobs=n_jobs)
        .evidence(adjust=list(X))
        .to_frame()
        for n_jobs in (1, 2)
    ]
    pd.testing.assert_frame_equal(*frames, check_exact=True)


def test_too_many_covariates_give_no_p_value():
    X = draw_normals(0, 100, ["x", *map(str, range(70))])
    y = X.sum(axis=1)
    row = get_row(run_evidence(X, y))
    assert (row["shape"], row["row_count"]) == ("untested", 0)
    assert np.isnan(row["p_effect"])
    assert "adjust=" in row["note"]
    assert get_row(run_evidence(X, y, adjust=["0"]))["row_count"] == 100


def test_identifier_as_covariate_gives_no_p_value():
    X = draw_normals(0, 200, ["x", "noise"]).assign(key=[f"k{i}" for i in range(200)])
    assert "adjust=" in get_row(run_evidence(X, X.pop("noise")))["note"]


@pytest.mark.parametrize("is_categorical", [False, True])
def test_only_missing_confounders_cost_rows(rng, is_categorical):
    X = draw_normals(1, 3000, ["x", "confounder", "predictor", "noise"])
    hidden = np.sign(X["confounder"]) if is_categorical else X["confounder"]
    y = 0.3 * X["x"] + hidden + X["predictor"] + X.pop("noise")
    X["x"] += hidden
    X["confounder"] = hidden.mask(rng.random(3000) < 0.15)
    X["predictor"] = X["predictor"].mask(rng.random(3000) < 0.3)
    if is_categorical:
        X["confounder"] = X["confounder"].astype("category")
    row = get_row(run_evidence(X, y))
    assert row["row_count"] == X["confounder"].notna().sum()
    assert row["slope_lower"] < 0.3 < row["slope_upper"]
    assert "missing confounder are left out" in row["note"]


def test_mostly_missing_category_is_a_level(rng):
    X = draw_normals(2, 2000, ["x", "noise"])
    quality = rng.choice([0, 1, 5], 2000, p=[0.8, 0.1, 0.1])
    y = quality + X.pop("noise")
    X["x"] += quality
    X["pool"] = pd.Series(quality).map({1: "fair", 5: "good"})
    row = get_row(run_evidence(X, y))
    assert row["row_count"] == 2000
    assert row["p_effect"] > 0.05
    assert "pool is mostly missing" in row["note"]


@pytest.mark.parametrize("order", ["rows", "labels", "date"])
def test_series_is_detected_in_any_time_order(rng, order):
    X = pd.DataFrame(
        {"x": draw_series(rng, 6000, 0.9), "y": draw_series(rng, 6000, 0.9)}
    )
    if order == "date":
        X.index = pd.date_range("2020", periods=6000)
    if order != "rows":
        X = X.sample(frac=1, random_state=0)
    y = X.pop("y")
    evidence = run_evidence(X, y)
    assert "each block of rows" in " ".join(evidence.notes)
    independent = sm.OLS(y, sm.add_constant(X)).fit().bse["x"]
    # Bartlett's formula gives a factor of 3.1.
    assert 2.4 < get_row(evidence)["slope_se"] / independent < 3.8


def test_rows_sorted_by_a_curved_feature_are_independent(rng):
    x = np.sort(rng.lognormal(size=400))
    evidence = run_evidence(
        pd.DataFrame({"x": x}), 5 * np.log(x) + rng.normal(size=400)
    )
    assert "block" not in " ".join(evidence.notes)


@pytest.mark.parametrize("key", ["outcome", "class", "year, outcome", "z", "hidden"])
def test_sorting_changes_no_estimate(key):
    X = draw_normals(14, 3000, ["x", "z", "noise", "other"])
    X["year"] = 2000 + X.index % 4
    X["x"] += X["z"] ** 2
    y = X["x"] + X["z"] ** 2 + X.pop("noise")
    hidden = y + X.pop("other")
    y = 1 * (y > 2) if key == "class" else y
    keys = {"year, outcome": [y, X["year"]], "z": [X["z"]], "hidden": [hidden]}
    order = np.lexsort(keys.get(key, [y]))
    expected = get_row(run_evidence(X, y))
    rows = X.iloc[order].reset_index(drop=True)
    actual = get_row(run_evidence(rows, y.to_numpy()[order]))
    assert abs(actual["slope"] - expected["slope"]) < expected["slope_se"] / 2
    assert actual["slope_se"] == pytest.approx(expected["slope_se"], rel=0.25)


def test_rising_outcome_with_a_counter_is_a_series(rng):
    X = pd.DataFrame({"day": np.arange(500), "x": draw_series(rng, 500, 0.95)})
    y = np.exp(draw_series(rng, 500, 0.5)).cumsum()
    assert "each block of rows" in " ".join(run_evidence(X, y).notes)


def test_repeated_measurements_are_grouped_when_sorted_by_class(rng):
    y = np.repeat([0, 1], 500)
    X = pd.DataFrame({"x": rng.normal(size=40).repeat(25) + rng.normal(size=1000)})
    independent = sm.Logit(y, sm.add_constant(X)).fit(disp=False).bse["x"]
    # The design effect is 1 + 24 / 2, whose root is 3.6.
    assert get_row(run_evidence(X, y))["slope_se"] > 2.5 * independent


def test_copies_do_not_narrow_intervals():
    X = draw_normals(3, 300, ["x", "z", "noise"])
    y = X["x"] / 4 + X.pop("noise")
    expected = get_row(run_evidence(X, y, adjust=[]))
    actual = get_row(run_evidence(*repeat_rows(X, y, 4), adjust=[]))
    assert actual["slope_se"] == pytest.approx(expected["slope_se"], rel=0.03)


def test_determined_features_name_their_sources():
    X = np.exp(draw_normals(4, 1500, ["a", "b", "c", "noise"]) / 2)
    y = X.pop("noise")
    a, b = X["a"], X["b"]
    for x, expected in [
        (a - 2 * b, ("a", "b")),
        (np.log(a), ("a",)),
        (a / b, ("a", "b")),
        (pd.cut(a, [0, 0.7, 1, 1.5, 99], labels=list("pqrs")), ("a",)),
    ]:
        row = get_row(run_evidence(X.assign(x=x), y))
        assert (row["shape"], row["collinear_with"]) == ("untested", expected)
    near = get_row(run_evidence(X.assign(x=a + b + np.roll(y, 1) / 4), y))
    assert near["collinear_with"] == ("a", "b")
    assert near["p_effect"] > 0.05
    assert (
        get_row(run_evidence(X.assign(x=a + np.roll(y, 1)), y))["collinear_with"] == ()
    )


def test_shared_outlier_is_no_collinearity():
    X = draw_normals(5, 500, ["x", "z", "noise"])
    y = X.pop("noise")
    X.iloc[0] = 1000.0
    assert get_row(run_evidence(X, y))["collinear_with"] == ()


def test_joint_test_finds_near_duplicates():
    X = draw_normals(6, 400, ["a", "b", "z", "noise"])
    X["b"] = X["a"] + X["b"] / 12
    y = 0.3 * X["a"] + X["z"] + X.pop("noise")
    frame = run_evidence(X, y, {"pair": ["a", "b"], "lone": "a"}).to_frame()
    assert list(frame["feature"]) == ["pair", "a"]
    assert list(frame["shape"]) == ["joint", "none"]
    expected = sm.OLS(y, sm.add_constant(X)).fit().f_test("a = 0, b = 0").pvalue
    assert np.log(frame["p_effect"][0]) == pytest.approx(np.log(expected), rel=0.25)
    assert frame["collinear_with"][1] == ("b",)


@pytest.mark.parametrize("level_count", [2, 3, 6])
def test_levels_have_k_minus_1_degrees_of_freedom(rng, level_count):
    codes = rng.integers(level_count, size=3000)
    y = 1 * (rng.random(3000) < expit(0.2 * (codes == 1)))
    X = pd.DataFrame({"x": pd.Categorical(codes)})
    expected = stats.chi2_contingency(pd.crosstab(codes, y), correction=False).pvalue
    assert get_row(run_evidence(X, y))["p_effect"] == pytest.approx(expected, rel=0.15)


def test_every_level_of_a_wide_category_is_tested(rng):
    codes = np.arange(3000) % 150
    y = 3.0 * (codes == 149) + rng.normal(size=3000)
    evidence = run_evidence(pd.DataFrame({"x": pd.Categorical(codes)}), y)
    assert len(evidence.curves["x"].x) == 150
    assert get_row(evidence)["p_effect"] < 0.001


def test_tail_or_level_without_events_is_no_finding():
    X = draw_normals(7, 1500, ["x", "z"])
    ranks = X["x"].rank()
    y = 1 * (ranks % 50 == 1) * (ranks < 1440)
    assert get_row(run_evidence(X, y))["p_effect"] > 0.1
    assert get_row(run_evidence(X.assign(x=X["x"] > 2), y))["p_effect"] > 0.1


@quick
@given(st.floats(1e-6, 1e6), st.floats(1e-6, 1e6), st.floats(1e-6, 1e6))
def test_units_change_no_p_value(x_unit, y_unit, weight_unit):
    X = draw_normals(8, 200, ["x", "z", "noise", "spread"])
    y = np.exp(0.1 * X["x"] + 0.3 * X["z"] + 0.5 * X.pop("noise"))
    weights = np.exp(X.pop("spread") / 2).to_numpy()
    expected = get_row(run_evidence(X, y, weights=weights))
    actual = get_row(
        run_evidence(X * x_unit, y * y_unit, weights=weights * weight_unit)
    )
    assert actual["p_effect"] == pytest.approx(expected["p_effect"], rel=1e-3)


def test_adjust_list_is_plain_regression_without_the_model():
    X = draw_normals(9, 500, ["x", "z", "other", "noise"])
    y = X["x"] + X["z"] + X["other"] + X.pop("noise")

    def refuse_fit(rows, y, weights):
        raise AssertionError

    def predict(rows):
        return rows["x"] + rows["other"]

    explainer = es.Explainer(predict, X, train=(X, y), fit=refuse_fit)
    for adjust in ([], ["z"]):
        evidence = explainer.evidence("x", adjust=adjust)
        expected = sm.OLS(y, sm.add_constant(X[["x", *adjust]])).fit()
        assert_allclose(get_row(evidence)["slope"], expected.params["x"])
    assert "adjusted for z, apart from" in evidence.methods_text()
    assert "model's predictions" not in evidence.methods_text()


def test_adjust_takes_a_column_that_is_no_feature():
    X = draw_normals(10, 500, ["x", "z", "noise"])
    X["x"] += X["z"]
    y = X["z"] + X.pop("noise")
    model = sm.OLS(y, X[["x"]]).fit()
    explainer = es.Explainer(model, X, y)
    assert get_row(explainer.evidence(adjust=[]))["p_effect"] < 1e-9
    assert get_row(explainer.evidence(adjust="z"))["p_effect"] > 0.05


def test_adjust_uses_all_rows_despite_sample():
    X = draw_normals(11, 500, ["x", "noise"])
    y = X.pop("noise")
    explainer = es.Explainer(lambda rows: rows["x"], X, y, sample=100)
    assert get_row(explainer.evidence(adjust=[]))["row_count"] == 500


def test_separating_feature_has_a_finite_interval():
    X = draw_normals(12, 40, ["x", "z"])
    row = get_row(run_evidence(X, 1 * (X["x"] > 0)))
    assert row["p_effect"] < 0.001
    assert 2 < row["slope"] < 30
    assert 0.25 < row["slope_se"] / row["slope"] < 1


@pytest.mark.filterwarnings("error")
def test_covariate_that_gives_the_class_leaves_no_finding():
    X = draw_normals(13, 90, ["x", "z"]).assign(day=pd.Categorical(np.arange(90) % 7))
    row = get_row(run_evidence(X, 1 * (np.arange(90) % 7 < 5)))
    assert row["p_effect"] > 0.2
    assert -2 < row["slope_lower"] < 0 < row["slope_upper"] < 2


def test_independent_random_walks_are_seldom_a_finding():
    p_values = []
    for seed in range(40):
        x, y = np.random.default_rng(seed).normal(size=(2, 400)).cumsum(axis=1)
        p_values.append(get_row(run_evidence(pd.DataFrame({"x": x}), y))["p_effect"])
    assert np.mean(np.less(p_values, 0.05)) <= 0.2  # half, without block intercepts
