"""Shapes, breakpoints and bands."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from tests.methods.evidence.helpers import draw_normals, get_row, run_evidence

X = draw_normals(0, 1500, ["x", "z", "noise"])
NOISE = X.pop("noise")
X["z"] += X["x"] / 2
x, z = X["x"], X["z"]


@pytest.mark.parametrize(
    ("effect", "shape"),
    [
        (lambda x: 0 * x, "none"),
        (lambda x: x, "line"),
        (lambda x: x**2, "curve"),
        (lambda x: np.sin(2 * x), "curve"),
        (lambda x: 2.0 * (x > 0.2), "step"),
        (lambda x: 3.0 * (x > np.sort(x)[-26]), "step"),
        (lambda x: 2.0 * (np.abs(x) < 0.4), "several"),
        (lambda x: 2 * np.minimum(x, 0), "plateau"),
    ],
)
def test_known_effect_has_its_shape_and_lies_in_band(effect, shape):
    evidence = run_evidence(X, effect(x) + z + 0.3 * NOISE)
    assert get_row(evidence)["shape"] == shape
    curve = evidence.curves["x"]
    observed = np.sort(x)
    expected = np.interp(curve.x, observed, effect(observed)) - effect(x).mean()
    assert np.all((curve.lower <= expected) & (expected <= curve.upper))


@pytest.mark.parametrize("function", [np.log, np.sqrt])
def test_logarithm_and_root_have_no_breakpoint(function):
    evidence = run_evidence(X.assign(x=np.exp(x)), 2 * function(np.exp(x)) + NOISE)
    assert get_row(evidence)["shape"] == "curve"
    assert evidence.landmarks().empty


def test_smooth_peak_has_an_interval():
    evidence = run_evidence(X, NOISE - (x - 0.3) ** 2)
    (peak,) = evidence.landmarks().itertuples()
    assert peak.kind == "peak"
    assert -0.3 < peak.lower < 0.3 < peak.upper < 0.9
    assert evidence.to_table()["Shape"].item() == "curve with a peak"


def test_jump_with_change_of_slope_is_one_landmark():
    y = (x > 0.2) * (1.5 + 2 * (x - 0.2)) + NOISE / 2
    (step,) = run_evidence(X, y).landmarks().itertuples()
    assert step.kind == "step"
    assert step.lower <= 0.2 <= step.upper
    assert 1.2 < step.size_lower < 1.5 < step.size_upper < 1.8
    assert step.slope_change_lower < 2 < step.slope_change_upper


def test_close_call_is_stated():
    notes = [
        get_row(run_evidence(X, size * np.maximum(x, 0) + NOISE))["note"]
        for size in (0.5, 9)
    ]
    assert "nearly as well" in notes[0]
    assert notes[1] == ""


def test_step_among_integers_lies_between_two():
    integers = np.random.default_rng(0).integers(0, 12, 1500)
    marks = run_evidence(X.assign(x=integers), 2 * (integers > 6) + NOISE).landmarks()
    assert_allclose(marks[["at", "lower", "upper"]], [[6.5, 6, 7]])


def test_bend_is_detected_in_20_rows():
    rows = pd.DataFrame({"x": np.random.default_rng(0).permutation(20) / 2})
    row = get_row(run_evidence(rows, np.abs(rows["x"] - 4) + NOISE[:20] / 5))
    assert row["p_nonlinear"] < 0.001
    assert row["shape"] == "trough"


def test_untested_shape_is_no_line():
    values = np.where(np.arange(1500) < 3, 2, x > 0)
    row = get_row(run_evidence(X.assign(x=values), values + NOISE))
    assert row["shape"] == "trend"
    assert np.isnan(row["p_nonlinear"])


def test_being_missing_is_an_effect_but_no_slope():
    is_missing = np.random.default_rng(0).random(1500) < 0.15
    evidence = run_evidence(X.assign(x=x.mask(is_missing)), is_missing + z + NOISE)
    row = get_row(evidence)
    assert row["shape"] == "levels"
    assert row["slope_lower"] < 0 < row["slope_upper"]
    assert evidence.curves["x"].missing == pytest.approx(0.85, abs=0.2)


@pytest.mark.parametrize("breakpoints", [None, 1])
def test_hinge_agrees_with_nonlinear_least_squares(breakpoints):
    def predict(_, at, before, after, constant, other):
        bent = before * np.minimum(x - at, 0) + after * np.maximum(x - at, 0)
        return bent + constant + other * z

    truth = [0.3, -0.5, 1.5, 0, 1]
    y = predict(None, *truth) + NOISE
    fits = [
        curve_fit(predict, x, y, [at, *truth[1:]]) for at in np.linspace(0, 0.6, 13)
    ]
    expected, covariance = min(fits, key=lambda fit: np.var(y - predict(None, *fit[0])))
    (mark,) = run_evidence(X, y, breakpoints=breakpoints).landmarks().to_dict("records")
    assert (mark["kind"], mark["requested"]) == ("trough", breakpoints == 1)
    mark |= {"at_lower": mark["lower"], "at_upper": mark["upper"]}
    for index, name in enumerate(["at", "slope_before", "slope_after"]):
        error = np.sqrt(covariance[index, index])
        assert mark[name] == pytest.approx(expected[index], abs=0.2 * error)
        width = mark[f"{name}_upper"] - mark[f"{name}_lower"]
        assert 0.8 < width / (2 * 1.96 * error) < 1.25


def test_requested_count_is_fitted_to_a_line_too():
    evidence = run_evidence(X, x + NOISE, breakpoints=2)
    assert get_row(evidence)["shape"] == "line"
    assert list(evidence.landmarks()["requested"]) == [True, True]
    assert evidence.to_table()["Breakpoint (95% CI)"].str.endswith("requested").all()


def test_fixed_positions_give_least_squares_slopes():
    y = np.abs(x) + NOISE * (1 + np.abs(x))
    evidence = run_evidence(X, y, adjust=[], breakpoints={"x": [1, -0.5]})
    design = np.c_[np.ones(1500), x, np.maximum(x + 0.5, 0), np.maximum(x - 1, 0)]
    expected = sm.OLS(y, design).fit(cov_type="HC2")
    marks = evidence.landmarks()
    assert_allclose(marks["at"], [-0.5, 1])
    assert marks["lower"].isna().all()
    assert_allclose(
        marks["slope_before"], expected.params.cumsum()[1:3] - expected.params.iloc[0]
    )
    assert_allclose(marks["slope_change"], expected.params[2:])
    half_widths = marks["slope_change_upper"] - marks["slope_change"]
    assert_allclose(half_widths, 1.96 * expected.bse[2:], rtol=0.02)
    assert "prespecified" in evidence.methods_text()


def test_fixed_date_is_a_date():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta((30 * x).round(), "D")
    evidence = run_evidence(
        X.assign(x=days),
        np.maximum(x, 0) + NOISE / 9,
        breakpoints={"x": ["2020-01-01"]},
    )
    (mark,) = evidence.landmarks().itertuples()
    assert mark.at == pd.Timestamp("2020-01-01")
    assert mark.slope_after == pytest.approx(1 / 30, rel=0.03)
    assert evidence.to_table()["Breakpoint (95% CI)"].item() == "2020-01-01, requested"
    assert evidence.plot().axes


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"breakpoints": 0}, ValueError, "breakpoints"),
        ({"breakpoints": 5}, ValueError, "breakpoints"),
        ({"breakpoints": [0.5]}, TypeError, "a count, or a dict"),
        ({"breakpoints": {"x": 0.5}}, ValueError, "list of positions"),
        ({"breakpoints": {"x": [99]}}, ValueError, "must lie between"),
        ({"breakpoints": {"x": [np.nan]}}, ValueError, "must lie between"),
        ({"breakpoints": {"z": [0]}}, ValueError, "not among the numbers"),
        ({"adjust": ["zz"]}, (KeyError, ValueError), "zz"),
        ({"adjust": False}, TypeError, "adjust must be a list"),
    ],
)
def test_invalid_option_is_a_clear_error(options, error, message):
    with pytest.raises(error, match=message):
        run_evidence(X, NOISE, **options)
