"""Time whole reports.

python -m benchmarks.reports [CASE ...] [--heart FILE] [--housing FILE] [-o FOLDER]

To time another version's command, put its `src` on PYTHONPATH.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import effectscope as es
from benchmarks.workloads import table

Write = Callable[[Path], Any]

TARGETS = {"heart": "target", "housing": "median_house_value"}


def whole_command(file: Path, target: str) -> Write:
    """The whole command, with its imports, its fit and its refits."""
    command = [sys.executable, "-m", "effectscope", "report", file, "--target", target]
    return lambda path: subprocess.run([*command, "-o", path], check=True)


def svm() -> Write:
    """An RBF support-vector model fitted to 5,000 rows, over 100,000."""
    X, y = table(100_000, 8)
    return partial(report, SVR().fit(X[:5000], y[:5000]), X, y)


def wide() -> Write:
    """A boosted Pipeline over 2 million rows by 200 columns."""
    parts = (table(50_000, 200, seed) for seed in range(40))
    frames, targets = zip(*((X.astype(np.float32), y) for X, y in parts), strict=True)
    model = make_pipeline(
        StandardScaler(), HistGradientBoostingRegressor(random_state=0)
    )
    model.fit(frames[0], targets[0])
    return partial(
        report, model, pd.concat(frames, ignore_index=True), np.concatenate(targets)
    )


def report(model: Any, X: pd.DataFrame, y: np.ndarray, path: Path) -> None:
    es.Explainer(model, X, y).report(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="heart, housing, svm or wide")
    for name in TARGETS:
        skipped = f"the {name} data as CSV; without it, that case is skipped"
        parser.add_argument(f"--{name}", type=Path, help=skipped)
    parser.add_argument("-o", "--out", type=Path, help="where to keep the reports")
    given = parser.parse_args()
    cases = {
        name: partial(whole_command, getattr(given, name), target)
        for name, target in TARGETS.items()
        if getattr(given, name)
    }
    cases |= {"svm": partial(svm), "wide": partial(wide)}
    if unknown := set(given.cases) - set(cases):
        parser.error(f"cannot run {', '.join(unknown)}")
    folder = given.out or Path(mkdtemp())
    for name in given.cases or cases:
        write, path = cases[name](), folder / f"{name}.html"
        start = perf_counter()
        write(path)
        print(
            f"{name}: {perf_counter() - start:.1f} s, "
            f"{path.stat().st_size / 1e6:.2f} MB, {path}",
            flush=True,
        )


if __name__ == "__main__":
    main()
