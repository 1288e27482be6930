"""What a report says, on tables whose truth is known."""

import json
import re
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_validate
from sklearn.svm import LinearSVC

import effectscope as es
from effectscope.report.findings import Verdict, table_of
from effectscope.report.fit import fit_of, fit_of_counts
from tests.datasets import read_data
from tests.report.records import by_name, findings_of

RNG = np.random.default_rng(0)
ROWS = 1200
X = pd.DataFrame(
    {
        "dose": RNG.uniform(0, 10, ROWS),
        "age": RNG.integers(20, 80, ROWS),
        "ward": RNG.choice(["a", "b", "c"], ROWS, p=[0.6, 0.37, 0.03]),
        "noise": RNG.normal(size=ROWS),
    }
)
NUMBERS = X[["dose", "age", "noise"]].astype(float)
ERRORS = RNG.normal(size=ROWS)
CHANCES = RNG.random(ROWS)


def truth(T):
    return 3.0 * (T.dose > 4) + 0.1 * (T.age - 50).clip(lower=0) + 4 * (T.ward == "c")


Y = truth(X) + ERRORS
SICK = (expit(0.5 * X.dose - 4.5) > CHANCES).astype(int)


def explainer(model, table=X, y=None, **options):
    return es.Explainer(model, table, y, n_jobs=1, progress=False, **options)


def reading(findings, name):
    return by_name(findings)[name].readings[0]


def made(findings):
    return {term.name: term.meaning for term in findings.made}


@pytest.fixture(scope="module")
def known():
    def model(T):
        return truth(T) + 0.5 * T.noise

    return findings_of(explainer(model, outcome="stay"), held_out=(X, Y), top=2)


def test_a_step_is_stated_with_its_size_and_place(known):
    found = reading(known, "dose")
    (step,) = found.landmarks
    assert (found.verdict, step.verdict) == (Verdict.BORNE_OUT, Verdict.BORNE_OUT)
    assert step.kind == "step"
    assert step.lower <= 4 <= step.upper
    assert found.size == pytest.approx(3, abs=0.1)
    assert "the predicted stay rises" in found.sentences[0]


def test_a_bend_is_stated_where_it_is(known):
    found = reading(known, "age")
    (bend,) = found.landmarks
    assert (bend.kind, bend.verdict) == ("onset", Verdict.BORNE_OUT)
    assert bend.at == pytest.approx(50, abs=2)
    assert found.size == pytest.approx(2.9, abs=0.1)


def test_a_smooth_rise_is_told_by_its_steepest_stretch():
    ex = explainer(lambda T: expit(2 * (T.dose - 5)), link="logit")
    sentence = reading(findings_of(ex, "dose"), "dose").sentences[1]
    first, last = map(float, figures(sentence)[:2])
    assert 3.5 < first < 5 < last < 6.5


def test_the_strongest_level_is_named_with_the_size_of_its_group(known):
    found = reading(known, "ward")
    assert "highest where ward is “c”" in found.sentences[0]
    assert f"{(X.ward == 'c').mean():.0%} of rows" in found.sentences[-1]
    assert found.size == pytest.approx(4, abs=0.1)


def test_an_effect_that_the_data_exclude_is_in_the_model_only(known):
    assert reading(known, "noise").verdict == Verdict.MODEL_ONLY
    assert not any("noise" in headline for headline in known.headlines)


def test_top_picks_the_features_shown_in_depth(known):
    assert [own.in_depth for own in known.features] == [True, True, False, False]
    assert [bool(own.comparison) for own in known.features] == [1, 1, 0, 0]


def test_all_methods_agree_on_a_step_that_acts_alone(known):
    curves = {own.name: own.values for own in known.features[0].comparison.curves}
    assert curves["PDP"] == pytest.approx(curves["ALE"], abs=0.11)
    for name in ("SHAP", "M plot"):
        assert np.corrcoef(curves[name], curves["ALE"])[0, 1] > 0.9


def test_an_effect_in_the_wrong_direction_is_not_borne_out():
    found = findings_of(explainer(lambda T: -truth(T)), "dose", held_out=(X, Y))
    assert reading(found, "dose").verdict == Verdict.MODEL_ONLY


def test_without_outcomes_everything_is_in_the_model_only_and_the_page_says_so():
    found = findings_of(explainer(lambda T: truth(T) + 1e-17 * T.noise))
    assert {own.readings[0].verdict for own in found.features} == {Verdict.MODEL_ONLY}
    assert "Nothing here was tested" in found.warnings[0]
    assert "does not move" in reading(found, "noise").sentences[0]
    assert not found.together.interactions


def test_being_missing_leads_where_it_is_the_whole_effect():
    gappy = NUMBERS.assign(dose=NUMBERS.dose.mask(CHANCES < 0.2))
    found = findings_of(explainer(lambda T: 10 + 5.0 * T.dose.isna(), gappy), "dose")
    sentence = reading(found, "dose").sentences[0]
    assert re.search(r"about 15.0 where dose is missing .* against 10.0 ", sentence)


