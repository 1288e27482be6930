"""A list of models is their mean, and `from_cv` explains each row out of fold."""

import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVR, LinearSVC
from sklearn.tree import DecisionTreeRegressor

import effectscope as es
from tests import naive
from tests.engines.checks import assert_sums, classes, close, lgb, mixed, numbers

X, y = numbers(90)
SPLITS = {
    "once": KFold(3, shuffle=True, random_state=0),
    "uneven": ShuffleSplit(4, test_size=0.4, random_state=0),
}


def validated(model, cv=3, X=X, y=y):
    return cross_validate(
        model, X, y, cv=cv, return_estimator=True, return_indices=True
    )


@cache
def scores_of(kind, split):
    model = {"trees": lgb(), "slopes": Ridge(), "called": SVR()}[kind]
    return validated(model, SPLITS[split])


def out_of_fold(scores, rows, method="predict"):
    """A plain loop. It leaves out the rows that were never tested."""
    answers = [[] for _ in range(len(rows))]
    for model, test in zip(scores["estimator"], scores["indices"]["test"], strict=True):
        for row, answer in zip(
            test, getattr(model, method)(rows.iloc[test]), strict=True
        ):
            answers[row].append(answer)
    return np.array([np.mean(own, axis=0) for own in answers if own])


@pytest.mark.parametrize("scale", ["response", "link"])
def test_a_list_is_the_mean_on_the_scale_asked_for(scale):
    models = [lgb("Classifier"), LogisticRegression()]
    each = [es.Explainer(own.fit(X, classes(y)), X, scale=scale) for own in models]
    mean = es.Explainer(models, X, scale=scale)
    for method in ("pdp", "ale"):
        lines = np.array([getattr(ex, method)("a")["a"].effect for ex in each])
        curve = getattr(mean, method)("a")["a"]
        close(curve.effect, lines.mean(axis=0))
        close(curve.model_curves, lines)
        assert curve.lower is None


def test_a_list_of_boosters_has_exact_shap_values_of_the_mean_margin():
    models = [lgb("Classifier", num_leaves=n).fit(X, classes(y)) for n in (3, 7)]
    attributions = es.Explainer(models, X).shap()
    assert (attributions.definition, attributions.provenance.unit) == (
        "path",
        "log-odds",
    )
    margins = [own.predict(X, raw_score=True) for own in models]
    assert_sums(attributions, np.mean(margins, axis=0))


def test_models_without_one_link_have_only_a_response():
    models = [LogisticRegression(), KNeighborsClassifier()]
    models = [own.fit(X, classes(y)) for own in models]
    assert es.Explainer(models, X).shap(X[:2]).provenance.unit == "probability"
    with pytest.raises(ValueError, match="no link"):
        es.Explainer(models, X, scale="link")


@pytest.mark.parametrize("third", [Ridge().fit(X[["c"]], y), lambda X: X["c"] ** 2])
def test_each_model_gets_its_own_columns(third):
    first = lgb().fit(X[["a", "b"]], y)
    second = DecisionTreeRegressor(max_depth=3).fit(X[["c", "b", "a"]], y)

    def mean(X):
        last = third(X) if callable(third) else third.predict(X[["c"]])
        own = first.predict(X[["a", "b"]]) + second.predict(X[["c", "b", "a"]])
        return (own + last) / 3

    effects = es.Explainer([first, second, third], X).pdp(grid=3)
    assert effects.engine == ("predict" if callable(third) else "trees")
    for name in X:
        close(effects[name].effect, naive.pdp(mean, X, name, effects[name].x))


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ([], "empty"),
        ([Ridge().fit(X, y), LogisticRegression().fit(X, y > 1)], "same classes"),
        ([Ridge().fit(X, y), Ridge().fit(X, np.c_[y, y])], "same outputs"),
        ([LinearSVC().fit(X, y > 1), LogisticRegression().fit(X, y > 1)], "no mean"),
        ([Ridge().fit(X, y), Ridge()], "not fitted"),
    ],
)
def test_lists_that_have_no_mean_are_refused(models, message):
    with pytest.raises(ValueError, match=message):
        es.Explainer(models, X)


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("kind", ["trees", "slopes", "called"])
def test_curves_and_shap_values_are_out_of_fold(kind, split):
    scores = scores_of(kind, split)
    explainer = es.Explainer.from_cv(scores, X, y)
    curve = explainer.ice("a", grid=3, rows=None)["a"]
    lines = np.array([out_of_fold(scores, X.assign(a=x)) for x in curve.x]).T
    close(curve.lines, lines)
    close(explainer.pdp("a", grid=3)["a"].effect, lines.mean(axis=0))
    assert_sums(explainer.shap(), out_of_fold(scores, X))


