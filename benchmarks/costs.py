"""Our own costs: overhead on a plain function, growth with rows, memory, start-up and
Ctrl-C.
"""

import os
import signal
import subprocess
import sys
import tracemalloc
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from typing import Any

import numpy as np
from lightgbm import LGBMRegressor

import effectscope as es
from benchmarks.timing import timed
from benchmarks.workloads import table

_SMALL_MODEL = """
import numpy as np, effectscope as es
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier
X, y = make_classification(297, 13, random_state=0)
settings = dict(learning_rate=0.01, n_estimators=300, subsample=0.7, random_state=42)
model = GradientBoostingClassifier(**settings).fit(X, y)
"""
_OURS = """
effects = es.Explainer(model, X).dependence(range(5), span=2 / 3, robust=3)
effects.thresholds(), effects.save("figure.pdf")
"""
_THEIRS = """
import matplotlib.pyplot as plt, seaborn, shap
values = shap.TreeExplainer(model).shap_values(X)
figure, axes = plt.subplots(2, 3)
for j, ax in zip(range(5), axes.flat):
    seaborn.regplot(x=X[:, j], y=values[:, j], lowess=True, ax=ax)
figure.savefig("figure.pdf")
"""
_EVERY_KERNEL = (
    "ex = es.Explainer(model, X); "
    "ex.ale(), ex.pdp(), ex.shap(), ex.shap(background=X[:9])"
)
_LONG_WORK = """
from sklearn.ensemble import ExtraTreesRegressor
X = np.random.default_rng(0).normal(size=(200_000, 12))
ex = es.Explainer(ExtraTreesRegressor(50).fit(X[:10_000], X[:10_000].sum(axis=1)), X)
print(flush=True)
ex.shap()
"""


def overhead() -> None:
    """Our time as a share of the model's, for a small network written in numpy."""
    X, rng, inside = table(20_000, 10)[0], np.random.default_rng(0), []
    first, second = rng.normal(size=(10, 32)), rng.normal(size=32)

    def network(T: Any) -> Any:
        start = perf_counter()
        outputs = np.tanh(np.asarray(T) @ first) @ second
        inside.append(perf_counter() - start)
        return outputs

    for kind, data in (("pandas", X), ("numpy", X.to_numpy())):
        for method in ("pdp", "ale"):
            shares = []
            for _ in range(5):
                inside.clear()
                start = perf_counter()
                getattr(es.Explainer(network, data), method)()
                shares.append((perf_counter() - start) / sum(inside) - 1)
            print(
                f"| own time over the function's: {method}, {kind} "
                f"| {np.median(shares):.0%} |"
            )


def growth() -> None:
    X, y = table(1_000_000, 20)
    model = LGBMRegressor(verbose=-1).fit(X[:50_000], y[:50_000])
    print(
        "| method | seconds, 100,000 rows | a million rows | ratio "
        "| peak memory, in columns |"
    )
    for method in ("ale", "pdp", "marginal", "importance", "shap", "dependence"):

        def run(rows: int, method: str = method) -> Any:
            return getattr(es.Explainer(model, X[:rows], y[:rows]), method)()

        small, large = (
            timed(lambda rows=rows: run(rows))[0] for rows in (100_000, 1_000_000)
        )
        tracemalloc.start()
        result = run(1_000_000)
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        del result
        print(
            f"| {method} | {small:.3g} | {large:.3g} | {large / small:.1f} "
            f"| {(peak - kept) / 8e6:.1f} |"
        )


def start_up() -> None:
    with TemporaryDirectory() as folder:

        def process(*arguments: str, **environment: str) -> float:
            start = perf_counter()
            subprocess.run(
                [sys.executable, *arguments],
                cwd=folder,
                env=os.environ | environment,
                check=True,
                capture_output=True,
            )
            return perf_counter() - start

        for name, arguments in {
            "`import effectscope`": ("-c", "import effectscope"),
            "`effectscope --help`": ("-m", "effectscope", "--help"),
            "the five-panel thresholds script": ("-c", _SMALL_MODEL + _OURS),
            "the same with shap and seaborn": ("-c", _SMALL_MODEL + _THEIRS),
        }.items():
            print(
                f"| {name} "
                f"| {np.median([process(*arguments) for _ in range(5)]):.2f} s |"
            )
        cold, warm = (
            process("-c", _SMALL_MODEL + _EVERY_KERNEL, NUMBA_CACHE_DIR=folder)
            for _ in range(2)
        )
        print(f"| compiling every kernel | {cold - warm:.1f} s |")


def interruption() -> None:
    with subprocess.Popen(
        [sys.executable, "-c", _SMALL_MODEL + _LONG_WORK],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as child:
        child.stdout.readline()
        sleep(4)
        start = perf_counter()
        child.send_signal(signal.SIGINT)
        child.wait()
    print(
        f"| from Ctrl-C to exit, during SHAP of a deep forest "
        f"| {perf_counter() - start:.1f} s |"
    )
