"""Subgroups, tables and figures."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

from tests.methods.evidence.helpers import (
    draw_normals,
    get_row,
    list_texts,
    run_evidence,
)

RNG = np.random.default_rng(0)
X = draw_normals(1, 3000, ["x", "z", "noise"])
NOISE = X.pop("noise")
X["income"] = RNG.normal(5000, 600, 3000)
X["ward"] = RNG.choice(["a", "b", "c"], 3000, p=[0.2, 0.5, 0.3])
X["sex"] = np.where(X["z"] + X["x"] / 2 + RNG.normal(size=3000) > 0, "m", "f")
IS_MALE = X["sex"] == "m"
MARGIN = 1.5 * (X["x"] > 0.5) + (X["income"] - 5000) / 1000 + 0.6 * (X["ward"] == "c")
Y = 1 * (RNG.random(3000) < expit(MARGIN))
RATIO = "Odds ratio per unit, one line (95% CI)"


@pytest.fixture(scope="module")
def evidence():
    return run_evidence(X, Y, ["x", "income", "ward"], adjust=[])


@pytest.fixture(scope="module")
def by_sex():
    y = (
        np.where(IS_MALE, 2 * np.maximum(X["x"], 0), X["x"] / 2)
        + X["z"] * IS_MALE
        + np.roll(NOISE, 1)
    )
    return run_evidence(X, y, ["x", "ward"], by="sex")


def parse_interval(text):
    return [
        float(number)
        for number in text.replace("−", "-")
        .strip(")")
        .replace(" to ", " (")
        .split(" (")
    ]


def test_counts_are_those_of_the_rows(evidence):
    assert list(get_row(evidence)[["row_count", "event_count"]]) == [3000, Y.sum()]
    row = evidence.to_table().set_index("Feature").loc["ward: a vs b"]
    in_ward = X["ward"] == "a"
    assert list(row[["Rows", "Events"]]) == [str(in_ward.sum()), str(Y[in_ward].sum())]


@pytest.mark.parametrize(("reference", "base"), [(None, "b"), ({"ward": "a"}, "a")])
def test_level_ratios_equal_logistic_regression(evidence, reference, base):
    fit = smf.logit(f"y ~ C(ward, Treatment('{base}'))", X.assign(y=Y)).fit(disp=False)
    expected = np.exp([fit.params.iloc[-1], *fit.conf_int().iloc[-1]])
    table = evidence.to_table(reference=reference).set_index("Feature")[RATIO]
    assert_allclose(parse_interval(table[f"ward: c vs {base}"]), expected, atol=0.012)
    assert table[f"ward: {base}"] == "1 (reference)"


@pytest.mark.parametrize(
    ("per", "amount"),
    [({"income": 1000}, 1000), ("auto", 500), ({"income": "sd"}, X["income"].std())],
)
def test_per_scales_slopes(evidence, per, amount):
    row = evidence.to_table(per=per).set_index("Feature").loc["income"]
    expected = get_row(evidence, "income")[["slope", "slope_lower", "slope_upper"]]
    actual = parse_interval(row["Odds ratio, one line (95% CI)"])
    assert_allclose(actual, np.exp(amount * expected.astype(float)), atol=0.006)
    assert row["Per"] == f"{amount:.0f}"


def test_at_gives_pointwise_intervals():
    evidence = run_evidence(
        X, np.abs(X["x"]) + NOISE, adjust=[], breakpoints={"x": [0]}
    )
    table = evidence.to_table(at={"x": [1.5]}, reference={"x": 0}).set_index("Feature")
    mark = evidence.landmarks().iloc[0]
    expected = 1.5 * mark[["slope_after", "slope_after_lower", "slope_after_upper"]]
    actual = parse_interval(table.loc["x: 1.5 vs 0", "Slope, one line (95% CI)"])
    assert_allclose(actual, expected.astype(float), atol=0.006)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"per": {"income": -1}}, ValueError, "positive number"),
        ({"per": {"ward": 2}}, ValueError, "each tested number"),
        ({"per": "iqr"}, ValueError, "'sd' or 'auto'"),
        ({"per": 10}, TypeError, "per must be a dict"),
        ({"at": {"incme": [1]}}, ValueError, "income"),
        ({"at": {"income": [1]}}, ValueError, "value 1 is outside"),
        ({"reference": {"ward": "d"}}, ValueError, "not a level"),
    ],
)
def test_invalid_table_option_is_a_clear_error(evidence, options, error, message):
    with pytest.raises(error, match=message):
        evidence.to_table(**options)


def test_ratio_figure_keeps_p_values_and_breakpoints(evidence):
    ratios = pickle.loads(
        pickle.dumps(evidence.curves.relative_to({"x": 0}, ratio=True))
    )
    for figure in (ratios.plot(), evidence.plot(ratio=True, reference={"x": 0})):
        texts = list_texts(figure)
        assert any(text.startswith("step 0.") for text in texts)
        assert any("not a line: p < 0.001" in text for text in texts)
        assert any("odds ratio" in text for text in texts)


def test_subgroup_frame_has_own_slopes_and_breakpoints(by_sex):
    frame = by_sex.to_subgroup_frame().query("feature == 'x'").set_index("group")
    assert frame["row_count"].to_dict() == X["sex"].value_counts().to_dict()
    assert frame["shape"].to_dict() == {"f": "line", "m": "onset"}
    assert frame.loc["f", "slope_lower"] < 0.5 < frame.loc["f", "slope_upper"]
    assert frame.loc["m", "lower"] < 0 < frame.loc["m", "upper"]
    assert np.isnan(frame.loc["f", "at"])
    p_values = by_sex.to_frame()["p_difference"]
    assert p_values[0] < 1e-6 < 0.05 < p_values[1]


def test_subgroups_of_a_confounder_make_no_difference():
    rows = X.assign(x=X["x"] + X["z"] / 2)
    y = np.abs(rows["x"]) + IS_MALE * (1 + 2 * X["z"]) + NOISE
    assert get_row(run_evidence(rows, y, by="sex"))["p_difference"] > 0.05


def test_difference_of_levels_has_k_minus_1_degrees_of_freedom():
    frame = X[["ward", "sex"]].assign(y=Y)
    fits = [smf.logit(f"y ~ ward {sign} sex", frame).fit(disp=False) for sign in "+*"]
    expected = np.exp(fits[0].llf - fits[1].llf)  # chi-squared with 2 degrees
    evidence = run_evidence(X[["ward", "sex"]], Y, "ward", by="sex")
    assert get_row(evidence, "ward")["p_difference"] == pytest.approx(expected, rel=0.1)


def test_forest_draws_the_subgroups_slopes(by_sex):
    ax = pickle.loads(pickle.dumps(by_sex)).plot(kind="forest", per=None).axes[0]
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == ["All rows *", "sex: f", "sex: m *"]
    expected = by_sex.to_subgroup_frame()[["slope_lower", "slope_upper"]][:2]
    assert_allclose(
        [segment[:, 0] for segment in ax.collections[0].get_segments()[1:]], expected
    )


def test_forest_without_subgroups_lists_features_and_levels(evidence):
    (ax,) = evidence.plot(kind="forest").axes
    assert ax.get_xscale() == "log"
    assert {"income: per 500", "ward: c vs b"} <= set(list_texts(ax))
    with pytest.raises(ValueError, match="no subgroups"):
        evidence.to_subgroup_frame()
    with pytest.raises(ValueError, match="kind must be"):
        evidence.plot(kind="bars")


@pytest.mark.parametrize("ending", ["csv", "json", "parquet"])
def test_collinear_names_are_saved(tmp_path, ending):
    rows = X.assign(**{"=twin": X["x"] + X["z"] / 20}).drop(columns="z")
    path = run_evidence(rows, NOISE).save(tmp_path / f"tests.{ending}")
    saved = getattr(pd, f"read_{ending}")(path)["collinear_with"][0]
    assert saved == "'=twin" if ending == "csv" else list(saved) == ["=twin"]


def test_table_has_subgroups_on_request(by_sex):
    assert list(by_sex.to_table()["Feature"].unique()) == ["x", "ward"]
    table = by_sex.to_table(subgroups=True)
    assert (
        table.query("Feature == 'x' and Subgroup == 'sex: m'")["Shape"].item()
        == "onset"
    )
    expected = np.sum(IS_MALE & (X["ward"] == "a"))
    row = table.query("Feature == 'ward: a vs b' and Subgroup == 'sex: m'")
    assert row["Rows"].item() == str(expected)
