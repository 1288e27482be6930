"""How well SHAP thresholds find known ones: python -m simulations.thresholds [runs for
each model].
"""

import sys
import warnings

import pandas as pd

import effectscope as es
from simulations.worlds import MODELS, SHAPES, World

FIRST_SEED = 12_000  # the defaults were tuned on lower seeds
RULES = {"default": {}, "recipe": {"span": 2 / 3, "robust": 3}}
SETTINGS = {
    "1,000 rows": (1000, None),
    "300 rows": (300, None),
    "60 rows": (60, None),
    "noisy": (1000, 2.5),
}


def run(shape, rows, noise, library, seed):
    """One record for each rule, from one fitted model."""
    world = World(shape, rows, seed, noise)
    model = MODELS[library](rows).fit(world.X, world.y)
    values = es.Explainer(model, world.X, n_jobs=1).shap()
    for rule, options in RULES.items():
        found = values.dependence(["x", "unused"], **options).thresholds()
        own, unused = found[found.feature == "x"], found[found.feature == "unused"]
        yield {
            "rule": rule,
            "right": len(own) == len(world.rises) and not own.weak.any(),
            "error": list(world.errors(own.threshold, own.direction == "up")),
            "crosses": len(unused) > 0,
            "quiet": unused.weak.all(),
        }


def main(runs=12):
    records = pd.DataFrame(
        {"setting": setting, "shape": shape, "model": library} | record
        for setting, (rows, noise) in SETTINGS.items()
        for place, library in enumerate(MODELS)
        for shape in SHAPES
        for seed in range(runs if rows == 1000 else runs // 2)
        for record in run(shape, rows, noise, library, FIRST_SEED + 600 * place + seed)
    )
    errors = records.explode("error").astype({"error": float})
    show(
        "Right count, none weak (%)",
        records.assign(right=100 * records.right),
        "right",
        "shape",
        "mean",
    )
    show("Median error (percentile points)", errors, "error", "shape", "median")
    show(
        "Unused feature is no finding (%)",
        records.assign(quiet=100 * records.quiet),
        "quiet",
        "model",
        "mean",
    )
    show(
        "Unused feature crosses zero (%)",
        records.assign(c=100 * records.crosses),
        "c",
        "model",
        "mean",
    )


def show(title, records, value, by, how):
    table = records.pivot_table(value, by, ["rule", "setting"], how, sort=False)
    print(f"\n{title}\n{table.round(1).to_string()}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    main(*map(int, sys.argv[1:]))
