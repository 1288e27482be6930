import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import effectscope as es
from tests.datasets import reference
from tests.known import additive, close, f, normal_table, reference_table

X = reference_table()


def close_up_to_a_constant(actual, expected):
    """ALEPlot centres on the middles of bins, and we on the rows."""
    close(np.ptp(actual - np.asarray(expected)), 0)


@pytest.mark.parametrize(
    "key", ["x1_K10", "x1_K40", "x3_K10", "x3_K40", "x4_K10", "x4_K40"]
)
def test_a_number_equals_aleplot_on_its_edges(key):
    known = reference("ale_1d")[key]
    curve = es.Explainer(f, X).ale(
        known["feature"], bins={known["feature"]: known["edges"]}
    )[known["feature"]]
    close_up_to_a_constant(curve.effect, known["values"])
    close(curve.counts, known["counts"])


@pytest.mark.parametrize("name", ["x1", "x3"])
def test_the_default_curve_passes_through_aleplots_points(name):
    known = reference("ale_1d")[f"{name}_K40"]
    curve = es.Explainer(f, X).ale(name)[name]
    shared = np.isin(curve.x, known["edges"])
    close_up_to_a_constant(curve.effect[shared], known["values"])


def test_a_count_of_bins_gives_exact_quantiles():
    close(
        es.Explainer(f, X).ale("x1", bins=40)["x1"].x,
        reference("ale_1d")["x1_K40"]["edges"],
        0,
    )
    close(
        es.Explainer(f, X).ale("x1", bins=10)["x1"].x[1:], np.sort(X["x1"])[59::60], 0
    )


def test_a_category_equals_aleplot():
    known, curve = reference("ale_1d")["c1"], es.Explainer(f, X).ale("c1")["c1"]
    way = 1 if curve.x[0] == known["levels"][0] else -1
    assert list(curve.x[::way]) == known["levels"]
    close(curve.effect[::way], known["values"])
    close(curve.counts[::way], known["counts"])
    close(curve.counts @ curve.effect, 0)


def test_an_ordered_category_keeps_its_order():
    order = ["echo", "alpha", "delta", "bravo", "charlie"]
    ordered = X.astype({"c1": pd.CategoricalDtype(order, ordered=True)})
    assert list(es.Explainer(f, ordered).ale("c1")["c1"].x) == order


@pytest.mark.parametrize("key", ["x1_x3_K5", "x1_x2_K8", "c1_x3_K5"])
def test_a_pair_equals_aleplot(key):
    known = reference("ale_2d")[key]
    a, b = known["features"]
    bins = {a: known.get("edges_1") or known["levels"], b: known["edges_2"]}
    effects = es.Explainer(f, X).ale([(a, b), (b, a)], bins=bins)
    close_up_to_a_constant(effects[a, b].effect, known["values"])
    close(effects[a, b].counts, known["counts"])
    close(effects[b, a].effect.T, effects[a, b].effect)


@pytest.mark.parametrize(
    "pair", [("x1", "x2"), ("c1", "x1"), ("x3", "c1"), ("c1", "x4")]
)
def test_an_additive_model_has_no_second_order_effect(pair):
    close(es.Explainer(additive, X, categorical=["x4"]).ale(pair)[pair].effect, 0)


def test_two_categories_recover_a_pure_interaction():
    table = pd.DataFrame({"a": list("ppqq") * 5, "b": list("uvuv") * 5})
    surface = es.Explainer(
        lambda T: 2.0 * ((T.a == "p") == (T.b == "u")) + (T.a == "q"), table
    ).ale(("a", "b"))
    close(surface["a", "b"].effect, [[1, -1], [-1, 1]])


def test_missing_is_its_own_point_on_the_curves_scale():
    table = normal_table(400)
    table.loc[::5, "a"] = np.nan
    curve = es.Explainer(lambda T: 2 * T.a.fillna(3) + T.b, table).ale("a")["a"]
    assert np.isfinite(curve.x).all()
    assert (curve.counts.sum(), curve.when_missing.count) == (320, 80)
    close(curve.missing - curve.effect, 2 * (3 - curve.x))


