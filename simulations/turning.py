"""Effects that turn at known places, and the models that are fitted to them."""

from typing import NamedTuple

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import stats
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from xgboost import XGBClassifier, XGBRegressor

FIRST_SEED = 50_000  # the methods were tuned on lower seeds

# Flat, bell, skewed, and skewed with a long tail.
LAWS = (stats.uniform(), stats.norm(), stats.beta(2, 3), stats.lognorm(0.6))
TIED_VALUES = 40  # between the 10th and 90th percentiles, where a feature is rounded

MODELS = ("LightGBM", "XGBoost", "forest", "linear")


class Shape(NamedTuple):
    """A function of x and of its knots; their quantiles; and their kinds."""

    effect: object
    shares: tuple = ()
    kinds: tuple = ()


SHAPES = {
    "line": Shape(lambda x: x),
    "step": Shape(lambda x, at: 1.0 * (x > at), (0.6,), ("step",)),
    "band": Shape(
        lambda x, low, high: 1.0 * ((x > low) & (x <= high)),
        (0.35, 0.65),
        ("step", "step"),
    ),
    "onset": Shape(lambda x, at: np.maximum(x - at, 0), (0.5,), ("onset",)),
    "plateau": Shape(np.minimum, (0.5,), ("plateau",)),
    "V": Shape(lambda x, at: np.abs(x - at), (0.5,), ("trough",)),
    "ramp": Shape(np.clip, (0.3, 0.7), ("onset", "plateau")),
    "tail step": Shape(lambda x, at: 1.0 * (x > at), (0.98,), ("step",)),
    "U": Shape(lambda x, middle: (x - middle) ** 2, (0.5,)),
    "saturating": Shape(lambda x, low, high: -np.exp(-x / (high - low)), (0.3, 0.7)),
}


class Turning:
    """A feature whose effect has a known shape, with a standard deviation of 1.

    `case` picks its law, and whether it is rounded so that rows tie.
    """

    def __init__(self, shape, scores, case):
        law = LAWS[case % len(LAWS)]
        self.x = law.ppf(stats.norm.cdf(scores))
        if case // len(LAWS) % 2:
            unit = (law.ppf(0.9) - law.ppf(0.1)) / TIED_VALUES
            self.x = np.round(self.x / unit) * unit
        self.shape = SHAPES[shape]
        self.knots = law.ppf(self.shape.shares)
        raw = self.shape.effect(self.x, *self.knots)
        self._mean = raw.mean()
        self._spread = raw.std()

    def effect(self, x):
        """At these values, less its mean over the rows."""
        return (self.shape.effect(x, *self.knots) - self._mean) / self._spread

    def percentiles(self, places):
        return 100 * np.sort(self.x).searchsorted(places, side="right") / len(self.x)


def model_of(name, classes=False, trees=100):
    """Fewer trees learn faster, so that all reach about the same fit."""
    boosted = {"n_estimators": trees, "learning_rate": 5 / trees, "max_depth": 3}
    boosted |= {"n_jobs": 1, "random_state": 0}
    if name == "LightGBM":
        return (LGBMClassifier if classes else LGBMRegressor)(**boosted, verbose=-1)
    if name == "XGBoost":
        return (XGBClassifier if classes else XGBRegressor)(**boosted)
    if name == "forest":
        forest = RandomForestClassifier if classes else RandomForestRegressor
        options = {"min_samples_leaf": 10, "max_depth": 7, "max_samples": 0.7}
        return forest(trees // 5, random_state=0, **options)
    return LogisticRegression(max_iter=500) if classes else LinearRegression()
