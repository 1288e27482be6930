"""The fits, variances and p-value formulas, against statsmodels and plain loops."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

from effectscope.methods.evidence import projection
from effectscope.methods.evidence.clusters import Clusters
from effectscope.methods.evidence.families import Cox, LeastSquares, Logistic, Poisson
from effectscope.methods.evidence.numbers import ScaledNumber
from effectscope.methods.evidence.projection import (
    BlockDesign,
    InnerProduct,
    Projection,
)
from effectscope.methods.evidence.regression import Regression
from effectscope.methods.evidence.score_tests import (
    combine_p_values,
    compute_exceedance,
)
from effectscope.methods.evidence.variance import ErrorModel, TermEstimates
from effectscope.stats.survival import Events
from effectscope.stats.turns import Turn, columns_of

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
ROW_COUNT = 1500
X, OTHER, NOISE = np.random.default_rng(0).normal(size=(3, ROW_COUNT))
Z = 0.5 * X + OTHER
DESIGN = sm.add_constant(np.c_[X, Z])


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def estimate_slope(family, x=X, groups=None):
    controls = Regression.from_design(family, BlockDesign((sm.add_constant(Z),)))
    fit = controls.extend(x[:, None])
    clusters = Clusters.from_groups(np.arange(ROW_COUNT) if groups is None else groups)
    error_model = ErrorModel(clusters, clusters.measure_leverages(fit))
    return TermEstimates.from_fit(fit, error_model).estimate(np.ones(1))


@quick
@given(st.integers(0, 1000))
def test_projection_of_dependent_blocks_equals_lstsq(seed):
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(60, 3)) * 10.0 ** rng.integers(-4, 5, 3)
    indicators = np.eye(5)[np.arange(60) % 5]
    blocks = (np.c_[np.ones(60), dense], sparse.csr_array(indicators), dense[:, :1] * 2)
    weights, values = rng.uniform(0.1, 3, 60), rng.normal(size=(60, 2))
    actual = Projection.from_design(BlockDesign(blocks), InnerProduct(weights))
    expected = sm.WLS(values[:, 0], np.c_[dense, indicators], weights).fit()
    assert actual.rank == 8
    assert_allclose(actual.compute_residuals(values)[:, 0], expected.resid, atol=1e-7)
    assert actual.leverages.sum() == pytest.approx(8)


def test_chunk_size_changes_nothing(monkeypatch):
    family = LeastSquares(X + NOISE)
    groups = np.minimum(np.arange(ROW_COUNT), 1000 + np.arange(ROW_COUNT) % 50)
    expected = estimate_slope(family, groups=groups)
    monkeypatch.setattr(projection, "_CHUNK_FLOATS", 1)
    assert_allclose(estimate_slope(family, groups=groups), expected)


def test_encoded_cuts_equal_steps_and_hinges():
    number = ScaledNumber(np.where(OTHER > 1, np.nan, X.round(1)))
    cuts = number.make_cuts(10)
    turns = [Turn(cut, is_step) for is_step in (True, False) for cut in cuts]
    block, mapping = number.encode_cuts(cuts)
    assert_allclose(block @ mapping, columns_of(turns, number.x), atol=1e-12)


def test_least_squares_equals_statsmodels_hc2():
    y = X + Z + NOISE * (1 + np.abs(X))
    expected = sm.OLS(y, DESIGN).fit(cov_type="HC2")
    actual = estimate_slope(LeastSquares(y))
    assert actual.value == pytest.approx(expected.params[1])
    assert actual.standard_error == pytest.approx(expected.bse[1])


def test_weighted_least_squares_equals_statsmodels(rng):
    weights = rng.uniform(0.5, 2, ROW_COUNT)
    expected = sm.WLS(X + NOISE, DESIGN, weights).fit(cov_type="HC0")
    actual = estimate_slope(LeastSquares(X + NOISE, weights))
    assert actual.value == pytest.approx(expected.params[1])
    assert actual.standard_error == pytest.approx(expected.bse[1], rel=0.01)


def test_logistic_and_poisson_equal_statsmodels(rng):
    offset = rng.normal(size=ROW_COUNT)
    events = 1.0 * (rng.random(ROW_COUNT) < expit(X - Z + offset))
    counts = rng.poisson(np.exp(0.3 * X + offset))
    for family, reference in [
        (Logistic(events, offset=offset), sm.families.Binomial()),
        (Poisson(counts, offset=offset), sm.families.Poisson()),
    ]:
        expected = sm.GLM(family.y, DESIGN, reference, offset=offset).fit()
        actual = estimate_slope(family)
        assert actual.value == pytest.approx(expected.params[1], rel=1e-3)
        assert actual.standard_error == pytest.approx(expected.bse[1], rel=0.05)


def test_cox_with_ties_equals_statsmodels(rng):
    times = np.ceil(100 * rng.exponential(size=ROW_COUNT) / np.exp(X - Z))
    events = 1.0 * (rng.random(ROW_COUNT) < 0.7)
    expected = sm.PHReg(times, np.c_[X, Z], events, ties="breslow").fit()
    actual = estimate_slope(Cox(Events(times, events)))
    assert actual.value == pytest.approx(expected.params[0], rel=1e-3)
    assert actual.standard_error == pytest.approx(expected.bse[0], rel=0.05)


def test_cox_score_is_derivative_by_row_weight(rng):
    times = np.ceil(10 * rng.exponential(size=ROW_COUNT) / np.exp(X))
    events = Events(times, 1.0 * (rng.random(ROW_COUNT) < 0.7))
    likelihood = Cox(events).evaluate(X)
    center = likelihood.metric.make_centering(BlockDesign((Z[:, None],)), np.eye(1))
    centered, remainder = center(slice(None), Z[:, None])
    scores = centered[:, 0] * likelihood.residuals + remainder[:, 0]
    for row in range(5):
        heavier = Cox(events, 1 + 1e-4 * (np.arange(ROW_COUNT) == row)).evaluate(X)
        rescaled = heavier.residuals * (1 + 1e-4 / ROW_COUNT)  # weights average 1
        change = (rescaled - likelihood.residuals) @ Z
        assert scores[row] == pytest.approx(change / 1e-4, abs=1e-3)


def test_cluster_variance_equals_cr2(rng):
    groups = np.arange(ROW_COUNT) % 15
    x, shifts = rng.normal(size=(2, 15))[:, groups]
    y = Z + shifts + NOISE
    design = np.c_[x, Z, np.ones(ROW_COUNT)]
    solver = np.linalg.pinv(design)
    residuals = y - design @ (solver @ y)
    variance = 0
    for rows in (groups == group for group in range(15)):
        values, vectors = np.linalg.eigh(np.eye(100) - design[rows] @ solver[:, rows])
        variance += (
            solver[0, rows] @ (vectors / values**0.5) @ vectors.T @ residuals[rows]
        ) ** 2
    actual = estimate_slope(LeastSquares(y), x, groups)
    assert actual.standard_error == pytest.approx(np.sqrt(variance), rel=0.03)


@pytest.mark.parametrize("correlation", [0, 0.9, 0.99])
def test_exceedance_matches_simulation(rng, correlation):
    lags = np.abs(np.arange(12) - np.arange(12)[:, None])
    draws = rng.multivariate_normal(np.zeros(12), correlation**lags, 40_000)
    expected = np.mean(np.abs(draws).max(axis=1) > 2.6)
    assert 0.93 < compute_exceedance(2.6, np.full(11, correlation)) / expected < 1.5


def test_combined_p_values_keep_their_level(rng):
    combined = [combine_p_values(pair, [0.7, 0.3]) for pair in rng.random((8000, 2))]
    assert np.mean(np.less(combined, 0.05)) == pytest.approx(0.05, abs=0.008)
    assert combine_p_values([1e-200, 1e-200], [1, 3]) == pytest.approx(1e-200, abs=0)
