"""Groups, exposure, offsets, links and names, against the models' own answers."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from catboost import CatBoostRegressor, Pool
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.stats.proportion import proportion_confint
from xgboost import XGBClassifier, XGBRegressor

import effectscope as es
from effectscope.execution.refits.checking import reproduction
from effectscope.report.fit import fit_of_study

N = 600
RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=N), "b": RNG.integers(3, size=N) * 1.0})
YEARS = RNG.uniform(0.1, 1, N)
SHIFT = RNG.normal(size=N)
CLAIMS = RNG.poisson(YEARS * np.exp(0.5 * X["a"] - 1))
SICK = (RNG.random(N) < expit(X["a"] + SHIFT - 1)).to_numpy().astype(int)
SITE = np.array([f"site {k}" for k in RNG.integers(20, size=N)])
FRAME = X.assign(years=YEARS, shift=SHIFT, claims=CLAIMS, sick=SICK, site=SITE)
GRID = {"a": [-1.0, 0.0, 1.0]}
SMALL = {"n_estimators": 15, "max_depth": 2, "n_jobs": 1, "learning_rate": 0.3}


def poisson_glm(**arguments):
    family = sm.families.Poisson()
    return smf.glm("claims ~ a + b", FRAME, family=family, **arguments).fit()


def rate(rows):
    return np.exp(0.5 * rows["a"] + 0.1 * rows["b"] - 1)


def xgboost(margin):
    model = XGBRegressor(objective="count:poisson", **SMALL)
    model.fit(X, CLAIMS, base_margin=margin)
    return model, lambda rows: model.predict(rows, base_margin=margin)


def xgboost_in_a_pipeline(margin):
    booster = XGBRegressor(objective="count:poisson", **SMALL)
    model = make_pipeline(StandardScaler(), booster)
    model.fit(X, CLAIMS, xgbregressor__base_margin=margin)
    return model, lambda rows: model.predict(rows, base_margin=margin)


def lightgbm(margin):
    model = LGBMRegressor(objective="poisson", verbose=-1, **SMALL)
    model.fit(X, CLAIMS, init_score=margin)
    return model, lambda rows: np.exp(model.predict(rows, raw_score=True) + margin)


def catboost(margin):
    model = CatBoostRegressor(
        15,
        0.3,
        depth=2,
        loss_function="Poisson",
        silent=True,
        allow_writing_files=False,
    )
    model.fit(X, CLAIMS, baseline=margin)
    return model, lambda rows: model.predict(Pool(rows, baseline=margin))


def pygam(margin):
    model = pytest.importorskip("pygam").PoissonGAM(n_splines=5)
    model.fit(X, CLAIMS, exposure=np.exp(margin))
    return model, lambda rows: model.predict(rows, exposure=np.exp(margin))


def sklearn(margin):
    model = PoissonRegressor(alpha=0.01)
    model.fit(X, CLAIMS / np.exp(margin), sample_weight=np.exp(margin))
    return model, lambda rows: model.predict(rows) * np.exp(margin)


def statsmodels(margin):
    model = poisson_glm(offset=margin)
    return model, lambda rows: model.predict(rows, offset=margin)


@pytest.mark.parametrize("argument", ["exposure", "offset"])
@pytest.mark.parametrize(
    "fitted",
    [xgboost, xgboost_in_a_pipeline, lightgbm, catboost, pygam, sklearn, statsmodels],
)
def test_each_library_gives_its_own_expected_counts(fitted, argument):
    model, counts = fitted(np.log(YEARS))
    given = {"exposure": YEARS, "offset": np.log(YEARS)}[argument]
    ex = es.Explainer(model, X, CLAIMS, train=(X, CLAIMS), **{argument: given})
    total = YEARS.sum() if argument == "exposure" else N

    curves = ex.pdp("a", grid=GRID)
    expected = [counts(X.assign(a=a)).sum() / total for a in GRID["a"]]
    assert_allclose(curves["a"].effect, expected, rtol=1e-5)
    if fitted in (xgboost, xgboost_in_a_pipeline, lightgbm, catboost):
        assert curves.provenance.engine == "trees"

    values = ex.shap()
    margins = np.log(counts(X) / (YEARS if argument == "exposure" else 1))
    assert_allclose(values.base + values.values.sum(axis=1), margins, atol=1e-5)

    fit = fit_of_study(ex._study(), held_out=False)
    deviance = mean_poisson_deviance(CLAIMS, counts(X))
    assert fit.scores["mean Poisson deviance"] == pytest.approx(deviance, rel=1e-5)
    assert fit.warning is None
    if fitted is not statsmodels:
        assert reproduction(ex._study()).distance < 1e-3


def test_the_slope_of_a_rate_is_the_coefficient():
    model = poisson_glm(exposure=YEARS)
    ex = es.Explainer(model, FRAME, "claims", exposure="years", scale="link")
    curve = ex.ale("a")["a"]
    assert_allclose(np.diff(curve.effect) / np.diff(curve.x), model.params["a"])


@pytest.mark.parametrize("output", [0, 1])
@pytest.mark.parametrize("library", ["xgboost", "statsmodels", "function"])
def test_an_offset_moves_the_log_odds_of_either_class(library, output):
    options = {"output": output}
    if library == "xgboost":
        model = XGBClassifier(**SMALL).fit(X, SICK, base_margin=SHIFT)
        chances = lambda rows: model.predict_proba(rows, base_margin=SHIFT)[:, 1]  # noqa: E731
    else:
        family = sm.families.Binomial()
        glm = smf.glm("sick ~ a + b", FRAME, family=family, offset=SHIFT).fit()
        chances = lambda rows: glm.predict(rows, offset=SHIFT).to_numpy()  # noqa: E731
        model = glm
    if library == "function":
        model, options, output = glm.predict, {"link": "logit"}, 1

    def own(rows):
        return chances(rows) if output else 1 - chances(rows)

    ex = es.Explainer(model, X, SICK, offset=SHIFT, **options)
    lines = np.column_stack([own(X.assign(a=a)) for a in GRID["a"]])
    assert_allclose(ex.ice("a", grid=GRID, rows=None)["a"].lines, lines, atol=1e-6)
    assert_allclose(ex.pdp("a", grid=GRID)["a"].effect, lines.mean(axis=0), atol=1e-6)
    assert ex.lime(7).prediction == pytest.approx(own(X)[7], abs=1e-6)
    values = ex.shap(es.Data(X[:9], offset=SHIFT[:9]), background=X[:20])
    assert_allclose(values.base + values.values.sum(1), logit(own(X))[:9], atol=1e-4)
    assert_allclose(values.to_shap().base_values, values.base)


def test_an_offset_is_no_interaction():
    ex = es.Explainer(rate, X, link="log", offset=SHIFT)
    assert_allclose(ex.interactions(order=1).to_frame()["h2"], 0, atol=1e-12)


def test_a_forest_with_a_link_keeps_the_tree_engine():
    forest = RandomForestRegressor(5, max_depth=3, random_state=0).fit(X, rate(X))
    result = es.Explainer(forest, X, link="log", scale="link").pdp("a", grid=GRID)
    expected = [np.log(forest.predict(X.assign(a=a))).mean() for a in GRID["a"]]
    assert_allclose(result["a"].effect, expected)
    assert result.provenance.engine == "trees"


def test_importance_is_the_rise_in_the_deviance_of_counts():
    weights = 1 + np.arange(N) % 3
    ex = es.Explainer(rate, X, CLAIMS, exposure=YEARS, weights=weights, link="log")
    seen = []

    def deviance(y, expected, sample_weight):
        seen.append(expected)
        assert_allclose(sample_weight, weights)
        return mean_poisson_deviance(y, expected, sample_weight=sample_weight)

    theirs = ex.importance(metric=deviance).to_frame()["importance"]
    assert_allclose(ex.importance().to_frame()["importance"], theirs)
    assert_allclose(seen[0], rate(X) * YEARS)


def test_fit_receives_the_exposure_and_the_case_weights():
    def fit(rows, y, weights, exposure):
        assert_allclose(exposure, FRAME.set_index("a")["years"][rows["a"]])
        assert (weights == 1).all()
        return rate

    options = {"exposure": "years", "link": "log", "scale": "link", "fit": fit}
    frame = FRAME[["a", "b", "years"]]
    train = (frame[:300], CLAIMS[:300])
    ex = es.Explainer(rate, frame, train=train, n_jobs=1, **options)
    curve = ex.ale("a", bands=es.Bootstrap(3, refit=True))["a"]
    assert_allclose(curve.lower, curve.effect)


@pytest.mark.parametrize("table", [FRAME, pl.from_pandas(FRAME)])
def test_a_named_column_is_a_feature_only_if_the_model_records_it(table):
    names = {"y": "claims", "groups": "site", "weights": "years", "offset": "shift"}
    assert es.Explainer(rate, table, link="log", **names).features == ["a", "b", "sick"]
    model = LinearRegression().fit(X, CLAIMS)
    ex = es.Explainer(model, table, "claims", groups="b", train=(table, "claims"))
    assert ex.features == ["a", "b"]
    assert (ex._training.table.groups == X["b"]).all()


def test_a_column_that_a_formula_reads_stays_a_feature():
    frame = FRAME[["a", "site", "claims"]].rename(columns={"site": "the site"})
    model = smf.ols("claims ~ a + C(Q('the site'))", frame).fit()
    ex = es.Explainer(model, frame, "claims", groups="the site")
    assert ex.features == ["a", "the site"]


def test_dask_gives_what_memory_does():
    options = {"exposure": "years", "offset": "shift", "groups": "site", "link": "log"}
    frame = FRAME.drop(columns="sick")
    here = es.Explainer(rate, frame, "claims", **options)
    there = es.Explainer(rate, dd.from_pandas(frame, 3), "claims", **options)
    for method in ("ale", "marginal", "dependence"):
        ours, theirs = (getattr(ex, method)("a", bands=True) for ex in (here, there))
        pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame())
    pd.testing.assert_frame_equal(
        here.importance().to_frame(), there.importance().to_frame()
    )
    assert_allclose(there.shap().base.compute(), here.shap().base)


def test_observed_rates_and_their_ratio_to_the_expected():
    model = poisson_glm(exposure=YEARS)
    ex = es.Explainer(model, FRAME, "claims", exposure="years", outcome="claims")
    result = ex.marginal("b")
    sums = FRAME.assign(expected=model.fittedvalues).groupby("b").sum()
    frame = result.to_frame()
    assert_allclose(frame["observed"], sums["claims"] / sums["years"])
    assert_allclose(frame["actual_to_expected"], sums["claims"] / sums["expected"])
    assert result.provenance.quantity == "claims per unit of exposure"


def test_a_rate_with_no_events_has_the_score_interval():
    ex = es.Explainer(rate, X, np.zeros(N), exposure=YEARS, link="log")
    curve = ex.marginal("b")["b"]
    years = FRAME.groupby("b")["years"].sum()
    assert_allclose(curve.observed_lower, 0)
    assert_allclose(curve.observed_upper, stats.norm.ppf(0.975) ** 2 / years)


def test_observed_shares_have_wilsons_interval_and_numbers_students():
    model = LogisticRegression().fit(X, SICK)
    curve = es.Explainer(model, X, SICK).marginal("b")["b"]
    sick = FRAME.groupby("b")["sick"]
    wilson = proportion_confint(sick.sum(), sick.size(), method="wilson")
    assert_allclose([curve.observed_lower, curve.observed_upper], wilson)

    curve = es.Explainer(rate, X, SHIFT + 1e9).marginal("b")["b"]
    shift = FRAME.groupby("b")["shift"]
    _, upper = stats.t.interval(0.95, shift.size() - 1, shift.mean(), shift.sem())
    assert_allclose(curve.observed_upper - 1e9, upper, atol=1e-4)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(copies=st.integers(2, 6))
def test_copies_of_a_row_in_its_group_narrow_no_interval(copies):
    def curve(rows):
        ex = es.Explainer(rate, X.iloc[rows], SHIFT[rows], groups=rows)
        return ex.marginal("b", bands=True)["b"]

    once = curve(np.arange(60))
    again = curve(np.tile(np.arange(60), copies))
    assert_allclose(again.upper, once.upper)
    assert_allclose(again.observed_upper, once.observed_upper)


def test_shap_values_keep_their_groups():
    # Additive, so that resampling the background would add nothing to the band.
    ex = es.Explainer(lambda rows: rows["a"] ** 2 + rows["b"], X, groups=SITE)
    own = ex.dependence("a", bands=True)["a"]
    assert_allclose(ex.shap().dependence("a", bands=True)["a"].upper, own.upper)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exposure": YEARS - 0.5}, "exposure must be positive"),
        ({"exposure": YEARS[1:]}, "exposure must hold one number for each of the 600"),
        ({"groups": SITE[1:]}, "groups must hold one label for each of the 600"),
        ({"groups": np.where(SICK, None, SITE)}, "groups must not be missing"),
        ({"offset": np.where(SICK, np.nan, 0)}, "offset must be finite"),
        ({"groups": "aa"}, "groups is 'aa'.*Did you mean 'a'"),
        ({"exposure": YEARS, "link": None}, "link='log'"),
        ({"offset": SHIFT, "link": None}, "has no link"),
        ({"scale": "link", "link": None}, "link='logit'"),
        ({"link": "probit"}, "link must be"),
        ({"groups": SITE, "train": (X[:9], SICK[:9])}, "has groups, but train lacks"),
        ({"train": es.Data(X, SICK, offset=SHIFT)}, "the Explainer does not"),
    ],
)
def test_bad_rows_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        es.Explainer(rate, X, **{"link": "log"} | options)


@pytest.mark.parametrize("method", ["marginal", "importance"])
def test_a_model_that_had_an_exposure_asks_for_it(method):
    ex = es.Explainer(poisson_glm(exposure=YEARS), X, CLAIMS)
    with pytest.raises(ValueError, match="was fitted with an exposure"):
        getattr(ex, method)()


def test_xgboost_fitted_to_rates_is_not_stripped_of_its_intercept():
    model = XGBRegressor(objective="count:poisson", **SMALL)
    model.fit(X, CLAIMS / YEARS / 5, sample_weight=YEARS)
    with pytest.raises(ValueError, match="fitted to rates"):
        es.Explainer(model, X, exposure=YEARS)


@pytest.mark.parametrize("method", ["ale", "pdp", "marginal", "dependence"])
def test_bands_need_enough_groups(method):
    ex = es.Explainer(rate, X, groups=np.arange(N) % 4)
    with pytest.raises(ValueError, match="at least 10 groups, but these rows have 4"):
        getattr(ex, method)("a", bands=True)


def test_held_out_rows_must_be_of_new_groups(tmp_path):
    model = LinearRegression().fit(X, CLAIMS)
    ex = es.Explainer(model, FRAME, groups="site", train=(FRAME[:300], "claims"))
    with pytest.raises(ValueError, match="held_out shares 20 of its 20 groups"):
        ex.report(tmp_path / "page.html", held_out=(FRAME[300:], "claims"))
