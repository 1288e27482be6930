"""Where a curve's zero is, how much of a column it shows, and on which scale."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

import effectscope as es
from tests.known import close, normal_table

ROWS = 1000
NORMAL = np.random.default_rng(0).normal(size=ROWS)
COLUMNS = {
    "rare": (np.arange(ROWS) % 20 == 0).astype(int),
    "outlier": np.append(NORMAL[1:], 500),
    "skewed": np.exp(2 * NORMAL),
    "three values": np.repeat([3, 6, 7], [500, 300, 200]),
}
WEIGHTS = np.random.default_rng(1).gamma(1, size=ROWS)


def table_with(a):
    return normal_table(len(a), "bc", seed=2).assign(a=a)


def identity(table):
    return table.a


def long_tail(rows):
    """39 rows in 40 lie below 21,000, and the rest reach to 165,000."""
    rng = np.random.default_rng(3)
    tail = 21_000 + np.append(rng.exponential(15_000, rows // 40 - 1), 144_000)
    return table_with(np.append(rng.uniform(0, 21_000, rows - len(tail)), tail))


def early_drop(table):
    return -table.a.clip(21_000, 30_000) / 9000


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", COLUMNS)
def test_ale_of_a_column_is_the_column_less_its_mean(name, weights):
    a = COLUMNS[name]
    ex = es.Explainer(identity, table_with(a), weights=weights)
    mean = np.average(a, weights=weights)
    for curve in (ex.ale("a")["a"], ex.ale("a", bins=3)["a"], ex.regions("a").overall):
        close(curve.effect, curve.x - mean)
    deviation = np.sqrt(np.average((a - mean) ** 2, weights=weights))
    close(ex.importance(["a"]).to_frame()["importance"], [deviation])


def test_an_outlier_leaves_the_threshold_at_the_mean():
    a = COLUMNS["outlier"]
    found = es.Explainer(identity, table_with(a)).ale("a").thresholds()
    close(found["threshold"], [a.mean()])


def test_missing_rows_count_in_the_zero():
    X = table_with(np.where(np.arange(ROWS) % 4, COLUMNS["skewed"], np.nan))
    comparison = es.Explainer(lambda T: T.a.fillna(50), X).compare("a")
    mean = X.a.fillna(50).mean()
    for method in ("ALE", "PDP", "M plot"):
        curve = comparison[method]["a"]
        close(curve.effect, curve.x - mean)
        close(curve.missing, 50 - mean)
    assert {effects.zero for effects in comparison.values()} == {"mean"}


def test_each_replicate_is_centred_on_its_own_rows():
    X = table_with(COLUMNS["rare"])
    ex = es.Explainer(identity, X)
    bands = es.Bootstrap(20)
    means = ex.pdp("b", grid=2, bands=bands)["b"].replicates[:, :1]
    curve = ex.ale("a", bands=bands)["a"]
    close(curve.replicates, curve.x - means)
    assert means.std() > 0


def test_rows_outside_the_given_edges_do_not_count_in_the_zero():
    X = table_with(COLUMNS["outlier"])
    effects = es.Explainer(identity, X).ale("a", bins={"a": [-1, 0, 2]})
    inside = X.a[X.a.between(-1, 2)]
    close(effects["a"].effect, effects["a"].x - inside.mean())
    assert effects.to_frame()["count"].sum() == len(inside)


def test_a_surface_averages_zero_over_the_rows():
    X = table_with(COLUMNS["skewed"])
    ex = es.Explainer(lambda T: T.a * np.exp(T.b), X, weights=WEIGHTS)
    surface = ex.ale(("a", "b"))["a", "b"]
    at_rows = RegularGridInterpolator((surface.x, surface.y), surface.effect)
    close(np.average(at_rows(X[["a", "b"]]), weights=WEIGHTS), 0)


def test_ale_of_a_dask_table_is_centred_on_all_its_rows(monkeypatch):
    frames = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("effectscope.execution.cluster.SAMPLE_ROWS", 300)
    X = table_with(COLUMNS["skewed"])
    effects = es.Explainer(identity, frames.from_pandas(X, npartitions=3)).ale("a")
    close(effects["a"].effect, effects["a"].x - X.a.mean())
    assert effects.to_frame()["count"].sum() == ROWS


@given(st.integers(0, 10**6), st.integers(2, 400), st.integers(0, 3), st.booleans())
def test_any_default_curve_averages_zero_and_is_exact_when_additive(
    seed, rows, digits, weighted
):
    rng = np.random.default_rng(seed)
    X = table_with(rng.standard_cauchy(rows).round(digits))
    weights = rng.gamma(1, size=rows) if weighted else None
    ex = es.Explainer(lambda T: np.sin(T.a) + T.b, X, weights=weights)
    curve = ex.ale("a")["a"]
    close(np.average(np.interp(X.a, curve.x, curve.effect), weights=weights), 0)
    close(np.ptp(curve.effect - np.sin(curve.x)), 0)


@pytest.mark.parametrize("side", [1, -1], ids=["right tail", "left tail"])
@pytest.mark.parametrize("rows", [400, 20_000])
def test_a_drop_that_ends_early_in_a_long_tail_is_drawn_there(rows, side):
    X = long_tail(rows)
    mirrored = X.assign(a=side * X.a)
    ex = es.Explainer(lambda T: early_drop(T.assign(a=side * T.a)), mirrored)
    curve = ex.ale("a")["a"]
    drawn = np.interp(side * X.a.to_numpy(), curve.x, curve.effect)
    assert np.ptp(drawn - early_drop(X)) < 0.15


def test_a_change_that_ends_in_the_gap_before_an_outlier_is_drawn_there():
    X = table_with(COLUMNS["outlier"])
    curve = es.Explainer(lambda T: T.a.clip(upper=10), X).ale("a")["a"]
    close(np.interp(20, curve.x, curve.effect), curve.effect[-1])


def test_every_step_of_a_traced_bin_rests_on_all_its_rows():
    X = table_with(COLUMNS["outlier"])
    curve = es.Explainer(lambda T: T.a * T.b, X, n_jobs=1).ale("a")["a"]
    slopes = X.nlargest(ROWS // 40, "a").b
    widths = np.diff(curve.x)[-10:]
    close(np.diff(curve.effect)[-10:], widths * slopes.mean())
    close(curve.heterogeneity[-10:], widths * slopes.std(ddof=0))


def test_long_tails_that_share_a_call_keep_their_own_curves():
    tail = COLUMNS["outlier"]
    tail = np.append(-500, tail[1:])
    X = pd.DataFrame({f"x{k}": np.roll(tail, k) for k in range(20)})
    calls = []
    ex = es.Explainer(lambda T: calls.append(1) or np.tanh(T.sum(axis=1) / 100), X)
    calls.clear()
    together = ex.ale()
    assert len(calls) < 2 * len(X.columns)  # fewer than there are tails
    for name in ("x0", "x7", "x19"):
        close(together[name].effect, ex.ale(name)[name].effect)


def test_a_traced_bin_is_the_same_on_both_engines():
    X = long_tail(800)
    model = GradientBoostingRegressor(n_estimators=10, random_state=0)
    model.fit(X, early_drop(X) * X.b)
    trees, oracle = (
        es.Explainer(own, X).ale("a", bands=es.Bootstrap(5)).to_frame()
        for own in (model, lambda T: model.predict(T))
    )
    pd.testing.assert_frame_equal(trees, oracle, atol=1e-9, rtol=0)


@pytest.mark.parametrize(("rows", "most"), [(400, 2.5), (20_000, 2.1)])
def test_ale_of_a_long_tail_costs_about_two_evaluations_a_row(rows, most):
    sizes = []
    ex = es.Explainer(lambda T: sizes.append(len(T)) or T.a, long_tail(rows))
    sizes.clear()
    ex.ale("a")
    checks = 100  # the few rows on which the model is recognised
    spread = min(rows, 2048)  # those that give the output's standard deviation
    assert sum(sizes) <= most * rows + spread + checks


def test_a_column_of_few_values_is_evaluated_only_at_them():
    X = table_with(np.repeat([0.0, 1, 100], [500, 490, 10]))
    assert es.Explainer(identity, X).ale("a")["a"].x.tolist() == [0, 1, 100]


def test_pairs_and_the_m_plot_see_into_a_long_tail():
    X = long_tail(8000)
    ex = es.Explainer(lambda T: early_drop(T) * (1 + T.b), X)
    for x in (ex.ale(("a", "b"))["a", "b"].x, ex.marginal("a")["a"].x):
        assert np.count_nonzero((x > 25_000) & (x < 100_000)) >= 2


def test_each_count_in_ales_frame_stands_beside_its_value():
    X = table_with(COLUMNS["three values"]).assign(b=np.arange(ROWS) % 2)
    X.loc[:9, "a"] = np.nan
    ex = es.Explainer(lambda T: T.a.fillna(0) * T.b, X)
    assert ex.ale("a").to_frame()["count"].tolist() == [490, 300, 200, 10]
    pair = ex.ale(("a", "b")).to_frame()
    assert pair["count"].tolist() == X.groupby(["a", "b"]).size().tolist()


def test_the_default_grid_shows_a_doubling_among_the_youngest():
    rng = np.random.default_rng(0)
    young, others = rng.integers(18, 25, 30), rng.integers(25, 95, 1970)
    X = table_with(np.append(young, others))
    ex = es.Explainer(lambda T: 1.0 + (T.a < 25), X)
    panels = ex.pdp("a")["a"], ex.ice("a")["a"], ex.pdp(("a", "b"))["a", "b"]
    for panel in panels:
        close(np.ptp(panel.effect), 1)
        assert panel.x[0] <= X.a.quantile(0.005)
        assert panel.x[-1] >= X.a.quantile(0.995)


def test_the_default_grid_leaves_out_neither_the_bulk_nor_the_tail():
    X = table_with(COLUMNS["skewed"])
    x = es.Explainer(identity, X).pdp("a")["a"].x
    assert len(x) == 50
    assert np.histogram(X.a, x)[0].max() < 0.05 * ROWS
    assert np.diff(x).max() < 0.05 * np.ptp(x)


def test_given_percentiles_give_even_steps():
    X = table_with(COLUMNS["skewed"])
    ex = es.Explainer(identity, X)
    for method in (ex.pdp, ex.ice):
        x = method("a", percentiles=(0.05, 0.95))["a"].x
        close(x, np.linspace(*X.a.quantile([0.05, 0.95]), 50))


@pytest.fixture(scope="module")
def stumps():
    X = normal_table(600)
    model = GradientBoostingClassifier(n_estimators=40, max_depth=1, learning_rate=0.5)
    return model.fit(X, X.a + X.b > 1), X


def test_a_classifier_of_stumps_has_no_interaction(stumps):
    ex = es.Explainer(*stumps)
    close(ex.interactions().to_frame()["strength"], 0)
    close(ex.ale(("a", "b"))["a", "b"].effect, 0)
    assert not ex.regions("a").rules


def test_the_response_scale_still_shows_the_bend_of_the_probability(stumps):
    ex = es.Explainer(*stumps, scale="response")
    assert ex.interactions().to_frame()["strength"].max() > 0.05
    assert ex.ale(["a", ("a", "b")]).scale == "response"


def test_single_features_beside_a_pair_share_its_scale_and_say_so(stumps):
    ex = es.Explainer(*stumps)
    mixed = ex.ale(["a", ("a", "b")])
    assert (ex.ale("a").scale, mixed.scale) == ("response", "link")
    assert "link scale" in mixed.notes[-1]
    close(mixed["a"].effect, es.Explainer(*stumps, scale="link").ale("a")["a"].effect)
