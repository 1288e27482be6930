"""Estimated SHAP values, and computing any SHAP values once."""

from itertools import permutations

import dask.dataframe as dd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kstest
from sklearn.linear_model import LinearRegression

import effectscope as es
from effectscope.execution.sampling import sample_positions
from effectscope.methods.shap import computing, controls, pilot, planning, walks
from effectscope.methods.shap.game import Game
from tests.known import close, normal_table

X = normal_table(300, "abcdefghijkl")


def tangled(T):
    return (np.tanh(T.a + T.b * T.c) + T.a * T.b + np.abs(T.d)).to_numpy()


class Counted:
    def __init__(self, function):
        self.function = function
        self.rows = 0

    def __call__(self, T):
        self.rows += len(T)
        return self.function(T)


def explainer(function, table=X, **options):
    return es.Explainer(function, table, n_jobs=1, **options)


@pytest.mark.parametrize("surrogate", [False, True])
def test_estimates_are_near_exact_values_and_within_their_errors(
    surrogate, monkeypatch
):
    monkeypatch.setattr(pilot, "_SMALL_JOB", 0 if surrogate else 10**9)
    monkeypatch.setattr(pilot, "_GOOD_ENOUGH", 0)
    found = explainer(tangled).shap(X[:60])
    few = X[list("abcd")]
    exact = explainer(tangled, few).shap(few[:60], background=few)
    assert exact.errors is None

    misses = found.values[:, :4] - exact.values
    assert np.sqrt(np.mean(misses**2)) < 0.05 * exact.values.std()
    assert np.mean(np.abs(misses) <= 1.96 * found.errors[:, :4] + 1e-12) > 0.9
    close(found.base, tangled(X).mean())
    close(found.base + found.values.sum(axis=1), tangled(X[:60]))
    close(found.values[:, 4:], 0)


def rough(T):
    """Every feature interacts, and the output jumps, as nearest neighbours' does."""
    values = np.asarray(T)
    return np.tanh(values.sum(axis=1)) + np.sin(50 * values.prod(axis=1)) / 8


@pytest.fixture
def fits(monkeypatch):
    """The number of rows to which each surrogate was fitted."""
    sizes = []
    fit = controls.Surrogate.fit

    def counted(mixes, background):
        sizes.append(len(mixes.points))
        return fit(mixes, background)

    monkeypatch.setattr(controls.Surrogate, "fit", counted)
    return sizes


def test_a_rough_model_gets_a_second_surrogate_and_swaps(fits, monkeypatch):
    monkeypatch.setattr(pilot, "_SMALL_JOB", 0)
    monkeypatch.setattr(planning, "_CHEAP", 0)
    table = X[list("abcde")].assign(a=X.a.round(), b=X.b.round())
    weights = np.random.default_rng(0).exponential(size=len(table))

    def model(T):
        return np.column_stack([rough(T), -2 * rough(T)])

    found = explainer(model, table, weights=weights).shap(table[:40])
    assert fits == [20_000, 50_000]
    assert "subsets of the features" in found.notes[0]

    study = explainer(model, table, weights=weights)._study()
    exact = Game(study.table)(study.engine, study.table.take(slice(40)))
    misses = found.values - exact.values
    assert np.sqrt(np.mean(misses**2)) < 0.1 * exact.values.std()
    assert np.mean(np.abs(misses) <= 1.96 * found.errors) > 0.9
    close(found.base + found.values.sum(axis=1), model(table[:40]))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), n_differing=st.integers(0, 4))
