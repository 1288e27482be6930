"""P-values adjusted for their number, and the size of an ALE curve."""

import numpy as np

from effectscope.stats.quantiles import median
from effectscope.support.typing import Array

Z_95 = 1.959963984540054  # the standard errors to each limit of a 95% normal interval


def adjusted_p(p_values: Array) -> Array:
    """By Benjamini and Hochberg's rule, over all that are not NaN."""
    from scipy.stats import false_discovery_control

    adjusted = p_values.copy()
    tested = ~np.isnan(p_values)
    adjusted[tested] = false_discovery_control(p_values[tested])
    return adjusted


def normalised(effect: Array, outcome: Array, weights: Array) -> Array:
    """Effects as percentile points of the outcome from its median (Okoli 2023).

    With u the outcome less its median, a positive effect gets 50 times the share of the
    non-negative u that it reaches, and a negative one the mirror image. One between the
    two u nearest zero gets 0.
    """
    u, weights = (outcome - median(outcome, weights))[weights > 0], weights[weights > 0]
    return _reached(effect, u, weights) - _reached(-effect, -u, weights)


def _reached(effect: Array, u: Array, weights: Array) -> Array:
    order = np.argsort(u)[np.sum(u < 0) :]
    running = np.cumsum(np.append(0, weights[order]))
    shares = running[np.searchsorted(u[order], effect, side="right")] / running[-1]
    return np.where(effect >= u[u > 0].min(initial=np.inf), 50 * shares, 0)
