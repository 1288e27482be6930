import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_validate

import effectscope as es
from effectscope.execution.refits.checking import reproduction
from tests.report.records import findings_of
from tests.survival.cohort import (
    BUILDERS,
    COLUMNS,
    EVENT,
    FRAME,
    RECORDS,
    SIGNED,
    TIME,
    TIMES,
    X,
    case_of,
)

GRID = {"age": [-1.0, 0.25, 1.0]}
FLOAT32 = {"rtol": 1e-4, "atol": 1e-5}


def explainer(name, **options):
    case = case_of(name)
    return es.Explainer(case.model, X, case.y, n_jobs=1, **options)


def plain_pdp(predict):
    return [np.mean(predict(X.assign(age=age)), axis=0) for age in GRID["age"]]


@pytest.mark.parametrize("name", BUILDERS)
def test_curves_equal_a_loop_over_the_models_own_predictions(name):
    case = case_of(name)
    found = explainer(name).pdp("age", grid=GRID)
    assert_allclose(found["age"].effect, plain_pdp(case.score), **FLOAT32)
    assert found.provenance.quantity == case.unit
    assert found.provenance.engine == case.engine
    assert found.provenance.notes == ()

    if case.risks is None:
        with pytest.raises(ValueError, match="gives no probability of the event"):
            explainer(name, times=TIMES)
        return
    found = explainer(name, times=TIMES).pdp("age", grid=GRID)
    assert_allclose(found["age"].effect, plain_pdp(case.risks), **FLOAT32)
    assert found.provenance.engine == case.engine
    assert found.provenance.outputs == (5, 20.5)
    says_breslow = any("Breslow" in note for note in found.provenance.notes)
    assert says_breslow == (name in ("xgboost cox", "catboost cox"))


@pytest.mark.parametrize("name", BUILDERS)
def test_importance_is_the_fall_in_c_index_and_refits_reproduce_the_model(name):
    case = case_of(name)
    found = explainer(name).importance(repeats=2)
    assert found.measure == "fall in C-index"
    assert found.top(3) == ["age", "dose", "noise"]

    times = TIMES if case.risks else None
    study = explainer(name, times=times, train=(X, case.y))._study()
    assert reproduction(study).distance < 1e-3


@pytest.mark.parametrize("times", [None, 10])
@pytest.mark.parametrize("name", ["cox", "lifelines cox", "phreg"])
def test_differences_on_the_link_scale_are_cox_coefficients(name, times):
    model = case_of(name).model
    names = ("coef_", "params_", "params")
    slopes = next(getattr(model, own) for own in names if hasattr(model, own))
    found = explainer(name, scale="link", times=times).pdp("age", grid={"age": [0, 1]})
    ratios = found.relative_to({"age": 0}, ratio=True)
    assert_allclose(ratios["age"].effect, [1, np.exp(np.asarray(slopes)[2])])
    assert "hazard ratio" in ratios.provenance.quantity


@pytest.mark.parametrize("times", [None, TIMES])
@pytest.mark.parametrize("name", ["tree", "piped forest", "dropout", "catboost cox"])
def test_shap_values_of_trees_are_exact(name, times):
    case = case_of(name)
    rows, background = X[:4], X[4:12]

    def on_link(table):
        if times is None:
            return case.score(table)
        if case.unit == "risk score":
            return case.risks(table)
        return np.log(-np.log1p(-case.risks(table)))

    ex = explainer(name, times=times)
    found = ex.shap(rows, background=background)
    expected = es.Explainer(on_link, X).shap(rows, background=background)
    assert found.provenance.engine == "trees"
    assert_allclose(found.values, expected.values, **FLOAT32)
    by_paths = ex.shap(rows)
    assert_allclose(by_paths.values.sum(1) + by_paths.base, on_link(rows), **FLOAT32)


def test_one_of_the_times_can_be_chosen_and_is_named():
    found = explainer("boosting", times=TIMES, output=5, outcome="death")
    found = pickle.loads(pickle.dumps(found.pdp("age", grid=GRID)))
    expected = np.array(plain_pdp(case_of("boosting").risks))[:, 0]
    assert_allclose(found["age"].effect, expected)
    assert found.provenance.output_kind == "time"
    assert found.provenance.quantity == "probability of death by time 5"


def test_lifelines_takes_column_names_levels_and_strata():
    lifelines = pytest.importorskip("lifelines")
    rng = np.random.default_rng(1)
    frame = FRAME.assign(
        site=rng.choice(["a", "b"], len(X)), stage=rng.integers(3, size=len(X))
    )
    frame.index = frame.index // 2  # lifelines would lose rows under a repeated index
    model = lifelines.CoxPHFitter().fit(
        frame.reset_index(), "day", "died", formula="age + C(stage)", strata="site"
    )
    y = ("day", "died")
    ex = es.Explainer(model, frame, y, times=10, train=(frame, y))
    assert sorted(ex.features) == ["age", "site", "stage"]
    assert len(ex.pdp("stage")["stage"].x) == 3
    rows = frame.reset_index(drop=True)
    own = 1 - model.predict_survival_function(rows, times=[10]).loc[10.0]
    expected = own.groupby(rows["site"]).mean()
    assert_allclose(ex.marginal("site")["site"].effect, expected)
    assert reproduction(ex._study()).distance < 1e-3