def test_chances_are_percentages_with_the_link_a_switch_away():
    model = LogisticRegression().fit(NUMBERS, SICK)
    found = findings_of(explainer(model, NUMBERS, SICK, outcome="relapse"))
    dose = by_name(found)["dose"]
    assert [scale.name for scale in found.scales] == ["chance", "log-odds"]
    assert dose.curves[0].quantity == "chance of relapse (%)"
    rows = [NUMBERS.assign(dose=x) for x in dose.axis.x]
    expected = [100 * model.predict_proba(own)[:, 1].mean() for own in rows]
    assert dose.curves[0].values == pytest.approx(expected, abs=1.5)
    assert not dose.readings[0].landmarks  # it is a line in the log-odds


def test_percentages_stay_within_0_and_100():
    twins = NUMBERS.assign(noise=NUMBERS.dose + 0.3 * NUMBERS.noise)
    ex = explainer(lambda T: expit(3 * (T.dose - T.noise)), twins, link="logit")
    curve = by_name(findings_of(ex, "dose"))["dose"].curves[0]
    assert (min(curve.lower), max(curve.upper)) == (0, 100)


def test_after_class_weights_percentages_are_scores():
    model = LogisticRegression(class_weight="balanced").fit(NUMBERS, SICK)
    found = findings_of(explainer(model, NUMBERS, SICK, outcome="relapse"), "dose")
    assert f"observed rate is {SICK.mean():.0%}" in found.warnings[0]
    assert "score for relapse" in found.headlines[0]
    assert "chance" not in found.headlines[0] + found.subject + found.title


def test_every_class_has_its_own_reading():
    grades = pd.cut(X.dose + ERRORS, [-9, 3, 7, 19], labels=list("xyz")).astype(str)
    model = LogisticRegression(max_iter=500).fit(NUMBERS, grades)
    found = findings_of(explainer(model, NUMBERS), "dose", held_out=(NUMBERS, grades))
    low, middle, high = (own.sentences[0] for own in found.features[0].readings)
    assert "class x falls" in low
    assert re.search("class y rises .* then falls", middle)
    assert "class z rises" in high


def test_a_classifier_without_probabilities_gives_scores():
    model = LinearSVC().fit(NUMBERS, SICK)
    found = findings_of(explainer(model, NUMBERS, SICK), "dose")
    assert [term.name for term in found.measures] == ["AUC", "accuracy"]
    assert found.features[0].curves[0].quantity == "score for class 1"


def test_a_sound_rate_beats_guessing_and_its_exposure_and_groups_are_named():
    def rate(T):
        return 0.1 * np.exp(0.15 * T.dose)

    years = 0.2 + CHANCES
    claims = np.random.default_rng(1).poisson(rate(X) * years)
    groups = np.arange(ROWS) // 10
    ex = explainer(rate, X, claims, link="log", exposure=years, groups=groups)
    found = findings_of(ex, "dose")
    assert "does better than guessing" in found.fit
    assert "exposure" in found.subject
    assert "120 groups" in found.subject
    dose = found.features[0]
    expected = 0.1 * np.exp(0.15 * np.array(dose.axis.x))
    assert dose.curves[0].values == pytest.approx(expected, abs=0.01)


def test_weights_move_the_average_and_are_named():
    weights = np.where(X.dose > 4, 9.0, 1.0)
    found = findings_of(explainer(truth, weights=weights), "dose")
    expected = np.average(truth(X), weights=weights)
    assert found.features[0].curves[0].average == pytest.approx(expected, abs=0.05)
    assert "weights" in found.subject


def test_fit_is_judged_against_its_own_sampling_error():
    sick = SICK.to_numpy(float)[:, None]
    scores = (sick[:, 0] + 3 * ERRORS).round()[:, None]
    many = fit_of(sick, scores, CHANCES, "decision function", True)
    few = fit_of(sick[:40], scores[:40], None, "decision function", True)
    expected = roc_auc_score(SICK, scores, sample_weight=CHANCES)
    assert many.scores["AUC"] == pytest.approx(expected)
    assert many.warning is None
    assert "no better than a constant" in few.warning


def test_a_constant_prediction_has_no_skill():
    counts = SICK.to_numpy(float)[:, None]
    constant = np.full_like(counts, counts.mean())
    assert not fit_of(counts, constant, None, "prediction", True).beats_guessing
    assert not fit_of_counts(counts, constant, np.ones(ROWS), None, True).beats_guessing


def test_the_top_interaction_is_told_by_subgroup():
    found = findings_of(explainer(lambda T: T.dose * (T.ward == "b") + T.noise))
    (pair,) = found.together.interactions
    assert (pair.feature, pair.by) == ("dose", "ward")
    assert "No other pair" in found.together.sentences[1]
    lines = {curve.name: curve.values for curve in pair.curves}
    assert lines["ward is b"] == pytest.approx(pair.axis.x, abs=0.3)
    assert lines["ward is a"] == pytest.approx(np.zeros(len(pair.axis.x)), abs=0.3)


def test_equal_interactions_are_called_a_tie():
    table = pd.DataFrame(RNG.uniform(-1, 1, (ROWS, 4)), columns=list("abcd"))
    found = findings_of(explainer(lambda T: T.a * T.b + T.c * T.d, table), top=1)
    assert "ties with" in found.together.sentences[1]


