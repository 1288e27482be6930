"""SHAP values of a random survival forest, which the shap package cannot read.

It needs scikit-survival, from the `survival` extra. Run it on its own, with
`python -m benchmarks.survival`.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shap
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv

import effectscope as es
from benchmarks.timing import Peer, distance, race

FEATURES = 8  # so few that the shap package is exact too, and answers can be compared
BACKGROUND_ROWS = 50
PEER_ROWS = 1
DAY = 365


def jobs(rows: int = 1000, trees: int = 100) -> Iterator[dict[str, Any]]:
    """Of the risk score, and of the risk by one time."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, FEATURES))).add_prefix("x")
    life = rng.exponential(500 * np.exp(X["x0"] * X["x1"] / 2 - X["x2"]))
    stay = rng.uniform(100, 1500, rows)
    y = Surv.from_arrays(life <= stay, np.ceil(np.minimum(life, stay)))
    forest = RandomSurvivalForest(trees, min_samples_leaf=15, random_state=0).fit(X, y)
    background = X[-BACKGROUND_ROWS:]
    day = np.searchsorted(forest.unique_times_, DAY, side="right") - 1

    def risk(table: pd.DataFrame) -> np.ndarray:
        return 1 - forest.predict_survival_function(table, return_array=True)[:, day]

    def ours(times: int | None) -> es.Attributions:
        return es.Explainer(forest, X, times=times).shap(background=background)

    def error(found: es.Attributions, theirs: shap.Explanation) -> float:
        return distance(found.values[:PEER_ROWS], theirs.values)

    for job, times, predict in (
        ("SHAP of the risk score", None, forest.predict),
        ("SHAP of the risk by one time", DAY, risk),
    ):
        explainer = shap.Explainer(predict, background)
        explainer(X[:1], max_evals=2**FEATURES, silent=True)  # it compiles on first use
        run = partial(explainer, X[:PEER_ROWS], silent=True)
        peers = [Peer("shap", run, error, share=PEER_ROWS / rows)]
        yield race(
            job, "survival forest", partial(ours, times), lambda _, p=peers: p, 0
        )


if __name__ == "__main__":
    list(jobs())
