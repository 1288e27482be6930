"""The rule of five rows, in the findings and in the whole file."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import effectscope as es
from effectscope.report.points import Points
from tests.report.records import by_name, findings_of

RNG = np.random.default_rng(0)
ROWS = 400
SECRETS = ["Zebedee", "Quillon", "987654", "987,654", "2099"]
X = pd.DataFrame(
    {
        "pay": np.r_[987654.0, RNG.uniform(10, 90, ROWS - 1)],
        "town": ["Zebedee", *["Quillon"] * 3, *RNG.choice(list("abc"), ROWS - 4)],
        "job": [*"uuvvwwxx", *RNG.choice(list("ab"), ROWS - 8)],
        "gaps": np.r_[[np.nan] * 4, RNG.normal(size=ROWS - 4)],
        "day": pd.to_datetime(["2099-01-01", *["2020-01-01"] * (ROWS - 1)])
        + pd.to_timedelta(np.arange(ROWS), "D"),
    }
)


def model(T):
    pay = T.pay.clip(upper=200)
    job = 10.0 * (T.job == "u") + 20 * (T.job == "v")
    return pay * (T.town == "a") + job + T.gaps.fillna(50) + T.day.dt.month


@pytest.fixture(scope="module")
def findings():
    return findings_of(es.Explainer(model, X, n_jobs=1))


def test_the_file_names_no_rare_level_and_no_extreme_value(tmp_path):
    path = es.Explainer(model, X, n_jobs=1).report(tmp_path / "report.html")
    page = path.read_text(encoding="utf-8")
    assert "(other levels)" in page
    assert [secret for secret in SECRETS if secret in page] == []


def test_a_pool_or_a_point_for_missing_needs_five_rows(findings):
    features = by_name(findings)
    assert features["town"].axis.labels == ("a", "b", "c")
    assert features["job"].axis.labels == ("a", "b", "(other levels)")
    assert None not in features["gaps"].axis.x


def test_the_pool_is_the_mean_of_its_rows():
    ex = es.Explainer(lambda T: 10.0 * (T.job == "u") + 20 * (T.job == "v"), X)
    (curve,) = findings_of(ex, "job").features[0].curves
    assert curve.values == (0, 0, 7.5)


def test_a_subgroup_has_no_value_where_it_has_under_five_rows():
    table = X.assign(job=np.where((X.pay < 50) | (X.index < 6), "a", "b"))
    ex = es.Explainer(lambda T: T.pay.clip(upper=99) * (T.job == "a"), table)
    (pair,) = findings_of(ex, ["pay", "job"]).together.interactions
    nearest = np.abs(table.pay.to_numpy()[:, None] - pair.axis.x).argmin(axis=1)
    assert len(pair.curves) == 2
    for curve in pair.curves:
        members = nearest[table.job == curve.name[-1]]
        rows = np.bincount(members, minlength=len(curve.values))
        assert [value is not None for value in curve.values] == list(rows >= 5)


def test_rows_without_weight_do_not_count():
    weights = (X.town != "a") | ((X.town == "a").cumsum() <= 4)
    found = findings_of(es.Explainer(model, X, weights=1.0 * weights), "town")
    assert "a" not in found.features[0].axis.labels


def test_a_table_of_four_rows_gives_no_curve():
    found = findings_of(es.Explainer(model, X[:4], np.arange(4)))
    assert not any(feature.curves for feature in found.features)
    assert not found.measures


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    rows=st.integers(5, 900),
    skew=st.floats(0.1, 4),
    decimals=st.integers(-1, 6),
    zeros=st.floats(0, 0.98),
)
def test_every_point_and_bar_has_five_rows(rows, skew, decimals, zeros):
    rng = np.random.default_rng(rows)
    values = rng.lognormal(2, skew, rows).round(decimals) * (rng.random(rows) > zeros)
    study = es.Explainer(lambda T: T.x, pd.DataFrame({"x": values}))._study()
    axis = Points.of(study, study.table.features[0], 40).axis
    if not axis.x:
        return
    assert len(set(axis.labels)) == len(axis.x) <= 40
    assert min(axis.rows) >= 5
    assert sum(axis.rows) == rows
    ordered = np.sort(values)
    slack = 0.05 * np.diff(axis.x).max(initial=abs(axis.x[0]) + 1)
    assert ordered[4] - slack <= axis.x[0] <= axis.x[-1] <= ordered[-5] + slack
    if axis.density:
        counts, _ = np.histogram(values, [-np.inf, *axis.edges[1:-1], np.inf])
        assert (counts[np.array(axis.density) > 0] >= 5).all()
