"""Quantiles and expectiles, and the asymmetric losses that they minimize."""

import numpy as np

from effectscope.support.typing import Array


def compute_asymmetric_loss(residuals: Array, levels: Array, kind: str) -> Array:
    """Return the pinball loss for a "quantile", or else the expectile loss.

    Examples
    --------
    >>> compute_asymmetric_loss(np.array([2.0, -2.0]), np.array(0.75), "quantile")
    array([1.5, 0.5])
    """
    sizes = np.abs(residuals) if kind == "quantile" else residuals**2
    return np.where(residuals > 0, levels, 1 - levels) * sizes


def find_minimizer(values: Array, weights: Array, level: float, kind: str) -> float:
    """Return the weighted quantile or expectile of `values`."""
    if kind == "quantile":
        return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))
    from scipy.stats import expectile  # scipy.stats is slow to import

    return float(expectile(values, level, weights=weights))


def compute_quantile_interval(
    values: Array, level: float, confidence: float
) -> tuple[float, float]:
    """Return the order statistics that bracket a quantile, or NaN if too few rows."""
    from scipy.stats import binom

    below, above = binom.interval(confidence, len(values), level)
    padded = np.concatenate([[np.nan], np.sort(values), [np.nan]])
    return float(padded[int(below)]), float(padded[int(above) + 1])
