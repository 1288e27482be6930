import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.nonparametric.smoothers_lowess import lowess as reference

from effectscope.stats import lowess

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def smooth(x, y, at, span, weights=None, passes=0):
    weights = np.ones(len(x)) if weights is None else weights
    cells = lowess.cuts(x, weights)
    robustness = lowess.robust_weights(x, y, weights, span, passes)
    sums = lowess.moments(cells, x, y[:, None], weights[:, None], robustness)
    return lowess.fit(cells, sums, at, span)[0][0, :, 0]


def chosen_span(x, y):
    cells = lowess.cuts(x)
    return lowess.default_span(
        cells, lowess.moments(cells, x, y[:, None], np.ones((len(x), 1)))
    )


def wave(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.normal(size=rows))
    return x, np.sin(2 * x) + 0.3 * rng.standard_t(3, size=rows)


@pytest.mark.parametrize(("span", "passes"), [(2 / 3, 3), (0.3, 0), (0.2, 1), (1, 0)])
@pytest.mark.parametrize("decimals", [1, 9])
def test_equals_statsmodels(span, passes, decimals):
    x, y = wave(300)
    x = x.round(decimals)
    assert_allclose(
        smooth(x, y, x, span, passes=passes),
        reference(y, x, span, passes)[:, 1],
        atol=1e-9,
    )


@pytest.mark.parametrize("span", [0.05, 2 / 3])
def test_quantile_cells_stay_close_to_statsmodels(span):
    x, y = wave(5000)
    at = x[::50]
    assert_allclose(
        smooth(x, y, at, span), reference(y, x, span, 0, xvals=at), atol=0.01
    )


@quick
@given(
    st.integers(0, 10**6),
    st.sampled_from([None, 0.2, 2 / 3]),
    st.integers(0, 2),
    st.sampled_from([60, 1800]),
)
def test_whole_weights_equal_repeated_rows(seed, span, passes, rows):
    x, y = wave(rows, seed)
    counts = np.random.default_rng(seed).integers(0, 4, rows)
    at = x[counts > 0][::7]
    repeated = smooth(x.repeat(counts), y.repeat(counts), at, span, passes=passes)
    assert_allclose(
        smooth(x, y, at, span, counts.astype(float), passes), repeated, atol=1e-6
    )


def test_the_size_of_fractional_weights_does_not_matter():
    x, y = wave(200)
    assert_allclose(
        smooth(x, y, x, 0.2, np.full(200, 1 / 200)), smooth(x, y, x, 0.2), atol=1e-10
    )


@quick
@given(
    st.integers(0, 10**6), st.sampled_from([1e-9, 1, 1e12]), st.sampled_from([30, 3000])
)
def test_a_line_is_reproduced_at_any_scale_and_with_heavy_tails(seed, scale, rows):
    u = np.random.default_rng(seed).standard_cauchy(rows)
    at = np.quantile(u, [0.05, 0.3, 0.5, 0.95], method="inverted_cdf")
    assert_allclose(
        smooth(u * scale, 2 * u + 1, at * scale, 0.3), 2 * at + 1, atol=1e-6
    )


def test_dates_in_microseconds_lose_nothing():
    x, y = wave(3000)
    x = np.round(x * 1e6)
    assert_allclose(
        smooth(x + 1.7e15, y, x[::30] + 1.7e15, 0.1),
        smooth(x, y, x[::30], 0.1),
        atol=1e-4,
    )


def test_a_replicate_beside_a_jump_is_nearly_the_fit_with_windows_of_its_own():
    rng = np.random.default_rng(0)
    x, at = rng.random(4000), np.array([0.46, 0.48, 0.52, 0.54])
    weights, cells = np.c_[np.ones(4000), rng.poisson(1, (4000, 40))], lowess.cuts(x)
    sums = lowess.moments(cells, x, 1.0 * (x[:, None] > 0.5), weights)
    own = np.array(
        [lowess.fit(cells, sums[..., [k]], at, 0.2)[0][0] for k in range(1, 41)]
    )
    replicates = lowess.fit(cells, sums, at, 0.2)[0][1:]
    assert (replicates - own).std() < 0.25 * own.std(axis=0).mean()


def test_blocks_add_up_and_outputs_and_replicates_keep_apart():
    x, y = wave(2000)
    rng = np.random.default_rng(1)
    outputs, weights = (
        np.column_stack([y, x**2]),
        np.column_stack([np.ones(2000), rng.poisson(1, 2000)]),
    )
    cells = lowess.cuts(x[rng.permutation(2000)[:1500]])
    blocks = np.array_split(rng.permutation(2000), 3)
    sums = sum(
        lowess.moments(cells, x[rows], outputs[rows], weights[rows]) for rows in blocks
    )
    assert_allclose(sums, lowess.moments(cells, x, outputs, weights), atol=1e-10)
    curves, _ = lowess.fit(cells, sums, np.array([0.2]), 0.3)
    u = np.abs(x - 0.2) / np.sort(np.abs(x - 0.2))[599]
    kernel = np.clip(1 - u**3, 0, 1) ** 3
    expected = [
        np.polyfit(x - 0.2, outputs, 1, w=np.sqrt(kernel * column))[1]
        for column in weights.T
    ]
    assert_allclose(curves[:, 0], expected, atol=2e-3)


@pytest.mark.parametrize("rows", [100, 10_000])
def test_a_large_tie_is_fitted_by_its_mean(rows):
    rng = np.random.default_rng(0)
    x, y = (
        np.where(np.arange(rows) < 0.8 * rows, 0, rng.normal(size=rows)),
        rng.normal(size=rows),
    )
    assert_allclose(smooth(x, y, np.zeros(1), 0.3), y[x == 0].mean())
    assert np.isfinite(smooth(x, y, np.linspace(-4, 4, 999), 0.3)).all()


def test_robust_passes_keep_a_step_symmetric():
    x, y = np.arange(20.0), np.repeat([0.0, 1.0], 10)
    for span in (0.3, 2 / 3):
        curve = smooth(x, y, x, span, passes=3)
        assert_allclose(curve, 1 - curve[::-1], atol=1e-6)


def test_the_default_follows_the_mean_of_skewed_values():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(size=2000), rng.lognormal(sigma=1.3, size=2000)
    assert smooth(x, y, x, None).mean() == pytest.approx(y.mean(), rel=0.03)


def test_one_value_gives_its_mean():
    assert_allclose(smooth(np.ones(3), np.array([1.0, 2, 6]), np.ones(1), None), 3)


def test_the_default_span_widens_only_to_iron_out_wiggles():
    x = np.linspace(0, 1, 1000)
    wiggles = np.random.default_rng(0).normal(size=100).repeat(10)
    assert chosen_span(x, x + 0.05 * wiggles) == 0.4
    assert chosen_span(x, (x > 0.7) + 0.05 * wiggles) == 0.05
    assert chosen_span(x, x + 0.2 * (x > 0.7)) == 0.05
    assert chosen_span(x, x**2) == chosen_span(x, x) == 0.05
