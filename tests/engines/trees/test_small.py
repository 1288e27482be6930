"""Looking up by leaf gives what walking the trees, and the libraries, give."""

from unittest.mock import patch

import catboost
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import effectscope as es
from effectscope.data import ModelColumns, read_table
from effectscope.engines.trees import small
from effectscope.engines.trees.engine import TreeEngine
from effectscope.engines.trees.numbering import number_leaves
from effectscope.engines.trees.small import SmallTrees
from effectscope.models import adapt
from tests.engines.checks import cat, classes, close, lgb, mixed, response_of, xgb

ROWS = 2500  # blocks of whole runs and a part of one
LEVELS = [f"level {k}" for k in range(40)]  # a set of three parts


def fitted(name):
    X, y = mixed(ROWS, missing=name != "catboost categories", levels=LEVELS)
    numbers = X.assign(colour=X["colour"].cat.codes.astype(float))
    if name == "catboost categories":
        model = cat(cat_features=["colour"], one_hot_max_size=50, iterations=40)
        return model.fit(X, y), X
    model, X, y = {
        "xgboost": (xgb(n_estimators=37, max_depth=8), X, y),
        "lightgbm classes": (lgb("Classifier", n_estimators=13), X, classes(y, 3)),
        "forest classes": (
            RandomForestClassifier(5, max_depth=4, random_state=0),
            numbers,
            classes(y, 3),
        ),
        "catboost": (cat(iterations=35, depth=7), numbers, y),
        "catboost classes": (cat("Classifier"), numbers, classes(y, 3)),
    }[name]
    return model.fit(X, y), X


def count_calls(monkeypatch, name):
    calls = []
    method = getattr(SmallTrees, name)
    monkeypatch.setattr(SmallTrees, name, lambda *a: calls.append(1) or method(*a))
    return calls


@pytest.mark.parametrize("looks_up", [True, False])
@pytest.mark.parametrize(
    "name", ["xgboost", "lightgbm classes", "forest classes", "catboost"]
)
def test_changed_rows_get_the_models_own_predictions(name, looks_up, monkeypatch):
    model, X = fitted(name)
    monkeypatch.setattr(SmallTrees, "suits_changes", lambda *_: looks_up)
    study = es.Explainer(model, X, scale="response")._study()
    order = np.random.default_rng(0).permutation(ROWS)
    groups = [["a"], ["colour"], ["b"], ["a", "colour"], []]
    changes = [
        {j: study.table.column(j)[order] for j in X.columns.get_indexer(group)}
        for group in groups
    ]
    answers = study.engine.changed(study.table, changes)
    for group, answer in zip(groups, answers, strict=True):
        shuffled = X.assign(**{name: X[name].array[order] for name in group})
        expected = response_of(model)(shuffled).reshape(ROWS, -1)
        close(answer, expected, 1e-5 if name == "xgboost" else 1e-12)


# The most leaves and levels, on both sides of eight. `None` is a tree without a split.
SHAPES = [(2, 1), (5, 3), (256, 8), (40, 8), (12, 11), (40, 30), (256, 30)]


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    shapes=st.lists(st.sampled_from([None, *SHAPES]), max_size=4),
    last=st.sampled_from(SHAPES),
    rows=st.sampled_from([1, 63, 512, 513, 1100]),
    seed=st.integers(0, 999),
)
def test_both_kernels_agree_on_trees_of_any_shapes(shapes, last, rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1500, 4)).round(2)
    X[rng.random(X.shape) < 0.1] = np.nan
    forest = RandomForestRegressor(1).fit(X[:9], np.arange(9))
    forest.estimators_ = []
    for shape in [*shapes, last]:
        leaves, levels = shape or (2, 1)
        y = np.exp(3 * np.nansum(X, axis=1)) if levels > 8 else rng.random(len(X))
        tree = DecisionTreeRegressor(max_leaf_nodes=leaves, max_depth=levels)
        forest.estimators_.append(tree.fit(X, rankdata(y) ** 3 * bool(shape)))

    engine = TreeEngine(adapt(forest).read_trees())
    X = X[:rows]
    table = read_table(X, ModelColumns())
    groups = [[0], [], [3], [1, 2], [0], [0, 1, 2, 3]]
    changes = [{j: rng.permutation(X[:, j]) for j in group} for group in groups]
    answers = []
    for looks_up in (True, False):
        with patch.object(SmallTrees, "suits_changes", return_value=looks_up):
            answers.append(engine.changed(table, changes)[..., 0])
    np.testing.assert_array_equal(*answers)
    for change, answer in zip(changes, answers[0], strict=True):
        changed = table.native(change)
        each = [tree.predict(changed) for tree in forest.estimators_]
        close(answer, np.mean(each, axis=0), scale=1500**3)