def test_all_swaps_average_to_the_shapley_values(seed, n_differing):
    donor, other = np.random.default_rng(seed).normal(size=(2, 1, 4))
    row = np.where(np.arange(4) < n_differing, other, donor)
    study = explainer(rough, donor)._study()
    background = walks.Background.of(study.engine, study.table)

    # Every order, and each of one, two or three halts equally often.
    halts = (np.arange(6) + 0.5) / 6
    noise = np.array([[(h, *turns) for h in halts for turns in permutations(range(4))]])
    donors = np.zeros(noise.shape[:2], int)
    draws = walks.Draws.of(row[:, None], donor[donors], donors, noise)
    found = walks.swap_gains(
        lambda points, donors: rough(points)[:, None],
        row,
        background,
        draws,
        starts=background.outputs,
        ends=rough(row)[:, None],
    )
    exact = explainer(rough, donor).shap(row, background=donor)
    close(found.mean(axis=1)[..., 0], exact.values)


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_few_features_need_no_surrogate(names, fits):
    table = normal_table(5000, names)
    model = Counted(lambda T: T.a * T.b + np.sin(T[names[-1]]))
    found = explainer(model, table).shap()
    assert fits == []
    assert model.rows / len(table) < 100 * (2 ** len(names) - 2)  # 100 background rows

    exact = explainer(model, table).shap(table[:40], background=table)
    misses = found.values[:40] - exact.values
    assert np.sqrt(np.mean(misses**2)) < 0.05 * exact.values.std()
    assert np.mean(np.abs(misses) <= 1.96 * found.errors[:40] + 1e-12) > 0.9


@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), n_rows=st.integers(1, 150))
def test_an_additive_model_is_exact_with_gaps_levels_weights_and_outputs(seed, n_rows):
    rng = np.random.default_rng(seed)
    table = X[:n_rows].assign(
        a=X.a.where(X.b < 1), job=rng.choice(["x", "y", "z"], n_rows)
    )
    weights = rng.exponential(size=n_rows)

    def parts(T):
        return np.column_stack([np.sin(T.a).fillna(3), 2.0 * (T.job == "y")])

    def model(T):
        return parts(T) @ [[1, 1], [1, -1]]

    found = explainer(model, table, weights=weights, seed=seed).shap()
    centred = parts(table) - np.average(parts(table), axis=0, weights=weights)
    close(found.values[:, [0, -1], 0], centred)
    close(found.values[:, [0, -1], 1], centred * [1, -1])
    close(found.errors, 0, 1e-7)


def test_a_linear_model_has_the_whole_table_as_background():
    model = LinearRegression().fit(X, tangled(X))
    found = explainer(model).shap()
    close(found.values, (X - X.mean()) * model.coef_)
    assert found.notes == ()


def test_errors_cover_a_background_that_is_a_sample(monkeypatch):
    monkeypatch.setattr(planning, "_ESTIMATED_BACKGROUND", 150)
    found = explainer(lambda T: T.sum(axis=1)).shap()
    assert "150 of the 300" in found.notes[0]
    expected = np.sqrt(1 / 150 - 1 / 300) * X.std()
    np.testing.assert_allclose(found.errors.mean(axis=0), expected, rtol=0.15)


def test_estimates_do_not_depend_on_blocks_threads_or_partitions(monkeypatch):
    table = X[:40]
    expected = explainer(tangled, table).shap()
    monkeypatch.setattr(planning, "_BLOCK_EVALUATIONS", 2**14)
    threaded = es.Explainer(tangled, table, n_jobs=2).shap()
    lazy = explainer(tangled, dd.from_pandas(table, npartitions=3)).shap()
    close(threaded.values, expected.values)
    close(lazy.values.compute(), expected.values)
    close(lazy.errors.compute(), expected.errors)


def test_values_are_computed_once_in_any_order(monkeypatch):
    monkeypatch.setattr("effectscope.explainer.BUDGET", 1)  # curves get 100 rows
    totals = []
    results = []
    for calls in (["shap", "dependence"], ["dependence", "shap"]):
        model = Counted(tangled)
        ex = explainer(model, X[:150])
        results.append({name: getattr(ex, name)() for name in calls})
        totals.append(model.rows)
        ex.importance(method="shap")
        ex.shap()
        assert model.rows - totals[-1] < 1000  # checks that the model is unchanged

    first, second = results
    assert totals[0] == totals[1]
    assert len(first["dependence"]["a"].points.x) == 100
    close(first["shap"].values, second["shap"].values)
    close(first["dependence"]["a"].effect, second["dependence"]["a"].effect)


