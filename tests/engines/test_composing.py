"""Engines made of others answer as the predict engine does for the same function."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from effectscope.data import read_table
from effectscope.engines import Engines, ShapleyRequest
from effectscope.engines.mapped import MappedEngine
from effectscope.engines.sums import SumEngine
from effectscope.models import adapt
from tests import naive
from tests.engines.checks import close, numbers

X, y = numbers(90)
TREE = DecisionTreeRegressor(max_depth=3, random_state=0).fit(X, y)
BOOSTED = GradientBoostingRegressor(n_estimators=4, random_state=0).fit(X, y)
LINE = Ridge().fit(X, y)
PIPELINE = make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=2)).fit(X, y)
NEIGHBOURS = KNeighborsRegressor().fit(X, y)
TABLE = read_table(X, adapt(TREE).expected)


def engine_of(model):
    return Engines.of(adapt(model), TABLE, None).choose(TABLE, "response").engine


def sum_of(models, weights):
    """The engine of a weighted sum, and the same sum as a plain function."""

    def function(rows):
        return np.array(weights) @ [model.predict(rows) for model in models]

    return SumEngine(tuple(map(engine_of, models)), tuple(weights)), function


def assert_same_answers(engine, function):
    oracle = engine_of(function)
    changes = [{}, {0: TABLE.column(0)[::-1]}, {2: TABLE.column(0)}]
    close(engine.changed(TABLE, changes), oracle.changed(TABLE, changes), scale=1)

    points = np.array([-1.0, 0.0, 2.0])
    grids = [{0: points}, {1: points, 2: points}]
    rng = np.random.default_rng(0)
    weighted = replace(TABLE, weights=rng.random(len(X)))
    resampled = replace(weighted, draws=rng.poisson(size=(len(X), 2)))
    for question, rows in ("swept", TABLE), ("summed", weighted), ("summed", resampled):
        actual = getattr(engine, question)(rows, grids)
        expected = getattr(oracle, question)(rows, grids)
        for ours, theirs in zip(actual, expected, strict=True):
            close(ours, theirs, scale=1)


@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(-3, 3), min_size=4, max_size=4))
def test_a_weighted_sum_of_any_engines_is_that_of_the_models(weights):
    assert_same_answers(*sum_of([BOOSTED, LINE, PIPELINE, NEIGHBOURS], weights))


def test_a_function_comes_after_a_mean_and_before_the_rows_are_summed():
    mean = SumEngine.mean([engine_of(TREE), engine_of(PIPELINE)])
    engine = MappedEngine(mean, np.square, width=1)
    assert_same_answers(
        engine, lambda rows: ((TREE.predict(rows) + PIPELINE.predict(rows)) / 2) ** 2
    )
    assert engine.walks_trees
    assert not engine.additive
    assert engine.shapley_rows(ShapleyRequest(np.arange(3), 3)) is None


def test_a_sum_of_trees_and_slopes_has_exact_shap_values():
    engine, function = sum_of([BOOSTED, LINE, PIPELINE], [0.5, -2, 1])
    request = ShapleyRequest(np.arange(3), 3, background=TABLE.take(slice(10, 30)))
    assert engine.shapley_rows(request)
    found = engine.shapley(TABLE.take(slice(5)), request)
    worth = naive.interventional_worth(function, X[:5], X[10:30])
    close(found.values[..., 0], naive.shapley(worth, 3))
    close(found.base[0], function(X[10:30]).mean())


def test_a_mean_of_trees_has_the_mean_of_their_interactions():
    engine = SumEngine.mean([engine_of(TREE), engine_of(BOOSTED)])
    request = ShapleyRequest(np.arange(3), 3, pairs=True)
    found = engine.shapley(TABLE.take(slice(5)), request)
    expected = [
        naive.shapley_interactions(naive.path_worth(model, X[:5]), 3)
        for model in (TREE, BOOSTED)
    ]
    close(found.interactions, np.mean(expected, axis=0))


def test_a_sum_can_do_only_what_all_its_members_can():
    trees, _ = sum_of([TREE, BOOSTED], [1, 1])
    assert (trees.name, trees.walks_trees, trees.additive) == ("trees", True, True)
    assert set(trees.together()) >= set(engine_of(TREE).together())

    mixed, _ = sum_of([TREE, NEIGHBOURS], [1, 1])
    assert (mixed.name, mixed.walks_trees, mixed.additive) == ("predict", False, False)
    assert mixed.together() is None
    assert mixed.shapley_rows(ShapleyRequest(np.arange(3), 3)) is None


def test_a_sum_refuses_members_that_do_not_match():
    with pytest.raises(ValueError, match="at least one"):
        SumEngine.mean([])
    with pytest.raises(ValueError, match="same outputs"):
        SumEngine.mean([engine_of(TREE), engine_of(Ridge().fit(X, np.c_[y, y]))])
