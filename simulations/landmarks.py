"""How well `landmarks` finds known ones in a model's SHAP values.

Usage: python -m simulations.landmarks [runs for each shape and model] [with refits]
"""

import sys

import numpy as np
import pandas as pd

import effectscope as es
from simulations.turning import FIRST_SEED, MODELS, SHAPES, Turning, model_of

JUDGED = [name for name, shape in SHAPES.items() if shape.kinds or name == "line"]


def fitted(shape, library, case, trees=100):
    """y = shape(x) + other / 2 + unit noise. In half the cases, other follows x."""
    rng = np.random.default_rng([FIRST_SEED, case, JUDGED.index(shape), len(library)])
    rows = 5000 if shape == "tail step" else 1000
    scores, other, unused, noise = rng.normal(size=(4, rows))
    if case // 8 % 2:
        other = 0.5 * scores + 0.75**0.5 * other
    truth = Turning(shape, scores, case)
    X = pd.DataFrame({"x": truth.x, "other": other, "unused": unused})
    y = truth.effect(truth.x) + other / 2 + noise
    model = model_of(library, trees=trees).fit(X, y)
    return truth, es.Explainer(model, X, train=(X, y), n_jobs=1, progress=False)


def run(shape, library, case):
    truth, explainer = fitted(shape, library, case)
    found = explainer.dependence("x").landmarks()
    kinds = () if library == "linear" else truth.shape.kinds
    is_right = tuple(found["kind"]) == kinds
    errors = []
    if is_right and kinds:
        errors = np.abs(truth.percentiles(found["at"]) - truth.percentiles(truth.knots))
    return {"shape": shape, "model": library, "right": is_right, "error": list(errors)}


def intervals(runs):
    """How often the intervals from 39 refits of LightGBM hold the true places."""
    records = []
    for shape in ("step", "band", "onset", "plateau", "V", "ramp"):
        for case in range(runs):
            truth, explainer = fitted(shape, "LightGBM", case, trees=40)
            bands = es.Bootstrap(39, refit=True)
            found = explainer.dependence("x", bands=bands).landmarks()
            for at in truth.knots:
                held = ((found["lower"] <= at) & (at <= found["upper"])).any()
                records.append({"shape": shape, "held": 100.0 * held})
    frame = pd.DataFrame(records)
    print(frame.pivot_table("held", "shape", aggfunc=["mean", "count"], margins=True))


def main(runs=168, runs_with_refits=0):
    if runs_with_refits:
        intervals(runs_with_refits)
    if runs:
        kinds_and_places(runs)


def kinds_and_places(runs):
    records = pd.DataFrame(
        run(shape, library, case)
        for shape in JUDGED
        for library in MODELS
        for case in range(16 if library == "linear" else runs)
    )
    table = 100 * records.pivot_table("right", "shape", "model", sort=False)
    trees = records[records["model"] != "linear"]
    table["all trees"] = 100 * trees.groupby("shape")["right"].mean()
    errors = trees.explode("error").astype({"error": float})
    table["median error"] = errors.groupby("shape")["error"].median()
    print("Right kinds and number (%), and the error in percentile points")
    print(table.round(1).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
