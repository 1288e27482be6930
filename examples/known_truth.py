"""Two strongly correlated features with known effects.

ALE recovers them; the PDP and the M plot do not.

The M plot credits each feature with its twin's effect. The PDP asks the model about
rows far from the data, where nothing has held it to the truth.

Usage: python known_truth.py
"""

import numpy as np
import pandas as pd
from sklearn.svm import SVR

import effectscope as es
from effectscope.results import Curve

TRUTH = {"x1": lambda x: x, "x2": np.square}


def true_function(X: pd.DataFrame) -> pd.Series:
    return sum(effect(X[name]) for name, effect in TRUTH.items())


def error(curve: Curve) -> float:
    """An effect is defined up to a constant, which the standard deviation ignores."""
    x = X[curve.feature]
    return np.std(np.interp(x, curve.x, curve.effect) - TRUTH[curve.feature](x))


rng = np.random.default_rng(0)
X = pd.DataFrame(
    rng.random((600, 1)) + rng.normal(0, 0.05, (600, 2)), columns=list(TRUTH)
)
model = SVR(gamma=20, epsilon=0.05).fit(
    X, true_function(X) + rng.normal(0, 0.05, len(X))
)

comparison = es.Explainer(model, X).compare()
errors = pd.DataFrame(
    {
        method: {f: error(curves[f]) for f in TRUTH}
        for method, curves in comparison.items()
    }
)
print("Root mean square distance from the true effect:", errors.round(3), sep="\n")

curves = {method: comparison[method] for method in ("ALE", "PDP", "M plot")}
es.overlay(curves | {"truth": es.Explainer(true_function, X).ale()}).save(
    "known_truth.png"
)