def test_a_missing_level_is_centred_with_the_rest():
    table = normal_table(300).assign(c=["x", "y", None] * 100)
    curve = es.Explainer(lambda T: T.a + (T.c == "y") + 5 * T.c.isna(), table).ale("c")[
        "c"
    ]
    assert dict(zip(curve.x, curve.effect, strict=True)) == pytest.approx(
        {"x": -2, "y": -1}
    )
    assert curve.missing == pytest.approx(3)


def test_ties_leave_bins_for_the_other_values():
    table = normal_table(2000)
    table["a"] = np.where(table.index % 33 == 0, table["a"].abs() + 1, 0)
    curve = es.Explainer(lambda T: T.a**2, table).ale("a")["a"]
    assert curve.x[0] == 0
    assert len(curve.x) > 8
    close(curve.effect - curve.effect[0], curve.x**2)


def test_a_classifier_gives_a_smooth_probability():
    table = normal_table(500, "a")
    model = LogisticRegression().fit(table, table.a + normal_table(500, "e", 1).e > 0)
    curve = es.Explainer(model, table).ale()["a"]
    close(
        np.diff(curve.effect),
        np.diff(model.predict_proba(pd.DataFrame({"a": curve.x}))[:, 1]),
    )


def test_heterogeneity_is_the_spread_of_local_effects():
    table = normal_table(1000)
    curve = es.Explainer(lambda T: T.a * T.b, table).ale("a", bins=4)["a"]
    bins = pd.cut(table.a, curve.x, include_lowest=True, labels=False)
    close(curve.heterogeneity, table.b.groupby(bins).std(ddof=0) * np.diff(curve.x))
    assert (
        not es.Explainer(lambda T: T.a + T.b, table).ale("a")["a"].heterogeneity.any()
    )


def test_constant_and_empty_columns_have_flat_curves():
    table = normal_table(50).assign(b=2.0, c=np.nan, d="only")
    effects = es.Explainer(lambda T: T.a * T.b, table).ale(
        ["b", "c", "d", ("a", "b"), ("d", "a")]
    )
    assert (
        effects["b"].x.tolist(),
        effects["b"].effect.tolist(),
        effects["b"].counts.tolist(),
    ) == (
        [2],
        [0],
        [50],
    )
    assert (
        len(effects["c"].x),
        effects["c"].missing,
        effects["d"].effect.tolist(),
    ) == (0, 0, [0])
    close(effects["a", "b"].effect, 0)
    assert set(effects.to_frame()["feature"]) == {"b", "c", "d", "a:b", "d:a"}


def test_given_edges_leave_out_other_rows_and_join_empty_bins():
    table = pd.DataFrame({"a": [-9.0, 0.5, 2.5, 9], "b": [100, 1, 3, 100]})
    effects = es.Explainer(lambda T: T.a * T.b, table).ale(
        "a", bins={"a": [0, 1, 2, 3, 4]}
    )
    assert effects["a"].x.tolist() == [0, 1, 3]
    close(np.diff(effects["a"].effect), [1, 6])
    assert len(effects.notes) == 2


@given(st.integers(0, 10**6), st.integers(5, 80), st.integers(1, 12))
def test_ale_equals_a_plain_loop(seed, rows, bins):
    table = normal_table(rows, seed=seed).round(1)

    def model(T):
        return np.sin(T.a * T.b) + T.c

    curve = es.Explainer(model, table).ale("a", bins=bins)["a"]
    steps = [0]
    for k, (low, high) in enumerate(zip(curve.x, curve.x[1:], strict=False)):
        inside = table[((table.a > low) | (k == 0)) & (table.a <= high)]
        steps.append(
            (model(inside.assign(a=high)) - model(inside.assign(a=low))).mean()
        )
    raw = np.cumsum(steps)
    close(curve.effect, raw - np.interp(table.a, curve.x, raw).mean())
