import tracemalloc

import numpy as np
import pandas as pd
import pytest
from lime.lime_tabular import LimeTabularExplainer
from sklearn.linear_model import LinearRegression

import effectscope as es
from tests.known import close, normal_table

X = normal_table(800, "abcdef")
MODEL = LinearRegression().fit(X.to_numpy(), X @ [5, -3, 2, 0.1, 0, 0])


@pytest.mark.parametrize("row", [0, 7, 19])
def test_it_agrees_with_the_lime_package(row):
    # One run's weights vary by about 0.2, which can swap two close features.
    runs = [es.Explainer(MODEL, X.to_numpy(), seed=seed).lime(row) for seed in range(8)]
    frames = pd.concat(run.to_frame() for run in runs)
    weights = frames.groupby("feature").weight.mean()
    ours = weights.sort_values(key=abs, ascending=False)[:3]
    peer = LimeTabularExplainer(X.to_numpy(), mode="regression", random_state=0)
    theirs = peer.explain_instance(X.to_numpy()[row], MODEL.predict).local_exp[1][:3]
    assert ours.index.tolist() == [f"x{column}" for column, _ in theirs]
    assert np.sign(ours).tolist() == [np.sign(weight) for _, weight in theirs]


def test_a_weight_is_the_gap_between_a_quartile_and_the_rest():
    weights = (
        es.Explainer(MODEL, X.to_numpy()).lime(7).to_frame().set_index("feature").weight
    )
    for place, name in enumerate("abc"):
        quartile = pd.qcut(X[name], 4, labels=False)
        gap = X[name].groupby(quartile == quartile[7]).mean().diff()[True]
        close(weights[f"x{place}"], MODEL.coef_[place] * gap, 0.35)


def test_missing_is_a_bin_and_cuts_come_from_the_rest():
    table = pd.DataFrame(
        {"a": [np.nan] * 200 + list(range(1, 101)), "c": ["u", "v", None] * 100}
    )
    ex = es.Explainer(lambda T: 4 * T.a.isna() + (T.c == "u"), table)
    first = ex.lime(0).to_frame()
    assert first.condition.tolist() == ["a is missing", "c = u"]
    close(first.weight, [4, 1], 0.02)
    assert set(ex.lime(230).to_frame().condition) == {"25 < a ≤ 50", "c is missing"}


def test_the_same_row_gives_the_same_answer_with_its_fit():
    ex = es.Explainer(lambda T: 2.0 * (T.a > X.a.quantile(0.75)), X)
    row = int(X.a.argmax())
    by_position, by_table, by_series = (
        ex.lime(row),
        ex.lime(X.iloc[[row]]),
        ex.lime(X.iloc[row]),
    )
    pd.testing.assert_frame_equal(by_position.to_frame(), by_table.to_frame())
    pd.testing.assert_frame_equal(by_position.to_frame(), by_series.to_frame())
    assert (by_position.prediction, by_position.provenance.unit) == (2, "prediction")
    close([by_position.r2, by_position.local_prediction], [1, 2], 0.01)


def test_a_position_is_one_in_the_users_table_even_with_a_sample():
    ex = es.Explainer(lambda T: T.a, X, sample=50)
    assert ex.lime(700).prediction == X.a[700]
    with pytest.raises(ValueError, match="no row at position 800"):
        ex.lime(800)
    with pytest.raises(ValueError, match="one row, not 2"):
        ex.lime(X[:2])


def wide_lime(features):
    """A two-feature model's surrogate, its peak memory, and the cells asked about."""
    table = np.random.default_rng(0).normal(size=(40, features))
    table[0, [7, -1]] = 9
    cuts = np.sort(table[:, [7, -1]], axis=0)[29]
    cells = []

    def model(T):
        cells.append(T.size)
        return (T[:, [7, -1]] > cuts) @ [3.0, -1.0]

    ex = es.Explainer(model, table)
    tracemalloc.start()
    try:
        return ex.lime(0), tracemalloc.get_traced_memory()[1], sum(cells)
    finally:
        tracemalloc.stop()


def test_work_and_memory_grow_linearly_in_features(monkeypatch):
    solved = []
    solve = np.linalg.solve
    monkeypatch.setattr(
        np.linalg, "solve", lambda a, b: solved.append(len(a)) or solve(a, b)
    )
    narrow, _, narrow_cells = wide_lime(150)
    wide, peak, wide_cells = wide_lime(1500)
    assert wide_cells <= 10 * narrow_cells
    assert solved == [150, 100]
    # A float and a flag for each sample and feature, and the model's batch.
    assert peak < 9 * 5000 * 1500 + 100e6
    for result in (narrow, wide):
        close(result.to_frame().weight[:2], [3, -1], 0.02)
        close(result.r2, 1, 0.001)
    assert wide.to_frame().feature[:2].tolist() == ["x7", "x1499"]
    assert "100 strongest of the 1,500" in wide.notes[-1]