def test_features_that_go_together_name_each_other():
    twins = NUMBERS.assign(noise=NUMBERS.dose + NUMBERS.noise)
    found = by_name(findings_of(explainer(lambda T: T.dose, twins), top=1))
    assert "noise" in found["dose"].related
    assert not found["age"].related


class Counted(LinearRegression):
    fits = 0

    def fit(self, X, y, sample_weight=None):
        Counted.fits += 1
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize(("refits", "fits"), [(None, 6), (6, 6), (5, 0), (0, 0)])
def test_refits_caps_the_fits(refits, fits):
    ex = explainer(Counted().fit(NUMBERS, Y), NUMBERS, train=(NUMBERS, Y))
    Counted.fits = 0
    found = findings_of(ex, "dose", refits=refits)
    assert Counted.fits == fits
    assert (reading(found, "dose").verdict == Verdict.BORNE_OUT) == bool(fits)
    assert fits or f"refits is {refits}" in made(found)["Verdicts"]


def test_refits_caps_the_check_too_and_held_out_rows_then_stand_in():
    ex = explainer(Counted().fit(NUMBERS, 2 * Y), NUMBERS, train=(NUMBERS, Y))
    Counted.fits = 0
    found = findings_of(ex, "dose", refits=8, held_out=(NUMBERS[:300], Y[:300] + 1))
    assert Counted.fits == 3
    assert "300 rows" in made(found)["Verdicts"]
    assert "another model" in made(found)["Verdicts"]


def test_folds_need_no_refits_and_a_list_goes_on_without():
    scores = cross_validate(
        LinearRegression(), NUMBERS, Y, return_estimator=True, return_indices=True
    )
    found = findings_of(es.Explainer.from_cv(scores, NUMBERS, Y, n_jobs=1))
    assert reading(found, "dose").verdict == Verdict.BORNE_OUT
    assert "had not seen" in found.fit
    found = findings_of(explainer(scores["estimator"], NUMBERS, train=(NUMBERS, Y)))
    assert "cannot be cloned" in made(found)["Verdicts"]


def test_dask_gives_the_same_sentences():
    dd = pytest.importorskip("dask.dataframe")
    model = LinearRegression().fit(NUMBERS, Y)
    plain = findings_of(explainer(model, NUMBERS), top=1)
    parted = findings_of(explainer(model, dd.from_pandas(NUMBERS, 3)), top=1)
    assert parted.headlines == plain.headlines


def test_a_large_table_keeps_to_its_budget_and_states_its_sample():
    table = pd.DataFrame(RNG.normal(size=(150_000, 3)), columns=list("abc"))
    evaluated = []

    def model(T):
        evaluated.append(len(T))
        return T.a + T.b

    found = findings_of(explainer(model, table), top=1)
    assert sum(evaluated) < 2_500_000
    assert "of the 150,000 rows" in made(found)["Curves"]


def test_a_failed_report_leaves_the_old_one(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(ValueError, match="y must hold numbers"):
        explainer(truth, X, X.ward).report(path)
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("name", "target", "unused"),
    [
        ("heart.csv", "target", []),
        ("adult.csv.gz", "income", []),
        ("california_housing.csv", "median_house_value", []),
        ("bike_hour.csv", "cnt", ["casual", "registered", "dteday"]),
    ],
)
def test_sentence_chart_and_table_hold_the_same_numbers(name, target, unused):
    data = read_data(name).sample(frac=1, random_state=0)[:800].drop(columns=unused)
    y = data.pop(target)
    text = data.select_dtypes(exclude="number")
    data = data.astype(dict.fromkeys(text, "category"))
    trees = HistGradientBoostingRegressor(max_iter=15)
    if y.nunique() == 2:
        trees = HistGradientBoostingClassifier(max_iter=15)
    model = trees.fit(data[::2], y[::2])
    found = findings_of(explainer(model, data), held_out=(data[1::2], y[1::2]), top=1)

    json.dumps(asdict(found), allow_nan=False)
    assert len(found.features) == data.shape[1]
    for feature in found.features:
        (said,) = feature.readings
        curve = feature.curves[0]
        rows = table_of(feature.label, feature.axis, curve).rows
        assert [number(row[2]) for row in rows] == list(curve.values)
        assert said.size == pytest.approx(np.ptp(curve.values))

        words = " ".join(said.sentences)
        assert all(rows[point][2] in words for point in said.cited)
        allowed = [said.size_text, feature.label, curve.quantity]
        allowed += [row[0] for row in rows] + [rows[point][2] for point in said.cited]
        words = re.sub(r"[\d.]+% of rows|put it between \S+ and \S+", "", words)
        assert set(figures(words)) <= set(figures(" ".join(allowed)))
        for landmark in said.landmarks:
            assert landmark.label in words
            assert landmark.label in landmark.text


def number(text):
    return float(text.replace("−", "-").replace(",", "").removesuffix("%"))


def figures(text):
    return re.findall(r"−?\d+(?:[.,]\d+)*", text)
