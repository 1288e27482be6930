import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info, threadpool_limits

import effectscope as es
from tests.known import close, f, normal_table, reference_table

X = normal_table(9000)
Y = X.a * X.b + X.c
TREES = GradientBoostingRegressor(n_estimators=5, random_state=0).fit(X[:500], Y[:500])


def frames(ex):
    results = [
        ex.ale(bands=es.Bootstrap(5)),
        ex.pdp(),
        ex.marginal(),
        ex.importance(),
        ex.shap(X[:200]),
    ]
    return [result.to_frame() for result in results]


@pytest.mark.parametrize("model", [TREES, Ridge().fit(X, Y)])
def test_no_number_depends_on_the_threads(model):
    alone = frames(es.Explainer(model, X, Y, n_jobs=1))
    shared = es.Explainer(model, X, Y, n_jobs=3)
    with ThreadPoolExecutor(3) as pool:
        for other in pool.map(frames, [shared] * 3):
            assert all(a.equals(b) for a, b in zip(alone, other, strict=True))


def test_blas_gets_its_threads_back_after_concurrent_calls():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = [library["num_threads"] for library in threadpool_info()]
        list(pool.map(frames, [es.Explainer(TREES, X, Y, n_jobs=2)] * 3))
        assert [library["num_threads"] for library in threadpool_info()] == before


def pdp_of_a(queue):
    queue.put(es.Explainer(TREES, X, n_jobs=2).pdp()["a"].effect)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_after_a_fork():
    before, context = (
        es.Explainer(TREES, X, n_jobs=2).pdp()["a"].effect,
        multiprocessing.get_context("fork"),
    )
    child = context.Process(
        target=pdp_of_a, args=(queue := context.Queue(),), daemon=True
    )
    child.start()
    close(queue.get(timeout=120), before, 0)


def run(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_it_works_where_no_cache_can_be_written():
    script = """
import numba.core.caching, numpy as np, sklearn.tree, effectscope as es
numba.core.caching.CacheImpl._locator_classes = []  # as when no folder is writable
X = np.arange(8.0)[:, None]
model = sklearn.tree.DecisionTreeRegressor().fit(X, X[:, 0] > 3)
print(es.Explainer(model, X).marginal(bins=2)["x0"].effect)
"""
    done = run(script)
    assert done.stdout.strip() == "[0. 1.]"
    assert "compiling" in done.stderr


def test_only_what_a_call_needs_is_imported():
    script = """
import sys, effectscope as es
print("numpy" in sys.modules)
es.Explainer(lambda X: X[:, 0], [[1.0], [2.0]]).ale()
heavy = {"numba", "matplotlib", "sklearn", "polars", "dask", "shap"}
heavy |= {"xgboost", "lightgbm", "catboost"}
print(*heavy & set(sys.modules))
"""
    assert run(script).stdout.split() == ["False"]


def test_an_interrupt_stops_the_remaining_blocks():
    calls = []

    def model(T):
        calls.append(len(T))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return T.a

    with pytest.raises(KeyboardInterrupt):
        es.Explainer(model, X).pdp()
    assert len(calls) == 3


def test_whole_weights_equal_repeated_rows():
    table, weights = reference_table()[:90], np.arange(90) % 4
    weighted, repeated = (
        es.Explainer(f, table, weights=weights),
        es.Explainer(f, table.loc[table.index.repeat(weights)]),
    )
    for call in (
        lambda ex: ex.ale([*table, ("x1", "c1")]),
        lambda ex: ex.pdp([*table, ("x1", "x3")]),
        lambda ex: ex.marginal(),
        lambda ex: ex.importance(),
        lambda ex: ex.interactions(["x1", "x2", "x3"]),
    ):
        pd.testing.assert_frame_equal(
            call(weighted).to_frame(), call(repeated).to_frame(), atol=1e-9, rtol=0
        )


def test_a_sample_is_seeded_and_stated():
    first, again, other = (
        es.Explainer(TREES, X, sample=100, seed=seed).ale("a") for seed in (1, 1, 2)
    )
    assert first["a"].x.tolist() == again["a"].x.tolist() != other["a"].x.tolist()
    assert (first["a"].counts.sum(), first.notes) == (
        100,
        ("These are a seeded sample of 100 of the 9,000 rows.",),
    )


@pytest.mark.parametrize(
    "features",
    [["a", "c"], [0, -1], np.array(["a", "c"]), pd.Index(["a", "c"]), np.array([0, 2])],
)
def test_features_are_names_or_positions(features):
    assert list(es.Explainer(TREES, X[:50]).ale(features)) == ["a", "c"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ex: ex.ale("A"), "no feature 'A'. Did you mean 'a'"),
        (lambda ex: ex.ale(3), "no feature at position 3"),
        (lambda ex: ex.ale([]), "empty"),
        (lambda ex: ex.ale(("a", "b", "c")), "pass a list"),
        (lambda ex: ex.pdp(("a", "a")), "different features"),
        (lambda ex: ex.dependence(("a", "b")), "single features"),
        (lambda ex: ex.ale(bins=0), "bins must be a whole number"),
        (lambda ex: ex.ale(bins={"a": [50, 60]}), "No value of 'a'"),
        (lambda ex: ex.pdp(grid=[1, 2]), "a dict such as"),
        (lambda ex: ex.pdp(grid={"a": [np.nan]}), "finite"),
        (lambda ex: ex.pdp(percentiles=(5, 95)), "shares from 0 to 1"),
        (lambda ex: ex.ice(rows=1.5), "a fraction"),
        (lambda ex: ex.ale(bands=200), "Bootstrap"),
        (lambda ex: ex.interactions(order=4), "1, 2 or 3"),
        (lambda ex: ex.importance(method="gain"), "'permutation', 'ale' or 'shap'"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(es.Explainer(TREES, X[:50]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, -1, 1]}, "row 1 has -1"),
        ({"weights": [1, 1]}, "each of the 3 rows"),
        ({"weights": [0, 0, 0]}, "all zero"),
        ({"y": [1]}, "each of the 3 rows"),
        ({"y": Y[[2, 0, 1]]}, "another order"),
        ({"y": Y[:3][::-1]}, "another order"),
        ({"scale": "logit"}, "'response' or 'link'"),
        ({"output": "price"}, "no class or output 'price'"),
        ({"labels": {"z": "Z"}}, "no feature 'z'"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"train": X}, r"train must be \(X, y\)"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        es.Explainer(TREES, X[:3], **options)
