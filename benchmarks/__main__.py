"""Run the benchmarks and print Markdown rows.

A star marks a time scaled from a share of the job.
"""

import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks import cluster, costs, deployed, jobs, shapes, wrappers
from benchmarks.workloads import WORKLOADS

PARTS = ("main", "further", "pipelines", "wrappers", "shapes", "costs", "cluster")
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000")
PACKAGES = (
    "numpy",
    "numba",
    "scikit-learn",
    "xgboost-cpu",
    "lightgbm",
    "shap",
    "woodelf-explainer",
    "PyALE",
    "effector",
)


def chart(rows: list[dict[str, Any]], path: Path) -> None:
    names, workloads = (
        list(dict.fromkeys(row[key] for row in rows)) for key in ("job", "workload")
    )
    figure = Figure((7, 3), layout="constrained")
    ax = figure.subplots()
    for workload, marker, colour in zip(workloads, "osDv^", COLOURS, strict=False):
        gains = [row["speed-up"] for row in rows if row["workload"] == workload]
        ax.plot(
            gains,
            np.arange(len(names)) + 0.12 * (workloads.index(workload) - 2),
            marker,
            color=colour,
            label=workload,
        )
    ax.set(
        xscale="log",
        xlim=(1, None),
        xlabel="Times faster than the fastest peer",
        ylim=(len(names) - 0.5, -0.5),
    )
    ax.set_yticks(range(len(names)), names)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.grid(axis="x", color="0.9")
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=5, frameon=False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default, all")
    parser.add_argument("--only", nargs="+", help="these workloads or shapes alone")
    parser.add_argument("--chart", type=Path, help="where to draw the main results")
    options = parser.parse_args()
    parts = options.parts or PARTS
    print(
        f"Python {platform.python_version()}, {os.cpu_count()} cores,",
        ", ".join(f"{p} {version(p)}" for p in PACKAGES),
    )
    for part, run, names in (
        ("main", jobs.main_jobs, WORKLOADS),
        ("further", jobs.further_jobs, jobs.BOOSTED),
        ("shapes", shapes.shape_jobs, shapes.SHAPES),
    ):
        rows = [
            row
            for name in names
            if part in parts and name in (options.only or names)
            for row in run(name)
        ]
        if rows and part == "main" and options.chart:
            chart(rows, options.chart)
    if "pipelines" in parts:
        list(jobs.pipeline_jobs())
        list(deployed.deployed_jobs())
    if "wrappers" in parts:
        list(wrappers.wrapper_jobs())
    if "costs" in parts:
        costs.overhead(), costs.growth(), costs.start_up(), costs.interruption()
    if "cluster" in parts:
        cluster.beyond_memory()


if __name__ == "__main__":
    main()
