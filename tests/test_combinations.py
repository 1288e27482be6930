"""Settings crossed with methods, and with what every result can do."""

import pickle
from functools import cache, partial

import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import effectscope as es
from effectscope.engines.steps import Steps

N = 150
rng = np.random.default_rng(0)
SEX = rng.integers(2, size=N).astype(float)
X = pd.DataFrame({"a": rng.normal(size=N) + SEX, "b": rng.lognormal(size=N), "s": SEX})
GAPPY = X.assign(
    a=X["a"].where(X.index % 9 > 0),
    b=pd.Categorical(["rare", None, *rng.choice(["u", "v"], N - 2)]),
)
WEIGHTS = rng.integers(4, size=N).astype(float)
GROUPS = np.arange(N) % 30
EXPOSURE = rng.uniform(0.5, 2, N)
OFFSET = rng.normal(0, 0.3, N)

MARGIN = np.sin(X["a"].to_numpy()) + 0.5 * SEX
Y = MARGIN + rng.normal(0, 0.5, N)
CLASSES = np.array(["low", "middle", "high"])[pd.qcut(Y, 3, labels=False)]
COUNTS = rng.poisson(np.exp(MARGIN) * EXPOSURE)
TIMES = rng.exponential(np.exp(-MARGIN))

STUMPS = {"max_iter": 4, "max_depth": 1, "learning_rate": 0.5}
Regressor = partial(HistGradientBoostingRegressor, **STUMPS)
Classifier = partial(HistGradientBoostingClassifier, **STUMPS)
BANDS = es.Bootstrap(5)


def folds_of(model, table, y, cv=3):
    options = {"return_estimator": True, "return_indices": True}
    return cross_validate(model, table, y, cv=cv, **options)


def as_function(model):
    return lambda rows: model.predict(rows)


# Each setting gives two makers of Explainers, which must agree. Where it can be, the
# second is of the same model as a plain function.


def weights_groups_and_gaps():
    model = Regressor().fit(GAPPY, Y)
    make = partial(es.Explainer, X=GAPPY, y=Y, weights=WEIGHTS, groups=GROUPS)
    return partial(make, model, train=(GAPPY, Y)), partial(make, as_function(model))


def wrapper_with_exposure_in_polars():
    table = pytest.importorskip("polars").from_pandas(X)
    model = TransformedTargetRegressor(Regressor(), func=np.log, inverse_func=np.exp)
    model.fit(table, COUNTS + 1)
    make = partial(es.Explainer, X=table, y=COUNTS, exposure=EXPOSURE)
    return partial(make, model), partial(make, as_function(model), link="log")


def list_with_offset():
    models = [Regressor(loss="poisson").fit(X[:n], COUNTS[:n]) for n in (100, N)]
    make = partial(es.Explainer, X=X, offset=OFFSET)
    functions = [as_function(model) for model in models]
    return partial(make, models), partial(make, functions, link="log")


def mixing_pipeline_with_sample():
    step = FunctionTransformer(lambda rows: rows.assign(ratio=rows["a"] / rows["b"]))
    model = make_pipeline(step, Regressor()).fit(X, Y)
    make = partial(es.Explainer, X=X, y=Y, sample=100)
    return partial(make, model), partial(make, as_function(model))


def folds_of_three_classes():
    splits = ShuffleSplit(3, test_size=0.7, random_state=0)  # rows tested 0 to 3 times
    scores = folds_of(LogisticRegression(), X, CLASSES, splits)
    make = partial(es.Explainer.from_cv, scores, X, CLASSES, weights=WEIGHTS + 1)
    return make, make


def folds_with_groups_and_offset():
    splits = list(GroupKFold(3).split(X, groups=GROUPS))
    scores = folds_of(Classifier(), GAPPY, Y > 0.5, splits)
    make = partial(
        es.Explainer.from_cv, scores, GAPPY, Y > 0.5, groups=GROUPS, offset=OFFSET
    )
    return make, make


def survival_times():
    xgboost = pytest.importorskip("xgboost")
    options = {"objective": "survival:cox", "n_estimators": 4, "max_depth": 1}
    model = xgboost.XGBRegressor(**options, n_jobs=1).fit(X, TIMES)
    make = partial(es.Explainer, model, X, TIMES, times=[0.3, 1], train=(X, TIMES))
    return make, make


def dask_with_exposure():
    dd = pytest.importorskip("dask.dataframe")
    model = Regressor(loss="poisson").fit(X, COUNTS)
    table = X.assign(claims=COUNTS, years=EXPOSURE)
    make = partial(es.Explainer, model, y="claims", exposure="years")
    return partial(make, X=dd.from_pandas(table, 2)), partial(make, X=table)


