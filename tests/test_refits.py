"""A refit is of the user's model, or is refused."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LassoCV,
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeCV,
)
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from statsmodels.regression.linear_model import OLS
from xgboost import XGBClassifier, XGBRegressor

import effectscope as es
from effectscope.models.cloning import fit_clone
from simulations import refits as simulated
from tests.engines.checks import cat, lgb, xgb

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 3)), columns=["a", "b", "noise"])
Y = (X.a + 0.5 * X.b + RNG.normal(size=400)).to_numpy()
LABELS = (Y > 0).astype(int)
WEIGHTS = np.where(X.a * Y > 1, 20.0, 1.0)  # they favour rows on a steeper line
FEW = es.Bootstrap(4, refit=True)
ANOTHER_MODEL = "another model.*init_score.*fit=function"


def explainer(model, rows=X, y=Y, **options):
    defaults = {"train": (rows, y), "n_jobs": 1, "progress": False}
    return es.Explainer(model, rows, **defaults | options)


def band(model, rows=X, y=Y, feature="a", bands=FEW, **options):
    curves = explainer(model, rows, y, **options).pdp(
        feature, centered=True, bands=bands
    )
    return curves[feature]


def refit(model, rows=X, y=Y, weights=None):
    return fit_clone(model, rows, y, weights, np.random.default_rng(0))


def with_offset(library):
    exposure = np.exp(3 + X.a)
    counts = np.random.default_rng(0).poisson(0.2 * exposure)
    if library == "LightGBM":
        model = lgb(objective="poisson", n_estimators=20)
        return model.fit(X, counts, init_score=np.log(exposure)), counts
    model = XGBRegressor(objective="count:poisson", n_estimators=20, n_jobs=1)
    return model.fit(X, counts, base_margin=np.log(exposure)), counts


@pytest.mark.parametrize("library", ["LightGBM", "XGBoost"])
def test_a_model_fitted_with_an_offset_is_refused_by_every_method(library):
    model, counts = with_offset(library)
    ex = explainer(model, y=counts)
    for method in (ex.ale, ex.pdp, ex.marginal, ex.dependence):
        with pytest.raises(ValueError, match=ANOTHER_MODEL):
            method("a", bands=FEW)
    with pytest.raises(ValueError, match=ANOTHER_MODEL):
        ex.significance("a")


def test_stumps_loaded_without_their_settings_are_refused(tmp_path):
    stumps = XGBClassifier(n_estimators=10, max_depth=1, n_jobs=1).fit(X, LABELS)
    stumps.save_model(tmp_path / "stumps.json")
    loaded = XGBClassifier(n_jobs=1)
    loaded.load_model(tmp_path / "stumps.json")
    with pytest.raises(ValueError, match=ANOTHER_MODEL):
        band(loaded, y=LABELS)


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression().fit(X, Y, sample_weight=WEIGHTS),
        ensemble.RandomForestRegressor(5).fit(X, Y + 2),
        ensemble.GradientBoostingRegressor(n_estimators=30)
        .fit(X, Y)
        .set_params(n_estimators=3, learning_rate=0.01),
    ],
    ids=["weights left out", "another target", "settings changed since"],
)
def test_other_ways_to_be_another_model_are_refused(model):
    with pytest.raises(ValueError, match=ANOTHER_MODEL):
        band(model)


def test_training_targets_with_other_classes_are_refused():
    model = LogisticRegression().fit(X, LABELS)
    with pytest.raises(ValueError, match="does not answer as the model does"):
        band(model, y=np.digitize(Y, [-1, 1]))


def test_boosting_continued_from_another_model_is_refused():
    start = lgb(n_estimators=40, learning_rate=0.1).fit(X, Y)
    continued = lgb(n_estimators=2, learning_rate=0.1).fit(X, Y, init_model=start)
    with pytest.raises(ValueError, match=ANOTHER_MODEL):
        band(continued)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", simulated.UNSEEDED)
def test_a_sound_unseeded_model_passes(name):
    assert all(simulated.passes(name, seed) for seed in range(3))


def test_a_report_goes_on_without_refits_and_says_why(tmp_path):
    weighted = LinearRegression().fit(X, Y, sample_weight=WEIGHTS)
    page = explainer(weighted).report(tmp_path / "page.html", "a").read_text()
    assert "Refits would be of another model" in page
    assert "in the model only" in page


def test_a_clone_that_cannot_be_fitted_to_half_the_rows_says_so():
    model = LassoCV(cv=list(KFold(3).split(X))).fit(X, Y)
    with pytest.raises(ValueError, match=r"could not be fitted to 200 rows.*fit="):
        band(model)


def test_a_fit_function_goes_on_and_the_result_says_how_far_it_lies():
    model = LinearRegression().fit(X, Y)
    ex = explainer(model, fit=lambda X, y, weights: LinearRegression().fit(X, 3 * y))
    own = model.predict(X)
    distance = np.sqrt(np.mean((2 * own) ** 2)) / own.std()
    for result in ex.ale("a", bands=FEW), ex.significance("a", refits=2):
        (note,) = (note for note in result.provenance.notes if "`fit`" in note)
        assert f"lies {distance:.2g} standard deviations" in note
    assert not ex.ale("a", bands=True).provenance.notes


def test_the_check_runs_once_and_call_order_changes_nothing():
    sizes = []

    def fit(X, y, weights):
        sizes.append(len(X))
        return LogisticRegression(C=0.01).fit(X, y)

    model = LogisticRegression().fit(X, LABELS)
    first, second = (explainer(model, y=LABELS, fit=fit) for _ in range(2))
    first.dependence("a", bands=FEW)  # on the link scale
    sizes.clear()
    later = first.ale("a", bands=FEW)
    assert sizes == [200] * FEW.replicates
    alone = second.ale("a", bands=FEW)
    assert later.provenance.notes == alone.provenance.notes
    assert_array_equal(later["a"].replicates, alone["a"].replicates)


def test_a_frozen_model_under_a_calibrator_is_refitted_too():
    frozen = FrozenEstimator(LogisticRegression().fit(X, LABELS))
    before = frozen.predict_proba(X)
    model = CalibratedClassifierCV(frozen).fit(X, LABELS)
    curve = band(model, y=LABELS, feature="noise", bands=es.Bootstrap(20, refit=True))
    assert curve.lower[-1] < 0 < curve.upper[-1]
    assert_array_equal(frozen.predict_proba(X), before)


def test_a_frozen_last_step_is_refitted_and_a_frozen_projection_is_not():
    projection = FrozenEstimator(PCA(2).fit(X[:10]))
    last = FrozenEstimator(Ridge().fit(projection.transform(X), Y))
    model = make_pipeline(projection, last).fit(X, Y)
    assert_allclose(refit(model, y=-Y).predict(X), -model.predict(X))
    assert band(model).replicates.std(axis=0).max() > 0


def test_the_prefit_members_of_a_stack_are_refitted():
    members = [("line", LinearRegression().fit(X, Y))]
    model = ensemble.StackingRegressor(members, cv="prefit").fit(X, Y)
    assert_allclose(refit(model, y=-Y).estimators_[0].coef_, -members[0][1].coef_)


def test_the_explainers_weights_do_not_reach_refits():
    model = LinearRegression().fit(X, Y)
    weighted = explainer(model, weights=WEIGHTS).pdp(
        "a", grid={"a": [0, 1]}, bands=FEW
    )["a"]
    plain = explainer(model).pdp("a", grid={"a": [0, 1]}, bands=FEW)["a"]
    assert_allclose(np.diff(weighted.replicates), np.diff(plain.replicates))


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.integers(20, 200), st.floats(0.05, 1), st.integers(1, 9))
def test_no_refit_repeats_a_row_or_loses_a_class(rows, fraction, rare):
    labels = np.arange(rows) % 2
    labels[:rare] = 2

    def fit(X, y, weights):
        assert X["a"].is_unique
        assert set(y) == {0, 1, 2}
        return LogisticRegression().fit(X, y)

    bands = es.Bootstrap(3, refit=True, fraction=fraction)
    band(fit(X[:rows], labels, None), X[:rows], labels, bands=bands, fit=fit)


def test_a_penalty_chosen_by_inner_splits_stays_large_on_noise():
    rng = np.random.default_rng(1)
    rows, y = (
        pd.DataFrame(rng.normal(size=(80, 60))).add_prefix("x"),
        rng.normal(size=80),
    )
    alphas = []

    def fit(X, y, weights):
        model = RidgeCV([0.1, 10, 1000]).fit(X, y)
        alphas.append(model.alpha_)
        return model

    band(fit(rows, y, None), rows, y, "x0", es.Bootstrap(15, refit=True), fit=fit)
    assert alphas[0] == np.median(alphas) == 1000


# Folds that are not shuffled, which scikit-learn spells in two ways.
IN_ORDER = {"shuffle": False} if TargetEncoder().shuffle is True else {"cv": KFold(5)}


def test_a_target_encoder_of_noise_levels_gains_no_weight_in_refits():
    rows = X[["a"]].assign(
        level=np.random.default_rng(0).integers(250, size=400).astype(str)
    )
    slopes = []

    def fit(X, y, weights):
        encoder = TargetEncoder(**IN_ORDER)
        columns = ColumnTransformer(
            [("level", encoder, ["level"])], remainder="passthrough"
        )
        model = make_pipeline(columns, LinearRegression()).fit(X, y)
        slopes.append(model[-1].coef_[0])
        return model

    band(fit(rows, Y, None), rows, bands=es.Bootstrap(10, refit=True), fit=fit)
    assert abs(np.median(slopes)) < 0.2


def test_a_rare_level_is_kept_for_an_encoder_that_would_refuse_it():
    rows = X[["a"]].assign(level=["p", "q", "r"] + ["common"] * 397)
    columns = ColumnTransformer(
        [("level", OneHotEncoder(), ["level"])], remainder="passthrough"
    )
    model = make_pipeline(columns, Ridge()).fit(rows, Y)
    assert np.isfinite(band(model, rows).replicates).all()


@pytest.mark.parametrize("fraction", [1, 0.5, 0.2])
def test_a_slopes_replicates_have_its_standard_error(fraction):
    bands = es.Bootstrap(150, refit=True, fraction=fraction)
    ex = explainer(LinearRegression().fit(X.to_numpy(), Y), X.to_numpy())
    slopes = np.diff(ex.pdp(0, grid={0: [0, 1]}, bands=bands)["x0"].replicates)
    expected = OLS(Y, X.assign(intercept=1)).fit(cov_type="HC1").bse["a"]
    assert slopes.std() == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("simultaneous", [False, True])
@pytest.mark.parametrize(
    "model", [Ridge(1000), lgb(min_child_samples=150), KNeighborsRegressor(150)]
)
def test_a_band_holds_its_curve_though_fewer_rows_shrink_the_model(model, simultaneous):
    bands = es.Bootstrap(8, refit=True, simultaneous=simultaneous)
    curve = explainer(model.fit(X, Y)).ale("a", bins=4, bands=bands)["a"]
    assert (curve.lower - 1e-9 <= curve.effect).all()
    assert (curve.effect <= curve.upper + 1e-9).all()


def stopped_early():
    return ensemble.HistGradientBoostingRegressor(
        early_stopping=True, n_iter_no_change=2, learning_rate=0.5, random_state=0
    )


@pytest.mark.parametrize(
    ("wrap", "inner"),
    [
        (TransformedTargetRegressor, lambda m: m.regressor_),
        (
            lambda m: make_pipeline(TransformedTargetRegressor(make_pipeline(m))),
            lambda m: m[-1].regressor_[-1],
        ),
        (
            lambda m: ensemble.VotingRegressor([("m", m), ("line", Ridge())]),
            lambda m: m.estimators_[0],
        ),
        (
            lambda m: ensemble.StackingRegressor([("line", Ridge())], m, cv=2),
            lambda m: m.final_estimator_,
        ),
    ],
)
def test_rounds_are_frozen_at_any_depth(wrap, inner):
    model = wrap(stopped_early()).fit(X, Y)
    noiseless = X.a.to_numpy() ** 3  # on which it would go on for longer
    assert inner(refit(model, y=noiseless)).n_iter_ == inner(model).n_iter_ < 30


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("booster", "options"),
    [
        (
            xgb(n_estimators=99, learning_rate=0.9, early_stopping_rounds=2),
            {"verbose": False},
        ),
        (
            lgb(n_iter=99, learning_rate=0.9),
            {"callbacks": [lightgbm.early_stopping(2, verbose=False)]},
        ),
        (cat(iterations=99, learning_rate=0.9, early_stopping_rounds=2), {}),
    ],
)
def test_a_wrapped_booster_keeps_the_rounds_at_which_it_stopped(booster, options):
    model = TransformedTargetRegressor(booster)
    model.fit(X[:200], Y[:200], eval_set=[(X[200:], Y[200:])], **options)
    assert_allclose(
        refit(model, X[:200], Y[:200]).predict(X), model.predict(X), atol=1e-6
    )


def test_copies_that_stop_by_themselves_each_do_so_again():
    targets = np.column_stack([Y, X.a**3])
    model = MultiOutputRegressor(stopped_early()).fit(X, targets)
    assert_allclose(refit(model, y=targets).predict(X), model.predict(X))


def test_a_wrapped_search_keeps_its_best_settings():
    search = GridSearchCV(Ridge(), {"alpha": [1e-3, 1e5]}, cv=2)
    model = TransformedTargetRegressor(search).fit(X, Y)
    assert refit(model, y=Y[::-1]).regressor_.alpha == 1e-3


@pytest.mark.parametrize(
    "inner",
    [
        LassoCV(alphas=20, cv=KFold(3, shuffle=True)),
        ensemble.ExtraTreesRegressor(3, random_state=np.random.RandomState(0)),
    ],
)
def test_what_has_no_seed_gets_one_at_any_depth(inner):
    model = make_pipeline(StandardScaler(), TransformedTargetRegressor(inner)).fit(X, Y)
    assert_array_equal(band(model).replicates, band(model).replicates)


def test_scikit_learns_settings_reach_the_workers():
    with sklearn.config_context(transform_output="pandas"):
        by_name = ColumnTransformer([("kept", "passthrough", ["a", "b"])])
        model = make_pipeline(StandardScaler(), by_name, Ridge()).fit(X, Y)
        assert_allclose(band(model, n_jobs=2).replicates, band(model).replicates)


@pytest.mark.parametrize("still_routing", [False, True])
@pytest.mark.parametrize("alias", [True, "importance"])
def test_weights_follow_metadata_routing(alias, still_routing):
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        model = make_pipeline(scaler, Ridge(100).set_fit_request(sample_weight=alias))
        model.fit(X, Y, **{"sample_weight" if alias is True else alias: WEIGHTS})
    with sklearn.config_context(enable_metadata_routing=still_routing):
        assert_allclose(refit(model, weights=WEIGHTS).predict(X), model.predict(X))


def test_weights_reach_a_wrapped_pipeline():
    model = TransformedTargetRegressor(make_pipeline(StandardScaler(), Ridge()))
    model.fit(X, Y, ridge__sample_weight=WEIGHTS)
    assert_allclose(refit(model, weights=WEIGHTS).predict(X), model.predict(X))


def test_refits_leave_a_pipelines_cache_alone(tmp_path):
    model = make_pipeline(StandardScaler(), Ridge(), memory=str(tmp_path)).fit(X, Y)
    before = set(tmp_path.rglob("*"))
    band(model)
    assert set(tmp_path.rglob("*")) == before