@pytest.mark.parametrize("kind", ["trees", "called"])
def test_a_rows_shap_values_and_base_are_its_own_folds(kind):
    scores = scores_of(kind, "once")
    options = {} if kind == "trees" else {"background": X[:8]}
    found = es.Explainer.from_cv(scores, X).shap(interactions=True, **options)
    for model, test in zip(scores["estimator"], scores["indices"]["test"], strict=True):
        own = es.Explainer(model, X.iloc[test]).shap(interactions=True, **options)
        close(found.values[test], own.values)
        close(found.interactions[test], own.interactions)
        close(found.base[test], np.full(len(test), own.base))


def test_estimated_shap_values_sum_to_the_out_of_fold_output():
    wide = X.assign(**{f"n{k}": np.roll(X["a"], k) for k in range(1, 10)})[:30]
    scores = validated(SVR(), 2, wide, y[:30])
    attributions = es.Explainer.from_cv(scores, wide).shap()
    assert attributions.errors.any()
    assert_sums(attributions, out_of_fold(scores, wide))


def test_ale_steps_are_each_rows_own_models():
    scores = scores_of("trees", "once")
    edges = np.quantile(X["a"], [0, 0.4, 1])
    curve = es.Explainer.from_cv(scores, X).ale("a", bins={"a": edges})["a"]
    at_edges = np.array([out_of_fold(scores, X.assign(a=x)) for x in curve.x])
    steps = np.diff(at_edges, axis=0)
    is_low = (X["a"] <= edges[1]).to_numpy()
    close(np.diff(curve.effect), [steps[0, is_low].mean(), steps[1, ~is_low].mean()])

    test = scores["indices"]["test"][0]
    alone = es.Explainer(scores["estimator"][0], X.iloc[test])
    first = alone.ale("a", bins={"a": edges})["a"]
    close(np.diff(curve.model_curves[0]), np.diff(first.effect))


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.lists(st.floats(-100, 100), min_size=3, max_size=3))
def test_a_folds_own_level_moves_no_centred_curve(shifts):
    scores = scores_of("slopes", "once")
    moved = pickle.loads(pickle.dumps(scores))
    for model, shift in zip(moved["estimator"], shifts, strict=True):
        model.intercept_ += shift
    first, second = (es.Explainer.from_cv(own, X) for own in (scores, moved))
    for method in ("ale", "dependence"):
        before, after = (getattr(ex, method)("a")["a"] for ex in (first, second))
        close(after.effect, before.effect)


@pytest.mark.parametrize("metric", [None, "neg_mean_squared_error"])
def test_what_a_model_has_memorised_has_no_importance(metric):
    noise = np.random.default_rng(1).normal(size=len(X))
    scores = validated(KNeighborsRegressor(1), y=noise)

    def greatest(explainer):
        return explainer.importance(metric=metric).to_frame()["importance"].max()

    assert greatest(es.Explainer(scores["estimator"], X, noise)) > 0.6
    assert greatest(es.Explainer.from_cv(scores, X, noise)) < 0.4


def test_each_fold_labels_its_rows_by_its_own_threshold():
    labels = classes(y)
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.0)
    explainer = es.Explainer.from_cv(validated(model, y=labels), X, labels)
    # Every row is labelled 1, however the columns are shuffled.
    assert not explainer.importance(metric="accuracy").to_frame()["importance"].any()


def test_a_folds_ale_does_not_go_flat_in_bins_where_it_has_no_rows():
    line = Ridge().fit(X, y)
    scores = scores_of("slopes", "once") | {"estimator": [line] * 3}
    curve = es.Explainer.from_cv(scores, X).ale("a", bins=60)["a"]
    for own in curve.model_curves:
        close(own, curve.effect)