SETTINGS = [
    weights_groups_and_gaps,
    wrapper_with_exposure_in_polars,
    list_with_offset,
    mixing_pipeline_with_sample,
    folds_of_three_classes,
    folds_with_groups_and_offset,
    survival_times,
    dask_with_exposure,
]
ADDITIVE = [own for own in SETTINGS if own is not mixing_pipeline_with_sample]

METHODS = {
    "ale": lambda ex: ex.ale(bands=BANDS),
    "pdp": lambda ex: ex.pdp(["a", ("a", "b")], grid=4),
    "ice": lambda ex: ex.ice("a", grid=4, rows=5),
    "marginal": lambda ex: ex.marginal("a", bins=3, by="s"),
    "shap": lambda ex: ex.shap(),
    "dependence": lambda ex: ex.dependence("a", by="s", bands=BANDS),
    "compare": lambda ex: ex.compare("a"),
    "importance": lambda ex: ex.importance(repeats=2),
    "interactions": lambda ex: ex.interactions(rows=20),
    "regions": lambda ex: ex.regions("a"),
    "lime": lambda ex: ex.lime(3),
    "evidence": lambda ex: ex.evidence("a"),
    "significance": lambda ex: ex.significance("a"),
    "ale difference": lambda ex: ex.ale(by="s", bands=BANDS).difference(),
    "pdp difference": lambda ex: ex.pdp(by="s", grid=4, bands=BANDS).difference(),
    "relative_to": lambda ex: ex.ale("a", bands=BANDS).relative_to({"a": 0.5}),
}

# The cells that must be refused, with the words that say how to go on.
REFUSED = {
    (setting, method): "train="
    for setting in SETTINGS
    for method in ("evidence", "significance")
    if setting not in (weights_groups_and_gaps, survival_times)
    and not (method == "evidence" and setting.__name__.startswith("folds"))
}
# A function has no trees, so its SHAP values are of another kind, and it has no refits.
UNLIKE_A_FUNCTION = ("shap", "dependence", "compare", "evidence", "significance")


@pytest.fixture(autouse=True)
def without_workers():
    dask = pytest.importorskip("dask")
    with joblib.parallel_config("sequential"), dask.config.set(scheduler="sync"):
        yield
    pyplot.close("all")


def frame_of(result):
    return getattr(result, "sample", result).to_frame()


@cache
def results_of(setting):
    """Each method's result; and the second Explainer's, in reverse and on threads."""
    make, make_second = setting()
    first, second = make(n_jobs=1), make_second(n_jobs=2)
    answered = [name for name in METHODS if (setting, name) not in REFUSED]
    results = {name: METHODS[name](first) for name in answered}
    if make is not make_second and setting is not dask_with_exposure:
        answered = [name for name in answered if name not in UNLIKE_A_FUNCTION]
    return first, results, {name: METHODS[name](second) for name in answered[::-1]}


@pytest.mark.parametrize("setting", SETTINGS)
def test_answers_depend_on_no_engine_order_or_thread(setting):
    _, results, others = results_of(setting)
    for name, other in others.items():
        frames = frame_of(results[name]), frame_of(other)
        pd.testing.assert_frame_equal(*frames, rtol=1e-5, atol=1e-7, obj=name)


@pytest.mark.parametrize("setting", SETTINGS)
def test_every_result_prints_tabulates_and_pickles(setting):
    _, results, _ = results_of(setting)
    for place, (name, result) in enumerate(results.items()):
        assert type(result).__name__.removeprefix("Lazy") in repr(result)
        assert result.methods_text().startswith("We computed")
        assert len(result.to_table().columns)
        again = pickle.loads(pickle.dumps(result))
        pd.testing.assert_frame_equal(frame_of(again), frame_of(result), obj=name)
        if place % len(SETTINGS) == SETTINGS.index(setting):  # figures are slow
            assert result.plot().axes
    assert "kind" in results["ale"].landmarks()


@pytest.mark.parametrize(("setting", "method"), REFUSED)
def test_what_cannot_be_done_says_what_it_needs(setting, method):
    explainer, _, _ = results_of(setting)
    with pytest.raises(ValueError, match=REFUSED[setting, method]):
        METHODS[method](explainer)


@pytest.mark.parametrize("method", ["ale difference", "pdp difference"])
@pytest.mark.parametrize("setting", ADDITIVE)
def test_subgroups_of_an_additive_model_do_not_differ(setting, method):
    frame = results_of(setting)[1][method].to_frame()
    assert frame["effect"].abs().max() < 1e-6


