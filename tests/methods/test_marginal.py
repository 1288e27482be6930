import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import effectscope as es
from tests.known import close, f, reference_table

X = reference_table()


def test_bins_hold_the_means_of_their_rows():
    y = f(X) + np.arange(len(X))
    curve = es.Explainer(f, X, y).marginal("x1", bins=8)["x1"]
    groups = (
        X.assign(f=f(X), y=y).groupby(X.x1.rank().sub(1) // 75)[["x1", "f", "y"]].mean()
    )
    close(np.column_stack([curve.x, curve.effect, curve.observed]), groups)


def test_few_values_and_levels_each_have_a_point():
    effects = es.Explainer(f, X).marginal(["x4", "c1"])
    for name in effects:
        expected = pd.Series(f(X)).groupby(X[name]).mean()
        assert effects[name].x.tolist() == expected.index.tolist()
        close(effects[name].effect, expected)


def test_missing_rows_have_their_own_mean():
    table = X.assign(x4=X.x4.where(X.x1 < 1))
    curve = es.Explainer(lambda T: T.x1, table).marginal("x4")["x4"]
    close(curve.missing, X.x1[X.x1 >= 1].mean())
    assert curve.counts.sum() + curve.when_missing.count == len(X)


def test_observed_means_of_a_class_are_its_share():
    numbers, y = X[["x1", "x4"]], np.where(X.x2 > 0, "yes", "no")
    model = LogisticRegression().fit(numbers, y)
    curve = es.Explainer(model, numbers, y, output="no").marginal("x4")["x4"]
    close(curve.observed, (X.x2 <= 0).groupby(X.x4).mean())
    assert (
        es.Explainer(model, numbers, y, scale="link").marginal("x4")["x4"].observed
        is None
    )
