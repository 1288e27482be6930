"""How far counts lie from what a model expects."""

import numpy as np
from scipy.special import xlogy

from effectscope.support.typing import Array


def poisson_deviance(counts: Array, expected: Array) -> Array:
    """Each count's: twice the log-likelihood that it loses against a perfect fit.

    Examples
    --------
    >>> poisson_deviance(np.array([0.0, 3.0]), np.array([0.5, 3.0]))
    array([1., 0.])
    """
    if counts.min() < 0:
        raise ValueError(
            f"A model of counts needs a y of at least 0, but y holds {counts.min():g}."
        )
    expected = expected.clip(np.finfo(float).eps)  # a tree can predict exactly zero
    return 2 * (xlogy(counts, counts / expected) - counts + expected)
