"""Curves relative to a reference, ratios, and overlays that share a reference."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import effectscope as es


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(30, 80, 301),
            "ward": rng.choice(list("abc"), 301, p=[0.2, 0.6, 0.2]),
        }
    )
    y = rng.random(301) < 1 / (1 + np.exp((55 - X["age"]) / 10))
    return X, y.astype(int)


@pytest.mark.parametrize("method", ["ale", "pdp"])
@pytest.mark.parametrize(
    ("family", "unit"), [("Binomial", "odds ratio"), ("Poisson", "rate ratio")]
)
def test_ratios_are_a_glms_own_coefficients(cohort, method, family, unit):
    sm = pytest.importorskip("statsmodels.api")
    X, y = cohort
    family = getattr(sm.families, family)()
    glm = sm.GLM.from_formula("y ~ age + ward", X.assign(y=y), family=family).fit()
    curves = getattr(es.Explainer(glm, X, scale="link"), method)()
    ratios = curves.relative_to({"age": 60.5, "ward": "a"}, ratio=True)

    age = ratios["age"]
    assert_allclose(age.effect, np.exp(glm.params["age"] * (age.x - 60.5)))
    assert age.effect[age.x == 60.5] == 1
    wards = pd.Series(ratios["ward"].effect, ratios["ward"].x).sort_index()
    assert_allclose(wards, np.exp([0, *glm.params[["ward[T.b]", "ward[T.c]"]]]))
    assert ratios.provenance.unit == unit
    assert_allclose(ratios.thresholds()["threshold"], 60.5)

    axes = pickle.loads(pickle.dumps(ratios)).plot().axes[0]
    assert axes.get_yscale() == "log"
    assert unit in axes.get_ylabel().replace("\n", " ")


def test_the_datas_curves_give_ratios_too(cohort):
    X, y = cohort
    X = X[["age"]]
    model = LogisticRegression().fit(X, y)
    curves = es.Explainer(model, X, train=(X, y), n_jobs=1).evidence().curves
    ratios = curves.relative_to({"age": 55}, ratio=True)["age"]
    truth = np.exp((ratios.x - 55) / 10)
    assert ((ratios.lower <= truth) & (truth <= ratios.upper)).all()
    assert ratios.upper[0] < 1 < ratios.lower[-1]


def test_defaults_are_the_median_and_the_commonest_level(cohort):
    X, _ = cohort
    relative = es.Explainer(lambda X: X["age"], X).ale().relative_to({})
    assert relative.references == {"age": X["age"].median(), "ward": "b"}


def test_the_band_is_made_from_each_replicates_own_contrast():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.choice([0, 1, 2, np.nan], 2000)})
    X["size"] = rng.normal(size=2000)
    ex = es.Explainer(lambda X: (100 + X["dose"].fillna(3)) * X["size"], X)
    relative = ex.pdp("dose", bands=es.Bootstrap(1000)).relative_to({"dose": 0})
    frame = relative.to_frame()
    widths = 2 * 1.96 * X["size"].sem() * np.arange(4)
    assert_allclose(frame["upper"] - frame["lower"], widths, rtol=0.1)


def test_dates_and_single_rows_lines_take_a_reference():
    X = pd.DataFrame(
        {"day": pd.date_range("2020-01-01", periods=5, freq="2D", tz="CET")}
    )
    ex = es.Explainer(lambda X: X["day"].dt.day, X)
    curve = ex.ice().relative_to({"day": "2020-01-04"})["day"]
    assert_allclose(curve.effect, [-3, -1, 0, 1, 3, 5])
    assert_allclose(curve.lines, np.tile(curve.effect, (5, 1)))


def test_an_m_plots_ratios_are_unadjusted(cohort):
    ex = es.Explainer(lambda X: X["age"], cohort[0], link="log", scale="link")
    ratios = ex.marginal().relative_to({}, ratio=True)
    assert ratios.provenance.unit == "unadjusted rate ratio"


def test_an_overlay_of_other_rows_can_share_a_reference(cohort):
    X, _ = cohort
    parts = {"young": X[X["age"] < 65], "old": X[X["age"] > 45]}
    results = {
        name: es.Explainer(lambda X: X["age"], rows).ale("age")
        for name, rows in parts.items()
    }
    assert "own zero" in es.overlay(results).notes[-1]
    median = pd.concat(parts)["age"].median()
    for shared in es.overlay(results, reference={}).values():
        assert_allclose(shared["age"].effect, shared["age"].x - median)


def test_an_overlay_names_classes_that_differ(cohort):
    X, y = cohort
    model = LogisticRegression().fit(X[["age"]], y)
    results = {
        name: es.Explainer(model, X, output=output).ale()
        for output, name in enumerate("AB")
    }
    overlay = es.overlay(results)
    assert set(overlay.to_frame()["output"]) == {0, 1}
    figure = overlay.plot()
    texts = {
        text.get_text() for text in figure.findobj(lambda a: hasattr(a, "get_text"))
    }
    assert {"A (class 0)", "B (class 1)"} <= texts


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda ex: ex.ale().relative_to({}, ratio=True), 'scale="link"'),
        (lambda ex: ex.dependence().relative_to({}), "SHAP curve"),
        (lambda ex: ex.ale().relative_to({"age": 99}), "runs from 30 to 79"),
        (lambda ex: ex.ale().relative_to({"age": np.nan}), "outside the curve"),
        (lambda ex: ex.ale().relative_to({"age": "old"}), "must be a number"),
        (lambda ex: ex.ale().relative_to({"ward": "z"}), "not a level"),
        (lambda ex: ex.ale().relative_to({"aeg": 50}), "Did you mean 'age'"),
        (lambda ex: ex.ale().relative_to(50), "must be a dict"),
        (lambda ex: ex.pdp(("age", "ward")).relative_to({}), "not pairs"),
    ],
)
def test_bad_references_are_refused(cohort, ask, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ask(es.Explainer(lambda X: X["age"], cohort[0]))
