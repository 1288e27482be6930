"""The figures in the kernels' docstrings, which were worked out by hand."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from effectscope.data import read_table
from effectscope.engines import ShapleyRequest
from effectscope.engines.trees.engine import TreeEngine
from effectscope.engines.trees.kernels.routing import ranked
from effectscope.models import adapt
from effectscope.models.trees.ensemble import Cuts
from tests.engines.checks import close

CORNERS = np.array([[-1.0, 1], [1, -1], [1, 1], [-1, -1]])
MODEL = adapt(DecisionTreeRegressor().fit(CORNERS, [10, 20, 40, 10]))
TABLE = read_table(CORNERS, MODEL.expected)
ROWS = TABLE.take(slice(3))


@pytest.fixture
def engine():
    return TreeEngine(MODEL.read_trees())


def test_ranks():
    cuts = Cuts(values=np.array([0, 2.5]), starts=np.array([0, 2]))
    ranks = ranked(cuts, np.array([[np.nan, -1, 0, 1, 7]]), np.array([0]))
    assert ranks.tolist() == [[0, 1, 1, 2, 3]]


def test_a_change(engine):
    own, changed = engine.changed(ROWS, [{}, {0: np.array([1.0, 1, -1])}])
    close((changed - own)[:, 0], [30, 0, -30])


def test_a_sweep(engine):
    (outputs,) = engine.swept(ROWS, [{1: np.array([-1.0, 1])}])
    close(outputs[..., 0], [[10, 20, 20], [10, 40, 40]])


def test_path_dependent_shap_values(engine):
    found = engine.shapley(ROWS, ShapleyRequest(np.arange(2), 2))
    close(found.base, [20])
    close(found.values[2, :, 0], [12.5, 7.5])


def test_interventional_shap_values(engine):
    background = TABLE.take(slice(3, 4))
    found = engine.shapley(ROWS, ShapleyRequest(np.arange(2), 2, background))
    close(found.base, [10])
    close(found.values[2, :, 0], [20, 10])
