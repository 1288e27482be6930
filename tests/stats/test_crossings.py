from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from effectscope.stats.crossings import (
    Crossings,
    lasting,
    matched,
    sign_changes,
    stretches,
    sweep,
)

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)
curves = st.lists(st.integers(-9, 9), min_size=1, max_size=30).map(
    lambda values: np.array(values, float)
)
X = (np.arange(1000) + 0.5) / 1000
MASS = np.full(1000, 1e-3)


@quick
@given(curves)
def test_sign_changes_are_the_zeros_between_opposite_signs(curve):
    x = np.arange(len(curve)) ** 2.0
    found = sign_changes(x, curve)
    assert list(found.up) == [
        b > 0 for a, b in pairwise(curve[curve != 0]) if a * b < 0
    ]
    assert_allclose(np.interp(found.at, x, curve), 0, atol=1e-9)


@quick
@given(curves, st.floats(0, 20))
def test_lasting_crossings_are_sign_changes_that_alternate_and_mirror(curve, noise):
    x, mass = np.arange(len(curve), dtype=float), np.ones(len(curve))
    found, mirrored = lasting(x, curve, mass, noise), lasting(x, -curve, mass, noise)
    assert set(zip(*found, strict=True)) <= set(
        zip(*sign_changes(x, curve), strict=True)
    )
    assert all(a != b for a, b in pairwise(found.up))
    assert_array_equal(found.at, mirrored.at)
    assert_array_equal(found.up, ~mirrored.up)


def test_a_stretch_of_zeros_is_crossed_at_its_middle():
    assert sign_changes(np.arange(6.0), np.array([-5.0, 0, 0, 0, 1, 1])).at == [2]


def test_wiggles_about_one_crossing_count_once():
    curve = X - 0.5 + 0.05 * np.sin(200 * X)
    assert len(sign_changes(X, curve).at) > 4
    assert_allclose(lasting(X, curve, MASS, 0).at, [0.5], atol=0.03)


def test_a_small_excursion_counts_only_above_the_noise():
    curve = np.where(X < 0.475, 1.0, np.where(X < 0.95, -1, 1))
    assert_allclose(lasting(X, curve, MASS, 0.01).at, [0.475, 0.95])
    assert_allclose(lasting(X, curve, MASS, 0.08).at, [0.475])


def test_sweep_is_the_mean_absolute_value_without_wiggles():
    for curve in (X - 0.5, np.cos(2 * np.pi * X)):
        assert_allclose(sweep(curve, MASS), np.abs(curve).mean())
    assert_allclose(sweep(np.sin(20 * np.pi * X), MASS), 2 / np.pi / 10, rtol=1e-3)


def test_a_replicates_crossing_serves_one_threshold_of_its_direction():
    found = Crossings(np.array([1.0, 2, 3]), np.array([True, False, True]))
    replicate = Crossings(np.array([1.9, 1.2]), np.array([True, True]))
    assert_array_equal(matched(found, replicate), [1.2, np.nan, np.nan])


def test_stretches_end_at_zeros_or_at_the_ends():
    assert_allclose(
        stretches(np.arange(5.0), np.array([1.0, -1, -1, 3, 0])), [[0, 0.5], [2.25, 4]]
    )
    assert stretches(np.arange(2.0), np.zeros(2)).shape == (0, 2)
