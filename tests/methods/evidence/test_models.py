import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import cross_validate
from statsmodels.stats.multitest import multipletests

import effectscope as es

ROWS = 800
SMALL = {"n_estimators": 20, "learning_rate": 0.2, "num_leaves": 6, "verbose": -1}
RNG = np.random.default_rng(3)
STRONG, OWN, OTHER, NOISE = RNG.normal(size=(4, ROWS))
X = pd.DataFrame({"x": 0.5 * STRONG + OWN, "proxy": STRONG + OTHER, "strong": STRONG})
LINE = 0.5 * X["x"] + STRONG
STEP = 2 * (X["x"] > 0.5) + STRONG + NOISE
EVENTS = 1 * (RNG.random(ROWS) < expit(LINE))


def explainer(model, rows, y, **options):
    options = {"n_jobs": 1, "progress": False} | options
    return es.Explainer(model.fit(rows, y), rows, train=(rows, y), **options)


def of_function(rows, y, features=None, by=None, **options):
    """With a model that knows only `strong`, and so needs no fits."""
    ex = es.Explainer(lambda rows: rows["strong"], rows, y, n_jobs=1, **options)
    held_out = es.Data(rows, y, weights=options.get("weights"))
    return ex.evidence(features, by=by, held_out=held_out)


def by_feature(found):
    return found.to_frame().set_index("feature")


@pytest.fixture(scope="module")
def stepped():
    return explainer(LGBMRegressor(**SMALL, n_jobs=1), X, STEP).evidence()


def test_it_finds_a_step_a_line_and_no_effect_of_a_proxy(stepped):
    frame = stepped.to_frame()
    assert list(frame["shape"]) == ["step", "none", "line"]
    adjusted = multipletests(frame["p_effect"], method="fdr_bh")[1]
    assert_allclose(frame["p_effect_adjusted"], adjusted)
    (step,) = stepped.landmarks().itertuples()
    assert 0.4 < step.lower <= 0.5 <= step.upper < 0.6
    assert step.size_lower < 2 < step.size_upper


def test_the_table_has_a_breakpoint_only_where_the_data_show_one(stepped):
    table = stepped.to_table().set_index("Feature")
    assert table.loc["x", "Breakpoint (95% CI)"].startswith("0.")
    assert table.loc["x", "P, not a line"] == "<0.001"
    assert list(table["Breakpoint (95% CI)"][1:]) == ["", ""]
    with pytest.raises(ValueError, match="Ratios need"):
        stepped.to_table(ratio=True)


def test_the_figure_shows_the_landmark_and_the_p_values(stepped):
    figure = pickle.loads(pickle.dumps(stepped)).plot()
    texts = [own.get_text() for own in figure.findobj(lambda a: hasattr(a, "get_text"))]
    assert any(text.startswith("step 0.") for text in texts)
    assert any("not a line: p < 0.001" in text for text in texts)
    assert "95% simultaneous confidence band" in texts


def test_it_takes_five_fits_in_all_or_none_with_held_out():
    sizes = []

    def fit(rows, y, weights):
        sizes.append(len(rows))
        return LinearRegression().fit(rows, y)

    ex = explainer(LinearRegression(), X, STEP, fit=fit)
    ex.evidence(held_out=(X + 1, STEP))
    assert sizes == []
    ex.evidence()
    assert sizes == [ROWS] + [ROWS * 4 // 5] * 5


def test_cross_validations_models_need_no_further_fits():
    options = {"return_estimator": True, "return_indices": True}
    scores = cross_validate(LinearRegression(), X, STEP, **options)
    found = es.Explainer.from_cv(scores, X, STEP, n_jobs=1).evidence()
    assert list(found.to_frame()["shape"]) == ["step", "none", "line"]


def test_the_engine_and_the_other_features_asked_for_change_nothing():
    model = LGBMRegressor(**SMALL, n_jobs=1).fit(X, STEP)
    trees = es.Explainer(model, X, n_jobs=2).evidence(held_out=(X, STEP))
    plain = es.Explainer(model.predict, X).evidence("proxy", held_out=(X, STEP))
    assert (trees.engine, plain.engine) == ("trees", "predict")
    columns = ["p_effect", "slope", "slope_upper"]
    expected = by_feature(trees).loc[["proxy"], columns]
    assert_allclose(by_feature(plain)[columns], expected, rtol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LGBMClassifier(**SMALL, n_jobs=1),
        RandomForestClassifier(10, min_samples_leaf=10, random_state=0),
    ],
    ids=["linear", "boosted", "forest"],
)
def test_a_classifiers_slope_is_a_logistic_regressions(model):
    theirs = sm.Logit(EVENTS, sm.add_constant(X)).fit(disp=False)
    found = explainer(model, X, EVENTS).evidence("x")
    row = by_feature(found).loc["x"]
    assert found.provenance.quantity == "log-odds of class 1"
    assert row["slope"] == pytest.approx(theirs.params["x"], abs=theirs.bse["x"] / 3)
    width = row["slope_upper"] - row["slope_lower"]
    assert width == pytest.approx(2 * 1.96 * theirs.bse["x"], rel=0.2)

    cell = found.to_table()["Odds ratio per unit, one line (95% CI)"].item()
    assert float(cell.split()[0]) == pytest.approx(np.exp(row["slope"]), abs=0.01)
    ratios = found.curves.relative_to({"x": 0}, ratio=True)["x"]
    truth = np.exp(0.5 * ratios.x)
    assert np.all((ratios.lower <= truth) & (truth <= ratios.upper))


