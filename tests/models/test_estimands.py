"""Everything that meets `y` follows what the model says that it predicts."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn import ensemble, metrics
from sklearn.linear_model import LogisticRegression, PoissonRegressor, QuantileRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.discrete.truncated_model import TruncatedLFPoisson
from xgboost import XGBRegressor

import effectscope as es
from tests.report.records import findings_of

ROW_COUNT = 3000
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((ROW_COUNT, 3)), columns=["spread", "shift", "idle"])
Y = X["shift"] + (0.2 + 3 * X["spread"]) * RNG.normal(size=ROW_COUNT)
YEARS = RNG.uniform(0.05, 0.25, ROW_COUNT)
CLAIMS = RNG.poisson(YEARS * np.exp(0.5 + X["shift"]))
SMALL = {"n_estimators": 30, "max_depth": 2, "learning_rate": 0.3}
QUIET = {"n_jobs": 1, "progress": False}


def make_lightgbm(**options):
    return LGBMRegressor(verbose=-1, **SMALL, **options)


def make_catboost(loss):
    return CatBoostRegressor(
        loss_function=loss, silent=True, allow_writing_files=False, **SMALL
    )


def make_histogram(**options):
    return ensemble.HistGradientBoostingRegressor(max_iter=30, max_depth=2, **options)


def fit_quantreg():
    return smf.quantreg("y ~ spread + shift + idle", X.assign(y=Y)).fit(q=0.9)


QUANTILE_MODELS = {
    "linear": QuantileRegressor(quantile=0.9, alpha=0),
    "boosting": ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.9, **SMALL),
    "pipeline": make_pipeline(
        StandardScaler(), make_histogram(loss="quantile", quantile=0.9)
    ),
    "bagged": ensemble.BaggingRegressor(
        make_lightgbm(objective="quantile", alpha=0.9), 2, random_state=0
    ),
    "xgboost": XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.9, **SMALL),
    "catboost": make_catboost("Quantile:alpha=0.9"),
}


def assert_metric(ex, measure, loss):
    result = ex.importance()
    assert result.measure == f"rise in {measure}"
    expected = ex.importance(metric=loss).to_frame()["importance"]
    assert_allclose(result.to_frame()["importance"], expected, atol=1e-9)
    return result


@pytest.mark.parametrize("name", [*QUANTILE_MODELS, "statsmodels"])
def test_quantile_importance_is_pinball_loss(name):
    model = fit_quantreg() if name == "statsmodels" else QUANTILE_MODELS[name].fit(X, Y)
    ex = es.Explainer(model, X, Y)
    result = assert_metric(
        ex, "mean pinball loss", lambda y, p: metrics.mean_pinball_loss(y, p, alpha=0.9)
    )
    assert result.top(1) == ["spread"]
    assert ex.pdp("spread").provenance.quantity == "90% quantile prediction"


@pytest.mark.parametrize(
    "model",
    [
        XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9], **SMALL),
        make_catboost("MultiQuantile:alpha=0.1,0.9"),
    ],
)
def test_each_output_has_its_own_level(model):
    ex = es.Explainer(model.fit(X, Y), X, Y, output=0)
    assert_metric(
        ex, "mean pinball loss", lambda y, p: metrics.mean_pinball_loss(y, p, alpha=0.1)
    )


def test_absolute_error_is_a_median():
    ex = es.Explainer(make_lightgbm(objective="l1").fit(X, Y), X, Y)
    assert_metric(ex, "mean pinball loss", metrics.mean_pinball_loss)


def test_expectile_has_its_own_loss():
    ex = es.Explainer(make_catboost("Expectile:alpha=0.8").fit(X, Y), X, Y)
    assert_metric(
        ex,
        "mean expectile loss",
        lambda y, p: np.mean(np.abs(0.8 - (y < p)) * (y - p) ** 2),
    )
    curve = ex.marginal("spread", bins=4)["spread"]
    assert_allclose(curve.observed, curve.effect, atol=0.15)
    assert ex.evidence("spread", held_out=(X, Y)).to_frame()["p_effect"].item() < 1e-6


def test_observed_quantile_follows_y():
    model = fit_quantreg()
    curve = es.Explainer(model, X, Y).marginal("shift", bins=5)["shift"]
    bins = pd.qcut(X["shift"], 5)
    residuals = (Y - model.predict(X)).groupby(bins, observed=True).quantile(0.9)
    assert_allclose(curve.observed - curve.effect, residuals, atol=0.02)
    assert (curve.observed_lower < curve.observed).all()
    assert (curve.observed < curve.observed_upper).all()
    shifted = es.Explainer(model, X, Y + 2).marginal("shift", bins=5)["shift"]
    assert_allclose(shifted.observed, curve.observed + 2)


def test_report_scores_a_quantile():
    model = fit_quantreg()
    findings = findings_of(es.Explainer(model, X, Y, **QUIET), held_out=(X, Y))
    scores = {term.name: float(term.value) for term in findings.measures}
    expected = metrics.d2_pinball_score(Y, model.predict(X), alpha=0.9)
    assert scores["loss explained"] == pytest.approx(expected, abs=1e-3)
    assert scores["coverage"] == pytest.approx(0.9, abs=0.01)
    assert not findings.warnings


def test_evidence_is_quantile_regression():
    ex = explain_with_train(make_lightgbm(objective="quantile", alpha=0.9), Y)
    frame = ex.evidence().to_frame().set_index("feature")
    assert frame["shape"].tolist() == ["line", "line", "none"]
    assert_allclose(frame["slope"], fit_quantreg().params[1:], atol=0.15)
    assert (
        frame["slope_lower"]["spread"]
        < 3 * norm.ppf(0.9)
        < frame["slope_upper"]["spread"]
    )


def explain_with_train(model, y, X=X):
    return es.Explainer(model.fit(X, y), X, y, train=(X, y), **QUIET)


class TestProportions:
    X = pd.DataFrame({"dose": np.repeat([0, 1], 20)})
    successes = np.repeat([21, 9], 20) + np.tile([-3, 3], 20)
    trials = np.repeat([70, 12], 20)
    counts = np.column_stack([successes, trials - successes])
    model = sm.GLM(counts, sm.add_constant(X), sm.families.Binomial()).fit()

    def test_observed_is_a_proportion(self):
        by_counts = es.Explainer(self.model, self.X, self.counts)
        fractions = self.successes / self.trials
        by_weights = es.Explainer(self.model, self.X, fractions, weights=self.trials)
        for ex in (by_counts, by_weights):
            assert_allclose(ex.marginal()["dose"].observed, [0.3, 0.75])
        assert_allclose(
            *(
                ex.importance().to_frame()["importance"]
                for ex in (by_counts, by_weights)
            )
        )

    def test_log_loss_is_that_of_the_trials(self):
        def compute_loss(y, prediction, sample_weight):
            weights = np.concatenate([y * sample_weight, (1 - y) * sample_weight])
            labels = np.repeat([1, 0], len(y))
            return metrics.log_loss(
                labels, np.tile(prediction, 2), sample_weight=weights
            )

        assert_metric(
            es.Explainer(self.model, self.X, self.counts), "log loss", compute_loss
        )

    def test_scorer_is_refused(self):
        ex = es.Explainer(self.model, self.X, self.counts)
        with pytest.raises(ValueError, match="successes and failures"):
            ex.importance(metric="neg_mean_squared_error")

    def test_evidence_gives_the_log_odds_ratio(self):
        def fit(X, y, weights):
            assert y.shape[1] == 2
            assert (weights == 1).all()
            return sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit()

        ex = es.Explainer(
            self.model, self.X, train=(self.X, self.counts), fit=fit, **QUIET
        )
        slope = ex.evidence().to_frame()["slope"].item()
        assert slope == pytest.approx(self.model.params["dose"], abs=0.02)

    def test_any_binary_classifier_takes_proportions(self):
        model = LogisticRegression().fit(self.X, self.X["dose"])
        ex = es.Explainer(model, self.X, self.successes / self.trials, output=0)
        assert_allclose(ex.marginal()["dose"].observed, [0.7, 0.25])
        with pytest.raises(ValueError, match="trials as `weights`"):
            es.Explainer(model, self.X, self.counts).marginal()


class TestExposure:
    def test_base_margin_without_exposure(self):
        model = XGBRegressor(objective="count:poisson", **SMALL)
        model.fit(X, CLAIMS, base_margin=np.log(YEARS))
        with pytest.raises(ValueError, match=r"base_margin.*exposure="):
            es.Explainer(model, X, CLAIMS)

    @pytest.mark.parametrize("scale", [1, 20])
    def test_xgboost_of_rates_with_exposure(self, scale):
        years = scale * YEARS
        claims = np.random.default_rng(0).poisson(2.5 * years)
        model = XGBRegressor(objective="count:poisson", **SMALL)
        model.fit(X, claims / years, sample_weight=years)
        with pytest.raises(ValueError, match="`weights`"):
            es.Explainer(model, X, claims, exposure=years)

    def test_unused_column_is_named(self):
        model = make_lightgbm(objective="poisson").fit(
            X, CLAIMS, init_score=np.log(YEARS)
        )
        with pytest.raises(ValueError, match="the column 'years' as the exposure"):
            es.Explainer(model, X.assign(years=YEARS), CLAIMS)
        with pytest.raises(ValueError, match="`weights` as the exposure"):
            es.Explainer(model, X, CLAIMS, weights=YEARS)

    def test_rates_as_y_with_exposure(self):
        model = PoissonRegressor(alpha=0).fit(X, CLAIMS / YEARS, YEARS)
        with pytest.raises(ValueError, match="y is a rate"):
            es.Explainer(model, X, CLAIMS / YEARS, exposure=YEARS)

    @pytest.mark.parametrize("exposure", [None, YEARS])
    def test_other_miscalibration_is_a_result(self, exposure):
        margin = None if exposure is None else np.log(exposure)
        model = XGBRegressor(objective="count:poisson", **SMALL)
        model.fit(X, CLAIMS, base_margin=margin)
        frame = (
            es.Explainer(model, X, 2 * CLAIMS, exposure=exposure)
            .marginal("idle", bins=2)
            .to_frame()
        )
        assert_allclose(frame["actual_to_expected"], 2, rtol=0.1)

    @pytest.mark.filterwarnings("ignore")
    def test_zero_inflated_is_per_unit(self):
        counts = CLAIMS * (np.arange(ROW_COUNT) % 4 > 0)
        design = sm.add_constant(X)
        model = sm.ZeroInflatedPoisson(counts, design, exposure=YEARS).fit(disp=0)
        ex = es.Explainer(model, X, counts, exposure=YEARS)
        ones = np.ones((ROW_COUNT, 1))
        expected = model.predict(
            design.assign(shift=0.5), exog_infl=ones, exposure=YEARS
        )
        curve = ex.pdp("shift", grid={"shift": [0.5]})["shift"]
        assert_allclose(curve.effect, expected.sum() / YEARS.sum())
        assert ex.importance().top(1) == ["shift"]

    def test_truncated_is_refused(self):
        rows = CLAIMS > 0
        model = TruncatedLFPoisson(CLAIMS[rows], X[rows], exposure=YEARS[rows]).fit(
            disp=0
        )
        with pytest.raises(ValueError, match="not proportional to exposure"):
            es.Explainer(model, X[rows], exposure=YEARS[rows], link="log")


def make_glum():
    return pytest.importorskip("glum").GeneralizedLinearRegressor(family="poisson")


def make_ebm():
    glassbox = pytest.importorskip("interpret.glassbox")
    options = {"outer_bags": 1, "interactions": 0, "max_rounds": 50, "n_jobs": 1}
    return glassbox.ExplainableBoostingRegressor(
        objective="poisson_deviance", **options
    )


def make_vote():
    return ensemble.VotingRegressor(
        [("a", PoissonRegressor(alpha=0)), ("b", make_histogram(loss="poisson"))]
    )


@pytest.mark.parametrize("make_model", [make_glum, make_ebm, make_vote])
def test_log_link_gives_poisson_evidence(make_model):
    rows = 10 * X
    counts = np.random.default_rng(1).poisson(np.exp(0.2 * rows["shift"]))
    ex = es.Explainer(make_model().fit(rows[:1000], counts[:1000]), rows, **QUIET)
    result = ex.evidence("shift", held_out=(rows[1000:], counts[1000:]))
    (row,) = result.to_frame().itertuples()
    assert row.shape == "line"
    assert row.slope == pytest.approx(0.2, abs=0.015)
