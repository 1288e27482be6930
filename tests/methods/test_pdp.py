import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.inspection import partial_dependence
from xgboost import XGBRegressor

import effectscope as es
from tests.datasets import read_data
from tests.known import close, normal_table


@pytest.fixture(scope="module")
def housing():
    X = read_data("california_housing.csv")
    y = X.pop("median_house_value") / 1e5
    return HistGradientBoostingRegressor(max_iter=15, random_state=0).fit(X, y), X


def brute(model, X, grids, kind="average"):
    return partial_dependence(
        model, X, list(grids), custom_values=grids, method="brute", kind=kind
    )[kind][0]


@pytest.mark.parametrize("name", ["median_income", "housing_median_age", "latitude"])
def test_pdp_and_ice_equal_scikit_learns_brute_method(housing, name):
    model, X = housing
    curve = es.Explainer(model, X).pdp(name)[name]
    close(curve.x[[0, -1]], np.quantile(X[name], [0.005, 0.995]))
    lines = brute(model, X, {name: curve.x}, "individual")
    close(curve.effect, lines.mean(axis=0))
    close(es.Explainer(model, X).ice(name, rows=None)[name].lines, lines)


def test_a_pair_equals_scikit_learns_brute_method(housing):
    model, X = housing
    surface = es.Explainer(model, X).pdp(("longitude", "latitude"), grid=9)[
        "longitude", "latitude"
    ]
    close(
        surface.effect, brute(model, X, {"longitude": surface.x, "latitude": surface.y})
    )
    assert surface.counts.sum() == len(X)


@pytest.mark.parametrize("scale", ["response", "link"])
def test_long_grids_weights_and_bands_agree_between_engines(scale):
    X, weights = normal_table(1500), np.random.default_rng(1).gamma(1, size=1500)
    model = HistGradientBoostingClassifier(max_iter=8).fit(X, X.a * X.b > 0)
    function = (
        model.decision_function
        if scale == "link"
        else lambda T: model.predict_proba(T)[:, 1]
    )
    for options in ({"grid": 64}, {"grid": 130}, {"grid": 5, "bands": es.Bootstrap(8)}):
        trees, oracle = (
            es.Explainer(m, X, scale=own, weights=weights).pdp(**options)
            for m, own in [(model, scale), (function, None)]
        )
        assert (trees.engine, oracle.engine) == ("trees", "predict")
        pd.testing.assert_frame_equal(
            trees.to_frame(), oracle.to_frame(), atol=1e-11, rtol=0
        )


def test_an_integer_column_gets_a_whole_grid():
    X, seen = pd.DataFrame({"n": np.arange(0, 700, 7), "a": 1.0}), []
    ex = es.Explainer(lambda T: seen.append(T.n.dtype) or T.n**2, X)
    seen.clear()  # of the search for numbers that are levels
    curve = ex.pdp("n", grid=12)["n"]
    assert set(seen) == {np.dtype("int64")}
    assert curve.x.dtype.kind == "i"
    close(curve.effect, curve.x**2)


def test_a_whole_grid_steps_round_the_number_that_means_missing():
    X = pd.DataFrame({"n": np.tile(np.arange(-20, 21), 4)})
    model = XGBRegressor(n_estimators=3, missing=0).fit(X, X["n"])
    curve = es.Explainer(model, X).pdp("n", grid=5)["n"]
    assert len(curve.x) == 5
    assert 0 not in curve.x


def test_missing_is_a_separate_point():
    X = normal_table(100)
    X.loc[::4, "a"] = np.nan
    curve = es.Explainer(lambda T: T.a.fillna(7) + T.b, X).pdp("a")["a"]
    close(curve.effect, curve.x + X.b.mean())
    close(curve.missing, 7 + X.b.mean())
    close(curve.x[[0, -1]], X.a.quantile([0.005, 0.995]))


def test_weights_tilt_the_slope():
    X = pd.DataFrame(
        {"a": np.tile(np.linspace(0, 1, 50), 2), "group": np.repeat([1, -1], 50)}
    )
    ex = es.Explainer(lambda T: T.a * T.group, X, weights=np.repeat([100, 1], 50))
    for curve in (ex.pdp("a")["a"], ex.ale("a")["a"]):
        close(np.diff(curve.effect) / np.diff(curve.x), 99 / 101)


def test_a_grid_reaches_past_a_value_that_fills_its_range():
    X = pd.DataFrame({"a": np.append(np.zeros(2910), np.linspace(1, 2, 90))})
    x = es.Explainer(lambda T: T.a, X).pdp()["a"].x
    assert (len(x), x[0]) == (50, 0)
    assert x[-1] > 1.9


def test_a_few_lines_come_with_the_mean_of_all_rows():
    X = normal_table(400)
    ex = es.Explainer(lambda T: T.a * T.b + T.c, X)
    effects = ex.ice("a", rows=0.1, centered=True, color="b")
    curve = effects["a"]
    close(curve.lines, np.outer(curve.colouring.values, curve.x - curve.x[0]))
    close(curve.effect, X.b.mean() * (curve.x - curve.x[0]))
    assert len(curve.lines) == 40
    assert "40 of the 400" in effects.notes[0]


def test_dates_keep_their_type():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400)})
    curve = es.Explainer(lambda T: (T.day - pd.Timestamp("2020-01-01")).dt.days, X).pdp(
        grid=7
    )["day"]
    close(
        curve.effect, (curve.x - np.datetime64("2020-01-01")) / np.timedelta64(1, "D")
    )


def test_what_cannot_fit_in_memory_is_refused():
    ex = es.Explainer(lambda T: T.a, normal_table(200_000))
    with pytest.raises(ValueError, match="Lower `rows` or `grid`"):
        ex.ice(rows=None, grid={name: np.arange(10**6) for name in "abc"})
    with pytest.raises(ValueError, match="Lower `grid`"):
        ex.pdp(("a", "b"), grid=10**6)
    with pytest.raises(ValueError, match="Lower `bins`"):
        ex.ale(("a", "b"), bins=10**6)
