"""One rule says what a whole number is, for every argument that takes one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from effectscope.data.arguments import row_count
from effectscope.support.checks import whole_number


@given(st.integers(-5, 15), st.sampled_from([int, np.int8, np.int64]))
def test_an_integer_passes_exactly_within_its_limits(value, kind):
    if value in range(2, 11):
        checked = whole_number(kind(value), "bins", least=2, most=10)
        assert checked == value
        assert type(checked) is int
    else:
        with pytest.raises(ValueError, match=r"^bins "):
            whole_number(kind(value), "bins", least=2, most=10)


@pytest.mark.parametrize("value", [True, np.True_, 2.0, "2", None, [2]])
def test_nothing_else_passes_for_a_whole_number(value):
    with pytest.raises(ValueError, match="top must be a whole number of at least 1"):
        whole_number(value, "top")


@pytest.mark.parametrize(("value", "rows"), [(1, 1), (1.0, 80), (0.25, 20), (None, 80)])
def test_rows_are_counted_by_an_integer_and_shared_by_a_float(value, rows):
    assert row_count(value, "rows", 80) == rows
