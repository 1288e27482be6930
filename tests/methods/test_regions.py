import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor

import effectscope as es
from tests import known
from tests.datasets import read_data
from tests.known import close, normal_table


def test_working_days_split_the_hour_of_bike_rentals():
    bikes = read_data("bike_hour.csv")
    X = bikes.drop(columns=["instant", "dteday", "casual", "registered", "cnt"])
    ex = es.Explainer(
        HistGradientBoostingRegressor(max_iter=40, random_state=0).fit(X, bikes.cnt), X
    )
    assert ex.regions("hr", depth=1).rules == ["workingday = 0", "workingday = 1"]
    assert ex.interactions().top(1) == [("hr", "workingday")]


def test_opposite_slopes_are_found_with_their_curves():
    X = normal_table(600).assign(kind=["up", "down", "up too"] * 200)
    regions = es.Explainer(
        lambda T: np.where(T.kind == "down", -T.a, T.a) + T.b, X
    ).regions("a")
    assert regions.rules == ["kind = down", "kind ≠ down"]
    for region, slope, share in zip(regions, (-1, 1), (1 / 3, 2 / 3), strict=True):
        close(np.diff(region.curve.effect) / np.diff(region.curve.x), slope)
        close(region.share, share)
    close(regions.gain, 1)


def test_two_cuts_of_one_feature_read_as_one_condition():
    X = normal_table(900).assign(n=np.arange(900) % 9)
    regions = es.Explainer(lambda T: T.a * (T.n // 3) ** 2, X).regions("a")
    assert regions.rules == ["n ≤ 2", "2 < n ≤ 5", "n > 5"]


def test_missing_can_be_a_region():
    X = normal_table(600)
    X.loc[::2, "b"] = np.nan
    assert es.Explainer(lambda T: T.a * T.b.isna(), X).regions("a").rules == [
        "b is not missing",
        "b is missing",
    ]


def test_an_additive_model_has_no_regions():
    X = known.reference_table()
    fitted = HistGradientBoostingRegressor(
        max_iter=40, interaction_cst="no_interactions"
    ).fit(X, known.additive(X))
    for model in (known.additive, fitted):
        for name in X:
            regions = es.Explainer(model, X).regions(name)
            assert (regions.rules, len(regions.to_frame())) == ([], 0)


def test_the_wiggles_of_a_model_fitted_to_additive_data_are_no_regions():
    X = normal_table(3000, "abcde")
    y = np.sin(2 * X.a) + X.b + (X.c > 0) + normal_table(3000, "e", 1).e / 2
    ex = es.Explainer(HistGradientBoostingRegressor(max_iter=60).fit(X, y), X)
    assert [ex.regions(name).rules for name in X] == [[]] * 5


@pytest.mark.parametrize("seed", range(12))
def test_a_feature_that_a_small_model_ignores_makes_no_rule(seed):
    X = normal_table(300, "abcdefgh", seed)
    model = GradientBoostingRegressor(n_estimators=3, max_depth=2, random_state=0)
    model.fit(X, 2.0 * (X.a > 0) * (X.b > 0))
    used = set(X.columns[model.feature_importances_ > 0])
    rules = es.Explainer(model, X).regions("a").rules
    assert set(" ".join(rules).split()) & set(X) <= used


def test_a_rule_names_the_cause_and_not_its_copy():
    X = normal_table(400).assign(c=lambda T: T.b)
    rules = es.Explainer(lambda T: T.a * (T.c > 0), X).regions("a", depth=1).rules
    assert [rule[0] for rule in rules] == ["c", "c"]