def test_the_worked_example_has_the_codes_of_its_docstring():
    corners = np.array([[-1.0, 1], [1, -1], [1, 1], [-1, -1]])
    model = DecisionTreeRegressor().fit(corners, [10, 20, 40, 10])
    nodes = adapt(model).read_trees().nodes
    (leaves,) = number_leaves(nodes, 2).leaves
    assert nodes.values[0, leaves[[1, 2, 0]]].tolist() == [10, 20, 40]


def test_a_feature_that_no_tree_uses_has_no_importance_at_all(monkeypatch):
    X, y = mixed(ROWS)
    X["unused"] = 0.0
    model = lgb(n_estimators=30).fit(X, y)
    X["unused"] = X["a"]
    calls = count_calls(monkeypatch, "margins")
    frame = es.Explainer(model, X, y).importance().to_frame().set_index("feature")
    assert calls
    assert frame.loc["unused", "importance"] == 0


@pytest.mark.parametrize(
    "name", ["catboost", "catboost classes", "catboost categories"]
)
def test_symmetric_trees_look_up_the_shap_values_of_a_walk(name, monkeypatch):
    model, X = fitted(name)
    calls = count_calls(monkeypatch, "path_values")
    ex = es.Explainer(model, X)
    walked = ex.shap(X[:100])
    assert not calls
    looked_up = ex.shap()
    assert calls
    close(looked_up.values[:100], walked.values, 1e-12)
    close(looked_up.base, walked.base, 1e-12)
    margins = model.predict(X, prediction_type="RawFormulaVal")
    close(looked_up.base + looked_up.values.sum(axis=1), margins, 1e-12)


def test_symmetric_trees_give_catboosts_own_values():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 6)))
    model = cat(iterations=10).fit(X, X[0] * X[1] + X[2] + X[3])
    own = model.get_feature_importance(catboost.Pool(X), type="ShapValues")
    close(es.Explainer(model, X).shap().values, own[:, :-1], 1e-6)


def test_other_trees_are_walked_for_their_shap_values(monkeypatch):
    X, y = mixed(ROWS)
    calls = count_calls(monkeypatch, "path_values")
    es.Explainer(xgb(max_depth=2, n_estimators=2).fit(X, y), X).shap()
    assert not calls


def test_a_class_whose_trees_have_no_split_has_shap_values_of_zero():
    X, y = mixed(ROWS)
    labels = classes(y, 2).astype(int)
    labels[:2] = 2
    model = lgb("Classifier", max_depth=1, min_split_gain=30).fit(X, labels)
    found = es.Explainer(model, X, output=2, scale="link").shap()
    assert not found.values.any()
    close(found.base, model.predict(X[:1], raw_score=True)[0, 2])


def test_too_many_trees_by_columns_are_walked_to_the_same_answer(monkeypatch):
    X, y = mixed(ROWS)
    model = lgb(n_estimators=30, max_depth=3).fit(X, y)
    looked_up = es.Explainer(model, X, y).importance().to_frame()

    monkeypatch.setattr(small, "_MOST_SPLIT_STARTS", 30)
    monkeypatch.delattr(small, "number_leaves")
    walked = es.Explainer(model, X, y).importance().to_frame()
    close(walked["importance"], looked_up["importance"])
