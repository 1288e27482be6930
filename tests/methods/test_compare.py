import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import effectscope as es
from tests.known import close, normal_table


def test_methods_agree_on_an_additive_model_except_the_m_plot_under_correlation():
    X = normal_table(1500)
    X["b"] = X.a + 0.2 * X.b
    comparison = es.Explainer(lambda T: T.a + 2 * T.b - T.c, X).compare(["a", "c"])
    assert list(comparison) == ["ALE", "PDP", "M plot", "SHAP"]
    for name in ("PDP", "SHAP"):
        close(comparison[name]["a"].effect, comparison[name]["a"].x - X.a.mean(), 1e-8)
    close(comparison["ALE"]["a"].effect, comparison["PDP"]["a"].effect, 0.05)
    assert np.polyfit(comparison["M plot"]["a"].x, comparison["M plot"]["a"].effect, 1)[
        0
    ] == pytest.approx(3, abs=0.1)
    assert comparison.extrapolation["a"] > 0.4
    assert comparison.extrapolation["c"] < 0.04


def test_a_category_tied_to_a_number_extrapolates():
    X = normal_table(800).assign(n=np.arange(800) % 8)
    X["level"] = X.n.map("abcdefgh".__getitem__)
    shares = es.Explainer(lambda T: T.a, X).compare(["n", "level"]).extrapolation
    assert shares == pytest.approx({"n": 7 / 8, "level": 7 / 8}, abs=0.04)


def test_one_scale_throughout():
    X = normal_table(300)
    model = HistGradientBoostingClassifier(max_iter=5).fit(X, X.a > 0)
    assert {
        effects.provenance.unit
        for effects in es.Explainer(model, X).compare("a").values()
    } == {"log-odds"}
    assert {
        effects.scale
        for effects in es.Explainer(model, X, scale="response").compare("a").values()
    } == {"response"}


def test_overlay_holds_several_models_on_one_scale():
    X = normal_table(100)
    both = es.overlay(
        {k: es.Explainer(lambda T, k=k: k * T.a, X).pdp("a") for k in (1, 2)}
    ).to_frame()
    close(both.effect, both.x * both.model.astype(int))
    classifier = es.Explainer(
        HistGradientBoostingClassifier(max_iter=2).fit(X, X.a > 0), X
    )
    with pytest.raises(ValueError, match="log-odds and probability"):
        es.overlay({"ALE": classifier.ale(), "SHAP": classifier.dependence()})