def test_values_beyond_the_memory_limit_are_the_same_but_not_kept(monkeypatch):
    expected = explainer(tangled, X[:30]).shap().values
    monkeypatch.setattr(computing, "_MOST_KEPT", 10)
    model = Counted(tangled)
    ex = explainer(model, X[:30])
    ex.shap()
    before = model.rows
    close(ex.shap().values, expected)
    assert model.rows - before > 10_000


def test_an_edit_of_a_result_reaches_no_later_one():
    ex = explainer(tangled, X[:30])
    first = ex.shap()
    expected = first.values.copy()
    for array in (first.values, first.errors, ex.dependence("a")["a"].points.values):
        array.flags.writeable = True
        array[:] = 7
    close(ex.shap().values, expected)
    assert ex.shap().errors.max() < 7


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("ties", [False, True])
def test_a_sample_costs_no_more_than_all_rows(ties, seed, monkeypatch):
    monkeypatch.setattr("effectscope.explainer.BUDGET", 100_000)
    table = normal_table(1500, "abcdefghijkl")
    if ties:  # a row then costs less the more it is like the others
        table = table.round()
    costs = []
    for sample in (None, 1000, 250, 1.0):
        model = Counted(lambda T: T.a + T.b)
        explainer(model, table, sample=sample, seed=seed).dependence("a")
        costs.append(model.rows)
    by_default, large_sample, small_sample, every_row = costs
    assert small_sample <= large_sample <= by_default < every_row


@settings(max_examples=30, deadline=None, derandomize=True)
@given(sizes=st.lists(st.integers(1, 5000), min_size=3, max_size=3).map(sorted))
def test_a_larger_sample_holds_a_smaller_one(sizes):
    few, more, n_rows = sizes
    smaller = set(sample_positions(n_rows, few, seed=0))
    larger = set(sample_positions(n_rows, more, seed=0))
    assert (len(smaller), len(larger)) == (few, more)
    assert smaller <= larger <= set(range(n_rows))


def test_a_sample_favours_no_part_of_the_table():
    positions = sample_positions(10**12, 10_000, seed=0)
    assert kstest(positions / 10**12, "uniform").pvalue > 0.01


@pytest.mark.parametrize("scale", [0, 1])
def test_one_extreme_background_row_is_not_blamed_on_other_features(scale):
    table = normal_table(8000, "abcdefghij").assign(y=0.0, z=0.0)
    table.loc[300, ["y", "z"]] = 1

    def model(T):
        return (1000 * T.y * T.z + scale * np.tanh(T.a * T.b)).to_numpy()

    found = explainer(model, table).shap(table[:40])
    close(found.values[:, 2:-2], 0)
    misses = found.values[:, -2:] + 1000 / len(table) / 2
    assert np.median(np.abs(misses)) < 0.01
    assert np.all(np.abs(misses) <= 1.96 * found.errors[:, -2:])


def test_an_ignored_feature_with_one_rare_value_gets_zero(monkeypatch):
    monkeypatch.setattr(pilot, "_SMALL_JOB", 0)
    monkeypatch.setattr(pilot, "_ACCEPTABLE", 1)
    monkeypatch.setattr(pilot, "_MOST_NOISE_RAISED", 1e9)
    table = normal_table(8000, "abcde").assign(rare=0.0)
    table.loc[100, "rare"] = 1
    weights = np.where(table.rare, 0.01, 1)
    found = explainer(lambda T: rough(T[list("abcde")]), table, weights=weights)
    close(found.shap(table[:300]).values[:, -1], 0)


def test_errors_cover_extreme_values_whose_effects_cancel():
    table = normal_table(4000, "abcdefghij")
    table.loc[100:102, ["a", "b"]] = 8

    def model(T):
        return np.exp((T.a - T.b + T.c) / 2).to_numpy()

    found = explainer(model, table).shap(table[:100])
    few = table[list("abc")]
    exact = explainer(model, few).shap(few[:100], background=few)
    misses = np.abs(found.values[:, :3] - exact.values)
    assert np.mean(misses <= 1.96 * found.errors[:, :3], axis=0).min() > 0.9
