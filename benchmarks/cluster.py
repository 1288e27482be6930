"""ALE and PDP of all features on 20 million rows by 30 columns of Parquet, with each
process's peak memory.
"""

import multiprocessing
import resource
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import dask.dataframe as dd
from distributed import Client, LocalCluster

import effectscope as es
from benchmarks.workloads import fitted, table

FILES, ROWS = 80, 250_000


def peak_gigabytes() -> float:
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    )  # Linux counts in KiB


def beyond_memory() -> None:
    """In a process of its own, so that its peak is not another benchmark's."""
    process = multiprocessing.get_context("forkserver").Process(target=_run)
    process.start()
    process.join()


def _run() -> None:
    model = fitted("xgb")[0]
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        TemporaryDirectory() as folder,
        LocalCluster(**settings) as cluster,
        Client(cluster) as client,
    ):
        for part in range(FILES):
            table(ROWS, 30, seed=part)[0].to_parquet(
                Path(folder, f"{part}.parquet"), use_dictionary=False, compression=None
            )
        start = perf_counter()
        ex = es.Explainer(model, dd.read_parquet(folder))
        for name, step in (("Explainer", lambda: ex), ("ALE", ex.ale), ("PDP", ex.pdp)):
            step()
            print(f"| {name} | {perf_counter() - start:.0f} s |", flush=True)
            start = perf_counter()
        workers = ", ".join(
            f"{peak:.2f}" for peak in client.run(peak_gigabytes).values()
        )
        print(
            f"| peak memory | client {peak_gigabytes():.2f} GB; workers {workers} GB |"
        )