def test_each_class_is_set_against_the_rest_and_a_rare_one_is_not_tested():
    labels = np.array(["low", "mid", "top"])[np.digitize(LINE + NOISE, [-1, 1])]
    labels[:4] = "odd"
    found = explainer(LogisticRegression(), X, labels).evidence("x")
    frame = found.to_frame().set_index("output")
    assert frame.loc["low", "slope_upper"] < 0 < frame.loc["top", "slope_lower"]
    assert frame.loc["odd", "shape"] == "untested"
    assert "10 events" in frame.loc["odd", "note"]
    assert found.curves["x"].effect.shape[1] == 4
    assert len(found.plot().axes) >= 3


def test_counts_with_exposure_give_a_glms_rate_ratio():
    rng = np.random.default_rng(0)
    exposure = np.exp(X["x"] + rng.normal(size=ROWS) / 2)  # it goes with x
    counts = rng.poisson(exposure * np.exp(LINE / 2))
    family = sm.families.Poisson()
    theirs = sm.GLM(counts, sm.add_constant(X), family, exposure=exposure).fit()
    model = PoissonRegressor(alpha=0).fit(X, counts / exposure, sample_weight=exposure)
    ex = es.Explainer(model, X, counts, exposure=exposure, train=(X, counts), n_jobs=1)
    found = ex.evidence(["x", "proxy"])
    assert list(found.to_frame()["shape"]) == ["line", "none"]
    slope = by_feature(found).loc["x", "slope"]
    assert slope == pytest.approx(theirs.params["x"], abs=theirs.bse["x"])


def test_an_offset_is_taken_as_known():
    offset = 3 * X["x"].to_numpy() ** 2
    y = LINE + NOISE
    model = LinearRegression().fit(X, y)
    found = es.Explainer(model, X, offset=offset).evidence(held_out=(X, y + offset))
    plain = es.Explainer(model, X).evidence(held_out=(X, y))
    columns = ["p_effect", "slope", "slope_upper"]
    assert_allclose(found.to_frame()[columns], plain.to_frame()[columns], rtol=1e-4)


def test_a_survival_model_gives_a_cox_models_hazard_ratio():
    rng = np.random.default_rng(0)
    times = rng.exponential(size=ROWS) / np.exp(LINE)
    ends = rng.exponential(size=ROWS)
    y = np.where(times < ends, times, -ends)  # XGBoost's way to mark censoring
    theirs = sm.PHReg(np.abs(y), X, y > 0).fit()
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBRegressor(objective="survival:cox", n_estimators=10, max_depth=2)
    ex = explainer(model, X, y)
    found = ex.evidence(["x", "proxy"])
    assert list(found.to_frame()["shape"]) == ["line", "none"]
    slope = by_feature(found).loc["x", "slope"]
    assert slope == pytest.approx(theirs.params[0], abs=theirs.bse[0])
    assert "Hazard ratio per unit, one line (95% CI)" in found.to_table()
    assert ex.significance("x").to_frame()["p_value"].item() < 1e-6


def test_hazard_ratios_do_not_depend_on_the_times_asked_for():
    times = np.random.default_rng(0).exponential(size=ROWS) / np.exp(LINE)
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBRegressor(objective="survival:cox", n_estimators=5, max_depth=2)
    train, held_out = (X[:400], times[:400]), (X[400:], times[400:])
    plain = explainer(model, *train).evidence("x", held_out=held_out)
    timed = explainer(model, *train, times=[0.5, 1]).evidence("x", held_out=held_out)
    assert_allclose(timed.to_frame()["slope"], plain.to_frame()["slope"], rtol=0.05)
    assert len(timed.plot().axes) == len(plain.plot().axes)


def test_the_scale_of_weights_changes_nothing_and_zero_leaves_a_row_out():
    weights = np.random.default_rng(0).integers(0, 4, ROWS)
    found = of_function(X, STEP, weights=weights).to_frame()
    kept = weights > 0
    scaled = of_function(X[kept], STEP[kept], weights=weights[kept] * 1e4).to_frame()
    pd.testing.assert_frame_equal(found, scaled, rtol=1e-6)


