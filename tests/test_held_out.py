"""No score or test takes rows as held out when the rows show that they are not."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_validate

import effectscope as es
from effectscope.data.dependence import find_dependence
from tests.datasets import read_data
from tests.report.records import findings_of

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(600, 3)), columns=list("abc"))
NOISE = pd.Series(RNG.normal(size=600))
QUIET = {"n_jobs": 1, "progress": False}


def explain(X, y, model=None, **options):
    model = (LinearRegression() if model is None else model).fit(X, y)
    return es.Explainer(model, X, y, train=(X, y), **QUIET, **options)


def make_forest():
    return ExtraTreesRegressor(10, random_state=0)


def make_categories(row_count, seed):
    rng = np.random.default_rng(seed)
    common = rng.random((row_count, 1))
    flags = (common + 0.3 * rng.normal(size=(row_count, 5)) > 0.5).astype(int)
    y = pd.Series((flags.sum(axis=1) + rng.normal(size=row_count) > 4).astype(int))
    return pd.DataFrame(flags, columns=list("abcde")), y


def run_cv(X, y, cv, **options):
    options |= {"return_estimator": True, "return_indices": True}
    return cross_validate(LinearRegression(), X, y, cv=cv, **options)


@pytest.mark.parametrize(
    "rows", [np.arange(400), RNG.permutation(400), np.arange(250, 600)]
)
@pytest.mark.parametrize("convert", [lambda frame: frame, pd.DataFrame.to_numpy])
def test_held_out_with_training_rows_is_refused(rows, convert, tmp_path):
    ex = explain(X[:400], NOISE[:400])
    held_out = convert(X.iloc[rows].reset_index(drop=True)), NOISE.to_numpy()[rows]
    message = f"{np.sum(rows < 400)} of the {len(rows)} rows of held_out"
    with pytest.raises(ValueError, match=message):
        ex.evidence(held_out=held_out)
    with pytest.raises(ValueError, match=message):
        ex.report(tmp_path / "report.html", held_out=held_out)


def test_small_overlap_is_left_out():
    ex = explain(X[:400], NOISE[:400], make_forest())
    result = ex.evidence("a", held_out=(X[380:], NOISE[380:]))
    expected = ex.evidence("a", held_out=(X[400:], NOISE[400:]))
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame())
    assert "leave out 20 of the 220 rows" in " ".join(result.notes)


def test_copies_on_both_sides_of_a_split_are_refused():
    rows = np.random.default_rng(0).permutation(np.tile(np.arange(200), 3))
    copies, y = X.iloc[rows].reset_index(drop=True), NOISE.to_numpy()[rows]
    with pytest.raises(ValueError, match="copies of them"):
        explain(copies[:450], y[:450]).evidence(held_out=(copies[450:], y[450:]))
    ex = es.Explainer.from_cv(run_cv(copies, y, 5), copies, y)
    for method in (ex.evidence, ex.importance):
        with pytest.raises(ValueError, match="copies of them"):
            method()


@given(st.integers(0, 10_000), st.sampled_from([200, 1000]), st.booleans())
def test_chance_ties_are_no_overlap(seed, row_count, is_sorted):
    flags, y = make_categories(2 * row_count, seed)
    halves = [flags.assign(y=y)[:row_count], flags.assign(y=y)[row_count:]]
    if is_sorted:
        halves = [half.sort_values(["y", *"abcde"]) for half in halves]
    train, test = (half.reset_index(drop=True) for half in halves)
    ex = es.Explainer(lambda X: X["a"], train, "y", train=(train, "y"), **QUIET)
    assert ex.evidence("a", held_out=(test, "y")).provenance.rows == row_count


@pytest.mark.parametrize("rows", [RNG.permutation(600), np.arange(100, 400)])
def test_training_rows_of_few_categories_are_refused(rows):
    flags, y = make_categories(600, seed=0)
    ex = explain(flags, y, LogisticRegression(class_weight="balanced"))
    with pytest.raises(ValueError, match="not new to the model"):
        ex.evidence(held_out=(flags.iloc[rows], y.iloc[rows]))


def test_from_cv_refuses_split_groups():
    groups = np.arange(600) % 30
    with pytest.raises(ValueError, match="GroupKFold"):
        es.Explainer.from_cv(run_cv(X, NOISE, KFold()), X, NOISE, groups=groups)
    scores = run_cv(X, NOISE, GroupKFold(), groups=groups)
    ex = es.Explainer.from_cv(scores, X, NOISE, groups=groups, **QUIET)
    assert ex.evidence("a").provenance.rows == 600


def test_from_cv_checks_held_out_against_its_rows():
    ex = es.Explainer.from_cv(run_cv(X[:400], NOISE[:400], 3), X[:400], NOISE[:400])
    with pytest.raises(ValueError, match="not new to the model"):
        ex.evidence(held_out=(X[:200], NOISE[:200]))
    assert "200 rows" in findings_of(ex, held_out=(X[400:], NOISE[400:])).fit


def make_series(row_count, column_count, seed):
    values = np.random.default_rng(seed).normal(size=(row_count, column_count))
    for row in range(1, row_count):
        values[row] += 0.95 * values[row - 1]
    return pd.DataFrame(values).add_prefix("x")


@pytest.mark.parametrize("kind", ["independent", "copies", "series"])
def test_report_scores_training_rows_out_of_fold(kind):
    frame = X.assign(y=NOISE)
    if kind == "copies":
        frame = pd.concat([frame[:200]] * 3, ignore_index=True)
    if kind == "series":
        frame = make_series(600, 7, seed=0).rename(columns={"x6": "y"})
    ex = explain(frame.drop(columns="y"), frame["y"], make_forest())
    fit = findings_of(ex).fit
    assert "each predicted by a refit without it" in fit
    assert "not clearly better than guessing" in fit


def test_out_of_fold_score_of_a_real_effect():
    findings = findings_of(explain(X, 3 * X["a"] + NOISE))
    scores = {term.name: term.value for term in findings.measures}
    assert float(scores["R²"]) == pytest.approx(0.9, abs=0.02)


def test_report_without_refits_claims_no_skill():
    findings = findings_of(explain(X, NOISE, make_forest()), refits=0)
    assert "unknown, as it was fitted on these rows" in findings.fit


@pytest.mark.parametrize("key", ["y", "a"])
def test_sorted_rows_are_independent(key):
    frame = X.assign(y=2 * X["a"] + 0.1 * NOISE).sort_values(key, ignore_index=True)
    result = explain(frame[list("abc")], frame["y"]).evidence("a")
    assert "group" not in " ".join(result.notes)


def test_sorted_housing_is_split_at_random():
    housing = read_data("california_housing.csv")[::4]
    y = housing.pop("median_house_value")
    assert find_dependence(explain(housing, y)._training.table) is None


class TestWeights:
    weights = np.exp(X["b"])
    survey = X.assign(w=weights, y=X["a"] * (X["b"] > 0) + NOISE)
    model = LinearRegression().fit(X, survey["y"])

    def get_slope(self, evidence):
        return evidence.to_frame()["slope"].item()

    @pytest.mark.parametrize("weights", ["w", weights])
    def test_tests_take_the_explainers(self, weights):
        data = self.survey
        ex = es.Explainer(
            self.model, data, "y", weights=weights, train=(data, "y"), **QUIET
        )
        expected = sm.WLS(data["y"], sm.add_constant(X), self.weights).fit().params["a"]
        assert expected - self.model.coef_[0] > 0.25
        assert self.get_slope(ex.evidence("a")) == pytest.approx(expected, abs=0.03)
        held_out = es.Explainer(self.model, data, "y", weights=weights).evidence(
            "a", held_out=(data, "y")
        )
        assert self.get_slope(held_out) == pytest.approx(expected, abs=0.03)

    def test_refits_keep_the_models(self):
        received = []

        def fit(X, y, weights):
            received.extend(weights)
            return LinearRegression().fit(X, y, weights)

        train = (self.survey, "y", np.full(600, 2.0))
        options = {"weights": "w", "train": train, "fit": fit, **QUIET}
        es.Explainer(self.model, self.survey, "y", **options).evidence("a")
        assert set(received) == {2.0}

    def test_rows_that_cannot_take_them_are_refused(self):
        y = self.survey["y"]
        ex = es.Explainer(
            self.model, X[:99], weights=self.weights[:99], train=(X, y), **QUIET
        )
        assert ex.ale("a", bands=es.Bootstrap(3, refit=True))["a"].lower is not None
        with pytest.raises(ValueError, match="train lacks them"):
            ex.evidence()
        with pytest.raises(ValueError, match="held_out lacks them"):
            ex.evidence(held_out=(X + 1, y))
