import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from effectscope.data.events import events_of
from effectscope.stats.survival import Events, concordance, kaplan_meier
from tests.survival.cohort import COLUMNS, EVENT, RECORDS, SIGNED, TIME, X

ROW = st.tuples(st.integers(1, 5), st.booleans(), st.integers(-9, 9), st.integers(0, 3))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(ROW, min_size=2, max_size=25))
def test_the_c_index_equals_a_loop_over_weighted_pairs(rows):
    right = pairs = 0
    for time, event, risk, weight in rows:
        for later, also, other, its_weight in rows:
            if event and (later > time or (later == time and not also)):
                pairs += weight * its_weight
                right += weight * its_weight * (1 + np.sign(risk - other)) / 2
    assume(pairs)
    time, event, risks, weights = map(np.array, zip(*rows, strict=True))
    assert_allclose(
        concordance(Events(time, event), risks, weights), right / pairs, atol=1e-12
    )


@pytest.mark.parametrize("decimals", [0, 9])
def test_the_c_index_equals_scikit_survivals(decimals):
    metrics = pytest.importorskip("sksurv.metrics")
    risks = X["age"].round(decimals).to_numpy()
    expected = metrics.concordance_index_censored(EVENT, TIME, risks)[0]
    assert_allclose(concordance(Events(TIME, EVENT), risks), expected)


def test_kaplan_meier_says_nothing_past_the_last_censored_row():
    events = Events(np.array([1.0, 2, 3, 4]), np.array([True, False, True, False]))
    found = kaplan_meier(events, np.ones(4), np.array([0.5, 1, 3.5, 5]))
    assert_allclose(found.risk, [0, 1 / 4, 1 - 3 / 4 * 1 / 2, np.nan])


@pytest.mark.parametrize(
    ("y", "form"),
    [
        (RECORDS, "records"),
        (COLUMNS, "columns"),
        (SIGNED, "signed"),
        (COLUMNS, "signed"),
        (np.column_stack([TIME, np.where(EVENT, TIME, np.inf)]), "bounds"),
        (np.column_stack([TIME, np.where(EVENT, TIME, -1)]), "bounds"),
    ],
)
def test_every_librarys_y_gives_the_same_events(y, form):
    events = events_of(y, form)
    assert_array_equal(events.time, TIME)
    assert_array_equal(events.event, EVENT)


def test_an_interval_is_not_taken_for_a_time():
    with pytest.raises(ValueError, match="each upper bound must equal the lower"):
        events_of([[1, 1], [2, 5]], "bounds")
