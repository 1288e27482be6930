import json
import os
import subprocess
import sys

import numpy as np
import pytest

import effectscope as es
from effectscope.methods.common.limits import sized_for
from effectscope.support import memory
from tests.known import normal_table

GIB = 2**30
linux = pytest.mark.skipif(sys.platform != "linux", reason="limits are read on Linux")

CAPPED = """
import json, resource, tracemalloc
import numpy as np, pandas as pd
import effectscope as es
from effectscope.support.memory import available_bytes

rows = np.arange(100_000)
X = pd.DataFrame({"a": rows / 7, "many": rows % 50_000, "some": rows % 3000})
ex = es.Explainer(lambda T: T.a, X, X.a, categorical=["many", "some"], n_jobs=1)
jobs = {
    "ice": lambda: ex.ice("a", rows=None, grid=10_000),
    "marginal": lambda: ex.marginal("many", bands=es.Bootstrap(100_000)),
    "pdp pair": lambda: ex.pdp(("many", "some")),
    "ale pair": lambda: ex.ale(("many", "some")),
    "bins": lambda: ex.ale("a", bins=10**9),
    "draws": lambda: ex.pdp("a", grid=2, bands=es.Bootstrap(2_000_000)),
    "dependence": lambda: ex.dependence("a", bands=es.Bootstrap(2_000_000)),
    "repeats": lambda: ex.importance(repeats=10**9),
    "interactions": lambda: ex.interactions(rows=None),
}
found = {}
for name in ("RLIMIT_DATA", "RLIMIT_AS"):
    kind = getattr(resource, name)
    resource.setrlimit(kind, (4 * 10**9, resource.getrlimit(kind)[1]))
    found[name] = available_bytes()
tracemalloc.start()
for name, job in jobs.items():
    tracemalloc.reset_peak()
    try:
        job()
    except (ValueError, MemoryError) as error:
        found[name] = repr(error), tracemalloc.get_traced_memory()[1]
found["small"] = len(ex.ice("a")["a"].lines)
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def capped():
    """What jobs do in a process of its own, under a cap of 4 GB."""
    # Each BLAS thread reserves address space, which on many cores would fill the cap.
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CAPPED]
    child = subprocess.run(command, capture_output=True, timeout=120, env=env)
    assert not child.returncode, child.stderr.decode()
    return json.loads(child.stdout)


@linux
@pytest.mark.parametrize(
    ("job", "argument"),
    [
        ("ice", "rows"),
        ("marginal", "replicates"),
        ("pdp pair", "grid"),
        ("ale pair", "bins"),
        ("bins", "bins"),
        ("draws", "replicates"),
        ("dependence", "replicates"),
        ("repeats", "repeats"),
        ("interactions", "rows"),
    ],
)
def test_a_job_past_the_cap_is_refused_before_it_takes_memory(capped, job, argument):
    error, peak = capped[job]
    assert error.startswith("ValueError")
    assert f"`{argument}`" in error
    assert peak < 100e6


@linux
def test_both_rlimits_count_and_a_small_job_still_runs(capped):
    assert 0 < capped["RLIMIT_AS"] <= capped["RLIMIT_DATA"] < 4e9
    assert capped["small"] == 100


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def lay_out(memberships, files):
        for name, content in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "memberships")
        monkeypatch.setattr(memory, "_CGROUPS", tmp_path)

    return lay_out


V1 = "memory.limit_in_bytes"
LAYOUTS = {
    "v2 container": ("0::/", {"memory.max": GIB}),
    "v2 batch job": (
        "0::/job/step",
        {"job/memory.max": GIB, "job/step/memory.max": "max"},
    ),
    "v1 container": ("5:cpu:/\n4:memory:/docker/1f", {f"memory/{V1}": GIB}),
    "v1 batch job": (
        "4:memory:/job\n0::/",
        {f"memory/job/{V1}": GIB, f"memory/{V1}": 2**63 - 4096},
    ),
}


@linux
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_the_limit_of_a_control_group_counts(cgroups, layout):
    cgroups(*layout)
    assert memory.available_bytes() < GIB
    with pytest.raises(ValueError, match=r"take 512 MiB .* container .* Ask for less"):
        memory.check_fits(GIB / 16, "Ask for less.")


@linux
def test_a_group_without_a_limit_leaves_the_machines(cgroups):
    cgroups("0::/mine", {"mine/memory.max": "max", "other/memory.max": 1})
    with pytest.raises(ValueError, match="the machine"):
        memory.check_fits(1e15, "")


def leave(monkeypatch, size):
    monkeypatch.setattr(memory, "_rooms", lambda: [memory.Room(size, "a test")])


def test_a_large_job_runs_on_the_threads_that_have_room(monkeypatch):
    study = es.Explainer(lambda T: T.a, normal_table(20), n_jobs=64)._study()
    leave(monkeypatch, 4 * GIB)
    assert sized_for(study, 1000, None, "").runner.workers == 64
    assert sized_for(study, 2**23, None, "").runner.workers == 4


def test_lime_is_refused_where_its_samples_cannot_fit(monkeypatch):
    ex = es.Explainer(lambda T: T[:, 0], np.ones((5, 2000)))
    leave(monkeypatch, GIB // 8)
    with pytest.raises(ValueError, match="76 MiB"):
        ex.lime(0)
