import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import Ridge

import effectscope as es
from effectscope.methods.interactions import screening
from tests import known
from tests.datasets import reference
from tests.known import close, normal_table, reference_table


@pytest.mark.parametrize("function", ["f", "g"])
@pytest.mark.parametrize(
    ("order", "key"), [(1, "overall"), (2, "pairwise"), (3, "threeway")]
)
def test_h_equals_hstats(function, order, key):
    expected = reference("hstats")[function]
    result = es.Explainer(getattr(known, function), reference_table()).interactions(
        order=order, rows=600
    )
    frame = result.to_frame().set_index("features")
    assert frame.h2.to_dict() == pytest.approx(
        expected[key]["normalized_squared"], abs=1e-9
    )
    assert frame.strength.to_dict() == pytest.approx(
        expected[key]["unnormalized_root"], abs=1e-9
    )
    close(result.total, expected["total"]["normalized_squared"])


def test_an_additive_model_has_no_interaction():
    result = es.Explainer(known.additive, reference_table()).interactions(rows=100)
    assert not result.to_frame().h2.any()
    assert result.total == 0
    assert result.ale_strength < 0.005


def test_weak_features_rank_by_strength_and_are_flagged():
    ex = es.Explainer(
        lambda T: 5 * T.a + T.b + T.a * T.b + 1e-3 * T.c * T.d,
        normal_table(150, "abcd"),
    )
    result = ex.interactions()
    frame = result.to_frame().set_index("features")
    assert result.top(2) == [("a", "b"), ("c", "d")]
    assert frame.h2["c:d"] > 0.9 > frame.h2["a:b"]
    assert frame.weak[frame.weak].index.tolist() == ["c:d"]
    assert list(ex.pdp(result.top(1))) == [("a", "b")]


@pytest.mark.parametrize("order", [1, 2, 3])
def test_both_engines_agree(order):
    X = normal_table(90, "abcde")
    regressor = GradientBoostingRegressor(n_estimators=4, random_state=0).fit(
        X, X.a * X.b + X.c
    )
    classifier = GradientBoostingClassifier(n_estimators=4, random_state=0).fit(
        X, X.a * X.b > X.c
    )
    for pair in (
        (regressor, regressor.predict),
        (classifier, lambda T: classifier.predict_proba(T)[:, 1]),
    ):
        trees, oracle = (
            es.Explainer(m, X, weights=X.e**2, scale="response")
            .interactions(order=order)
            .to_frame()
            for m in pair
        )
        pd.testing.assert_frame_equal(
            *(f.set_index("features").sort_index() for f in (trees, oracle)),
            atol=1e-9,
            rtol=0,
        )


def test_many_features_are_screened_and_it_is_said():
    X = normal_table(400, [f"x{j}" for j in range(26)])
    signal = X.x7 * X.x20
    boosted = GradientBoostingClassifier(
        n_estimators=15, max_depth=4, random_state=0
    ).fit(X, (X.x7 > 0) & (X.x20 > 0))
    called = es.Explainer(lambda T: T.x7 * T.x20 + T.x1, X).interactions(rows=40)
    bent = es.Explainer(boosted, X, scale="response").interactions(rows=40)
    assert called.top(1) == bent.top(1) == [("x7", "x20")]
    assert (len(called.to_frame()), len(bent.to_frame())) == (45, 300)
    assert "interact most" in called.notes[1]
    assert "300 strongest pairs on the link scale" in bent.notes[1]
    regressor = GradientBoostingRegressor(n_estimators=5, random_state=0).fit(
        X, np.abs(signal)
    )
    assert len(es.Explainer(regressor, X).interactions(rows=40).to_frame()) == 325


def wide_table(rows, features):
    return normal_table(rows, [f"x{j}" for j in range(features)])


def boosted_on(X, y, trees):
    settings = {"num_leaves": 6, "max_bin": 15, "n_jobs": 1, "verbose": -1}
    return lightgbm.LGBMRegressor(n_estimators=trees, **settings).fit(X, y)


def test_a_boosted_model_of_1415_features_gives_its_likeliest_pairs():
    X = wide_table(200, 1415)
    model = boosted_on(X, (X.x7 > 0) * (1.0 + 2 * (X.x1400 > 0)), trees=5)
    ex = es.Explainer(model, X)
    result = ex.interactions(rows=50)
    named = ex.interactions(["x7", "x1400"], rows=50)
    assert result.top(1) == [("x7", "x1400")]
    close(result.to_frame().strength[0], named.to_frame().strength[0])
    assert "left out" in result.notes[-1]


def test_screening_keeps_the_strongest_pairs(monkeypatch):
    X = wide_table(500, 30)
    y = X.x3 * (1 + (X.x9 > 0)) + X.x20 * (1 + (X.x5 > 0)) + normal_table(500, "e", 1).e
    ex = es.Explainer(boosted_on(X, y, trees=40), X)
    every = ex.interactions(rows=60).to_frame()
    monkeypatch.setattr(screening, "_MOST_READ", 20)
    screened = ex.interactions(rows=60)
    assert "20 likeliest of 435 pairs" in screened.notes[-1]
    pd.testing.assert_frame_equal(screened.to_frame()[:3], every[:3])


def test_a_wide_linear_model_says_that_no_pair_interacts():
    X = wide_table(50, 150)
    result = es.Explainer(Ridge().fit(X, X.x0), X).interactions()
    assert not result.to_frame().strength.any()
    assert "None of the 11,175 pairs interacts" in result.notes[-1]


def test_too_many_named_triples_are_refused_before_they_are_listed():
    X = wide_table(20, 1415)
    with pytest.raises(ValueError, match="471,190,755 combinations"):
        es.Explainer(lambda T: T.x0, X).interactions(list(X), order=3)
