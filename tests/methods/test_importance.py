import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.svm import LinearSVC

import effectscope as es
from tests.known import close, normal_table

X = normal_table(600)
Y = 3 * X.a + X.b + normal_table(600, "e", 1).e
LABELS = np.where(Y > 0, "yes", "no")
THREE = pd.qcut(Y, 3, labels=list("lmh")).astype(str)


def by_feature(importance):
    return importance.to_frame().set_index("feature").importance


@pytest.mark.parametrize(
    ("model", "y", "ours", "theirs"),
    [
        (LinearRegression(), Y, None, "neg_mean_squared_error"),
        (LinearRegression(), Y, "r2", "r2"),
        (LinearRegression(), Y, r2_score, "r2"),
        (LinearRegression(), Y, mean_absolute_error, "neg_mean_absolute_error"),
        (GradientBoostingClassifier(n_estimators=10), LABELS, None, "neg_log_loss"),
        (LogisticRegression(), LABELS, "roc_auc", "roc_auc"),
        (LogisticRegression(), THREE, None, "neg_log_loss"),
        (LogisticRegression(), THREE, "accuracy", "accuracy"),
        (LinearSVC(), LABELS, None, "roc_auc"),
    ],
)
def test_permutation_agrees_with_scikit_learn(model, y, ours, theirs):
    model.fit(X, y)
    frame = (
        es.Explainer(model, X, y)
        .importance(metric=ours, repeats=15)
        .to_frame()
        .set_index("feature")
        .loc[list("abc")]
    )
    peer = permutation_importance(
        model, X, y, scoring=theirs, n_repeats=15, random_state=0
    )
    error = np.hypot(frame["std"], peer.importances_std) / np.sqrt(15)
    assert (np.abs(frame.importance - peer.importances_mean) <= 4 * error + 1e-12).all()


def test_both_engines_give_the_same_numbers_for_a_seed():
    model = RandomForestRegressor(5, random_state=0).fit(X, Y)
    trees, oracle = (
        es.Explainer(m, X, Y, seed=3).importance([("a", "c"), "b"], multipass=True)
        for m in (model, model.predict)
    )
    assert (trees.engine, oracle.engine) == ("trees", "predict")
    pd.testing.assert_frame_equal(
        trees.to_frame(), oracle.to_frame(), atol=1e-10, rtol=0
    )


def test_a_group_is_shuffled_together():
    twins = X.assign(b=X.a)
    importance = es.Explainer(lambda T: T.a - T.b + T.c, twins, twins.c).importance(
        {"twins": ["a", "b"], "c": "c"}
    )
    close(by_feature(importance)["twins"], 0)
    assert importance.top(2) == ["c", "a", "b"]


def test_later_passes_keep_the_worst_shuffled():
    ex = es.Explainer(lambda T: np.maximum(T.a, T.b), X.assign(b=X.a), X.a)
    passes, together = (
        by_feature(ex.importance(multipass=True)),
        by_feature(ex.importance(("a", "b"))),
    )
    close(passes.sum(), together.item())


def test_ale_and_shap_importance_of_a_line():
    ex = es.Explainer(lambda T: 3 * T.a - T.b, X[:100])
    part = X[:100]
    close(by_feature(ex.importance())[list("abc")], part.std(ddof=0) * [3, 1, 0])
    close(
        by_feature(ex.importance(method="shap"))[list("abc")],
        (part - part.mean()).abs().mean() * [3, 1, 0],
    )
    assert list(ex.ale(ex.importance().top(2))) == ["a", "b"]


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (
            LinearRegression().fit(X, Y),
            None,
            {"method": "permutation"},
            "needs the targets",
        ),
        (
            LinearRegression().fit(X, Y),
            Y,
            {"metric": "accuracy"},
            "is for a classifier",
        ),
        (
            LogisticRegression().fit(X, LABELS),
            LABELS,
            {"metric": "r2"},
            "is for a regressor",
        ),
        (LogisticRegression().fit(X, THREE), THREE, {"metric": "f1"}, "does not suit"),
        (
            LinearSVC().fit(X, LABELS),
            LABELS,
            {"metric": "neg_log_loss"},
            "does not suit",
        ),
        (
            LinearRegression().fit(X, Y),
            Y,
            {"metric": "roc_ac"},
            "Did you mean 'roc_auc'",
        ),
        (
            LogisticRegression().fit(X, LABELS),
            Y > 0,
            {},
            "not one of the model's classes",
        ),
        (LinearRegression().fit(X, Y), Y.where(Y > 0), {}, "missing"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(model, y, options, message):
    with pytest.raises(ValueError, match=message):
        es.Explainer(model, X, y).importance(**options)
