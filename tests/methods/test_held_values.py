"""A threshold is no more precise than the values that its column holds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import effectscope as es
from effectscope.results.thresholds import for_reading
from effectscope.stats.gaps import gaps_of
from effectscope.stats.quantiles import Sorted

METHODS = ["dependence", "ale", "pdp", "ice", "marginal"]
DOSES = np.repeat([3, 6, 7], 40)


def step(column, after):
    return es.Explainer(
        lambda table: 1.0 * (table.a > after), pd.DataFrame({"a": column})
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "column",
    [[0, 1], [1.5, 20.0, np.nan], pd.Categorical([0, 1], ordered=True)],
    ids=["flag", "with missing", "ordered"],
)
def test_two_values_have_no_threshold(method, column):
    table = pd.DataFrame({"a": pd.Series(column).repeat(30).reset_index(drop=True)})
    explainer = es.Explainer(lambda rows: rows.a.astype(float).fillna(5), table)
    assert getattr(explainer, method)().thresholds().empty


def test_a_finer_grid_gives_two_values_no_threshold():
    explainer = step(np.repeat([0.0, 1], 30), 0.5)
    assert explainer.pdp("a", grid={"a": [0, 0.3, 0.6, 1]}).thresholds().empty


def test_a_grid_of_two_points_keeps_the_threshold_of_many_values():
    assert (
        len(step(np.linspace(0, 1, 200), 0.5).pdp("a", grid={"a": [0, 1]}).thresholds())
        == 1
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_threshold_between_held_values_names_them(method):
    result = getattr(step(DOSES, 6), method)()
    found = result.thresholds()
    assert found[["held_below", "held_above"]].to_numpy().tolist() == [[6, 7]]
    assert found.threshold.dtype == float
    assert 6 < found.threshold.item() < 7
    assert "between 6 and 7" in found.to_string()
    labels = [label.get_text() for label in result.plot(thresholds=True).axes[0].texts]
    assert "between 6 and 7" in labels


@pytest.mark.parametrize("method", ["dependence", "pdp"])
def test_a_wide_gap_among_many_values_is_named_too(method):
    column = np.append(np.linspace(0, 10, 100), np.linspace(40.5, 50, 100))
    found = getattr(step(column, 20), method)().thresholds()
    assert list(found.location) == ["between 10 and 40.5"]


def test_curves_that_cross_in_one_gap_share_a_label():
    figure = step(DOSES, 6).compare().plot(thresholds=True)
    assert [label.get_text() for label in figure.axes[0].texts].count(
        "between 6 and 7"
    ) == 1


def test_a_column_without_gaps_has_plain_thresholds():
    found = step(np.arange(200), 90).dependence().thresholds()
    assert list(found) == ["feature", "threshold", "direction", "weak"]


def test_a_threshold_at_a_held_value_is_that_value():
    column = np.repeat([0.1, 0.2, 0.3], 20)
    found = (
        es.Explainer(lambda table: table.a, pd.DataFrame({"a": column}))
        .pdp()
        .thresholds()
    )
    assert found.threshold.item() == pytest.approx(0.2)
    assert "location" not in found


def test_few_dates_give_two_dates():
    waves = pd.to_datetime(["2020-01-01", "2020-07-01", "2022-03-01"]).repeat(30)
    found = step(waves, pd.Timestamp("2021-01-01")).dependence().thresholds()
    assert list(found.location) == ["between 2020-07-01 and 2022-03-01"]
    assert list(found.held_above) == [pd.Timestamp("2022-03-01")]


def test_intervals_and_ranges_end_at_held_values():
    effects = step(DOSES, 6).dependence(bands=es.Bootstrap(30))
    assert effects.thresholds()[["lower", "upper"]].to_numpy().tolist() == [[6, 7]]
    assert effects.ranges()[["start", "end"]].to_numpy().tolist() == [[3, 6], [7, 7]]


def test_a_frame_of_several_kinds_prints_and_saves(tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(DOSES, unit="D")
    table = pd.DataFrame({"dose": DOSES, "day": days, "x": np.arange(120.0)})
    values = np.column_stack([DOSES > 6, DOSES > 3, table.x])
    found = es.dependence(values, table).thresholds()
    found.to_parquet(tmp_path / "found.parquet")
    shown = ["between 6 and 7", "between 2024-01-04 and 2024-01-07", "59.5"]
    assert list(for_reading(found).threshold) == shown


def test_the_report_says_between(tmp_path):
    step(np.append(DOSES, [1] * 40), 3).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "jumps from 0.00 to 1.00 between 3 and 6." in page


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(-500, 500), min_size=1, max_size=80), st.integers(-1001, 1001)
)
def test_a_gap_runs_between_the_nearest_held_values(values, halves):
    place = halves / 2
    found = gaps_of(Sorted.of(np.array(values, float))).around(np.array([place]))
    inside = min(values) < place < max(values) and place not in values
    if np.isnan(found.starts[0]):
        assert not inside or len(set(values)) > 30
    else:
        assert inside
        assert found.starts[0] == max(value for value in values if value < place)
        assert found.ends[0] == min(value for value in values if value > place)