def test_the_baseline_comes_from_train_where_there_is_one():
    case = case_of("xgboost cox")
    ex = es.Explainer(case.model, X[:9], times=TIMES, train=(X, SIGNED))
    found = ex.ice("age", grid=GRID)
    expected = case.risks(X[:9].assign(age=-1.0)).mean(axis=0)
    assert_allclose(found["age"].effect[0], expected, **FLOAT32)
    assert "160 rows of train" in found.provenance.notes[0]


def test_observed_risks_are_kaplan_meiers_in_each_bin_and_subgroup():
    nonparametric = pytest.importorskip("sksurv.nonparametric")
    is_low = X["dose"].to_numpy() < 0
    ex = explainer("cox", times=5)
    bins = {"age": [-9, 0, 9]}
    whole = ex.marginal("age", bins=bins)["age"]
    _, low = ex.marginal("age", bins=bins, by=is_low).curves_of("age")
    is_old = X["age"].to_numpy() > 0
    for curve, rows in ((whole, is_old), (low, is_old & is_low)):
        steps, alive, interval = nonparametric.kaplan_meier_estimator(
            EVENT[rows], TIME[rows], conf_type="log-log"
        )
        last = np.flatnonzero(steps <= 5)[-1]
        found = [curve.observed[1], curve.observed_upper[1], curve.observed_lower[1]]
        assert_allclose(found, 1 - np.array([alive[last], *interval[:, last]]))
    assert explainer("cox").marginal("age")["age"].observed is None


def test_unlike_models_have_a_mean_risk_but_no_mean_score():
    cases = [case_of("cox"), case_of("piped forest")]
    models = [case.model for case in cases]
    found = es.Explainer(models, X, times=TIMES).pdp("age", grid=GRID)
    expected = np.mean([plain_pdp(case.risks) for case in cases], axis=0)
    assert_allclose(found["age"].effect, expected)
    with pytest.raises(ValueError, match="must predict the same thing"):
        es.Explainer(models, X)


def test_folds_give_each_row_the_risk_of_the_model_that_did_not_see_it():
    scores = cross_validate(
        case_of("cox").model, X, RECORDS, return_estimator=True, return_indices=True
    )
    risks = []
    for model, rows in zip(scores["estimator"], scores["indices"]["test"], strict=True):
        curves = model.predict_survival_function(X.iloc[rows])
        risks += [1 - curve(10) for curve in curves]
    ex = es.Explainer.from_cv(scores, X, RECORDS, times=10)
    found = ex.marginal("age", bins={"age": [-9, 9]})
    assert_allclose(found["age"].effect, [np.mean(risks)])


def test_the_report_gives_the_c_index():
    ex = explainer("cox", train=(X, RECORDS))
    (measure,) = findings_of(ex, "age", refits=0).measures
    assert measure.name == "C-index"
    assert measure.value == f"{case_of('cox').model.score(X, RECORDS):.3g}"


def test_significance_finds_the_feature_that_sets_the_hazard():
    ex = explainer("phreg", train=(X, COLUMNS))
    found = ex.significance(["age", "noise"], refits=19).to_frame()
    p = found.set_index("feature")["p_value"]
    assert p["age"] <= 0.05 < p["noise"]


@pytest.mark.parametrize(
    ("name", "times", "message"),
    [
        ("forest", 100, "beyond follow-up"),
        ("weibull", [5, 100], "beyond follow-up"),
        ("xgboost cox", 100, "beyond follow-up"),
        ("xgboost normal", 100, "beyond follow-up"),
        ("cox", 0.5, "before the first event"),
        ("phreg", -1, "positive numbers"),
        ("phreg", np.nan, "positive numbers"),
    ],
)
def test_a_time_that_the_data_cannot_speak_of_is_refused(name, times, message):
    with pytest.raises(ValueError, match=message):
        explainer(name, times=times)


def test_times_need_a_survival_model_with_a_baseline():
    with pytest.raises(ValueError, match="times is for survival models"):
        es.Explainer(LinearRegression().fit(X, TIME), X, times=5)
    with pytest.raises(ValueError, match="needs outcomes"):
        es.Explainer(case_of("xgboost cox").model, X, times=5)


def test_a_censored_time_is_never_scored_as_a_number():
    with pytest.raises(ValueError, match="Use the default metric, the C-index"):
        explainer("xgboost cox").importance(metric="r2")
    model = case_of("phreg").model
    with pytest.raises(ValueError, match="the times and then the events"):
        es.Explainer(model, X, TIME).importance()
    with pytest.raises(ValueError, match="neither 0 nor 1"):
        es.Explainer(model, X, pd.DataFrame(COLUMNS[:, ::-1])).importance()
