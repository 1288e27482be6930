"""What a report says where the truth is known: python -m simulations.reports.

Its arguments are the numbers of runs on each of two tables.

Each run fits boosted trees to 1,000 rows, and tests on 1,000 others. One table has a
step, a bend, a level and two features of noise, of which one is correlated at 0.8 with
the step's. The other has 30 features of noise, and a class for its outcome.
"""

import sys

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor

import effectscope as es
from effectscope.report import Request
from effectscope.report.findings import Verdict
from effectscope.report.gathering import gather

ROWS = 1000
SIZES = {"step": 2.0, "bend": 2.0, "level": 1.5}
TREES = {"n_estimators": 60, "num_leaves": 8, "n_jobs": 1, "verbose": -1}


def readings(model, X, y):
    """Each feature's reading, without the folded comparison of methods."""
    fitted = model.fit(X[:ROWS], y[:ROWS])
    ex = es.Explainer(fitted, X[:ROWS], n_jobs=1, progress=False)
    held_out = ex._read_held_out((X[ROWS:], y[ROWS:]))
    study = ex._study()
    found = gather(Request([study], held_out, study.table.features, top=0))
    return {feature.name: feature.readings[0] for feature in found.features}


def known_truth(rng):
    X = pd.DataFrame({"step": rng.normal(size=2 * ROWS)})
    X["bend"] = rng.uniform(-1, 1, len(X))
    X["level"] = pd.Categorical(rng.choice(list("abc"), len(X), p=[0.5, 0.45, 0.05]))
    X["noise"] = rng.normal(size=len(X))
    X["twin"] = 0.8 * X["step"] + 0.6 * rng.normal(size=len(X))
    y = SIZES["step"] * (X["step"] > 0) + SIZES["bend"] * X["bend"].clip(lower=0)
    y += SIZES["level"] * (X["level"] == "c") + rng.normal(size=len(X))
    found = readings(LGBMRegressor(**TREES), X, y)

    facts = {f"{name} borne out": borne_out(own) for name, own in found.items()}
    for name, size in SIZES.items():
        facts[f"{name}: stated range over true"] = found[name].size / size
    for name, is_step in (("step", True), ("bend", False)):
        turns = [own for own in found[name].landmarks if borne_out(own)]
        facts[f"{name}: turn borne out within 0.25"] = any(
            (turn.kind == "step") == is_step and abs(turn.at) < 0.25 for turn in turns
        )
    facts["level: c named highest"] = "is “c”, at about" in found["level"].sentences[0]
    return facts


def all_noise(rng):
    X = pd.DataFrame(rng.normal(size=(2 * ROWS, 30))).add_prefix("x")
    found = readings(LGBMClassifier(**TREES), X, rng.random(len(X)) < 0.3)
    return {"anything borne out": any(map(borne_out, found.values()))}


def borne_out(finding):
    return finding.verdict == Verdict.BORNE_OUT


def main(runs=100, noise_runs=72):
    for world, count in ((known_truth, runs), (all_noise, noise_runs)):
        facts = [world(np.random.default_rng(seed)) for seed in range(count)]
        summary = pd.DataFrame(facts).astype(float).agg(["mean", "std"]).T
        print(f"{world.__name__}, {count} runs\n{summary.round(3)}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
