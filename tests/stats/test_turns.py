from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from effectscope.stats.crossings import lasting
from effectscope.stats.landmarks import Detector
from effectscope.stats.lingering import departures
from effectscope.stats.turns import Search, Turn, columns_of, hinge_kind

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
X = (np.arange(200) + 0.5) / 200
MASS = np.full(200, 1 / 200)


def left_by(columns, y, weights):
    root = np.sqrt(weights)
    design = columns * root[:, None]
    fitted = design @ np.linalg.lstsq(design, y * root)[0]
    return np.sum((y * root - fitted) ** 2)


@quick
@given(st.integers(0, 10_000))
def test_the_search_finds_the_pair_that_a_loop_over_all_pairs_finds(seed):
    rng = np.random.default_rng(seed)
    x, y, other = rng.normal(size=(3, 60))
    x[:4] = np.nan
    weights = rng.uniform(0.2, 2, 60)
    controls = np.column_stack([np.ones(60), np.nan_to_num(x), np.isnan(x), other])
    cuts = np.nanquantile(x, np.linspace(0.15, 0.85, 6))
    search = Search.of(
        cuts, x, weights, controls, weights * y, ranks=np.arange(6), apart=1
    )
    chosen = search.grown(search.grown([]))

    turns = [Turn(cut, is_step) for cut in cuts for is_step in (True, False)]
    least = min(
        left_by(np.hstack([controls, columns_of(pair, x)]), y, weights)
        for pair in combinations(turns, 2)
    )
    assert search.gain(chosen) == pytest.approx(left_by(controls, y, weights) - least)


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (0.1, 1, "onset"),
        (-0.1, -1, "onset"),
        (1, -0.1, "plateau"),
        (1, -1, "peak"),
        (-1, 2, "trough"),
        (1, 2, "bend"),
    ],
)
def test_a_hinge_is_named_by_its_slopes(before, after, kind):
    fractions = np.array([before, after]) / (abs(before) + abs(after))
    assert hinge_kind(before, after, fractions) == kind


@pytest.mark.parametrize(
    ("curve", "kinds", "places"),
    [
        (3 * X, [], []),
        (0 * X, [], []),
        (X + (X > 0.6), ["step"], [0.6]),
        (1.0 * (X > 0.98), ["step"], [0.98]),
        (1.0 * ((X > 0.35) & (X < 0.65)), ["step", "step"], [0.35, 0.65]),
        (np.maximum(X - 0.5, 0), ["onset"], [0.5]),
        (np.minimum(X, 0.4), ["plateau"], [0.4]),
        (np.abs(X - 0.3), ["trough"], [0.3]),
        (np.clip(X, 0.3, 0.7), ["onset", "plateau"], [0.3, 0.7]),
        (np.minimum(X, 0.96), [], []),  # trees go flat for lack of rows
        (1 / (1 + np.exp(-12 * (X - 0.5))), [], []),  # a logistic regression
        (np.exp(5 * X), [], []),
        (np.log(X), [], []),
        (-((X - 0.4) ** 2), ["peak"], [0.4]),
    ],
)
def test_known_shapes_have_their_landmarks(curve, kinds, places):
    (found,) = Detector(X, MASS).find(curve)
    assert [own.kind for own in found] == kinds
    assert_allclose([own.at for own in found], places, atol=0.005)


@quick
@given(st.floats(1e-6, 1e6), st.floats(-1e3, 1e3), st.floats(1e-6, 1e6))
def test_sizes_and_slopes_are_in_the_curves_own_units(width, start, height):
    curve = height * (2 * (X > 0.3) - 8 * np.maximum(X - X[140], 0))
    ((step, hinge),) = Detector(start + width * X, MASS).find(curve)
    assert step.size == pytest.approx(2 * height, rel=1e-3)
    assert hinge.slope_after == pytest.approx(-8 * height / width, rel=1e-3)


def test_a_replicate_moves_a_landmark_or_drops_it():
    replicates = np.array([1.0 * (X > 0.55), X])
    _, moved, dropped = Detector(X, MASS).find(1.0 * (X > 0.5), replicates)
    assert moved[0].at == pytest.approx(0.55)
    assert dropped == []


def thresholds_of(curve):
    curve = curve - curve.mean()
    return departures(X, curve, MASS, lasting(X, curve, MASS, 0))


def test_a_curve_that_lingers_keeps_its_zero_crossing():
    curve = 0.15 * X + (X > 0.98)
    zero = curve.mean() / 0.15
    (found,) = thresholds_of(curve)
    assert found.at == pytest.approx(zero)
    assert (found.linger_start, found.linger_end) == pytest.approx((0, 0.98), abs=0.005)
    assert found.up
    (mirrored,) = thresholds_of(curve[::-1])
    assert mirrored.at == pytest.approx(1 - zero)
    stretch = (mirrored.linger_start, mirrored.linger_end)
    assert stretch == pytest.approx((0.02, 1), abs=0.005)
    assert not mirrored.up


@pytest.mark.parametrize("curve", [X, 1.0 * (X > 0.6), np.maximum(X - 0.5, 0)])
def test_a_clear_crossing_stays(curve):
    (found,) = thresholds_of(curve)
    assert found.at == lasting(X, curve - curve.mean(), MASS, 0).at
    assert np.isnan(found.linger_end)


def test_a_narrow_spike_has_a_threshold_on_each_side():
    up, down = thresholds_of(1.0 * ((X > 0.5) & (X < 0.55)))
    assert (up.at, down.at) == pytest.approx((0.5, 0.55), abs=0.005)
    assert (up.up, down.up) == (True, False)
