"""A model's entry times, strata and censoring apply wherever it meets `y`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.duration.hazard_regression import PHReg

import effectscope as es
from effectscope.execution.refits.checking import reproduction
from effectscope.methods.evidence.clusters import Clusters
from effectscope.methods.evidence.families import Cox
from effectscope.methods.evidence.projection import BlockDesign
from effectscope.methods.evidence.regression import Regression
from effectscope.methods.evidence.variance import ErrorModel, TermEstimates
from effectscope.stats.survival import Events, concordance
from tests.survival import cohort

Y = ("time", "died")


def make_late_cohort():
    """Rows are seen only if they are alive at entry. Sites differ in their baseline."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": rng.integers(2, size=3000)})
    frame["dose"] = rng.normal(size=3000) + frame["site"]
    hazards = 0.1 * np.exp(0.5 * frame["dose"] + frame["site"] - 1)
    life = rng.exponential(1 / hazards)
    frame = frame.assign(
        entry=rng.uniform(0, 6, 3000), time=life.clip(max=12), died=life < 12
    )
    return frame[frame["entry"] < frame["time"]].reset_index(drop=True)


LATE = make_late_cohort()


@pytest.fixture
def lifelines():
    return pytest.importorskip("lifelines")


@given(st.integers(0, 10_000))
def test_concordance_equals_a_loop(seed):
    rng = np.random.default_rng(seed)
    entry, stay, risks, weights, strata = rng.integers(
        [0, 1, 0, 1, 0], [4, 5, 6, 4, 2], (40, 5)
    ).T
    time, event = entry + stay, rng.random(40) < 0.7
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    pairs = (
        event[:, None]
        & outlasts
        & (entry < time[:, None])
        & (strata == strata[:, None])
    )
    scores = (1 + np.sign(risks[:, None] - risks)) / 2
    expected = np.average(scores, weights=pairs * np.outer(weights, weights))
    events = Events(time, event, entry, strata).separate_strata()
    assert concordance(events, 1.0 * risks, 1.0 * weights) == pytest.approx(expected)


def test_cox_with_entry_and_strata_equals_statsmodels():
    rows = {name: column.to_numpy() for name, column in LATE.items()}
    expected = PHReg(
        rows["time"], LATE[["dose"]], rows["died"], rows["entry"], rows["site"]
    ).fit()
    family = Cox(Events(rows["time"], rows["died"], rows["entry"], rows["site"]))
    constant = Regression.from_design(family, BlockDesign((np.ones((len(LATE), 1)),)))
    error_model = ErrorModel(Clusters.from_groups(np.arange(len(LATE))))
    actual = TermEstimates.from_fit(constant.extend(rows["dose"][:, None]), error_model)
    assert_allclose(actual.coefficients, expected.params, rtol=1e-3)
    assert_allclose(np.abs(actual.factors[0]), expected.bse, rtol=0.06)


def test_phreg_risk_includes_the_latest_jump():
    frame = cohort.FRAME.assign(day=np.ceil(cohort.TIME / 15))
    model = PHReg(frame["day"], cohort.X, frame["died"]).fit()
    hazards = np.exp(cohort.X @ model.params)
    jumps = [
        frame["died"][frame["day"] == t].sum() / hazards[frame["day"] >= t].sum()
        for t in (1, 2)
    ]
    expected = 1 - np.exp(-np.outer(hazards, np.cumsum(jumps)))
    shap = es.Explainer(model, cohort.X, times=[1, 2], scale="response").marginal(
        "noise", bins=1
    )
    assert_allclose(shap["noise"].effect[0], expected.mean(axis=0))


def test_phreg_entry_is_used_or_refused():
    model = PHReg(
        LATE["time"], LATE[["dose", "site"]], LATE["died"], LATE["entry"]
    ).fit()
    curve = es.Explainer(model, LATE, Y, times=6).marginal("site")["site"]
    assert_allclose(curve.observed, curve.effect, atol=0.05)
    with pytest.raises(ValueError, match="fitted with entry times"):
        es.Explainer(model, LATE[:500], Y).importance()


def test_observed_risk_allows_for_entry(lifelines):
    model = lifelines.WeibullAFTFitter().fit(LATE, *Y, entry_col="entry")
    curve = es.Explainer(model, LATE, Y, times=6).marginal("site")["site"]
    expected = [
        1
        - lifelines.KaplanMeierFitter()
        .fit(rows["time"], rows["died"], entry=rows["entry"])
        .predict(6)
        for _, rows in LATE.groupby("site")
    ]
    assert_allclose(curve.observed, expected)
    with pytest.raises(ValueError, match="needs the column 'entry'"):
        es.Explainer(model, LATE.drop(columns="entry"), Y).importance()


def test_evidence_is_stratified(lifelines):
    model = lifelines.CoxPHFitter().fit(LATE, *Y, entry_col="entry", strata="site")
    frame = es.Explainer(model, LATE).evidence(held_out=(LATE, Y)).to_frame()
    frame = frame.set_index("feature")
    assert frame["slope"]["dose"] == pytest.approx(model.params_["dose"], abs=0.01)
    assert "strata" in frame["note"]["site"]


def test_left_censoring_is_refused(lifelines):
    model = lifelines.WeibullAFTFitter().fit_left_censoring(cohort.FRAME, "day", "died")
    with pytest.raises(ValueError, match="left- or interval-censored"):
        es.Explainer(model, cohort.X, cohort.COLUMNS).importance()


@pytest.mark.parametrize(
    "baseline",
    [
        {"baseline_estimation_method": "spline", "n_baseline_knots": 2},
        {"baseline_estimation_method": "piecewise", "breakpoints": [10]},
    ],
)
@pytest.mark.parametrize(
    "options", [{}, {"formula": "age + I(dose**2)"}, {"strata": "site"}]
)
def test_parametric_baseline(lifelines, baseline, options):
    frame = cohort.FRAME.assign(site=np.arange(cohort.ROWS) % 2)
    model = lifelines.CoxPHFitter(**baseline).fit(frame, "day", "died", **options)
    grid = {"age": [0, 1]}
    hazards = [
        model.predict_cumulative_hazard(frame.assign(age=age), times=[20])
        for age in (0, 1)
    ]
    ratios = es.Explainer(model, frame).pdp("age", grid=grid)["age"].effect
    assert ratios[1] / ratios[0] == pytest.approx(
        hazards[1].loc[20, 0] / hazards[0].loc[20, 0]
    )
    risks = es.Explainer(model, frame, times=20).pdp("age", grid=grid)["age"].effect
    assert_allclose(risks, [1 - np.exp(-own).mean(axis=None) for own in hazards])


def test_ancillary_frame_refit_is_the_same_model(lifelines):
    main = cohort.FRAME.drop(columns="dose")
    model = lifelines.WeibullAFTFitter().fit(
        main, "day", "died", ancillary=cohort.X[["dose"]]
    )
    ex = es.Explainer(model, cohort.X, train=(cohort.X, cohort.COLUMNS))
    assert reproduction(ex._study()).distance < 1e-4


def test_predicted_time_without_the_private_flag(monkeypatch):
    kind = pytest.importorskip("sksurv.linear_model").IPCRidge
    monkeypatch.delattr(kind, "_predict_risk_score")
    model = kind().fit(cohort.X, cohort.RECORDS)
    assert es.Explainer(model, cohort.X).pdp("age").provenance.unit == "predicted time"
