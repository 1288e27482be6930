from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from effectscope import Bootstrap
from effectscope.stats.resampling import Units
from effectscope.support.streams import stream

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)

# Of unequal sizes and scattered, with codes that leave gaps and span several pages.
GROUPS = 7 * np.random.default_rng(0).integers(100, size=600)
N_GROUPS = len(set(GROUPS))


def draws_of_every_kind(units):
    rng = np.random.default_rng(1)
    return [
        units.poisson_counts(5, 1.0, seed=0),
        units.subsample(0.5, rng).drawn,
        units.folds(4, rng),
    ]


@quick
@given(st.lists(st.integers(0, 600), max_size=5), st.booleans())
def test_any_partition_gives_the_same_resamples(cuts, grouped):
    def draws(start, stop):
        groups = GROUPS[start:stop] if grouped else None
        return Bootstrap(3).draws(start, stop - start, 0, groups)

    blocks = [draws(*ends) for ends in pairwise([0, *sorted(cuts), 600])]
    assert_array_equal(np.concatenate(blocks), draws(0, 600))


def test_the_rows_of_a_group_fare_alike():
    for drawn in draws_of_every_kind(Units(600, GROUPS)):
        assert len(np.unique(drawn, axis=0)) > 1
        for group in set(GROUPS):
            assert len(np.unique(drawn[group == GROUPS], axis=0)) == 1


@pytest.mark.parametrize("rate", [1.0, 0.3])
def test_the_counts_of_groups_are_independent_poisson_draws(rate):
    counts = Units(2000, groups=np.arange(2000) * 10**6).poisson_counts(100, rate, 0)
    shares = np.bincount(counts.ravel())[:3] / counts.size
    poisson = np.exp(-rate) * np.array([1, rate, rate**2 / 2])
    np.testing.assert_allclose(shares, poisson, atol=0.004)
    assert abs(np.corrcoef(counts[1:].ravel(), counts[:-1].ravel())[0, 1]) < 0.01
    assert abs(np.corrcoef(counts[:, 1:].ravel(), counts[:, :-1].ravel())[0, 1]) < 0.01


def test_a_mean_of_repeated_rows_has_the_standard_error_of_the_originals():
    originals = np.random.default_rng(0).normal(size=300)
    groups = np.tile(np.arange(300), 4)
    counts = Bootstrap(2000).draws(0, 1200, 0, groups)
    means = originals[groups] @ counts / counts.sum(axis=0)
    assert means.std() == pytest.approx(originals.std() / np.sqrt(300), rel=0.06)


@pytest.mark.parametrize("rate", [0.2, 1.0])
def test_counts_have_a_poissons_mean_and_variance(rate):
    counts = Units(600).poisson_counts(200, rate, seed=0)
    assert counts.mean() == pytest.approx(rate, rel=0.03)
    assert counts.var() == pytest.approx(rate, rel=0.03)


def test_a_subsample_is_a_share_of_the_groups_and_comes_first_in_its_order():
    drawn, order = Units(600, GROUPS).subsample(0.3, np.random.default_rng(0))
    assert len(set(GROUPS[drawn])) == round(0.3 * N_GROUPS)
    assert sorted(order) == list(range(600))
    assert drawn[order[: drawn.sum()]].all()


@quick
@given(st.integers(2, N_GROUPS))
def test_folds_hold_equal_numbers_of_groups(n_folds):
    folds = Units(600, GROUPS).folds(n_folds, np.random.default_rng(0))
    sizes = [len(set(GROUPS[folds == fold])) for fold in range(n_folds)]
    assert sum(sizes) == N_GROUPS
    assert max(sizes) - min(sizes) <= 1


def test_more_folds_than_groups_are_refused():
    units = Units(4, np.array([0, 0, 9, 9]))
    with pytest.raises(ValueError, match="at least 3 groups, but there are 2"):
        units.folds(3, np.random.default_rng(0))


@pytest.mark.parametrize("groups", [[0, 1], [0, 1, -1], [0, 1, 0.5], ["a", "b", "c"]])
def test_groups_that_are_not_a_code_for_each_row_are_refused(groups):
    with pytest.raises(ValueError, match="groups must"):
        Units(3, np.array(groups))


def test_streams_differ_by_seed_name_and_index_even_a_last_zero():
    keys = [(0, "a"), (1, "a"), (0, "b"), (0, "a", 0), (0, "a", 1), (0, "a", 0, 0)]
    assert len({stream(*key).random() for key in keys}) == len(keys)
