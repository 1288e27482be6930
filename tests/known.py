"""The reference table, and functions whose effects are known."""

import numpy as np
import pandas as pd

from tests.datasets import REFERENCE

SHIFT = {"alpha": 0.5, "bravo": -1, "charlie": 1.5, "delta": 0, "echo": -0.25}
SLOPE = {"alpha": -0.4, "bravo": 0.8, "charlie": 0, "delta": 0.3, "echo": -0.9}


def reference_table():
    return pd.read_csv(REFERENCE / "table.csv").astype({"c1": "category"})


def by_level(values, X):
    return X["c1"].map(values).to_numpy(dtype=float)


def additive(X):
    x1, x2, x3, x4 = (X[name].to_numpy() for name in ("x1", "x2", "x3", "x4"))
    return (
        1
        + 2 * x1
        + np.sin(2 * x1)
        + 0.5 * x2**2
        + 1.5 * np.log1p(x3)
        + 0.2 * (x4 - 2) ** 2
        + by_level(SHIFT, X)
    )


def f(X):
    x1, x2, x3 = (X[name].to_numpy() for name in ("x1", "x2", "x3"))
    return additive(X) + 0.8 * x1 * x2 + 0.6 * x1 * x3 + by_level(SLOPE, X) * x3


def g(X):
    return f(X) + 0.5 * (X["x1"] * X["x2"] * X["x3"]).to_numpy()


def normal_table(rows, columns="abc", seed=0):
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(rows, len(columns))),
        columns=list(columns),
    )


def close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(
        np.asarray(actual, dtype=float),
        np.asarray(expected, dtype=float),
        rtol=0,
        atol=tolerance,
    )
