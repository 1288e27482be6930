from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

from effectscope.stats.sums import added, tally


class Sums(NamedTuple):
    weight: np.ndarray
    squares: np.ndarray | None


def test_records_add_field_by_field_and_are_left_unchanged():
    def part(value):
        return {"panels": [Sums(np.array([value]), None)], "rows": (value, 1)}

    parts = [part(1), part(2), part(4)]
    total = added(iter(parts))
    assert total == {"panels": [Sums(7, None)], "rows": (7, 3)}
    assert total["panels"][0].weight == 7
    assert parts[0] == part(1)


@pytest.mark.parametrize("n_resamples", [1, 3])
def test_a_tally_is_the_sum_over_each_cells_rows(n_resamples):
    rng = np.random.default_rng(0)
    cells = rng.integers(4, size=30)
    weights = rng.random((30, n_resamples))
    values = rng.normal(size=(30, 2))
    sums = tally(cells, 5, weights, values)
    totals = tally(cells, 5, weights)
    for cell in range(5):
        rows = cells == cell
        assert_allclose(sums[:, cell], weights[rows].T @ values[rows])
        assert_allclose(totals[:, cell, 0], weights[rows].sum(axis=0))
