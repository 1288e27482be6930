"""Curves by subgroup, and their differences."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import effectscope as es

METHODS = ["ale", "pdp", "marginal", "dependence"]


def patients(rows=400, shift=15, seed=0):
    """The men are older, so the subgroups' ranges overlap only in part."""
    rng = np.random.default_rng(seed)
    male = (rng.random(rows) < 0.4).astype(int)
    age = rng.uniform(30, 70, rows) + shift * male
    return pd.DataFrame({"age": age, "male": male, "dose": rng.normal(size=rows)})


def steeper_in_men(X):
    return X["age"] * (1 + 2 * X["male"]) + X["dose"]


def test_levels_values_quartiles_and_missing_are_subgroups():
    X = patients(100).assign(count=np.arange(1.0, 101))
    ex = es.Explainer(steeper_in_men, X)
    quarters = ex.ale("age", by="count")["age"]
    assert list(quarters) == ["up to 25", "25 to 50", "50 to 75", "over 75"]
    assert [curve.counts.sum() for curve in quarters.values()] == [25] * 4
    assert list(ex.ale("age", by="male")["age"]) == ["0", "1"]
    wards = ["b", "a", None, "a"] * 25
    assert list(ex.ale("age", by=wards)["age"]) == ["a", "b", "missing"]


