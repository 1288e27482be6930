"""A formula's features are the columns that it reads."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from scipy.special import logit

import effectscope as es
from tests import naive
from tests.engines.checks import assert_curves, close

pytestmark = pytest.mark.filterwarnings("ignore")

rng = np.random.default_rng(0)
NUMBERS = ["a", "b", "body mass", "mass", "log", "df"]
FRAME = pd.DataFrame(rng.uniform(1, 2, (90, len(NUMBERS))), columns=NUMBERS)
FRAME["city"] = rng.choice(["a", "Lima"], 90)
FRAME["y"] = rng.poisson(FRAME["a"] * FRAME["b"])


@pytest.fixture(params=["patsy", "formulaic"])
def engine(request, monkeypatch):
    pytest.importorskip(request.param)
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", request.param)


def features(model, X=FRAME):
    return list(es.Explainer(model, X).pdp(grid=2))


@pytest.mark.parametrize(
    ("terms", "read"),
    [
        ("b + a", ["a", "b"]),
        ("np.log(a):b", ["a", "b"]),
        ("bs(b, df=4)", ["b"]),
        ("Q('body mass')", ["body mass"]),
        ("b + C(city, levels=['a', 'Lima'])", ["b", "city"]),
    ],
)
def test_other_columns_are_no_features_and_may_be_absent(engine, terms, read):
    results = smf.ols(f"y ~ {terms}", FRAME).fit()
    assert features(results) == read
    assert features(results, FRAME[read]) == read
    curve = es.Explainer(results, FRAME).pdp(read[0], grid=3)[read[0]]
    close(curve.effect, naive.pdp(results.predict, FRAME, read[0], curve.x))


def test_other_columns_are_treated_as_for_any_model_that_records_names():
    results = smf.ols("y ~ a + b", FRAME).fit()
    explainer = es.Explainer(results, FRAME)
    assert len(explainer.ale("a", by="city").curves) == 2
    with pytest.raises(ValueError, match="was not fitted on it"):
        explainer.ale("mass")
    with pytest.raises(ValueError, match="lacks columns that the model needs: 'b'"):
        es.Explainer(results, FRAME[["a"]])


def test_a_saved_model_and_one_fitted_with_gaps_know_their_columns():
    gappy = FRAME.assign(a=FRAME["a"].shift())
    results = smf.ols("y ~ a + b", gappy).fit()
    assert features(pickle.loads(pickle.dumps(results))) == ["a", "b"]


def test_a_list_of_formulas_has_the_columns_of_all():
    models = [smf.ols(f"y ~ {terms}", FRAME).fit() for terms in ("a", "b + city")]
    assert features(models) == ["a", "b", "city"]


def test_smoothed_and_inflating_columns_are_features_too():
    splines = sm.gam.BSplines(FRAME[["a"]], df=[4], degree=[3])
    gam = sm.GLMGam.from_formula("y ~ b", FRAME, smoother=splines).fit()
    assert features(gam) == ["a", "b"]
    inflated = sm.ZeroInflatedPoisson.from_formula(
        "y ~ np.log(a)", FRAME, exog_infl=FRAME[["a", "mass"]]
    )
    assert features(inflated.fit(disp=0)) == ["a", "mass"]


def test_a_variable_from_outside_the_frame_may_be_a_column_of_x():
    outside = FRAME["b"]
    results = smf.ols("y ~ a + outside", FRAME).fit()
    X = FRAME[["a"]].assign(outside=outside)
    curve = es.Explainer(results, X).pdp("outside", grid=3)["outside"]
    close(curve.effect, naive.pdp(results.predict, X, "outside", curve.x))


def test_refits_of_a_formula_find_the_names_in_the_users_script():
    script = {"__name__": "__main__", "smf": smf, "root": np.sqrt}
    exec("fit = lambda X, y, w: smf.ols('y ~ root(a)', X.assign(y=y)).fit()", script)
    fit = script["fit"]
    model = fit(FRAME, FRAME["y"], None)

    def replicates(n_jobs):
        options = {"train": (FRAME, FRAME["y"]), "fit": fit, "n_jobs": n_jobs}
        explainer = es.Explainer(model, FRAME, **options)
        return explainer.ale(bands=es.Bootstrap(4, refit=True))["a"].replicates

    close(replicates(2), replicates(1))


TERMS = "np.log(a) + I(a**2) + bs(b, df=4) + city"
ROWS = FRAME.assign(high=np.where(FRAME["y"] > 2, "yes", "no"))
FITS = {
    "ols": lambda: smf.ols(f"y ~ {TERMS}", ROWS).fit(),
    "poisson": lambda: smf.poisson(f"y ~ {TERMS}", ROWS).fit(disp=0),
    "negative binomial": lambda: smf.negativebinomial(f"y ~ {TERMS}", ROWS).fit(disp=0),
    "mixed": lambda: smf.mixedlm(f"y ~ {TERMS}", ROWS, groups=ROWS.index % 9).fit(),
    "binomial": lambda: smf.glm(
        f"high ~ {TERMS}", ROWS, family=sm.families.Binomial()
    ).fit(),
}


@pytest.mark.parametrize("name", FITS)
def test_a_formula_is_explained_by_its_coefficients(name, engine):
    model = FITS[name]()
    X = ROWS[["a", "b", "city"]]
    is_binomial = name == "binomial"  # statsmodels gives the chance of "no"

    def response(rows):
        return 1 - model.predict(rows) if is_binomial else model.predict(rows)

    explainer = assert_curves(model, X, response, "predict")
    assert not explainer._study().engine.calls_model

    link = {"ols": np.asarray, "mixed": np.asarray, "binomial": logit}.get(name, np.log)
    worth = naive.interventional_worth(lambda rows: link(response(rows)), X[:3], X)
    found = explainer.shap(X[:3])
    assert not found.notes
    close(found.values, naive.shapley(worth, 3), 1e-7)


def test_only_the_features_of_an_interaction_are_said_to_be_slow(engine):
    model = smf.ols("y ~ a * city + b", FRAME).fit()
    explainer = assert_curves(model, FRAME[["a", "b", "city"]], engine="predict")
    (note,) = explainer.pdp().notes
    assert note.startswith("The formula's terms mix 'a' and 'city',")


@pytest.mark.parametrize("point", [0, -1])
def test_a_grid_point_at_which_a_term_is_undefined_is_refused(engine, point):
    explainer = es.Explainer(smf.ols("y ~ np.log(a) + b", FRAME).fit(), FRAME)
    with pytest.raises(ValueError, match="formula's terms are NaN or infinite"):
        explainer.pdp("a", grid={"a": [point, 1]})


def test_shap_values_are_given_for_a_level_that_the_explainers_rows_lack(engine):
    model = smf.ols("y ~ a + city + I(b > 1.9)", FRAME).fit()
    X = FRAME[["a", "b", "city"]]
    is_usual = (X["city"] == "Lima") & (X["b"] < 1.9)
    usual = X[is_usual]
    others = X[~is_usual].nlargest(12, "b")
    worth = naive.interventional_worth(model.predict, others, usual)
    close(es.Explainer(model, usual).shap(others).values, naive.shapley(worth, 3))


def test_a_term_of_three_features_is_known_though_no_row_shows_it(engine):
    terms = "I(1.0 * (a > 1.5) * (b > 1.5) * (mass > 1.5)) + df"
    model = smf.ols(f"y ~ {terms}", FRAME).fit()
    X = FRAME[["a", "b", "mass", "df"]].clip(upper=1.4)
    X.iloc[0, 1:3] = 2
    curve = es.Explainer(model, X).pdp("a", grid={"a": [1, 2]})["a"]
    close(curve.effect, naive.pdp(model.predict, X, "a", [1, 2]))


def test_a_formula_that_has_to_be_called_raises_no_alarm():
    truncated = sm.TruncatedLFPoisson.from_formula("I(y + 1) ~ a + b", FRAME)
    for model in (truncated.fit(disp=0), smf.ols("y ~ a * b", FRAME).fit()):
        explainer = assert_curves(model, FRAME[["a", "b"]], engine="predict")
        assert not explainer.pdp().notes


def test_a_term_that_depends_on_the_other_rows_is_refused(engine):
    model = smf.ols("I(y + 100) ~ I(a - a.mean()) + b", FRAME).fit()
    with pytest.raises(ValueError, match=r"center\(x\)"):
        es.Explainer(model, FRAME)


def test_the_methods_paragraph_names_the_model_and_not_its_results():
    model = smf.poisson("y ~ a + b", FRAME).fit(disp=0)
    assert "fitted Poisson" in es.Explainer(model, FRAME).ale().methods_text()