def test_rows_never_tested_are_left_out_with_a_note():
    scores = validated(lgb(), TimeSeriesSplit(2))
    explainer = es.Explainer.from_cv(scores, X, y, weights=1 + np.arange(90))
    curve = explainer.pdp("a", grid=2)
    assert "30 of the 90 rows are left out" in " ".join(curve.notes)
    lowest = out_of_fold(scores, X.assign(a=curve["a"].x[0]))
    close(curve["a"].effect[0], np.average(lowest, weights=np.arange(31, 91)))
    close(explainer.lime(89).prediction, out_of_fold(scores, X)[-1])
    with pytest.raises(ValueError, match="No fold tested"):
        explainer.lime(0)


def test_every_method_runs_out_of_fold_on_levels_gaps_and_classes(tmp_path):
    X, y = mixed(120, missing=True)
    labels = classes(y, 3)
    scores = validated(lgb("Classifier"), 3, X, labels)
    explainer = es.Explainer.from_cv(scores, X, labels, sample=100)
    assert explainer.importance(metric="accuracy").top(1) != ["b"]
    assert explainer.ale(bands=es.Bootstrap(20))["colour"].model_curves.shape == (
        3,
        5,
        3,
    )
    assert explainer.marginal("a").engine == "trees"
    assert len(explainer.interactions().to_frame())
    assert explainer.shap().base.shape == (100, 3)
    assert explainer.report(tmp_path / "report.html", top=1).exists()


def test_a_figure_shows_each_model_only_when_asked():
    effects = es.Explainer.from_cv(scores_of("trees", "once"), X).pdp("a")
    effects = pickle.loads(pickle.dumps(effects))

    def drawn(**options):
        lines = effects.plot(**options).axes[0].lines
        first = effects["a"].model_curves[0]
        return any(np.array_equal(line.get_ydata(), first) for line in lines)

    assert drawn(models=True)
    assert not drawn()
    with pytest.raises(ValueError, match="several models"):
        es.Explainer(Ridge().fit(X, y), X).pdp("a").plot(models=True)


def test_what_cannot_be_out_of_fold_is_refused():
    scores = scores_of("trees", "once")
    explainer = es.Explainer.from_cv(scores, X, y, train=(X, y))
    for call in (lambda: explainer.shap(X[:3]), lambda: explainer.lime(X[:1])):
        with pytest.raises(ValueError, match="only its own rows"):
            call()
    with pytest.raises(ValueError, match="order=1"):
        explainer.interactions(order=1)
    with pytest.raises(ValueError, match="return_indices"):
        es.Explainer.from_cv({"estimator": scores["estimator"]}, X)
    for other in (X[:80], numbers(100)[0]):
        with pytest.raises(ValueError, match="folds are of 90 rows"):
            es.Explainer.from_cv(scores, other)
    leaking = validated(Ridge(), [(np.arange(60), np.arange(50, 90))])
    with pytest.raises(ValueError, match="fitted on"):
        es.Explainer.from_cv(leaking, X)


class Counted(SVR):
    """It counts the rows that all of its kind are asked about."""

    rows = 0

    def predict(self, X):
        Counted.rows += len(X)
        return super().predict(X)


@pytest.mark.parametrize("bands", [None, es.Bootstrap(5)])
@pytest.mark.parametrize(("method", "option"), [("pdp", "grid"), ("ale", "bins")])
def test_each_models_curve_takes_no_further_evaluations(method, option, bands):
    scores = validated(Counted())
    models = scores["estimator"]

    def evaluations(explainer):
        """Those for one more feature, since each call also checks the models."""
        counts = []
        for features in (["a"], ["a"], ["a", "c"]):
            Counted.rows = 0
            getattr(explainer, method)(features, bands=bands, **{option: 3})
            counts.append(Counted.rows)
        return counts[2] - counts[1]

    alone = evaluations(es.Explainer(models[0], X))
    assert alone >= 2 * len(X)
    assert evaluations(es.Explainer(models, X)) == len(models) * alone
    assert evaluations(es.Explainer.from_cv(scores, X)) == alone


def test_a_lists_heterogeneity_and_band_are_those_of_its_mean():
    models = scores_of("called", "once")["estimator"]

    def mean(rows):
        return np.mean([model.predict(rows) for model in models], axis=0)

    ours, expected = (
        es.Explainer(model, X).ale("a", bands=es.Bootstrap(5))["a"]
        for model in (models, mean)
    )
    for field in ("effect", "heterogeneity", "counts", "lower", "upper"):
        close(getattr(ours, field), getattr(expected, field))
