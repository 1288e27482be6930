import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def _offscreen():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def X():
    """100 rows, so that `a` has just as many values as scikit-learn's default grid."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "a": rng.normal(size=100),
            "b": rng.random(100),
            "c": rng.integers(3, size=100) * 1.0,
        }
    )


@pytest.fixture(scope="session")
def y(X):
    return X.a * (1 + X.b) + X.c
