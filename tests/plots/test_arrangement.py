"""Where panels stand, and which pen each subgroup has."""

import pickle

import numpy as np
import pandas as pd
import pytest

import effectscope as es

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(60, 7)), columns=list("abcdefg"))


def boxes(figure):
    figure.draw_without_rendering()
    return np.array([ax.get_position().bounds for ax in figure.axes])


@pytest.mark.parametrize(("count", "left_over"), [(5, 2), (7, 1)])
def test_a_short_last_row_is_centred_and_stays_put(count, left_over):
    effects = es.Explainer(lambda X: X.sum(axis=1), X).pdp(list(X)[:count], grid=3)
    figure = effects.plot()
    drawn = boxes(figure)
    left, _, width, _ = drawn.T
    right = left + width
    assert left[-left_over] - left[0] == pytest.approx(right[2] - right[-1])
    assert width == pytest.approx(width[0])
    assert boxes(figure) == pytest.approx(drawn, abs=2e-3)
    assert boxes(pickle.loads(pickle.dumps(figure))) == pytest.approx(drawn, abs=2e-3)


def test_a_colour_bar_moves_with_its_row():
    effects = es.Explainer(lambda X: X.sum(axis=1), X).ice(list("abcde"), color="g")
    left, _, width, _ = boxes(effects.plot()).T
    assert 0 < left[-1] - (left[4] + width[4]) < 0.05


@pytest.mark.parametrize("wards", ["pq", "pqr"])
def test_a_difference_has_its_subgroups_colour(wards):
    rows = X[["a"]].assign(ward=np.resize(list(wards), len(X)))
    explainer = es.Explainer(lambda X: X["a"] * X["ward"].map(ord), rows)
    by_ward = explainer.ale("a", by="ward")

    def colours(effects):
        lines = effects.plot().axes[0].lines
        return [
            line.get_color()
            for curve in effects.curves
            for line in lines
            if np.array_equal(line.get_ydata(), curve.effect, equal_nan=True)
        ]

    assert len(set(colours(by_ward))) == len(wards)
    assert colours(by_ward.difference()) == colours(by_ward)[1:]
