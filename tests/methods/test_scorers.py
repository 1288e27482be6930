"""A scorer means what it means in scikit-learn.

The oracle calls the scorer on the model itself, with the very shuffles that we use.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import (
    GradientBoostingClassifier,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import check_scoring, get_scorer_names, make_scorer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import effectscope as es
from effectscope.report.fit import fit_of_study
from tests.known import normal_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = 150
X = normal_table(ROWS).set_axis(np.arange(ROWS)[::-1] * 3)
Y = 2 * X.a + X.b + np.random.default_rng(5).normal(size=ROWS)
BINARY = (Y > 1).astype(int)
CHURN = BINARY.map({1: "churn", 0: "stay"})
THREE = pd.qcut(Y, 3, labels=list("lmh")).astype(str)
TAGS = np.column_stack([Y > 0, X.b > 0, X.c > 0.5]).astype(int)
WEIGHTS = np.exp(X.a.to_numpy())


def forest():
    """Its few, deep trees tie many rows, some of them at one half."""
    return RandomForestClassifier(10, random_state=0)


def shuffle():
    """Our first shuffle, as a scorer sees it."""
    seen = []

    def spy(model, table, y):
        seen.append(table.row.to_numpy(int))
        return 0

    rows = pd.DataFrame({"row": np.arange(ROWS, dtype=float)})
    es.Explainer(lambda T: T.row, rows, rows.row).importance(metric=spy, repeats=1)
    return seen[-1]


ORDER = shuffle()


def by_loop(model, y, scoring, **options):
    scorer = check_scoring(model, scoring)
    tables = [X.assign(**{name: X[name].to_numpy()[ORDER]}) for name in X]
    after = np.array([scorer(model, table, y, **options) for table in tables])
    return scorer(model, X, y, **options) - after


def values(importance):
    return importance.to_frame().set_index("feature").importance[X.columns].to_numpy()


def ours(model, y, metric, **options):
    explainer = es.Explainer(model, X, y, **options)
    return values(explainer.importance(metric=metric, repeats=1))


def assert_as_scikit_learn(model, y, scorer, **options):
    expected = by_loop(model, y, scorer)
    assert expected.any()
    np.testing.assert_allclose(ours(model, y, scorer, **options), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (forest(), BINARY + 1),
        (GradientBoostingClassifier(n_estimators=4), THREE),
        (forest(), TAGS),
        (RandomForestRegressor(3, random_state=0), np.exp(np.c_[Y, X.b] / 4)),
    ],
    ids=["labels 1 and 2", "three classes", "multilabel", "two outputs"],
)
def test_every_named_scorer_that_scikit_learn_takes(model, y):
    explainer = es.Explainer(model.fit(X, y), X, y)
    taken = 0
    for name in get_scorer_names():
        try:
            expected = by_loop(model, y, name)
        except AttributeError, TypeError, ValueError:
            continue
        found = values(explainer.importance(metric=name, repeats=1))
        np.testing.assert_allclose(found, expected, atol=1e-8, err_msg=name)
        taken += 1
    assert taken >= 10


def cost(y, predicted):
    return 5 * np.mean((y == "churn") & (predicted == "stay")) + np.mean(y != predicted)


def mean_of_churners(y, score, pos_label="churn"):
    return score[y == pos_label].mean()


@pytest.mark.parametrize("output", [None, "churn"])
@pytest.mark.parametrize(
    "scorer",
    [
        make_scorer(metrics.recall_score, pos_label="churn"),
        make_scorer(metrics.fbeta_score, beta=2, pos_label="stay"),
        make_scorer(cost, greater_is_better=False),
        make_scorer(mean_of_churners, response_method="predict_proba"),
        make_scorer(mean_of_churners, response_method="decision_function"),
        make_scorer(mean_of_churners, response_method=["predict_log_proba"]),
        lambda model, T, y: np.mean((model.predict(T) == y) * T.c.abs()),
    ],
)
def test_a_scorer_sees_the_users_labels(scorer, output):
    model = GradientBoostingClassifier(n_estimators=8, max_depth=2).fit(X, CHURN)
    assert_as_scikit_learn(model, CHURN, scorer, output=output)


@pytest.mark.parametrize("label", [1, 2])
def test_pos_label_is_a_label_and_not_a_place(label):
    model = LogisticRegression().fit(X, BINARY + 1)
    scorer = make_scorer(metrics.recall_score, pos_label=label)
    assert_as_scikit_learn(model, BINARY + 1, scorer)


@pytest.mark.parametrize("piped", [False, True])
def test_a_wrapper_keeps_its_own_threshold(piped):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.08)
    if piped:
        model = make_pipeline(StandardScaler(), model)
    assert_as_scikit_learn(model.fit(X, BINARY), BINARY, "recall")


def test_a_threshold_that_no_unshuffled_row_reveals():
    catboost = pytest.importorskip("catboost")
    options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostClassifier(30, 0.5, **options).fit(X, BINARY)
    chances = model.predict_proba(X)[:, 1]
    model.set_probability_threshold(chances[chances > 0.5].min() - 1e-3)
    assert (model.predict(X) == (chances > 0.5)).all()
    assert_as_scikit_learn(model, BINARY, "accuracy")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("model", "y", "scorer"),
    [
        (SVC(probability=True, random_state=0), BINARY, "f1"),
        (SVC(probability=True, random_state=0), THREE, "top_k_accuracy"),
        (RidgeClassifier(), THREE, "f1_macro"),
        (LogisticRegression(), BINARY * 10, "neg_mean_absolute_error"),
        (LinearRegression(), BINARY, make_scorer(metrics.roc_auc_score)),
        (OneVsRestClassifier(LogisticRegression()), TAGS, "f1_samples"),
        (ClassifierChain(LogisticRegression()), TAGS, "accuracy"),
        (IsolationForest(n_estimators=5, random_state=0), 1 - 2 * BINARY, "f1"),
    ],
)
def test_the_scorer_gets_the_models_own_response(model, y, scorer):
    assert_as_scikit_learn(model.fit(X, y), y, scorer)


def test_labels_that_the_model_never_saw_count_as_misses():
    y = THREE.mask(X.c > 1, "new")
    assert_as_scikit_learn(forest().fit(X, THREE), y, "accuracy")


def test_a_scorer_gets_the_search_itself_and_y_with_its_index():
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring="recall", cv=2)
    search.fit(X, BINARY)
    assert_as_scikit_learn(search, BINARY, lambda model, T, y: model.score(T, y))

    def money(y, predicted):
        return X.c.loc[y.index][y == predicted].sum()

    assert_as_scikit_learn(search, BINARY, make_scorer(money))
    assert_as_scikit_learn(
        search, BINARY, lambda m, T, y: money(y[T.index], m.predict(T))
    )


def test_a_scorer_may_need_no_targets():
    model = GaussianMixture(2, random_state=0).fit(X)
    assert_as_scikit_learn(model, None, lambda model, T, y=None: model.score(T))


def test_weights_weigh_the_score_and_not_the_shuffle():
    model = LinearRegression().fit(X, Y)
    explainer = es.Explainer(model, X, Y, weights=WEIGHTS)
    found = values(explainer.importance(metric="r2", repeats=1))
    np.testing.assert_allclose(found, by_loop(model, Y, "r2", sample_weight=WEIGHTS))

    many = values(explainer.importance(metric="r2", repeats=40))
    options = {"sample_weight": WEIGHTS, "n_repeats": 40, "random_state": 0}
    peer = permutation_importance(model, X, Y, **options)
    assert (abs(many - peer.importances_mean) < peer.importances_std).all()


def test_among_several_only_those_that_take_weights_get_them():
    model = LinearRegression().fit(X, Y)
    explainer = es.Explainer(model, X, Y, weights=WEIGHTS)
    worst = explainer.importance(metric=["r2", "neg_max_error"], repeats=1)
    expected = by_loop(model, Y, "neg_max_error")
    np.testing.assert_allclose(values(worst["neg_max_error"]), expected)
    assert "unweighted" in worst["neg_max_error"].notes[-1]
    with pytest.raises(ValueError, match="sample_weight"):
        explainer.importance(metric="neg_max_error")


@pytest.mark.parametrize("multipass", [False, True])
@pytest.mark.parametrize(
    "several",
    [
        ["f1", "roc_auc"],
        {"f1": make_scorer(metrics.f1_score), "roc_auc": "roc_auc"},
        check_scoring(scoring=["f1", "roc_auc"]),
    ],
)
def test_several_scorers_give_a_result_each(several, multipass):
    explainer = es.Explainer(LogisticRegression().fit(X, BINARY), X, BINARY)
    options = {"repeats": 2, "multipass": multipass}
    results = explainer.importance(metric=several, **options)
    assert set(results) == {"f1", "roc_auc"}
    for name, result in results.items():
        alone = explainer.importance(metric=name, **options)
        pd.testing.assert_frame_equal(result.to_frame(), alone.to_frame())
        assert result.measure.startswith(f"fall in {name.replace('_', ' ')}")


@pytest.mark.parametrize("scorer", ["accuracy", "roc_auc", "neg_log_loss"])
def test_trees_are_not_asked_about_whole_shuffled_tables(scorer, monkeypatch):
    model = GradientBoostingClassifier(n_estimators=8).fit(X, BINARY)
    explainer = es.Explainer(model, X, BINARY)
    asked = []
    raw = model._raw_predict
    monkeypatch.setattr(
        type(model), "_raw_predict", lambda _, T: asked.append(len(T)) or raw(T)
    )
    explainer.importance(metric=scorer, repeats=10)
    assert asked.count(ROWS) == 1


@pytest.mark.parametrize(("y", "label"), [(CHURN, "stay"), (THREE, "m")])
def test_a_two_class_scorer_that_cannot_place_the_labels_takes_the_output(y, label):
    model = LogisticRegression().fit(X, y)
    result = es.Explainer(model, X, y, output=label).importance(metric="f1", repeats=1)
    scorer = make_scorer(
        metrics.f1_score, labels=[label], average="macro", pos_label=None
    )
    np.testing.assert_allclose(values(result), by_loop(model, y, scorer))
    assert f"class {label} against the rest" in result.notes[-1]


def test_a_chosen_target_is_scored_alone():
    y = np.c_[Y, X.c + Y]
    model = LinearRegression().fit(X, y)
    expected = by_loop(LinearRegression().fit(X, y[:, 1]), y[:, 1], "r2")
    np.testing.assert_allclose(ours(model, y, "r2", output=1), expected)

    model = OneVsRestClassifier(LogisticRegression()).fit(X, TAGS)
    expected = by_loop(model.estimators_[1], TAGS[:, 1], "f1")
    np.testing.assert_allclose(ours(model, TAGS, "f1", output=1), expected)


def test_the_default_loss_of_a_multilabel_forest_is_its_labels_mean_log_loss():
    def scorer(model, T, y):
        pairs = zip(y.T, model.predict_proba(T), strict=True)
        return -np.mean([metrics.log_loss(*pair) for pair in pairs])

    model = forest().set_params(min_samples_leaf=10).fit(X, TAGS)
    np.testing.assert_allclose(ours(model, TAGS, None), by_loop(model, TAGS, scorer))


@pytest.mark.parametrize("scorer", ["recall", "roc_auc", "neg_log_loss"])
def test_a_booster_or_a_function_is_scored_as_its_classifier(scorer):
    lightgbm = pytest.importorskip("lightgbm")
    # Without a penalty, pure leaves differ in their last bit alone, which AUC ranks.
    options = {"n_estimators": 8, "reg_lambda": 1, "verbose": -1, "n_jobs": 1}
    model = lightgbm.LGBMClassifier(**options).fit(X, BINARY)
    expected = by_loop(model, BINARY, scorer)
    for form in (model, model.booster_, lambda T: model.predict_proba(T)[:, 1]):
        np.testing.assert_allclose(ours(form, BINARY, scorer), expected, atol=1e-9)


def test_a_function_of_y_and_the_prediction_is_still_a_loss():
    def loss(y, prediction, power=2):
        return np.mean(abs(y - prediction) ** power)

    model = LogisticRegression().fit(X, BINARY)
    expected = by_loop(model, BINARY, "neg_brier_score")
    np.testing.assert_allclose(ours(model, BINARY, loss), expected)


def test_the_reports_accuracy_is_that_of_the_models_own_predict():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.08).fit(
        X, BINARY
    )
    fit = fit_of_study(es.Explainer(model, X, BINARY)._study(), held_out=False)
    assert fit.scores["accuracy"] == pytest.approx(model.score(X, BINARY))


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ([], "empty"),
        ([make_scorer(cost)], "need names"),
        (make_scorer(metrics.recall_score, pos_label="gone"), "not a valid label"),
    ],
)
def test_a_metric_that_scikit_learn_refuses_is_refused(metric, message):
    with pytest.raises(ValueError, match=message):
        ours(LogisticRegression().fit(X, CHURN), CHURN, metric)
