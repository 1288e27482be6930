import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeRegressor
from statsmodels.nonparametric.smoothers_lowess import lowess

import effectscope as es
from tests.datasets import read_data

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.uniform(size=300)})
VALUES = (np.sin(6 * X.a.to_numpy()) + 0.2 * RNG.normal(size=300))[:, None]


def test_the_recipe_on_the_heart_data_equals_shap_and_statsmodels():
    heart = read_data("heart.csv").apply(pd.to_numeric, errors="coerce").dropna()
    rows, y = heart.drop(columns="target"), heart.target > 0
    train, _, y_train, _ = train_test_split(
        rows, y, test_size=0.2, stratify=y, random_state=42
    )
    model = GradientBoostingClassifier(
        learning_rate=0.01,
        max_depth=3,
        n_estimators=300,
        subsample=0.7,
        random_state=42,
    ).fit(train, y_train)
    values, explainer = (
        shap.TreeExplainer(model).shap_values(rows),
        es.Explainer(model, rows),
    )
    for name in ["age", "trestbps", "chol", "thalach", "oldpeak"]:
        x, fitted = lowess(values[:, rows.columns.get_loc(name)], rows[name]).T
        steps = np.flatnonzero(np.diff(fitted > 0))
        zeros = x[steps] - fitted[steps] * np.diff(x)[steps] / np.diff(fitted)[steps]
        assert_allclose(
            explainer.dependence(name, span=2 / 3, robust=3).thresholds().threshold,
            zeros,
        )


def test_levels_get_their_means_and_missing_its_own():
    table = pd.DataFrame({"c": ["u", "v", None, "u", "v", None]})
    result = es.dependence(
        np.array([[1.0], [-2], [5], [3], [-4], [7]]), table, centered=False
    )
    assert dict(zip(result["c"].x, result["c"].effect, strict=True)) == {
        "u": 2,
        "v": -3,
    }
    assert result["c"].missing == 6
    assert result.thresholds().empty


def test_missing_numbers_stay_out_of_the_curve():
    gaps = np.arange(300) % 10 == 0
    curve = es.dependence(VALUES, X.mask(gaps[:, None]), centered=False)["a"]
    assert_allclose(
        curve.effect, es.dependence(VALUES[~gaps], X[~gaps], centered=False)["a"].effect
    )
    assert_allclose(curve.missing, VALUES[gaps].mean())


@pytest.mark.parametrize("column", [np.ones(300), np.full(300, np.nan)])
@pytest.mark.parametrize("bands", [None, True, es.Bootstrap(20, simultaneous=True)])
def test_a_column_without_spread_has_no_threshold(column, bands):
    assert (
        es.dependence(VALUES, pd.DataFrame({"a": column}), bands=bands)
        .thresholds()
        .empty
    )


@pytest.mark.parametrize(
    "options", [{}, {"span": 0.5, "robust": 2}, {"centered": False}]
)
def test_whole_weights_equal_repeated_rows(options):
    counts = np.random.default_rng(1).integers(0, 4, 300)
    weighted = es.dependence(VALUES, X, weights=counts, **options)
    repeated = es.dependence(
        VALUES.repeat(counts, 0), X.loc[X.index.repeat(counts)], **options
    )
    assert_allclose(weighted["a"].effect, repeated["a"].effect, atol=1e-9)
    assert_allclose(weighted.thresholds().threshold, repeated.thresholds().threshold)


def test_centring_takes_the_mean_from_points_and_curve():
    plain, centred = (
        es.dependence(VALUES + 3, X, span=0.3, centered=flag)["a"]
        for flag in (False, True)
    )
    assert_allclose(centred.effect, plain.effect - VALUES.mean() - 3, atol=1e-12)
    assert_allclose(centred.points.values.mean(), 0, atol=1e-12)


def test_an_output_has_the_same_curve_alone_and_among_others():
    values = np.stack([VALUES, (X.to_numpy() > 0.7) - 0.3], axis=-1)
    together = es.dependence(values, X)["a"]
    assert together.span[0] > together.span[1]
    for output in range(2):
        assert_allclose(
            together.effect[:, output],
            es.dependence(values, X, output=output)["a"].effect,
        )


