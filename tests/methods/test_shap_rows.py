"""One row's SHAP values: the table's index, reasons, waterfalls and interactions."""

import numpy as np
import pandas as pd
import pytest

import effectscope as es
from tests.known import close, normal_table

IDS = pd.Index(np.arange(40)[::-1], name="applicant")
X = normal_table(40).assign(job=["clerk", "cook"] * 20).set_axis(IDS)


def score(T):
    return T.a * T.b + T.c + (T.job == "cook")


@pytest.fixture(scope="module")
def values():
    return es.Explainer(score, X).shap(interactions=True)


def texts(figure):
    return [
        text.get_text() for text in figure.findobj(lambda x: hasattr(x, "get_text"))
    ]


def test_frames_keep_the_index_and_row_stays_a_position(values):
    assert values.data.index.equals(IDS)
    lines = values.to_frame().loc[18]
    assert set(lines.row) == {21}
    close(lines.shap, values.values[21])


@pytest.mark.parametrize("table", [X[list("abc")], X[list("abc")].to_numpy()])
def test_a_sample_says_which_rows_it_has(table):
    found = es.Explainer(lambda T: np.asarray(T)[:, 0], table, sample=10).shap()
    close(pd.DataFrame(table).loc[found.data.index], found.data)


def test_a_saved_frame_has_the_index_as_a_column(values, tmp_path):
    saved = pd.read_csv(values.save(tmp_path / "shap.csv"))
    assert saved.applicant.tolist() == IDS[saved.row].tolist()


def test_reasons_are_each_rows_highest_values(values):
    reasons = values.reasons(2)
    assert reasons.index.equals(IDS.repeat((values.values > 0).sum(axis=1).clip(max=2)))
    for position, label in enumerate(IDS):
        own = pd.Series(values.values[position], values.features).nlargest(2)
        own = own[own > 0]
        lines = reasons[reasons.index == label]
        assert lines["rank"].tolist() == [1, 2][: len(own)]
        assert lines.feature.tolist() == own.index.tolist()
        assert lines.value.tolist() == [str(X.loc[label, name]) for name in own.index]
        close(lines.shap, own)
    assert len(values.reasons(99)) == (values.values > 0).sum()
    with pytest.raises(ValueError, match="k"):
        values.reasons(0)


def test_each_output_has_its_own_reasons():
    numbers = X[["a", "b"]]
    found = es.Explainer(lambda T: np.column_stack([T.a, -T.a]), numbers).shap()
    best = found.reasons(1).query("feature == 'a' and shap > 0")
    assert (best.output == found.outputs[0]).equals(best.value > X.a.mean())


def test_a_waterfall_is_picked_by_position_or_label_and_names_its_row(values):
    assert "applicant 21 (position 18)" in texts(values.plot(row=18))
    assert texts(values.plot(label=18)) == texts(values.plot(row=21))


def test_a_label_must_pick_one_row(values):
    with pytest.raises(ValueError, match="No explained row has the label 40"):
        values.plot(label=40)
    with pytest.raises(ValueError, match="not both"):
        values.plot(row=1, label=1)
    twice = es.Explainer(score, X.set_axis(["x", "y"] * 20)).shap()
    with pytest.raises(ValueError, match="20 rows have the label 'x'"):
        twice.plot(label="x")


def test_the_interaction_figure_draws_the_pairs_whole_interaction(values):
    whole = X.a * X.b - X.a * X.b.mean() - X.b * X.a.mean() + (X.a * X.b).mean()
    figure = values.plot(pairs=("a", "b"))
    drawn = [np.asarray(dots.get_offsets()) for dots in figure.axes[0].collections]
    (points,) = [dots for dots in drawn if len(dots) == len(X)]
    close(np.sort(points[:, 1]), np.sort(whole))
    assert "a with b" in texts(values.plot(kind="interaction"))
    with pytest.raises(ValueError, match="interactions=True"):
        es.Explainer(score, X).shap().plot(kind="interaction")
