import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from jaxgen.metrics.forecasts import LEVELS, coverage, crps, quantile_loss, wasserstein

rng = np.random.default_rng(0)
OBSERVED, DRAWS, WEIGHTS = rng.normal(size=30), rng.normal(size=(30, 19)), rng.random(30)


def values(count):
    return arrays(float, count, elements=st.integers(-20, 20).map(lambda x: x / 4))


def weights(count):
    return arrays(float, count, elements=st.integers(0, 5)).filter(np.any)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_quantile_loss_matches_a_loop(weights):
    losses = [
        np.mean(
            [p * (y - q) if y > q else (1 - p) * (q - y) for p, q in zip(LEVELS, row, strict=True)]
        )
        for y, row in zip(OBSERVED, DRAWS, strict=True)
    ]
    found = jax.jit(quantile_loss)(OBSERVED, DRAWS, LEVELS, weights)
    assert found == pytest.approx(np.average(losses, weights=weights), rel=1e-5)


def test_a_standard_normal_scores_its_known_loss():
    observed = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    quantiles = np.broadcast_to(stats.norm.ppf(LEVELS), (4000, 19))
    assert jax.jit(quantile_loss)(observed, quantiles, LEVELS) == pytest.approx(0.2957, abs=2e-4)


@given(values(4), values((4, 7)), weights(4))
def test_crps_matches_the_sum_over_pairs(observed, draws, weights):
    spread = np.abs(draws[:, :, None] - draws[:, None]).mean(axis=(1, 2))
    expected = np.average(np.abs(draws - observed[:, None]).mean(1) - spread / 2, weights=weights)
    assert jax.jit(crps)(observed, draws, weights) == pytest.approx(expected, abs=1e-5)


@given(values(6), values(9), weights(6), weights(9))
def test_wasserstein_matches_scipy(a, b, weights_a, weights_b):
    expected = stats.wasserstein_distance(a, b, weights_a, weights_b)
    assert jax.jit(wasserstein)(a, b, weights_a, weights_b) == pytest.approx(expected, abs=1e-5)


def test_wasserstein_can_be_mapped_over_rows():
    found = jax.jit(jax.vmap(wasserstein, (0, None)))(DRAWS, OBSERVED)
    expected = [stats.wasserstein_distance(row, OBSERVED) for row in DRAWS]
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_coverage_includes_the_ends():
    observed, lower, upper = np.arange(4.0), np.ones(4), np.full(4, 2.0)
    assert jax.jit(coverage)(observed, lower, upper) == 0.5
    assert jax.jit(coverage)(observed, lower, upper, np.array([1, 3, 4, 2])) == pytest.approx(0.7)


def test_rows_of_zero_weight_may_hold_anything():
    kept = np.arange(30) < 20
    padded = np.where(kept, OBSERVED, np.nan)
    loss = jax.jit(quantile_loss)
    assert loss(padded, DRAWS, LEVELS, 1.0 * kept) == loss(OBSERVED, DRAWS, LEVELS, 1.0 * kept)
    expected = stats.wasserstein_distance(OBSERVED[:20], DRAWS[0])
    assert jax.jit(wasserstein)(padded, DRAWS[0], kept) == pytest.approx(expected, rel=1e-4)
