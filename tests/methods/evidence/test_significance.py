import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

import effectscope as es
from effectscope.stats.testing import normalised

quick = settings(max_examples=50, deadline=None, derandomize=True, database=None)
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 2)), columns=["real", "unused"])
Y = 2 * X.real + RNG.normal(size=200)


def frame(model, rows, y, features=None, refits=19, **options):
    options = {"n_jobs": 1, "progress": False} | options
    explainer = es.Explainer(model, rows, train=(rows, y), **options)
    return explainer.significance(features, refits=refits).to_frame()


def plain_normalised(effect, y):
    u = y - np.median(y)
    if u[u < 0].max() < effect < u[u > 0].min():
        return 0
    return (
        50 * np.mean(u[u >= 0] <= effect)
        if effect > 0
        else -50 * np.mean(u[u <= 0] >= effect)
    )


def test_the_statistics_follow_their_definitions():
    model = LinearRegression().fit(X, Y)
    row, curve = (
        frame(model, X, Y, "real").iloc[0],
        es.Explainer(model, X).ale("real")["real"],
    )
    ranks = np.array(
        [plain_normalised(effect, Y.to_numpy()) for effect in curve.effect]
    )
    for prefix, values in (("", curve.effect), ("n", ranks)):
        expected = np.interp(X.real, curve.x, np.abs(values)).mean()
        assert_allclose(row[f"{prefix}aled"], expected)
        assert_allclose(
            [row[f"{prefix}aler_min"], row[f"{prefix}aler_max"]],
            [values.min(), values.max()],
        )


def test_a_number_of_zeros_and_ones_has_the_mean_deviation_of_a_coin():
    rows = X.assign(real=1.0 * (np.arange(200) < 20))
    found = frame(
        LinearRegression().fit(rows, rows.real), rows, rows.real, "real", refits=2
    )
    assert_allclose(found.aled, 2 * 0.1 * 0.9)


@quick
@given(st.integers(0, 10**6))
def test_normalising_with_whole_weights_equals_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    y, counts, effects = (
        rng.normal(size=30),
        rng.integers(0, 4, 30),
        rng.normal(size=20),
    )
    assert_allclose(
        normalised(effects, y, counts),
        [plain_normalised(e, y.repeat(counts)) for e in effects],
    )


@pytest.mark.parametrize(("refits", "used"), [(None, 5), (99, 5), (3, 3), (1, 1)])
def test_it_takes_five_fits_or_as_few_as_it_may(refits, used, capsys):
    sizes = []

    def fit(rows, y, weights):
        sizes.append(len(rows))
        return LinearRegression().fit(rows, y)

    model = LinearRegression().fit(X, Y)
    found = frame(model, X, Y, refits=refits, fit=fit, progress=None)
    assert list(found.feature) == ["real", "unused"]
    assert found.p_adjusted[0] < 1e-6 < 0.01 < found.p_value[1]
    assert_allclose(found.p_adjusted, multipletests(found.p_value, method="fdr_bh")[1])
    assert sizes[0] == len(X)  # the check of refits
    assert len(sizes[1:]) == used
    assert f"takes {used} fit" in capsys.readouterr().err


def test_its_p_values_are_those_of_evidence():
    model = LinearRegression().fit(X, Y)
    ex = es.Explainer(model, X, train=(X, Y), n_jobs=1, progress=False)
    assert_array_equal(frame(model, X, Y).p_value, ex.evidence().to_frame().p_effect)


def test_a_linear_models_p_value_is_about_that_of_the_t_test():
    y = Y + 0.3 * X.unused
    found = frame(LinearRegression().fit(X, y), X, y, "unused").p_value[0]
    theirs = OLS(y, X.assign(intercept=1)).fit().pvalues["unused"]
    assert np.log(found) == pytest.approx(np.log(theirs), rel=0.3)