def test_noise_that_is_the_same_within_groups_is_no_finding():
    site = np.arange(ROWS) % 20
    flagged = {"ignored": 0, "known": 0}
    for seed in range(20):
        noise, shift = np.random.default_rng(seed).normal(size=(2, 20))[:, site]
        rows = X.assign(noise=noise)
        y = STRONG + shift + NOISE
        for case, groups in (("ignored", None), ("known", site)):
            found = of_function(rows, y, "noise", groups=groups).to_frame()
            flagged[case] += found["p_effect"].item() <= 0.05
    assert flagged["ignored"] >= 15
    assert flagged["known"] <= 3


def test_levels_missing_values_and_dates():
    days = np.arange(ROWS) % 100
    ward = np.where(np.arange(ROWS) < 2, "rare", np.array(["a", "b", None])[days % 3])
    rows = X.assign(
        ward=ward,
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        x=X["x"].mask(OTHER > 1),
    )
    y = (
        STRONG
        + (ward == "b")
        + (OTHER > 1)
        + 0.2 * np.maximum(days - 60, 0)
        + NOISE / 3
    )
    found = of_function(rows.drop(columns="proxy"), y)
    assert list(found.curves["ward"].x) == ["a", "b"]
    assert np.diff(found.curves["ward"].effect) == pytest.approx(1, abs=0.1)
    assert found.curves["ward"].missing == pytest.approx(-1 / 3, abs=0.1)
    missing = found.curves["x"].when_missing
    assert missing.lower < np.mean(OTHER <= 1) < missing.upper
    (onset,) = found.landmarks("day").itertuples()
    assert onset.lower <= pd.Timestamp("2020-03-01") <= onset.upper
    assert onset.slope_after == pytest.approx(0.2, abs=0.01)
    assert "2020-0" in found.to_table()["Breakpoint (95% CI)"].iloc[-1]


def test_values_that_are_missing_together_do_not_widen_the_band():
    rows = X.assign(x=X["x"].mask(OTHER > 1), proxy=X["proxy"].mask(OTHER > 1))
    found = of_function(rows, LINE + NOISE, "x")
    curve = found.curves["x"]
    assert np.median(curve.upper - curve.lower) < 0.6
    assert np.isnan(curve.missing)
    assert "where it is missing" in found.to_frame()["note"].item()


def test_a_level_without_events_has_firths_estimate():
    ward = np.where(np.arange(ROWS) < 30, "quiet", "busy")
    y = (np.arange(ROWS) % 2) * (ward == "busy")
    rows = pd.DataFrame({"ward": ward, "strong": 0.0})
    curve = of_function(rows, y, "ward").curves["ward"]
    effects = dict(zip(curve.x, curve.effect, strict=True))
    assert effects["quiet"] - effects["busy"] == pytest.approx(np.log(0.5 / 30.5), 0.02)
    row = of_function(rows, y, "ward").to_table().iloc[0]
    assert row["Feature"] == "ward: quiet vs busy"
    assert row["Odds ratio per unit, one line (95% CI)"].startswith("0.016")


def test_subgroups_differ_only_where_the_effect_does():
    rows = X.assign(sex=np.where(OTHER + OWN / 2 > 0, "f", "m"))
    y = STRONG + X["x"] * (rows["sex"] == "m") + NOISE
    found = of_function(rows, y, by="sex")
    p_values = by_feature(found)["p_difference"]
    assert list(p_values.index) == ["x", "proxy", "strong"]
    assert p_values["x"] < 1e-6 < 0.05 < p_values["strong"]
    (gap,) = found.curves.difference().curves_of("x")
    middle = np.abs(gap.x) < 1.5
    assert np.polyfit(gap.x[middle], gap.effect[middle], 1)[0] == pytest.approx(1, 0.2)
    assert np.max((gap.upper - gap.lower)[middle]) < 3
    assert len(found.plot().axes) >= 3


def test_what_cannot_be_tested_says_why():
    rows = X.assign(flat=1.0, total=X["proxy"] + STRONG, empty=np.nan)
    found = of_function(rows, STEP)
    frame = by_feature(found).drop("x")
    assert frame["p_effect"].isna().all()
    assert set(frame["shape"]) == {"untested"}
    assert "determine" in frame.loc["total", "note"]
    assert "Too few rows differ" in frame.loc["flat", "note"]
    assert list(found.curves) == ["x"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: es.Explainer(lambda X: X["x"], X, STEP).evidence(),
            "train=.*held_out=",
        ),
        (lambda: of_function(X[:15], STEP[:15]), "needs 20 rows"),
        (lambda: of_function(X, 1 * (np.arange(ROWS) < 7)), "10 events"),
        (lambda: of_function(X, STEP, groups=np.arange(ROWS) % 6), "10 groups"),
        (lambda: of_function(X, STEP, by=np.arange(ROWS) < 9), "subgroup is True"),
        (lambda: of_function(X, STEP, "x").curves.landmarks(), "result of evidence"),
    ],
)
def test_too_little_is_a_clear_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