@pytest.mark.parametrize("options", [{}, {"span": 0.3, "robust": 1}])
def test_an_output_has_the_same_band_alone_and_among_many(options):
    values = np.sin(X.to_numpy()[..., None] * np.arange(1, 10)) + VALUES[..., None]
    options = options | {"bands": es.Bootstrap(10)}
    together = es.dependence(values, X, **options)["a"]
    for output in (0, 5, 8):
        alone = es.dependence(values, X, output=output, **options)["a"]
        assert together.span[output] == alone.span
        assert_allclose(together.replicates[..., output], alone.replicates, atol=1e-10)


def test_bands_of_fifty_classes_take_memory_in_proportion_to_the_result():
    rng = np.random.default_rng(0)
    rows, values = rng.normal(size=(2000, 1)), rng.normal(size=(2000, 1, 50))
    es.dependence(VALUES, X, bands=es.Bootstrap(2))  # imports are not the job's memory
    tracemalloc.start()
    try:
        result = es.dependence(values, rows, bands=es.Bootstrap(100))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4 * len(pickle.dumps(result))


def test_more_replicates_than_memory_holds_are_refused_at_once():
    with pytest.raises(ValueError, match="Lower `replicates`"):
        es.dependence(VALUES, X, bands=es.Bootstrap(10**9))


def test_refits_that_are_not_of_the_model_are_refused():
    model = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, VALUES[:, 0])
    explainer = es.Explainer(
        model, X, train=(X, -5 * VALUES[:, 0]), n_jobs=1, progress=False
    )
    with pytest.raises(ValueError, match="fit="):
        explainer.dependence(bands=es.Bootstrap(4, refit=True))


def test_dates_give_a_date():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=100)})
    (found,) = (
        es.dependence(np.arange(100.0)[:, None] - 30.5, days, centered=False)
        .thresholds()
        .threshold
    )
    assert abs(found - pd.Timestamp("2024-01-31 12:00")) < pd.Timedelta(seconds=1)


@pytest.mark.parametrize(
    "smoother",
    [
        lambda x, y: lowess(y, x),
        lambda x, y: lowess(y, x)[:, 1],
        lambda x, y: tuple(lowess(y, x)[::-1].T),
    ],
)
def test_a_smoother_may_return_values_or_points(smoother):
    own = es.dependence(VALUES, X, smoother=smoother, centered=False)
    ours = es.dependence(VALUES, X, span=2 / 3, robust=3)
    assert_allclose(own["a"].effect, ours["a"].effect, atol=1e-9)


def test_a_smoothers_band_is_the_bootstrap_of_what_it_does():
    bands = es.Bootstrap(400)
    options = {"bands": bands, "centered": False}
    curve = es.dependence(
        VALUES, X, smoother=lambda x, y: np.full(len(y), y.mean()), **options
    )["a"]
    assert_allclose(
        curve.upper - curve.lower, 2 * 1.96 * VALUES.std() / 300**0.5, rtol=0.15
    )


@pytest.mark.parametrize("refit", [False, True])
def test_bands_leave_the_curve_alone_and_do_not_depend_on_n_jobs(refit):
    model = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, VALUES[:, 0])
    one, two = (
        es.Explainer(model, X, train=(X, VALUES[:, 0]), n_jobs=n, progress=False)
        for n in (1, 2)
    )
    first, second = (
        own.dependence(bands=es.Bootstrap(8, refit=refit)) for own in (one, two)
    )
    assert_allclose(first["a"].effect, one.dependence()["a"].effect, atol=1e-12)
    assert_array_equal(first["a"].replicates, second["a"].replicates)
    assert first.thresholds().eval("lower < threshold < upper").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"span": 0}, "span"),
        ({"span": "wide"}, "span"),
        ({"robust": -1}, "robust"),
        ({"smoother": np.add, "span": 0.5}, "own smoother"),
        ({"smoother": lambda x, y: y[1:]}, "300 fitted values"),
        ({"smoother": np.add, "weights": np.arange(300)}, "weights"),
        ({"bands": es.Bootstrap(refit=True)}, "need the model"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        es.dependence(VALUES, X, **options)
