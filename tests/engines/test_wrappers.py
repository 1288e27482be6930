"""Wrappers stay on the tree engine, and give the answers of their own `predict`."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit
from sklearn import calibration, ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import effectscope as es
from tests import naive
from tests.engines.checks import (
    assert_sums,
    classes,
    close,
    lgb,
    mixed,
    numbers,
    response_of,
    xgb,
)

METHODS = ["sigmoid", "isotonic", "temperature"]


def boosting(kind="Classifier"):
    return getattr(ensemble, f"GradientBoosting{kind}")(n_estimators=4, random_state=0)


def forest(kind="Classifier"):
    return getattr(ensemble, f"RandomForest{kind}")(4, max_depth=3, random_state=0)


def encoded(model):
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["colour"]), remainder="passthrough"
    )
    return make_pipeline(encoder, model)


def assert_same(model, X, engine="trees", function=None, tolerance=1e-9, **options):
    """ICE lines, the PDP and ALE equal those of the wrapper as a plain function."""
    function = function or response_of(model)
    ours = es.Explainer(model, X, n_jobs=1, **options)
    plain = es.Explainer(function, X, n_jobs=1)
    size = np.abs(function(X)).max()
    names = ours.features[:2]

    found, expected = (ex.ice(names, grid=4, rows=30) for ex in (ours, plain))
    assert found.engine == engine, found.notes
    found_ale, expected_ale = (ex.ale(names, bins=4) for ex in (ours, plain))
    for name in names:
        close(found[name].lines, expected[name].lines, tolerance, size)
        close(found[name].effect, expected[name].effect, tolerance, size)
        close(found_ale[name].effect, expected_ale[name].effect, tolerance, size)
    return ours


def assert_exact(explainer, outputs, tolerance=1e-9):
    attributions = explainer.shap()
    assert (attributions.definition, attributions.errors) == ("path", None)
    assert_sums(attributions, outputs, tolerance)
    return attributions


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("inner", [boosting, forest])
@pytest.mark.parametrize("method", METHODS)
def test_calibration(method, inner, count):
    X, y = numbers()
    model = CalibratedClassifierCV(inner(), method=method, cv=2)
    assert_same(model.fit(X, classes(y, count)), X)


def test_a_mean_of_calibrators_never_passes_off_an_inner_margin():
    X, y = numbers()
    model = CalibratedClassifierCV(boosting(), cv=2).fit(X, classes(y))
    attributions = es.Explainer(model, X).shap(X[:3], background=X[:10])
    assert attributions.provenance.unit == "probability"
    assert_sums(attributions, model.predict_proba(X[:3])[:, 1])
    with pytest.raises(ValueError, match="no link"):
        es.Explainer(model, X, scale="link")


@pytest.mark.parametrize("inner", [boosting, forest])
def test_one_sigmoid_has_exact_shap_values_of_its_own_log_odds(inner):
    if inner is forest and hasattr(calibration, "_get_calibration_logits"):
        pytest.skip("from 1.10 it takes the logit of the forest, which is no sum")
    X, y = numbers()
    frozen = FrozenEstimator(inner().fit(X, classes(y)))
    model = CalibratedClassifierCV(frozen).fit(X, classes(y))
    log_odds = logit(model.predict_proba(X)[:, 1])
    assert_exact(assert_same(model, X), log_odds)
    first = assert_same(
        model, X, function=lambda X: model.predict_proba(X)[:, 0], output=0
    )
    assert_exact(first, -log_odds)


@pytest.mark.parametrize("inner", [boosting(), xgb("Classifier")])
def test_one_temperature_has_exact_shap_values(inner):
    X, y = numbers()
    model = CalibratedClassifierCV(inner, method="temperature", cv=2, ensemble=False)
    model.fit(X, classes(y))
    log_odds = logit(model.predict_proba(X)[:, 1].astype(float))
    assert_exact(assert_same(model, X, tolerance=1e-5), log_odds, 1e-5)


def test_steep_isotonic_steps_do_not_send_float32_trees_to_predict():
    X, y = numbers(3000)
    inner = xgb("Classifier", n_estimators=30)
    model = CalibratedClassifierCV(inner, method="isotonic", cv=2).fit(X, classes(y))
    effects = es.Explainer(model, X).pdp("a", grid=4)
    assert effects.engine == "trees"
    expected = naive.pdp(response_of(model), X, "a", effects["a"].x)
    close(effects["a"].effect, expected, 1e-5)


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(lgb("Classifier"), threshold=0.2),
        TunedThresholdClassifierCV(lgb("Classifier"), cv=2, thresholds=5),
    ],
)
def test_a_threshold_keeps_its_models_link_and_categories(model):
    X, y = mixed(missing=True)
    model.fit(X, classes(y))
    assert_exact(assert_same(model, X), logit(model.predict_proba(X)[:, 1]))
    as_text = X.astype({"colour": object})
    assert es.Explainer(model, as_text).pdp("colour").engine == "trees"


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.1, 5), min_size=3, max_size=3))
def test_a_votes_shap_values_are_the_weighted_mean_of_its_members(weights):
    X, y = numbers(60)
    members = [("a", forest("Regressor")), ("b", "drop"), ("c", lgb())]
    model = ensemble.VotingRegressor(members, weights=weights).fit(X, y)
    each = [es.Explainer(own, X).shap().values for own in model.estimators_]
    expected = np.average(each, axis=0, weights=weights[::2])
    close(assert_exact(es.Explainer(model, X), model.predict(X)).values, expected)


def test_a_vote_of_trees_and_slopes_is_exact_against_a_background():
    X, y = numbers()
    model = ensemble.VotingRegressor([("a", lgb()), ("b", Ridge())]).fit(X, y)
    found = assert_same(model, X).shap(X[:3], background=X[:10])
    expected = es.Explainer(model.predict, X).shap(X[:3], background=X[:10])
    close(found.values, expected.values)


def test_a_member_that_has_to_be_called_is_named():
    X, y = numbers()
    model = ensemble.VotingRegressor([("a", lgb()), ("b", SVR())]).fit(X, y)
    assert "SVR" in " ".join(assert_same(model, X, "predict").pdp("a", grid=2).notes)


@pytest.mark.parametrize("inner", [DecisionTreeRegressor(max_depth=3), lgb()])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_bagging_with_repeated_and_absent_columns(inner):
    X, y = numbers(missing=True)
    model = ensemble.BaggingRegressor(
        inner, 5, bootstrap_features=True, random_state=0
    ).fit(X, y)
    assert any(len(set(own)) < 3 for own in model.estimators_features_)
    assert_exact(assert_same(model, X), model.predict(X))


@pytest.mark.parametrize("inner", [DecisionTreeClassifier(max_depth=3), forest()])
def test_bagged_classifiers(inner):
    X, y = numbers()
    model = ensemble.BaggingClassifier(inner, 3, max_features=2, random_state=0)
    model.fit(X, np.array(["u", "v", "w"])[classes(y, 3)])
    assert_exact(assert_same(model, X), model.predict_proba(X))


@pytest.mark.parametrize("count", [2, 3])
def test_adaboost(count):
    X, y = numbers()
    model = ensemble.AdaBoostClassifier(n_estimators=6).fit(X, classes(y, count))
    assert_exact(assert_same(model, X), model.decision_function(X))


def test_several_targets():
    X, y = numbers()
    model = MultiOutputRegressor(lgb()).fit(X, np.column_stack([y, X["a"] ** 2]))
    assert_exact(assert_same(model, X), model.predict(X))
    second = assert_same(model, X, function=lambda X: model.predict(X)[:, 1], output=1)
    alone = es.Explainer(model.estimators_[1], X)
    assert second._study().engine.tree_nodes == alone._study().engine.tree_nodes


@pytest.mark.parametrize("count", [2, 3])
def test_several_labels(count):
    X, y = numbers()
    labels = np.column_stack([classes(y, count), X["b"] > 0])
    model = MultiOutputClassifier(boosting()).fit(X, labels)
    explainer = assert_same(model, X)
    if count == 2:
        assert_exact(explainer, logit(np.hstack(model.predict_proba(X))))


@pytest.mark.parametrize("target", ["binary", "classes", "labels"])
def test_one_against_the_rest(target):
    X, y = numbers()
    targets = {
        "binary": classes(y),
        "classes": classes(y, 3),
        "labels": np.column_stack([classes(y), X["b"] > 0, X["c"] > 0]),
    }
    model = OneVsRestClassifier(boosting()).fit(X, targets[target])
    assert_exact(assert_same(model, X), model.decision_function(X))


def test_a_transformed_target_is_exact_on_its_link():
    X, y = mixed()
    model = TransformedTargetRegressor(lgb(), func=np.log1p, inverse_func=np.expm1)
    assert_exact(assert_same(model.fit(X, y), X), np.log1p(model.predict(X)))


def test_a_scaled_target_is_exact_in_its_own_units():
    X, y = numbers()
    model = TransformedTargetRegressor(
        forest("Regressor"), transformer=StandardScaler()
    )
    model.fit(X, np.column_stack([y, 100 * X["a"]]))
    assert_exact(assert_same(model, X), model.predict(X))


def test_a_clipped_target_is_not_taken_for_a_line():
    X, y = numbers()
    model = TransformedTargetRegressor(
        lgb(), func=np.abs, inverse_func=lambda y: y.clip(0, 1e3), check_inverse=False
    ).fit(X, y)
    assert not assert_same(model, X)._study().engine.additive


def test_stacking_under_a_linear_model():
    X, y = numbers()
    members = [("a", forest("Regressor")), ("b", lgb())]
    regressor = ensemble.StackingRegressor(members, cv=2).fit(X, y)
    assert_exact(assert_same(regressor, X), regressor.predict(X))
    members = [("a", forest()), ("b", boosting())]
    classifier = ensemble.StackingClassifier(members, cv=2).fit(X, classes(y, 3))
    assert_same(classifier, X)


def test_wrappers_pipelines_and_searches_nest_in_any_order():
    X, y = mixed()
    search = GridSearchCV(boosting(), {"max_depth": [2]}, cv=2)
    calibrated = CalibratedClassifierCV(encoded(search), method="isotonic", cv=2)
    voters = [
        ("a", calibrated),
        ("b", encoded(OneVsRestClassifier(make_pipeline(StandardScaler(), forest())))),
        ("c", encoded(LogisticRegression())),
    ]
    vote = ensemble.VotingClassifier(voters, voting="soft")
    model = FixedThresholdClassifier(vote, threshold=0.3).fit(X, classes(y))
    explainer = assert_same(model, X)
    restored = pickle.loads(pickle.dumps(explainer))
    close(restored.pdp("a")["a"].effect, explainer.pdp("a")["a"].effect)


@pytest.mark.parametrize(
    ("model", "why"),
    [
        (ensemble.AdaBoostRegressor(n_estimators=3), "median"),
        (ensemble.StackingRegressor([("a", lgb())], SVR(), cv=2), "not linear"),
        (ensemble.StackingRegressor([("a", lgb())], passthrough=True), "columns"),
        (ensemble.BaggingRegressor(SVR(), 2), "none of its models"),
    ],
)
def test_a_fall_to_predict_says_why(model, why):
    X, y = numbers()
    effects = es.Explainer(model.fit(X, y), X).pdp("a", grid=2)
    assert effects.engine == "predict"
    assert why in " ".join(effects.notes)


def test_parts_that_do_not_give_the_wrappers_predictions_are_not_used(monkeypatch):
    X, y = numbers()
    model = ensemble.VotingRegressor([("a", lgb()), ("b", forest("Regressor"))])
    model.fit(X, y)
    monkeypatch.setattr(type(model), "_weights_not_none", [1, 1.001])
    effects = assert_same(model, X, "predict").pdp("a", grid=2)
    assert "own predictions" in " ".join(effects.notes)


def test_the_wrapper_is_asked_about_few_rows(monkeypatch):
    X, y = numbers(2000)
    model = CalibratedClassifierCV(boosting(), cv=2).fit(X, classes(y))
    asked = []
    predict_proba = type(model).predict_proba

    def counting(self, X):
        asked.append(len(X))
        return predict_proba(self, X)

    monkeypatch.setattr(type(model), "predict_proba", counting)
    assert es.Explainer(model, X).pdp().engine == "trees"
    assert len(asked) <= 8
    assert sum(asked) < 1000
