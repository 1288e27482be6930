"""How often threshold intervals hold the true threshold: python -m
simulations.intervals [runs] [refits].
"""

import sys

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit

import effectscope as es
from simulations.worlds import World

SHAPES = ("step", "band", "hinge", "saturating", "U", "line")
SMALL = {
    "n_estimators": 30,
    "learning_rate": 0.15,
    "max_depth": 3,
    "max_bin": 255,
    "n_jobs": 1,
    "verbose": -1,
}


def run(task, method, shape, seed, bands, rows=500):
    """For each true threshold: whether an interval of its direction holds it, and that
    interval's width.
    """
    world = World(shape, rows, seed)
    chance = np.random.default_rng(seed).random(rows)
    y = world.y if task == "regression" else chance < expit(1.5 * world.signal)
    model = (LGBMRegressor if task == "regression" else LGBMClassifier)(**SMALL).fit(
        world.X, y
    )
    scale = (
        "response" if task == "regression" else "link"
    )  # where the truth is additive
    explainer = es.Explainer(
        model,
        world.X,
        train=(world.X, y),
        scale=scale,
        n_jobs=1,
        seed=seed,
        progress=False,
    )
    found = getattr(explainer, method)("x", bands=bands).thresholds()
    for truth, rises in zip(world.percentiles, world.rises, strict=True):
        alike = found[(found.direction == "up") == rises]
        lower, upper = (
            100 * world.law.cdf(alike.lower),
            100 * world.law.cdf(alike.upper),
        )
        if len(alike):
            nearest = np.abs(100 * world.law.cdf(alike.threshold) - truth).argmin()
            yield {
                "found": 100,
                "held": 100 * (lower[nearest] <= truth <= upper[nearest]),
            } | {"width": upper[nearest] - lower[nearest]}
        else:
            yield {"found": 0}


def main(runs=24, refits=60):
    for method, task, refit, share in [
        ("dependence", "regression", True, 1),
        ("dependence", "classification", True, 2),
        ("ale", "regression", True, 2),
        ("dependence", "regression", False, 1),
    ]:
        bands = es.Bootstrap(refits, refit=refit)
        records = pd.DataFrame(
            {"shape": shape} | record
            for shape in SHAPES
            for seed in range(9000, 9000 + runs // share)
            for record in run(task, method, shape, seed, bands)
        )
        table = (
            records.groupby("shape", sort=False)
            .mean()
            .T.assign(all=records.mean(numeric_only=True))
        )
        print(
            f"\n{method}, {task}, {bands}, {len(records)} thresholds\n{table.round(1)}",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
