import numpy as np
import pytest
from sklearn import ensemble, linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import effectscope as es
from tests import naive
from tests.engines.checks import (
    assert_read,
    assert_sums,
    cat,
    classes,
    close,
    lgb,
    numbers,
    response_of,
    xgb,
)

LOGISTIC = linear_model.LogisticRegression()
# In this file, these wrappers hold trees.
OF_TREES = (
    CalibratedClassifierCV,
    TransformedTargetRegressor,
    ensemble.AdaBoostClassifier,
    ensemble.BaggingRegressor,
    ensemble.StackingClassifier,
    ensemble.StackingRegressor,
)


def name_of(model):
    return type(model).__name__


def assert_asked(model, X, response, margin, unit):
    explainer = es.Explainer(model, X)
    effects, attributions = (
        explainer.pdp("a", grid=3),
        explainer.shap(X[:3], background=X[:10]),
    )
    assert attributions.provenance.unit == unit
    assert effects.engine == ("trees" if isinstance(model, OF_TREES) else "predict")
    close(effects["a"].effect, naive.pdp(response, X, "a", effects["a"].x))
    assert_sums(attributions, margin(X[:3]))
    return effects


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    "model",
    [
        linear_model.Ridge(),
        svm.SVR(),
        KNeighborsRegressor(),
        PLSRegression(),
        MLPRegressor(hidden_layer_sizes=[4], max_iter=5),
        ensemble.AdaBoostRegressor(n_estimators=3),
        ensemble.BaggingRegressor(n_estimators=3),
        ensemble.StackingRegressor(
            [("trees", lgb()), ("line", linear_model.Ridge())], cv=2
        ),
    ],
    ids=name_of,
)
def test_regressors(model):
    X, y = numbers()
    assert_asked(model.fit(X, y), X, model.predict, model.predict, "prediction")


@pytest.mark.parametrize(
    "model",
    [
        linear_model.PoissonRegressor(),
        linear_model.GammaRegressor(),
        TransformedTargetRegressor(lgb(), func=np.log, inverse_func=np.exp),
    ],
    ids=name_of,
)
def test_log_links(model):
    X, y = numbers()
    assert_asked(
        model.fit(X, y),
        X,
        model.predict,
        lambda X: np.log(model.predict(X)),
        "log prediction",
    )


@pytest.mark.parametrize(("count", "unit"), [(2, "log-odds"), (3, "margin")])
@pytest.mark.parametrize("model", [LOGISTIC, LinearDiscriminantAnalysis()], ids=name_of)
def test_classifiers_with_a_link(model, count, unit):
    X, y = numbers()
    assert_asked(
        model.fit(X, classes(y, count)),
        X,
        response_of(model),
        model.decision_function,
        unit,
    )


@pytest.mark.parametrize(
    "model",
    [
        GaussianNB(),
        CalibratedClassifierCV(lgb("Classifier"), cv=2),
        ensemble.VotingClassifier(
            [("bayes", GaussianNB()), ("line", LOGISTIC)], voting="soft"
        ),
    ],
    ids=name_of,
)
def test_classifiers_with_probabilities(model):
    X, y = numbers()
    assert_asked(
        model.fit(X, classes(y)),
        X,
        response_of(model),
        response_of(model),
        "probability",
    )


@pytest.mark.parametrize(
    "model",
    [
        ensemble.AdaBoostClassifier(n_estimators=3),
        ensemble.StackingClassifier(
            [("trees", lgb("Classifier")), ("line", LOGISTIC)], cv=2
        ),
        OneVsRestClassifier(LOGISTIC),
        FixedThresholdClassifier(LOGISTIC, threshold=0.2),
    ],
    ids=name_of,
)
def test_wrappers_whose_decision_function_is_their_log_odds(model):
    X, y = numbers()
    assert_asked(
        model.fit(X, classes(y)),
        X,
        response_of(model),
        model.decision_function,
        "log-odds",
    )


def test_several_targets():
    X, y = numbers()
    model = MultiOutputClassifier(LOGISTIC).fit(
        X, np.c_[classes(y), classes(X["a"], 3)]
    )
    assert (
        len(
            assert_asked(
                model, X, response_of(model), response_of(model), "probability"
            ).outputs
        )
        == 5
    )


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    "model",
    [svm.SVC(), svm.LinearSVC(), linear_model.RidgeClassifier(), svm.OneClassSVM()],
    ids=name_of,
)
def test_without_probabilities_the_decision_function_serves_and_says_so(model, count):
    X, y = numbers()
    decide = model.fit(X, classes(y, count)).decision_function
    effects = assert_asked(model, X, decide, decide, "decision function")
    assert effects.scale == "link"
    assert "decision function" in effects.notes[0]
    with pytest.raises(ValueError, match="gives no probabilities"):
        es.Explainer(model, X, scale="response")


@pytest.mark.parametrize(
    "model",
    [
        ensemble.VotingClassifier([("line", LOGISTIC)]),
        OutputCodeClassifier(LOGISTIC),
        svm.SVC(decision_function_shape="ovo"),
        KMeans(2),
    ],
    ids=name_of,
)
def test_labels_are_never_explained(model):
    X, y = numbers()
    with pytest.raises(TypeError, match="gives only labels"):
        es.Explainer(model.fit(X, classes(y, 3)), X)


def test_a_frozen_tree_model_is_read():
    X, y = numbers()
    model = lgb().fit(X, y)
    assert_read(FrozenEstimator(model), X, model.predict)


@pytest.mark.parametrize(
    "model",
    [
        linear_model.Ridge(),
        ensemble.RandomForestClassifier(),
        ensemble.HistGradientBoostingRegressor(),
        type("Subclass", (ensemble.HistGradientBoostingClassifier,), {})(),
        make_pipeline(StandardScaler(), svm.SVC()),
        GridSearchCV(LOGISTIC, {"C": [1]}),
        xgb(),
        lgb("Classifier"),
        cat(),
    ],
    ids=name_of,
)
def test_unfitted_models(model):
    with pytest.raises(NotFittedError, match="is not fitted"):
        es.Explainer(model, numbers()[0])


def test_things_that_are_no_model():
    X, y = numbers()
    with pytest.raises(TypeError, match="Pass a fitted instance"):
        es.Explainer(linear_model.Ridge, X)
    with pytest.raises(TypeError, match="not StandardScaler"):
        es.Explainer(StandardScaler().fit(X), X)
    with pytest.raises(ValueError, match="refit=False"):
        es.Explainer(
            GridSearchCV(linear_model.Ridge(), {"alpha": [1]}, refit=False).fit(X, y), X
        )
