"""Links, labels and repeatability are learned from what a model does."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import ensemble, linear_model
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler

import effectscope as es
from tests import naive
from tests.engines.checks import assert_sums, cat, classes, close, lgb, numbers, xgb

X, y = numbers()


def assert_curve(model, predict, rows=X, tolerance=1e-6, **options):
    effects = es.Explainer(model, rows, **options).pdp("a", grid=3)
    close(effects["a"].effect, naive.pdp(predict, rows, "a", effects["a"].x), tolerance)
    return effects


def test_a_function_that_answers_differently_each_time_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="answers differently each time"):
        es.Explainer(lambda X: X["a"] + rng.normal(0, 0.01, len(X)), X)


def test_rounding_is_not_taken_for_noise():
    rng = np.random.default_rng(0)

    def threaded_sum(X):
        terms = np.outer(X["a"], np.linspace(-1, 1.1, 500)).astype(np.float32)
        return rng.permuted(terms, axis=1).cumsum(axis=1)[:, -1]

    assert_curve(threaded_sum, lambda X: 25 * X["a"], tolerance=1e-4)


def test_a_function_that_scales_by_its_batch_is_refused():
    with pytest.raises(ValueError, match="depends on the other rows"):
        es.Explainer(lambda X: X["a"] - X["a"].mean(), X.sort_values("a"))


@pytest.mark.parametrize(
    "model",
    [
        lambda X: expit(X["a"]),
        ensemble.BaggingRegressor(linear_model.PoissonRegressor(), 2).fit(X, y),
        type(
            "Clipped",
            (linear_model.Ridge,),
            {"predict": lambda self, X: X["a"].clip(0)},
        )().fit(X, y),
    ],
    ids=["function", "wrapped log link", "subclass"],
)
def test_responses_are_never_labelled_as_a_link(model):
    with pytest.raises(ValueError, match="has no link"):
        es.Explainer(model, X, scale="link")


@pytest.mark.parametrize(
    "model",
    [
        linear_model.Ridge(),
        ensemble.RandomForestRegressor(2),
        ensemble.GradientBoostingRegressor(n_estimators=2),
        ensemble.VotingRegressor([("trees", lgb()), ("line", linear_model.Ridge())]),
        make_pipeline(StandardScaler(), xgb()),
        cat(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_identity_link_is_the_prediction(model):
    assert_curve(model.fit(X, y), model.predict, tolerance=1e-5, scale="link")


@pytest.mark.parametrize(
    ("options", "unit", "shap_scale"),
    [
        ({"func": np.log, "inverse_func": np.exp}, "log prediction", "link"),
        ({"transformer": PowerTransformer()}, "transformed prediction", "link"),
        ({"transformer": StandardScaler()}, "transformed prediction", "response"),
    ],
)
def test_a_transformed_target_has_its_transformer_as_link(options, unit, shap_scale):
    model = TransformedTargetRegressor(linear_model.Ridge(), **options).fit(X, y)
    assert (
        assert_curve(model, model.regressor_.predict, scale="link").provenance.unit
        == unit
    )
    assert_curve(model, model.predict)
    assert es.Explainer(model, X).shap(X[:2], background=X[:5]).scale == shap_scale


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_a_poisson_network_has_a_log_link():
    model = MLPRegressor(loss="poisson", hidden_layer_sizes=[4], max_iter=3).fit(X, y)
    assert_curve(model, lambda X: np.log(model.predict(X)), scale="link")


def test_saturated_probabilities_are_no_proof_of_a_link():
    rows = 1e3 * X[X["a"].abs() > 0.5]
    model = linear_model.SGDClassifier(loss="modified_huber", random_state=0).fit(
        rows, rows["a"] > 0
    )
    assert (
        es.Explainer(model, rows, scale="link").pdp("a").provenance.unit
        == "decision function"
    )


@pytest.mark.parametrize(
    ("inner", "unit"),
    [
        (linear_model.LogisticRegression(), "log-odds"),
        (
            ensemble.BaggingClassifier(
                linear_model.LogisticRegression(), 3, max_samples=30, random_state=0
            ),
            "decision function",
        ),
    ],
)
def test_a_decision_function_is_a_link_only_if_it_gives_the_probabilities(inner, unit):
    model = FixedThresholdClassifier(inner, threshold=0.1).fit(X, classes(y))
    assert (
        assert_curve(model, model.decision_function, scale="link").provenance.unit
        == unit
    )


@pytest.mark.parametrize("count", [2, 3])
def test_classes_that_contradict_predict_are_refused(count):
    inner = linear_model.LogisticRegression().fit(X, classes(y, count))

    class Wrapper:
        classes_ = inner.classes_[::-1]
        predict = staticmethod(inner.predict)
        predict_proba = staticmethod(inner.predict_proba)

    with pytest.raises(ValueError, match="not in the order"):
        es.Explainer(Wrapper(), X)


def test_a_chain_names_each_target():
    model = ClassifierChain(linear_model.LogisticRegression()).fit(
        X, np.c_[classes(y), classes(X["a"])]
    )
    assert es.Explainer(model, X).pdp("a").outputs == ["y0=1", "y1=1"]


def test_catboost_with_text_features():
    rows = X.assign(note=np.where(classes(y), "a good day", "a bad day"))
    model = cat("Classifier", text_features=["note"]).fit(rows, classes(y))
    effects = assert_curve(model, lambda X: model.predict_proba(X)[:, 1], rows)
    assert "text" in effects.notes[0]


@pytest.mark.parametrize(
    ("kind", "loss", "count", "response"),
    [
        ("Regressor", "RMSE", 9, "RawFormulaVal"),
        ("Regressor", "Poisson", 9, "Exponent"),
        ("Classifier", "Logloss", 2, "Probability"),
        ("Classifier", "MultiClass", 3, "Probability"),
    ],
)
def test_a_sum_of_catboost_models(kind, loss, count, response):
    parts = [cat(kind, loss_function=loss, l2_leaf_reg=penalty) for penalty in (1, 9)]
    catboost = pytest.importorskip("catboost")
    model = catboost.sum_models(
        [part.fit(X, classes(y, count)) for part in parts], [0.5, 0.5]
    )

    def predict(X):
        answer = model.predict(X, prediction_type=response)
        return answer[:, 1] if count == 2 else answer

    assert assert_curve(model, predict).engine == "trees"
    assert_sums(es.Explainer(model, X, scale="link").shap(X[:3]), model.predict(X[:3]))


def test_the_file_of_a_focal_loss_classifier_gives_probabilities_and_log_odds(tmp_path):
    model = cat("Classifier", loss_function="Focal:focal_alpha=0.3;focal_gamma=2").fit(
        X, classes(y)
    )
    model.save_model(path := str(tmp_path / "model.cbm"))
    loaded = pytest.importorskip("catboost").CatBoost().load_model(path)
    assert (
        assert_curve(loaded, lambda X: model.predict_proba(X)[:, 1]).engine == "trees"
    )
    assert_sums(
        es.Explainer(loaded, X).shap(X[:3]),
        logit(model.predict_proba(X[:3])[:, 1]),
        1e-7,
    )


def test_the_file_of_an_early_stopped_regressor_uses_its_best_rounds(tmp_path):
    model = xgb(early_stopping_rounds=3).fit(
        X, y, eval_set=[(X, y[::-1])], verbose=False
    )
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    model.save_model(path := tmp_path / "model.json")
    loaded = type(model)()
    loaded.load_model(path)
    assert assert_curve(loaded, model.predict, tolerance=1e-5).engine == "trees"


def test_a_regressor_of_raw_logits_gives_its_own_predictions():
    model = xgb(objective="binary:logitraw").fit(X, classes(y))
    assert_curve(model, model.predict, tolerance=1e-5)
