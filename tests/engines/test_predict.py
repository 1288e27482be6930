"""How the predict engine batches its calls."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import effectscope as es
from tests.engines.checks import assert_curves, close, numbers


def test_changes_to_different_columns_share_a_call():
    X, _ = numbers()
    calls = []

    def model(X):
        calls.append(len(X))
        return X["a"] * X["b"] + X["c"]

    study = es.Explainer(model, X)._study()
    changes = [{j: study.table.column(j)[::-1]} for j in range(3)]
    calls.clear()
    outputs = study.engine.changed(study.table, [*changes, {}])
    assert calls == [4 * len(X)]

    tables = [X.assign(**{name: X[name].to_numpy()[::-1]}) for name in X]
    close(outputs[..., 0], [model(table) for table in [*tables, X]])


def test_a_shared_call_leaves_cells_that_floats_cannot_hold():
    X = pd.DataFrame({"id": 2**60 + np.arange(40), "a": np.arange(40.0)})
    study = es.Explainer(lambda X: X["id"] % 2 + X["a"], X, categorical=[])._study()
    changes = [{0: np.zeros(40)}, {1: np.zeros(40)}]
    close(study.engine.changed(study.table, changes)[1, :, 0], np.arange(40) % 2)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_a_networks_widest_layer_stays_within_the_cache(monkeypatch):
    X, y = numbers(1000)
    network = MLPRegressor(hidden_layer_sizes=(256,), max_iter=1).fit(X, y)
    calls = []
    forward = network._forward_pass_fast
    monkeypatch.setattr(
        network,
        "_forward_pass_fast",
        lambda X, **options: calls.append(len(X)) or forward(X, **options),
    )
    es.Explainer(network, X).pdp("a")
    assert 2**19 < 256 * max(calls) <= 2**20


def test_trees_without_a_reader_say_so():
    X, _ = numbers()
    model = IsolationForest(n_estimators=3, random_state=0).fit(X)
    notes = es.Explainer(model, X).pdp("a", grid=2).notes
    assert any("no reader for the trees of this IsolationForest" in n for n in notes)


def test_steps_that_run_on_every_changed_row_say_why():
    X, y = numbers()
    model = make_pipeline(PCA(2), SVR()).fit(X, y)
    (note,) = es.Explainer(model, X).pdp("a", grid=2).notes
    assert "mix all of the columns" in note


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.filterwarnings("error:X does not have valid feature names")
@pytest.mark.parametrize("types", [{}, {"a": "float32"}, {"c": bool}, {"b": "Int64"}])
def test_a_network_that_gets_a_matrix_answers_as_for_the_frame(types):
    X, y = numbers()
    X = X.astype(types)
    network = MLPRegressor(hidden_layer_sizes=(8,), max_iter=5).fit(X, y)
    assert_curves(network, X, engine="predict")
    assert network.feature_names_in_.tolist() == list(X)
