"""Only a refusal or a failed check falls to the predict engine, and it says why."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from effectscope.data import read_table
from effectscope.engines import Engines, choosing
from effectscope.engines.trees.engine import TreeEngine
from effectscope.models import Unreadable, adapt
from tests.engines.checks import assert_curves, numbers

X, y = numbers()
TREE = DecisionTreeRegressor(max_depth=3).fit(X, y)


def choose(estimator, **readers):
    model = replace(adapt(estimator), **readers)
    table = read_table(X, model.expected)
    return Engines.of(model, table, None).choose(table, "response")


def raising(error):
    def fail(*_):
        raise error

    return fail


def test_a_readers_refusal_is_quoted():
    engine, (note,), _ = choose(TREE, read_trees=raising(Unreadable("it is odd")))
    assert engine.calls_model
    assert note.endswith("cannot read this model: it is odd.")


def test_wrong_trees_fail_the_check():
    other = adapt(DecisionTreeRegressor(max_depth=1).fit(X, y))
    engine, (note,), _ = choose(TREE, read_trees=other.read_trees)
    assert engine.calls_model
    assert "own predictions" in note


def test_wrong_slopes_fail_the_check():
    engine, (note,), _ = choose(Ridge().fit(X, y), read_slopes=lambda: np.ones((3, 1)))
    assert engine.calls_model
    assert "coefficients" in note
    assert "own predictions" in note


@pytest.mark.parametrize("error", [TypeError, KeyError])
def test_our_own_errors_surface(error, monkeypatch):
    with pytest.raises(error):
        choose(TREE, read_trees=raising(error()))

    monkeypatch.setattr(choosing, "trace", raising(error()))
    with pytest.raises(error):
        choose(make_pipeline(StandardScaler(), Ridge()).fit(X, y))

    monkeypatch.setattr(TreeEngine, "changed_pieces", raising(error()))
    with pytest.raises(error):
        choose(TREE)


def test_a_linear_pipeline_with_its_own_predict_is_asked_itself():
    class Doubled(Pipeline):
        def predict(self, X):
            return 2 * super().predict(X)

    model = Doubled([("scale", StandardScaler()), ("line", Ridge())]).fit(X, y)
    assert_curves(model, X, engine="predict")