def test_folds_keep_a_real_difference_even_where_a_subgroup_is_a_fold():
    product = FunctionTransformer(lambda rows: rows.assign(both=rows["a"] * rows["s"]))
    y = 2 * X["a"] * X["s"]
    models = [make_pipeline(product, LinearRegression()).fit(X, y * k) for k in (1, 2)]
    tested = [np.flatnonzero(sex == SEX) for sex in (0, 1)]
    scores = {"estimator": models, "indices": {"train": tested[::-1], "test": tested}}
    ex = es.Explainer.from_cv(scores, X)
    women, men = ex.pdp("a", by="s", grid={"a": [0, 1]}).curves
    # Men's slope is 4 in their own model. The models' mean slopes differ by 2 * share.
    difference = np.diff(men.effect) - np.diff(women.effect)
    assert difference == pytest.approx(4 - 2 * SEX.mean())


def test_each_folds_curve_is_its_own_models_where_a_bin_lies_in_one_fold():
    table = X.assign(beds=GROUPS * 10.0)
    splits = list(GroupKFold(3).split(X, groups=GROUPS))
    scores = folds_of(LinearRegression(), table, Y, splits)
    curve = es.Explainer.from_cv(scores, table).ale("beds")["beds"]
    for model, own in zip(scores["estimator"], curve.model_curves, strict=True):
        assert np.diff(own) / np.diff(curve.x) == pytest.approx(model.coef_[-1])


def test_a_paragraph_names_every_time():
    assert "by times 0.3 and 1" in results_of(survival_times)[1]["ale"].methods_text()


def test_the_m_plot_observes_the_rows_with_a_missing_value():
    explainer, _, _ = results_of(weights_groups_and_gaps)
    effects = explainer.marginal("a")
    gaps = GAPPY["a"].isna()
    mean = np.average(Y[gaps], weights=WEIGHTS[gaps])
    last = effects.to_frame().iloc[-1]
    assert last["observed"] == pytest.approx(mean)
    assert last["observed_lower"] < mean < last["observed_upper"]
    assert "observed" not in effects.relative_to({}).to_frame()
    heights = [line.get_ydata()[-1] for line in effects.plot().axes[0].lines]
    assert np.isclose(heights, mean).any()


@pytest.mark.parametrize("by", ["s", 2, pd.Series(SEX, name="s")])
def test_shap_values_take_subgroups_as_the_explainer_does(by):
    ex = es.Explainer(Regressor().fit(X, Y), X)
    frames = ex.shap().dependence(by=by).to_frame(), ex.dependence(by=by).to_frame()
    pd.testing.assert_frame_equal(*frames)


def test_with_groups_a_shap_band_allows_for_the_background():
    groups = np.arange(1200) % 30
    generator = np.random.default_rng(1)
    slopes = generator.normal(size=30)
    table = pd.DataFrame({"x": generator.choice([-1.0, 1], 1200), "z": slopes[groups]})
    ex = es.Explainer(lambda rows: rows["x"] * rows["z"], table, groups=groups)
    # The curve is x times the groups' mean slope, half of it through the background.
    replicates = ex.dependence("x", bands=True)["x"].replicates
    assert replicates[:, -1].std() == pytest.approx(slopes.std() / 30**0.5, rel=0.2)


def test_a_sample_never_takes_more_evaluations():
    table = pd.DataFrame(np.random.default_rng(2).normal(size=(500, 3)))

    def evaluations(sample):
        sizes = []

        def model(rows):
            sizes.append(len(rows))
            return np.sin(rows[0]) + rows[1] * rows[2]

        es.Explainer(model, table, sample=sample, n_jobs=1).shap()
        return sum(sizes)

    counts = [evaluations(sample) for sample in (30, 200, 400, None)]
    assert counts == sorted(counts)


def test_wide_bins_of_any_size_share_a_call_of_a_pipelines_steps(monkeypatch):
    generator = np.random.default_rng(3)
    table = pd.DataFrame(generator.lognormal(0, [0.5, 0.8, 1.2, 2], (600, 4)))
    model = make_pipeline(StandardScaler(), Regressor()).fit(table, table.sum(axis=1))
    ex = es.Explainer(model, table, n_jobs=1)
    expected = es.Explainer(as_function(model), table).ale().to_frame()
    pd.testing.assert_frame_equal(ex.ale().to_frame(), expected)

    calls = []
    transform = Steps.transform
    monkeypatch.setattr(Steps, "transform", lambda *a: calls.append(a) or transform(*a))
    ex.ale()
    assert len(calls) <= 3  # the bins, the wide bins, and the output's spread
