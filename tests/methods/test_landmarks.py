import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import effectscope as es

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": np.exp(RNG.normal(size=2000) / 2), "z": RNG.normal(size=2000)})
NOISE = RNG.normal(size=2000)
METHODS = ["dependence", "ale", "pdp", "marginal"]


def fitted(effect):
    y = effect + X["z"] / 2 + NOISE / 2
    options = {"n_estimators": 25, "learning_rate": 0.2, "max_depth": 2, "n_jobs": 1}
    model = LGBMRegressor(**options, verbose=-1).fit(X, y)
    return es.Explainer(model, X, train=(X, y), n_jobs=1, progress=False)


@pytest.fixture(scope="module")
def in_the_tail():
    return fitted(2 * (X["x"] > 2.8) + 0.05 * X["x"])


@pytest.mark.parametrize("method", METHODS)
def test_every_curve_shows_a_step_and_a_plateau(method):
    ex = es.Explainer(lambda X: 3 * (X["x"] > 1.2) + 2 * X["z"].clip(upper=0), X)
    step, plateau = getattr(ex, method)().landmarks().itertuples()
    assert (step.kind, plateau.kind) == ("step", "plateau")
    assert (step.at, step.size) == pytest.approx((1.2, 3), rel=0.1)
    assert (plateau.at, plateau.slope_before) == pytest.approx((0, 2), abs=0.25)


@pytest.mark.parametrize("method", ["dependence", "ale", "pdp"])
def test_a_linear_models_curve_has_none_even_as_a_probability(method):
    y = 3 * X["x"] - 2 * X["z"] + NOISE
    for model in (LinearRegression().fit(X, y), LogisticRegression().fit(X, y > 4)):
        found = getattr(es.Explainer(model, X), method)(bands=True).landmarks()
        assert found.empty
        assert {"kind", "at", "size", "lower", "stability"} <= set(found)


def test_a_weak_curve_has_none():
    ex = es.Explainer(lambda X: 0.01 * (X["x"] > 1) + X["z"], X)
    assert ex.ale().landmarks().empty


def test_a_step_in_the_tail_is_a_landmark_past_the_threshold(in_the_tail):
    effects = in_the_tail.dependence("x")
    (step,) = effects.landmarks().itertuples()
    (threshold,) = effects.thresholds().itertuples()
    curve = effects["x"]
    assert np.interp(threshold.threshold, curve.x, curve.effect) == pytest.approx(
        0, abs=1e-9
    )
    assert threshold.threshold <= threshold.lingers_to <= step.at
    assert step.at == pytest.approx(2.8, abs=0.1)
    assert threshold.lingers_from == X["x"].min()
    assert "lingers_to" not in in_the_tail.dependence("x", span=0.3).thresholds()


def test_only_refits_give_a_confidence_interval(in_the_tail):
    fixed = in_the_tail.dependence("x", bands=es.Bootstrap(40))
    for frame in (fixed.landmarks(), fixed.thresholds(), fixed.ranges()):
        assert frame["caution"].str.contains("not a confidence interval").all()
    assert fixed.landmarks()["stability"].item() > 0.9

    refits = in_the_tail.dependence("x", bands=es.Bootstrap(12, refit=True)).landmarks()
    assert "caution" not in refits
    assert 2.3 < refits["lower"].item() < 2.8 < refits["upper"].item() < 3.3
    assert refits["stability"].item() > 0.7


def test_dates_levels_and_whole_numbers_keep_their_own_terms():
    count = np.arange(600) % 30
    rows = pd.DataFrame(
        {
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(count, "D"),
            "grade": pd.Categorical.from_codes(
                count // 5, list("abcdef"), ordered=True
            ),
            "count": count,
        }
    )

    def model(rows):
        late = (rows["day"].dt.day - 11).clip(lower=0)
        return late + 9 * (rows["grade"] >= "d") + 9 * (rows["count"] > 6)

    found = es.Explainer(model, rows).pdp().landmarks().set_index("feature")
    assert found.loc["day", "at"].startswith("2021-01-11")
    assert found.loc["day", "slope_after"] == pytest.approx(1)
    assert found.loc["grade", "at"] == "d"
    assert found.loc["count", "location"] == "between 6 and 7"


def test_a_dependence_figure_marks_them_and_others_do_when_asked(in_the_tail):
    def has_mark(figure):
        texts = figure.findobj(lambda artist: hasattr(artist, "get_text"))
        return any(text.get_text().startswith("step") for text in texts)

    assert has_mark(in_the_tail.dependence("x").plot())
    assert not has_mark(in_the_tail.dependence("x").plot(landmarks=False))
    assert not has_mark(in_the_tail.ale("x").plot())
    assert has_mark(in_the_tail.ale("x").plot(landmarks=True))


@pytest.mark.parametrize("method", ["ale", "dependence"])
@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ([0, 1, 2, 2], [("plateau", 2)]),
        ([0, 0, 1, 2], [("onset", 1)]),
        ([0, 0, 0, 1], [("step", 2.5)]),
        ([0, 2, 3, 3], [("step", 0.5), ("step", 1.5)]),
    ],
)
def test_a_count_has_steps_only_where_its_curve_moves(method, effects, expected):
    X = pd.DataFrame({"n": np.repeat([0, 1, 2, 3], [130, 50, 30, 20])})
    ex = es.Explainer(lambda T: np.interp(T["n"], [0, 1, 2, 3], effects), X)
    found = getattr(ex, method)("n").landmarks()
    assert list(zip(found["kind"], found["at"], strict=True)) == expected


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ([0, 1, 2, 3, 3], [("plateau", 3)]),
        ([0, 0, 1, 2, 3], [("onset", 1)]),
        ([0, 1, 1, 2, 3], [("plateau", 1), ("onset", 2)]),
        ([0, 0, 0, 0, 1], [("step", 3.5)]),
        ([1, 0, 0, 0, 0], [("step", 0.5)]),
    ],
)
def test_the_data_show_a_step_in_a_count_only_where_it_jumps(effects, expected):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"n": rng.integers(0, 5, 1500), "b": rng.normal(size=1500)})

    def truth(T):
        return np.interp(T["n"], range(5), effects) + T["b"]

    y = truth(X) + 0.5 * rng.normal(size=1500)
    found = es.Explainer(truth, X).evidence("n", held_out=(X, y)).landmarks()
    assert list(zip(found["kind"], found["at"].round(6), strict=True)) == expected
    assert (found["lower"] <= found["at"]).all()
    assert (found["at"] <= found["upper"]).all()