def test_a_y_that_is_not_the_models_output_is_tested_too():
    labels = np.array(["low", "mid", "top"])[np.digitize(Y, [-1, 1])]

    def fit(rows, y, weights):
        return LogisticRegression().fit(rows, y).decision_function

    found = frame(fit(X, labels, None), X, labels, fit=fit).groupby("feature").p_value
    assert found.max()["real"] < 1e-6 < 0.01 < found.min()["unused"]


def test_too_few_rows_give_a_p_value_of_one():
    rows, y = X[:15], Y[:15]
    model = LinearRegression().fit(rows, y)
    found = es.Explainer(model, rows, train=(rows, y), progress=False).significance()
    assert (found.to_frame().p_value == 1).all()
    assert any("needs 20 rows" in note for note in found.notes)


def test_n_jobs_and_the_other_features_asked_for_change_nothing():
    model = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, Y)
    alone = frame(model, X, Y)
    pd.testing.assert_frame_equal(alone, frame(model, X, Y, n_jobs=2), check_exact=True)
    assert frame(model, X, Y, "unused").p_value[0] == alone.p_value[1]


def test_dummies_missingness_and_constants():
    level, gaps = np.arange(200) % 3, np.arange(200) % 4 == 0
    rows = pd.DataFrame(
        {
            "u": 1 * (level == 0),
            "v": 1 * (level == 1),
            "gappy": X.unused.mask(gaps),
            "flat": 1,
        }
    )
    y = level + 3 * gaps + 0.1 * X.real
    model = DecisionTreeRegressor(max_depth=3, random_state=0).fit(rows, y)
    found = (
        frame(model, rows, y, one_hot={"level": ["u", "v"]})
        .set_index("feature")
        .p_value
    )
    assert max(found["level"], found["gappy"]) < 1e-6
    assert found["flat"] == 1


def test_each_class_has_a_row():
    labels = np.array(["low", "mid", "top"])[np.digitize(Y, [-1, 1])]
    found = frame(LogisticRegression().fit(X, labels), X, labels, "real").set_index(
        "output"
    )
    assert sorted(found.index) == ["low", "mid", "top"]
    assert max(found.p_value["low"], found.p_value["top"]) < 1e-6


def test_it_needs_the_training_rows():
    with pytest.raises(ValueError, match="train="):
        es.Explainer(LinearRegression().fit(X, Y), X).significance()


def compute_boosted_p_value(seed, case_index, row_count, correlation, slope):
    rng = np.random.default_rng([seed, case_index])
    strong, other, residual, noise = rng.normal(size=(4, row_count))
    tested = correlation * strong + np.sqrt(1 - correlation**2) * residual
    rows = pd.DataFrame({"strong": strong, "other": other, "tested": tested})
    y = 2 * strong + np.sin(2 * other) + slope * tested + noise
    model = LGBMRegressor(
        n_estimators=30,
        learning_rate=0.15,
        max_depth=3,
        max_bin=63,
        n_jobs=1,
        verbose=-1,
    ).fit(rows, y)
    explainer = es.Explainer(
        model, rows, train=(rows, y), n_jobs=1, seed=seed, progress=False
    )
    return explainer.significance("tested").to_frame().p_value.item()


def test_correlated_feature_without_effect_is_seldom_significant():
    run_count, max_count = 80, 9
    assert binom.sf(max_count, run_count, 0.05) < 0.01  # the nominal rate passes
    assert binom.cdf(max_count, run_count, 0.2) < 0.03  # and a rate of 20% fails
    p_values = [
        compute_boosted_p_value(seed, 1, 150, 0.8, 0) for seed in range(run_count)
    ]
    assert sum(p_value <= 0.05 for p_value in p_values) <= max_count


def test_feature_with_a_slope_is_usually_significant():
    p_values = [compute_boosted_p_value(seed, 4, 500, 0, 0.25) for seed in range(3)]
    assert sum(p_value <= 0.05 for p_value in p_values) >= 2
