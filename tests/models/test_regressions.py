from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit, logit
from scipy.stats import norm
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import effectscope as es
from tests import naive
from tests.engines.checks import (
    assert_sums,
    classes,
    close,
    mixed,
    numbers,
)


def assert_asked(model, X, predict, link=None, **options):
    explainer = es.Explainer(model, X, **options)
    curve = explainer.pdp("a", grid=3)["a"]
    close(curve.effect, naive.pdp(predict, X, "a", curve.x))
    attributions = explainer.shap(X[:3], background=X[:10])
    assert attributions.scale == ("link" if link else "response")
    assert_sums(attributions, (link or np.asarray)(np.asarray(predict(X[:3]))), 1e-7)
    return explainer


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("kind", "link"),
    [("LinearGAM", None), ("LogisticGAM", logit), ("PoissonGAM", np.log)],
)
def test_pygam(kind, link):
    X, y = numbers()
    pygam = pytest.importorskip("pygam")
    gam = getattr(pygam, kind)(pygam.s(0, n_splines=5) + pygam.f(1) + pygam.l(2))
    with pytest.raises(ValueError, match="is not fitted"):
        es.Explainer(gam, X)
    gam.fit(X.to_numpy(), classes(y))
    assert (
        assert_asked(gam, X, lambda X: gam.predict_mu(X.to_numpy()), link)
        .ale("b")["b"]
        .kind
        == "nominal"
    )


@pytest.mark.parametrize(
    ("make", "link"),
    [
        (sm.OLS, None),
        (sm.QuantReg, None),
        (sm.Logit, logit),
        (sm.Probit, norm.ppf),
        (sm.Poisson, np.log),
        (lambda y, X: sm.GLM(y, X, sm.families.Binomial()), logit),
        (lambda y, X: sm.GLM(y, X, sm.families.Tweedie(var_power=1.5)), np.log),
    ],
)
def test_statsmodels_on_frames_and_arrays(make, link):
    X, y = numbers()
    X["c"] = X["c"] == 0
    y, design = classes(y + np.cos(np.arange(len(y)))), sm.add_constant(X.astype(float))
    by_name, by_place = make(y, design).fit(), make(y, design.to_numpy()).fit()

    def predict(X):
        return by_name.predict(sm.add_constant(X.astype(float), has_constant="add"))

    assert_asked(by_name, X, predict, link)
    assert es.Explainer(by_name, design.iloc[:, ::-1]).features == ["c", "b", "a"]
    expected = naive.pdp(predict, X, "a", [0, 1])
    for rows, name in ((design.to_numpy(), "x1"), (design.to_numpy()[:, 1:], "x0")):
        close(
            es.Explainer(by_place, rows).pdp(name, grid={name: [0, 1]})[name].effect,
            expected,
            1e-6,
        )


def test_statsmodels_formulas():
    X, y = mixed()
    X.index = X.index.map("row {}".format)
    rows = X.assign(
        y=y,
        high=classes(y + 3 * np.cos(np.arange(len(y)))),
        group=np.arange(len(y)) % 3,
    )
    for results, link in (
        (smf.ols("y ~ bs(a, df=4) + b * colour", rows).fit(), None),
        (smf.logit("high ~ a + I(a ** 2) + C(colour)", rows).fit(), logit),
        (smf.mnlogit("group ~ a + b", rows).fit(), lambda p: np.log(p / p[:, :1])),
    ):
        explainer = assert_asked(results, X, results.predict, link)
        last = "colour" if "colour" in results.model.formula else "b"
        curve = explainer.pdp(last)[last]
        close(curve.effect, naive.pdp(results.predict, X, last, curve.x))


def test_statsmodels_needs_results():
    X, y = numbers()
    with pytest.raises(ValueError, match="is not fitted"):
        es.Explainer(sm.OLS(y, X), X)


def test_a_function_around_a_torch_module():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1)
    )
    X = numbers()[0].to_numpy(np.float32)
    explainer = es.Explainer(lambda X: network(torch.from_numpy(X)), X)
    outputs = network(torch.from_numpy(X)).detach().numpy()[:, 0]
    assert_sums(explainer.shap(X[:4].astype(float)), outputs[:4], 1e-5)
    close(
        explainer.ice(0, grid={0: X[:1, 0]}, rows=None)["x0"].lines[0],
        outputs[:1],
        1e-5,
    )


