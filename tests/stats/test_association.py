import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency
from scipy.stats.contingency import crosstab

from effectscope.stats.association import association

codes = st.integers(0, 20)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(codes, codes), min_size=1, max_size=80))
def test_the_excess_is_scipys_chi_squared_less_its_degrees_of_freedom(pairs):
    first, second = np.array(pairs, dtype=np.int8).T
    test = chi2_contingency(crosstab(first, second).count, correction=False)
    assert association(first, second).excess == pytest.approx(
        test.statistic - test.dof, abs=1e-9
    )


def test_cramers_v_runs_from_independent_columns_to_equal_ones():
    first, second = np.divmod(np.arange(9000) % 9, 3)
    assert association(first, second).cramers_v == 0
    assert association(first, first).cramers_v == pytest.approx(1, abs=1e-3)
