"""Data with known thresholds, and the boosted models that are fitted to it."""

from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from scipy import stats
from sklearn.ensemble import GradientBoostingRegressor
from xgboost import XGBRegressor

SHAPES = {
    "step": lambda x: 1.0 * (x > 0.6),
    "band": lambda x: 1.0 * ((x > 0.35) & (x < 0.65)),
    "hinge": lambda x: np.maximum(x - 0.5, 0),
    "saturating": lambda x: 1 - np.exp(-4 * np.maximum(x, 0)),
    "U": lambda x: (x - 0.5) ** 2,
    "line": lambda x: x,
    "late step": lambda x: 1.0 * (x > 0.8),
    "narrow band": lambda x: 1.0 * ((x > 0.55) & (x < 0.65)),
}
LAWS = (stats.uniform(), stats.beta(4, 4), stats.beta(2, 3))
SMALL = {"n_estimators": 100, "learning_rate": 0.05, "max_depth": 3, "random_state": 0}
MODELS = {
    "LightGBM": lambda rows: LGBMRegressor(
        **SMALL, min_child_samples=min(20, rows // 10), n_jobs=1, verbose=-1
    ),
    "XGBoost": lambda rows: XGBRegressor(**SMALL, n_jobs=1),
    "scikit-learn": lambda rows: GradientBoostingRegressor(**SMALL),
    "LightGBM, defaults": lambda rows: LGBMRegressor(n_jobs=1, verbose=-1),
}


class World:
    """y = shape(x) + other / 2 + noise.

    The shape has standard deviation 1, and `unused` plays no part.

    The seed also picks the law of x (flat, bell or skewed) and the noise's standard
    deviation (0.5 or 1).
    """

    def __init__(self, shape, rows, seed, noise=None):
        rng = np.random.default_rng([seed, rows, list(SHAPES).index(shape)])
        self.law, self.noise = LAWS[seed % 3], noise or (0.5, 1.0)[seed % 2]
        mean, spread, self.percentiles, self.rises = _population(shape, seed % 3)
        x = self.law.rvs(rows, random_state=rng)
        self.X = pd.DataFrame(
            {"x": x, "other": rng.normal(size=rows), "unused": rng.normal(size=rows)}
        )
        self.signal = (SHAPES[shape](x) - mean) / spread + self.X[
            "other"
        ].to_numpy() / 2
        self.y = self.signal + self.noise * rng.normal(size=rows)

    def errors(self, places, rises):
        """For each true threshold, the percentile points to the nearest one found in
        its direction.
        """
        gaps = np.abs(
            100 * self.law.cdf(np.asarray(places)) - self.percentiles[:, None]
        )
        return np.where(self.rises[:, None] == np.asarray(rises), gaps, 100).min(
            axis=1, initial=100
        )


@cache
def _population(shape, law):
    """The shape's mean and spread, the percentiles at which it crosses that mean, and
    whether upwards.
    """
    levels = (np.arange(20_000) + 0.5) / 20_000
    values = SHAPES[shape](LAWS[law].ppf(levels))
    above = values > values.mean()
    steps = np.flatnonzero(np.diff(above))
    return values.mean(), values.std(), 100 * levels[steps], above[steps + 1]
