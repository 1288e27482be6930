"""How often a Pipeline's steps are called, and that what is looked up is right."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import effectscope as es
from tests import naive
from tests.engines.checks import assert_curves, cat, close, lgb

ROWS = 10_000  # two blocks


class Counted:
    """A step that notes the size of each call."""

    def __init__(self):
        self.sizes = []

    def __call__(self, X):
        self.sizes.append(len(X))
        return X.assign(site=X["site"].cat.codes, a=np.tanh(X["a"]))


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (ROWS, 3)), columns=["a", "b", "c"])
    X["site"] = pd.Categorical(rng.integers(12, size=ROWS).astype(str))
    y = X["a"] * X["b"] + X["site"].cat.codes % 3
    step = Counted()
    return make_pipeline(FunctionTransformer(step), lgb()).fit(X, y), X, y, step


def engine_calls(fitted, ask, **options):
    """The sizes of the calls, less those of a few rows by which a model is checked."""
    model, X, y, step = fitted
    step.sizes.clear()
    ask(es.Explainer(model, X, y, **options))
    assert sum(size <= 256 for size in step.sizes) <= 3
    return [size for size in step.sizes if size > 256]


@pytest.mark.parametrize("method", ["shap", "dependence", "importance"])
def test_the_tables_own_values_take_one_call_with_a_control_for_each_row(
    fitted, method
):
    (size,) = engine_calls(fitted, lambda explainer: getattr(explainer, method)())
    assert 2 * ROWS < size < 2.3 * ROWS


@pytest.mark.parametrize("method", ["pdp", "ale"])
def test_all_blocks_share_one_short_call_for_a_grid(fitted, method):
    _, size = engine_calls(fitted, lambda explainer: getattr(explainer, method)())
    assert size < 2000


def test_a_table_too_long_to_keep_sends_no_copies_of_its_rows_for_ale(
    fitted, monkeypatch
):
    model, X, _, _ = fitted
    kept = es.Explainer(model, X).ale()
    monkeypatch.setattr("effectscope.engines.steps._MOST_BATCH_ROWS", 16_000)
    sizes = engine_calls(fitted, lambda explainer: explainer.ale())
    assert sum(sizes) < 3.8 * ROWS  # a control for each row, and each block once
    for name in X:
        close(es.Explainer(model, X).ale()[name].effect, kept[name].effect)


def test_a_sample_goes_through_the_steps_once(fitted):
    (size,) = engine_calls(fitted, lambda explainer: explainer.shap(), sample=3000)
    assert size < 9000


def test_a_samples_values_are_those_of_the_same_rows_in_the_whole(fitted):
    model, X, _, _ = fitted
    sampled = es.Explainer(model, X, sample=300)
    whole = es.Explainer(model, X).shap()
    close(sampled.shap().values, whole.values[sampled._study().table.rows])


def test_a_grid_point_that_one_row_holds_is_tested_beside_other_values(fitted):
    _, X, _, _ = fitted
    for point in X["a"][:8]:

        def step(X, point=point):
            return np.c_[X["a"], X["b"] + 9 * ((X["a"] == point) & (X["c"] > 0.8))]

        model = make_pipeline(FunctionTransformer(step), Ridge()).fit(X, X["b"])
        grid = [-2, point]
        curve = es.Explainer(model, X).pdp("a", grid={"a": grid})["a"]
        close(curve.effect, naive.pdp(model.predict, X, "a", grid))


def test_a_value_that_most_rows_take_gets_most_of_the_controls(fitted):
    _, X, _, _ = fitted
    X = X[["a", "b", "c"]]

    def step(X):
        return np.c_[X["a"], X["b"] + 9 * ((X["a"] == 5) & (X["c"] > 0.8))]

    model = make_pipeline(FunctionTransformer(step), Ridge()).fit(X, X["b"])
    study = es.Explainer(model, X)._study()
    values = np.append(np.linspace(2, 3, 1000), np.full(ROWS - 1000, 5.0))
    (found,) = study.engine.changed(study.table, [{0: values}])
    close(found[:, 0], model.predict(X.assign(a=values)))


@pytest.mark.parametrize("rare_row", [700, 1500, 2900])
def test_a_new_grid_point_is_tested_beside_a_level_that_one_row_holds(rare_row):
    X = pd.DataFrame({"a": np.arange(3000.0), "site": "usual"})
    X.loc[rare_row, "site"] = "rare"

    def step(X):
        return np.c_[X["a"], X["a"] + 9 * ((X["a"] < 0) & (X["site"] == "rare"))]

    model = make_pipeline(FunctionTransformer(step), Ridge()).fit(X, X["a"])
    grid = list(range(-1, 19))
    curve = es.Explainer(model, X).pdp("a", grid={"a": grid})["a"]
    close(curve.effect, naive.pdp(model.predict, X, "a", grid))


def test_infinity_from_a_step_is_refused_as_the_linear_model_would_refuse_it():
    X = np.random.default_rng(0).uniform(1, 2, (5000, 2))

    def log(X):
        with np.errstate(divide="ignore"):
            return np.log(X)

    model = make_pipeline(FunctionTransformer(log), Ridge()).fit(X, X[:, 0])
    explainer = es.Explainer(model, X)
    with pytest.raises(ValueError, match="infinity"):
        explainer.pdp(0, grid={0: [0, 1]})
    with pytest.raises(ValueError, match="infinity"):
        explainer.ale(0, bins={0: [0, 1.5, 2]})
    others = X.copy()
    others[2501, 0] = 0
    with pytest.raises(ValueError, match="infinity"):
        explainer.shap(others)


def test_levels_that_the_steps_give_keep_their_meaning_from_call_to_call():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 1, (3000, 2)), columns=["a", "b"])

    def banded(X):
        return X.assign(a=(3 * X["a"]).astype(int).astype(str).astype(object))

    final = cat(cat_features=["a"], one_hot_max_size=9)
    model = make_pipeline(FunctionTransformer(banded), final).fit(X, X.sum(axis=1))
    grid = [-0.5, 0.1, 0.5, 0.9]  # the first gives a level that sorts before the others
    curve = es.Explainer(model, X).pdp("a", grid={"a": grid})["a"]
    close(curve.effect, naive.pdp(model.predict, X, "a", grid), 1e-6)
    assert_curves(model, X)


VALUES = st.sampled_from([0.0, -0.0, np.nan, 1.0, -2.5, 7.0])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.dictionaries(st.integers(0, 2), st.lists(VALUES, min_size=1))))
def test_changes_give_the_pipelines_own_predictions(given_values):
    X = np.random.default_rng(0).choice([0.0, -0.0, np.nan, 1.0, 3.0], (40, 3))

    def step(X):
        return np.c_[np.nan_to_num(X), np.isnan(X), np.signbit(X)]

    model = make_pipeline(FunctionTransformer(step), Ridge()).fit(X, np.arange(40))
    study = es.Explainer(model, X)._study()
    changes = [{j: np.resize(own[j], 40) for j in own} for own in [{}, *given_values]]
    found = study.engine.changed(study.table, changes)
    for change, outputs in zip(changes, found, strict=True):
        close(outputs[:, 0], model.predict(study.table.native(change)))