@pytest.mark.parametrize("method", METHODS)
def test_a_feature_another_column_and_an_array_give_the_same_curves(method):
    X = patients(200)
    model = LinearRegression().fit(X, steeper_in_men(X))
    ask = getattr(es.Explainer(model, X.assign(sex=X["male"]), sample=150), method)
    frames = [ask("age", by=by).to_frame() for by in ("male", "sex", X["male"].array)]
    assert set(frames[0]["group"]) == {"0", "1"}
    pd.testing.assert_frame_equal(frames[0], frames[1])
    pd.testing.assert_frame_equal(frames[0], frames[2])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    rows=st.integers(40, 300),
    shift=st.floats(0, 30),
    weighted=st.booleans(),
)
def test_without_interaction_subgroups_do_not_differ(seed, rows, shift, weighted):
    rng = np.random.default_rng(seed)
    X = patients(rows, shift, seed)
    X["dose"] = np.exp(X["dose"] + X["male"]).mask(rng.random(rows) < 0.1)
    X["ward"] = np.array(list("abcde"))[rng.integers(0, 4, rows) + X["male"]]

    def additive(X):
        ward = X["ward"].map(dict(zip("abcde", [3, -1, 4, 1, -5], strict=True)))
        dose = np.sin(X["dose"]).fillna(2)
        return (X["age"] > 55) + X["age"] ** 2 / 900 + dose + ward + 7 * X["male"]

    ex = es.Explainer(additive, X, weights=rng.random(rows) if weighted else None)
    for method in (ex.ale, ex.pdp):
        frame = method(by="male", bands=es.Bootstrap(10)).difference().to_frame()
        known = frame.dropna(subset="effect")
        assert {"dose", "ward"} <= set(known["feature"])
        assert_allclose(known[["effect", "lower", "upper"]], 0, atol=1e-9)

    pooled = ex.ale("age")["age"].effect
    for curve in ex.ale("age", by="male")["age"].values():
        shown = np.isfinite(curve.effect)
        assert_allclose(curve.effect[shown], pooled[shown], atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_a_model_without_the_column_has_one_threshold_for_all(method):
    X = patients(1000)
    ex = es.Explainer(lambda X: X["age"] / 10, X)
    found = getattr(ex, method)("age", by="male").thresholds()
    assert found["group"].tolist() == ["0", "1"]
    assert_allclose(found["threshold"], X["age"].mean(), atol=0.2)


def test_each_subgroup_has_its_own_landmarks():
    def model(X):
        return 1.0 * (X["age"] > np.where(X["male"], 65, 50))

    found = es.Explainer(model, patients(1000)).ale("age", by="male").landmarks()
    assert found[["group", "kind"]].values.tolist() == [["0", "step"], ["1", "step"]]
    assert_allclose(found["at"], [50, 65], atol=1)


def test_ale_has_each_subgroups_slope_over_its_own_range_and_across_its_gaps():
    X = patients(1000)
    X = X[(X["male"] == 0) | ~X["age"].between(52, 60)]
    curves = es.Explainer(steeper_in_men, X).ale("age", by="male")["age"]
    for male, slope in enumerate([1, 3]):
        curve = curves[str(male)]
        ages = X.loc[X["male"] == male, "age"]
        shown = np.isfinite(curve.effect)
        assert not shown.all()
        assert_allclose(curve.x[shown][[0, -1]], [ages.min(), ages.max()], atol=4)
        assert_allclose(np.diff(curve.effect[shown]), slope * np.diff(curve.x[shown]))
        assert curve.distribution.counts.sum() == len(ages)


def test_pdp_and_m_plot_match_plain_loops():
    X = patients()
    ex = es.Explainer(steeper_in_men, X)
    pdp = ex.pdp("age", by="male", grid=5)["age"]
    edges = [30, 40, 60, 90]
    marginal = ex.marginal("age", by="male", bins={"age": edges})
    means = []
    for male, rows in X.groupby("male"):
        curve = pdp[str(male)]
        loop = [steeper_in_men(rows.assign(age=age)).mean() for age in curve.x]
        assert_allclose(curve.effect, loop)
        bins = pd.cut(rows["age"], edges)
        means.append(steeper_in_men(rows).groupby(bins, observed=False).mean())
        assert_allclose(marginal["age"][str(male)].effect, means[-1])
    assert_allclose(marginal.difference()["age"]["1"].effect, means[1] - means[0])


def test_dependence_smooths_each_subgroups_values_about_the_pooled_mean():
    lowess = pytest.importorskip("statsmodels.api").nonparametric.lowess
    X = patients(150)
    ex = es.Explainer(steeper_in_men, X)
    pooled = ex.dependence("age", centered=True)["age"].points.values
    curves = ex.dependence("age", by="male", span=0.5, centered=True)["age"]
    for male, rows in X.groupby("male"):
        curve = curves[str(male)]
        assert_allclose(curve.points.values, pooled[rows.index])
        x, smoothed = lowess(pooled[rows.index], rows["age"], frac=0.5, it=0).T
        assert_allclose(curve.effect[curve.x.searchsorted(x)], smoothed, atol=1e-6)
        assert np.isnan(curve.effect[(curve.x < x[0]) | (curve.x > x[-1])]).all()


@pytest.mark.parametrize("method", METHODS)
def test_dask_gives_the_same_curves_and_bands(method):
    dd = pytest.importorskip("dask.dataframe")
    X = patients(200).sort_values("male", ignore_index=True)
    model = LinearRegression().fit(X, steeper_in_men(X))
    X["sex"] = X["male"].map({0: "f", 1: "m"})
    frames = []
    for table in (X, dd.from_pandas(X, npartitions=3)):
        ask = getattr(es.Explainer(model, table), method)
        frames.append(ask("age", by="sex", bands=es.Bootstrap(10)).to_frame())
    pd.testing.assert_frame_equal(*frames)


@pytest.mark.parametrize("method", METHODS[:3])
def test_the_engines_agree(method):
    X = patients()
    X.loc[X.index[X["male"] == 1][:30], "age"] = np.nan
    y = steeper_in_men(X.fillna(0))
    model = HistGradientBoostingRegressor(max_iter=5).fit(X, y)
    results = [
        getattr(es.Explainer(own, X), method)(by="male", bands=es.Bootstrap(10))
        for own in (model, lambda X: model.predict(X))
    ]
    assert [result.engine for result in results] == ["trees", "predict"]
    pd.testing.assert_frame_equal(*(own.to_frame() for own in results), atol=1e-6)


def test_whole_groups_pair_the_replicates():
    """Each site shifts both its subgroups alike, which cancels in their difference."""
    X = pd.DataFrame({"site": np.arange(40).repeat(4), "male": [0, 1] * 80, "one": 1})
    ex = es.Explainer(lambda X: X["site"] + X["male"], X, groups=X["site"])
    result = ex.marginal("one", by="male", bands=True)
    own = result["one"]["1"]
    assert own.upper - own.lower > 5
    difference = result.difference()["one"]["1"]
    assert_allclose([difference.lower, difference.upper], 1)
    with pytest.raises(ValueError, match=r"subgroup 'True' need at least \d+ groups"):
        ex.ale("one", by=X["site"] < 3, bands=True)


@pytest.mark.parametrize("method", METHODS)
def test_several_outputs_with_refits_are_drawn_and_stored(method):
    X = patients(150)
    y = pd.qcut(X["age"] + 10 * X["dose"], 3, labels=False)
    model = LogisticRegression(C=0.01, solver="newton-cholesky").fit(X, y)
    ask = getattr(es.Explainer(model, X, train=(X, y), n_jobs=1), method)
    result = ask("age", by="male", bands=es.Bootstrap(3, refit=True))
    assert result.scale == ("response" if method == "marginal" else "link")
    assert len(result.plot().axes) >= 3

    difference = pickle.loads(pickle.dumps(result.difference()))
    assert (difference.by, difference.against) == ("male", "0")
    curve = difference["age"]["1"]
    assert curve.replicates.shape == (3, len(curve.x), 3)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda ex: ex.ale(by="mail"), "Did you mean 'male'"),
        (lambda ex: ex.ale(by=[1, 2]), "each of the 50 rows"),
        (lambda ex: ex.ale(by=[1] * 50), "at least two subgroups"),
        (lambda ex: ex.pdp(("age", "dose"), by="male"), "single features"),
        (lambda ex: ex.marginal("male", by="male"), "cut by itself"),
        (lambda ex: ex.dependence(by="male", color="dose"), "cannot go with"),
        (lambda ex: ex.ale().difference(), "Make it with `by`"),
        (lambda ex: ex.ale(by="male").difference().difference(), "already"),
    ],
)
def test_bad_requests_are_refused(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(es.Explainer(steeper_in_men, patients(50)))