def counts():
    """Rows with an outcome of each kind."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(240, 3)), columns=["a", "b", "z"])
    latent = rows["a"] + rng.logistic(size=len(rows))
    count = rng.poisson(np.exp(0.7 + 0.4 * rows["a"]) * rng.gamma(10, 0.2, len(rows)))
    return rows.assign(
        latent=latent,
        high=latent > 0,
        event=(latent > 0).astype(int),
        word=np.where(latent > 0, "yes", "no"),
        grade=np.digitize(latent, [-1, 1]) + 1,
        count=count * (rng.logistic(size=len(rows)) < rows["z"]),
        plus=count + 1,
        share=expit(latent / 3),
        size=np.exp(latent / 8),
        site=np.arange(len(rows)) % 12,
    )


ROWS = counts()
AB = ROWS[["a", "b"]]
LINKS = sm.families.links


def glm(family, **options):
    return sm.GLM, {"family": family, **options}


def assert_own(results, X, predict, feature="a"):
    curve = es.Explainer(results, X).pdp(feature, grid=3)[feature]
    close(curve.effect, naive.pdp(predict, X, feature, curve.x))


# Each outcome, model, options, and the link of its mean: None where it has none.
FAMILIES = {
    "ols": ("latent", sm.OLS, {}, np.asarray),
    "rlm": ("latent", sm.RLM, {}, np.asarray),
    "quantile": ("latent", sm.QuantReg, {}, np.asarray),
    "mixed": ("latent", sm.MixedLM, {"groups": ROWS["site"]}, np.asarray),
    "gaussian": ("latent", *glm(sm.families.Gaussian()), np.asarray),
    "gamma": ("size", *glm(sm.families.Gamma()), np.reciprocal),
    "inverse gaussian": (
        "size",
        *glm(sm.families.InverseGaussian()),
        lambda mean: mean**-2,
    ),
    "tweedie": ("count", *glm(sm.families.Tweedie(var_power=1.5)), np.log),
    "root": ("plus", *glm(sm.families.Poisson(LINKS.Sqrt())), np.sqrt),
    "negative binomial glm": (
        "count",
        *glm(sm.families.NegativeBinomial(alpha=1)),
        np.log,
    ),
    "cloglog": (
        "event",
        *glm(sm.families.Binomial(LINKS.CLogLog())),
        lambda p: np.log(-np.log1p(-p)),
    ),
    "shares": ("share", *glm(sm.families.Binomial()), logit),
    "gee": (
        "event",
        sm.GEE,
        {"groups": ROWS["site"], "family": sm.families.Binomial()},
        logit,
    ),
    "probit": ("event", sm.Probit, {}, norm.ppf),
    "beta": ("share", BetaModel, {}, logit),
    "poisson": ("count", sm.Poisson, {}, np.log),
    "negative binomial": ("count", sm.NegativeBinomial, {}, np.log),
    "negative binomial p": ("count", sm.NegativeBinomialP, {}, np.log),
    "generalized poisson": ("count", sm.GeneralizedPoisson, {}, np.log),
    "zero inflated": ("count", sm.ZeroInflatedPoisson, {}, None),
    "zero inflated negative binomial": (
        "count",
        sm.ZeroInflatedNegativeBinomialP,
        {},
        None,
    ),
    "hurdle": ("count", sm.HurdleCountModel, {}, None),
    "truncated": ("plus", sm.TruncatedLFPoisson, {}, None),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", ["formula", "frame", "array"])
@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_gives_its_own_predictions_and_a_true_link_or_none(name, source):
    outcome, kind, options, link = FAMILIES[name]

    def design(X):
        return X if source == "formula" else np.c_[X["a"], np.ones(len(X)), X["b"]]

    if source == "formula":
        model = kind.from_formula(f"{outcome} ~ a + b", data=ROWS, **options)
    elif source == "frame":
        exog = pd.DataFrame(design(AB), columns=["a", "ones", "b"])
        model = kind(ROWS[outcome], exog, **options)
    else:
        model = kind(ROWS[outcome].to_numpy(), design(AB), **options)
    results = model.fit()

    def predict(X):
        return np.asarray(results.predict(design(X)))

    assert_own(results, AB, predict)
    if link is None:
        with pytest.raises(ValueError, match="has no link"):
            es.Explainer(results, AB, scale="link")
    else:
        curve = es.Explainer(results, AB, scale="link").pdp("a", grid=3)["a"]
        close(
            curve.effect, naive.pdp(lambda X: link(predict(X)), AB, "a", curve.x), 1e-7
        )


@pytest.mark.parametrize(
    "link", [LINKS.Logit(), LINKS.CLogLog()], ids=["logit", "cloglog"]
)
@pytest.mark.parametrize(
    ("term", "first", "second"),
    [
        ("high", False, True),
        ("word", "no", "yes"),
        ("C(event)", 0, 1),
        ("I(grade > 1)", False, True),
        ("C(word, levels=['yes', 'no'])", "yes", "no"),
    ],
)
def test_a_binomial_formula_shows_the_class_that_is_named(term, first, second, link):
    results = smf.glm(f"{term} ~ a + b", ROWS, family=sm.families.Binomial(link)).fit()
    curve = es.Explainer(results, AB, output=first).pdp("a", grid=3)["a"]
    close(curve.effect, naive.pdp(results.predict, AB, "a", curve.x))

    default = es.Explainer(results, AB).pdp("a", grid=3)
    assert default.provenance.quantity == f"probability of class {second}"
    close(default["a"].effect, 1 - curve.effect)
    margins = es.Explainer(results, AB, scale="link").pdp("a", grid=3)["a"].effect
    assert (margins[-1] > margins[0]) == (second != "no")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "labels", [[1, 2, 3], [0.5, 1.5, 2.5], ["1", "2", "3"], ["lo", "mid", "top"]]
)
@pytest.mark.parametrize("kind", [OrderedModel, sm.MNLogit])
def test_ordered_and_multinomial_models_are_classifiers_with_their_own_labels(
    kind, labels
):
    y = pd.Series(np.array(labels)[ROWS["grade"] - 1], name="y")
    if isinstance(labels[0], str):
        fitted = [kind(y.astype(pd.CategoricalDtype(labels, ordered=True)), AB)]
    else:
        formula = kind.from_formula("y ~ a + b", AB.assign(y=y))
        fitted = [kind(y, AB), kind(y.to_numpy(), AB.to_numpy()), formula]
    for model in fitted:
        results = model.fit(disp=False)
        explainer = es.Explainer(results, AB, y)
        assert list(map(repr, explainer.pdp("a", grid=3).outputs)) == list(
            map(repr, labels)
        )
        curve = es.Explainer(results, AB, output=labels[0]).pdp("a", grid=3)["a"]
        close(curve.effect, naive.pdp(results.predict, AB, "a", curve.x)[:, 0])
        assert explainer.importance().to_frame()["feature"].iloc[0] == "a"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", ["formula", "frame"])
def test_a_zero_inflated_model_follows_the_columns_of_its_inflation(source):
    X = ROWS[["a", "b", "z"]]

    def inflation(X):
        return sm.add_constant(X[["z", "a"]], has_constant="add")

    def design(X):
        return (
            X
            if source == "formula"
            else sm.add_constant(X[["a", "b"]], has_constant="add")
        )

    if source == "formula":
        model = sm.ZeroInflatedPoisson.from_formula(
            "count ~ a + b", ROWS, exog_infl=inflation(X)
        )
    else:
        model = sm.ZeroInflatedPoisson(ROWS["count"], design(X), exog_infl=inflation(X))
    results = model.fit(disp=False)
    for feature in ("a", "z"):
        assert_own(
            results,
            X,
            lambda X: results.predict(design(X), exog_infl=inflation(X)),
            feature,
        )

    unnamed = sm.ZeroInflatedPoisson(
        ROWS["count"], AB.to_numpy(), exog_infl=X[["z"]].to_numpy()
    )
    with pytest.raises(TypeError, match="which columns make its exog_infl"):
        es.Explainer(unnamed.fit(disp=False), AB)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (sm.Poisson, {}),
        (sm.NegativeBinomialP, {}),
        (sm.GeneralizedPoisson, {}),
        glm(sm.families.Poisson()),
    ],
)
def test_counts_are_per_unit_of_exposure_and_never_take_the_training_rows(
    kind, options
):
    results = kind(
        ROWS["count"], AB, exposure=ROWS["size"], offset=ROWS["z"] / 9, **options
    ).fit()
    assert_own(results, AB, lambda X: np.exp(X @ results.params[["a", "b"]]))


def test_a_cox_model_gives_hazard_ratios():
    for model in (
        sm.PHReg(ROWS["size"], AB),
        sm.PHReg.from_formula("size ~ a + b", ROWS),
    ):
        results = model.fit()
        assert_own(results, AB, lambda X, slopes=results.params: np.exp(X @ slopes))
        assert (
            es.Explainer(results, AB).shap(AB[:2]).provenance.unit == "log hazard ratio"
        )


@pytest.mark.filterwarnings("ignore")
def test_ordinal_and_nominal_gee_give_the_chance_of_each_class():
    """With independent rows, their fitted values are P(y > cut), and P(y = class)."""
    rows = ROWS[:90]
    options = {"data": rows, "groups": "site"}
    ordinal = sm.OrdinalGEE.from_formula(
        "grade ~ 0 + a + b", cov_struct=sm.cov_struct.Independence(), **options
    ).fit()
    nominal = sm.NominalGEE.from_formula("grade ~ a + b", **options).fit()
    above = np.reshape(np.asarray(ordinal.fittedvalues), (-1, 2))
    first_two = np.reshape(np.asarray(nominal.fittedvalues), (-1, 2))
    for results, label, expected in (
        (ordinal, 1, 1 - above[:, 0]),
        (ordinal, 3, above[:, 1]),
        (nominal, 2, first_two[:, 1]),
    ):
        explainer = es.Explainer(results, rows, output=label, scale="response")
        assert_sums(explainer.shap(rows[:3], background=rows[:5]), expected[:3], 1e-7)


@pytest.mark.filterwarnings("ignore")
def test_a_bayesian_mixed_model_gives_its_fixed_effects():
    model = sm.BinomialBayesMixedGLM.from_formula(
        "event ~ a + I(b ** 2)", {"site": "0 + C(site)"}, ROWS
    )
    results = model.fit_map()
    assert_asked(
        results,
        AB,
        lambda X: results.predict(np.c_[np.ones(len(X)), X["a"], X["b"] ** 2]),
        logit,
    )


def test_a_glm_gam_follows_its_smoothed_columns():
    splines = sm.gam.BSplines(ROWS[["a"]], df=[5], degree=[3])
    by_formula = sm.GLMGam.from_formula("latent ~ b", ROWS, smoother=splines).fit()
    by_frame = sm.GLMGam(
        ROWS["latent"], sm.add_constant(ROWS[["b"]]), smoother=splines
    ).fit()
    for results in (by_formula, by_frame):
        assert_own(results, AB, lambda X: by_formula.predict(X, exog_smooth=X[["a"]]))


def test_the_intercept_is_known_by_its_values_and_not_its_name():
    X = AB.rename(columns={"b": "const"})
    results = sm.OLS(ROWS["latent"], X.assign(ones=1.0)).fit()
    assert es.Explainer(results, X).features == ["a", "const"]
    assert_own(results, X, lambda X: results.predict(X.assign(ones=1.0)), "const")


@pytest.mark.parametrize("kind", [sm.OLS, sm.Logit, sm.MNLogit])
def test_results_saved_without_their_data(kind):
    design = partial(sm.add_constant, has_constant="add")
    results = kind(ROWS["grade" if kind is sm.MNLogit else "event"], design(AB)).fit()
    results.remove_data()
    assert_own(results, AB, lambda X: results.predict(design(X)))


def test_a_time_series_model_is_refused():
    with pytest.raises(TypeError, match="does not predict a row from its own columns"):
        es.Explainer(sm.tsa.AutoReg(ROWS["latent"], 1, exog=AB).fit(), AB)


@pytest.mark.filterwarnings("ignore")
def test_a_binomial_gam_is_a_classifier_whatever_its_class():
    pygam = pytest.importorskip("pygam")
    gam = pygam.GAM(pygam.l(0) + pygam.l(1), distribution="binomial", link="logit").fit(
        AB, ROWS["event"]
    )
    assert (
        es.Explainer(gam, AB).pdp("a").provenance.quantity == "probability of class 1"
    )


@pytest.mark.parametrize(
    ("library", "build"), [("polars", "DataFrame"), ("pyarrow", "table")]
)
def test_columns_of_other_frames_are_found_by_name(library, build):
    results = sm.OLS(ROWS["latent"], sm.add_constant(AB)).fit()
    X = getattr(pytest.importorskip(library), build)(AB[["b", "a"]].to_dict("list"))
    curve = es.Explainer(results, X).pdp("a", grid=3)["a"]
    close(np.diff(curve.effect), results.params["a"] * np.diff(curve.x))
