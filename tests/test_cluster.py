import os

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.ensemble import HistGradientBoostingClassifier

import effectscope as es
from effectscope.execution import cluster
from tests.known import close, normal_table

X = normal_table(3000).assign(kind=pd.Categorical(["u", "v", "w"] * 1000))
X.loc[::50, "b"] = np.nan
FRAME = X.assign(y=(X.a * X.c > 0) ^ (X.kind == "u"), w=np.arange(3000) % 3 + 0.5)
MODEL = HistGradientBoostingClassifier(max_iter=6).fit(X, FRAME.y)
BANDS = es.Bootstrap(10)
CALLS = {
    "ale": lambda ex: ex.ale([*X, ("a", "kind")], bands=BANDS),
    "pdp": lambda ex: ex.pdp(grid=8, bands=BANDS),
    "marginal": lambda ex: ex.marginal(bands=BANDS),
    "dependence": lambda ex: ex.dependence(bands=BANDS),
    "permutation": lambda ex: ex.importance(repeats=2),
    "ale importance": lambda ex: ex.importance(method="ale"),
    "shap importance": lambda ex: ex.importance(method="shap"),
    "interactions": lambda ex: ex.interactions(rows=50),
    "lime": lambda ex: ex.lime(2500),
}


def explainers(model=MODEL, **options):
    parts = dd.from_pandas(FRAME, npartitions=7)
    return [
        es.Explainer(model, T[list(X)], T.y, weights=T.w, **options)
        for T in (parts, FRAME)
    ]


def assert_same(first, second):
    frames = [result.to_frame() for result in (first, second)]
    # Numbers beside levels are text in `x`, and compared as numbers in `x_number`.
    frames = [
        f.assign(x=f.x.where(f.x_number.isna())) if "x_number" in f else f
        for f in frames
    ]
    pd.testing.assert_frame_equal(*frames, atol=1e-9, rtol=0)


@pytest.fixture(scope="module")
def client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(**settings) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_workers(client):
    with client.as_current():
        yield client


@pytest.fixture(scope="module")
def pair():
    return explainers()


@pytest.mark.parametrize("method", CALLS)
def test_workers_give_the_single_machines_result(on_workers, pair, method):
    assert_same(*map(CALLS[method], pair))


def test_shap_values_stay_lazy(on_workers, pair):
    lazy, local = (ex.shap() for ex in pair)
    assert lazy.values.npartitions == 7
    close(lazy.values.compute(), local.values)
    close(lazy.mean_absolute(), local.mean_absolute())
    assert "sample of 2,000" in lazy.sample.notes[0]


def test_a_worker_may_die_part_way(on_workers, tmp_path):
    fuse = tmp_path / "fuse"

    def model(T):
        if fuse.exists() and T.a.iloc[0] == 0.125 and T.c.iloc[0] == X.c[1716]:
            fuse.unlink()
            os._exit(1)
        return T.a * T.c

    remote, local = explainers(model)
    expected = local.pdp("a", grid={"a": [0.125, 1]})
    fuse.touch()
    assert_same(remote.pdp("a", grid={"a": [0.125, 1]}), expected)
    assert not fuse.exists()
    on_workers.wait_for_workers(2, timeout=60)


def test_refits_spread_over_the_workers(on_workers):
    ex, bands = (
        es.Explainer(MODEL, X[:300], train=(X, FRAME.y), progress=False),
        es.Bootstrap(4, refit=True),
    )
    with joblib.parallel_config(backend="dask", client=on_workers):
        spread = ex.ale("a", bands=bands)
    with joblib.parallel_config(backend="sequential"):
        assert_same(spread, ex.ale("a", bands=bands))


def test_grids_come_from_a_stated_sample_that_misses_no_level(monkeypatch):
    monkeypatch.setattr(cluster, "SAMPLE_ROWS", 200)
    table = normal_table(3000).assign(kind=["common"] * 2999 + ["rare"])
    table.loc[1234, "b"] = np.nan

    def model(T):
        return T.a * T.c + T.b.fillna(9) + (T.kind == "rare").to_numpy(dtype=float)

    effects = es.Explainer(model, dd.from_pandas(table, npartitions=4)).ale(
        ["a", "b", "kind"], bins=40
    )
    local = es.Explainer(model, table).ale(
        ["a", "b", "kind"], bins={name: effects[name].x for name in "ab"}
    )
    assert_same(effects, local)
    assert "200 of the 3,000" in effects.notes[0]


def test_a_sample_is_the_same_rows_as_on_one_machine():
    assert_same(*(ex.ale() for ex in explainers(sample=400)))


def test_targets_must_share_the_partitions():
    with pytest.raises(TypeError, match="Dask series"):
        es.Explainer(MODEL, dd.from_pandas(X, npartitions=2), FRAME.y)
