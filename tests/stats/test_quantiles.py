import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from effectscope.stats.quantiles import Sorted
from tests.known import close


@given(
    st.lists(
        st.tuples(st.integers(-20, 20), st.integers(1, 4)), min_size=1, max_size=40
    ),
    st.integers(1, 16),
)
def test_whole_weights_are_repeated_rows(pairs, count):
    values, weights = np.array(pairs, dtype=float).T
    repeated, shares = np.sort(values.repeat(weights.astype(int))), np.arange(count + 1)
    ranks = [max(-(-k * len(repeated) // count) - 1, 0) for k in shares]
    for column in (Sorted.of(values, weights), Sorted.of(repeated)):
        close(column.inverted(shares, count), repeated[ranks], 0)
        close(
            column.linear(shares / count), np.quantile(repeated, shares / count), 1e-12
        )
        close(
            column.between(np.array([0.0])),
            [np.sum(repeated <= 0), np.sum(repeated > 0)],
        )


def test_only_finite_values_are_kept():
    values = np.array([np.inf, 2, np.nan, -np.inf, 1, np.nan])
    for column in (Sorted.of(values), Sorted.of(values, np.ones(6))):
        assert (column.values.tolist(), column.missing) == ([1, 2], 2)
