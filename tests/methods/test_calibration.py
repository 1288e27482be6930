"""Small seeded runs of simulations/. Counts allow for chance in so few runs."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from effectscope import Bootstrap
from simulations import bands, intervals, thresholds


def fewest(runs, share):
    """The fewest successes that a true rate of `share` gives 99 times in 100."""
    return binom.ppf(0.01, runs, share)


@pytest.mark.parametrize(
    ("shape", "limit"),
    {"step": 2, "band": 2, "hinge": 5, "saturating": 5, "U": 5, "line": 5}.items(),
)
def test_default_thresholds_are_right_at_a_thousand_rows(shape, limit):
    runs = [
        next(thresholds.run(shape, 1000, None, ("LightGBM", "XGBoost")[s // 5], s))
        for s in range(10)
    ]
    runs = pd.DataFrame(runs)
    assert runs.right.sum() >= 9
    assert runs.quiet.sum() >= 9
    assert runs.error.explode().median() <= limit


def test_fixed_model_bands_cover_the_population_curve():
    runs = [
        bands.covered(
            ("regression", "classification")[seed % 2], case, 1000, seed, 30_000
        )
        for place, case in enumerate(bands.CASES)
        for seed in range(10 * place, 10 * place + 10)
    ]
    pointwise, simultaneous = np.transpose(runs)
    assert 0.92 <= pointwise.mean() <= 0.98
    assert simultaneous.sum() >= fewest(len(runs), 0.95)


def test_refit_intervals_hold_the_true_threshold():
    refits = Bootstrap(30, refit=True)
    held = [
        record.get("held", 0) > 0
        for seed, shape in enumerate(intervals.SHAPES)
        for record in intervals.run("regression", "dependence", shape, seed, refits)
    ]
    assert sum(held) >= fewest(len(held), 0.95)
