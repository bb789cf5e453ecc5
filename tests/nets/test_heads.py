import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from jaxgen.layout import FieldSpec
from jaxgen.nets import logistic
from jaxgen.nets.heads import code_log_probs, invert_cumulative
from jaxgen.nets.warp import Warp

seeds = st.integers(0, 10_000)
LOWER, UPPER = -1.0, 6.0


def random_mixture(seed):
    rng = np.random.default_rng(seed)
    logits, centres, scales = rng.normal(size=3), rng.uniform(-1, 5, 3), rng.uniform(0.1, 2, 3)

    def exact_cdf(points):
        each = stats.logistic(centres, scales)
        inside = each.cdf(np.clip(points, LOWER, UPPER)[:, None]) - each.cdf(LOWER)
        return inside / (each.cdf(UPPER) - each.cdf(LOWER)) @ special.softmax(logits)

    return jax.jit(logistic.truncated)(logits, centres, scales, LOWER, UPPER), exact_cdf


@given(seeds)
def test_truncated_logistics_match_scipy(seed):
    mixture, exact_cdf = random_mixture(seed)
    points, levels = np.linspace(-0.7, 5.7, 9), np.linspace(0.01, 0.99, 9)
    np.testing.assert_allclose(jax.jit(logistic.cdf)(mixture, points), exact_cdf(points), atol=1e-5)
    found = np.asarray(jax.jit(logistic.quantile)(mixture, levels))
    np.testing.assert_allclose(exact_cdf(found), levels, atol=1e-5)
    for width in (0.5, 1e-6):
        mass = np.exp(jax.jit(logistic.log_mass)(mixture, points, np.full(9, width)))
        exact = exact_cdf(points + width / 2) - exact_cdf(points - width / 2)
        np.testing.assert_allclose(mass, exact, rtol=1e-3, atol=1e-8 * width)


def test_a_warp_is_inverted_and_its_slope_is_its_derivative():
    warp = Warp(centre=1.0, scale=0.5, least=0.0, most=50.0, gain=2.0)
    values = jnp.array([-20.0, 0.3, 1.0, 7.0, 49.0, 1e4])
    np.testing.assert_allclose(
        jax.jit(lambda v: warp.inverse(warp.forward(v)))(values), values, rtol=1e-4
    )
    slopes = jax.jit(jax.vmap(jax.grad(warp.forward)))(values)
    np.testing.assert_allclose(jax.jit(warp.slope)(values), slopes, rtol=1e-5)


@given(seeds)
def test_each_field_has_its_own_softmax(seed):
    fields = (FieldSpec("nominal", 3), FieldSpec("nominal", 1), FieldSpec("ordinal", 5))
    rng = np.random.default_rng(seed)
    logits, codes = rng.normal(0, 5, (4, 9)), rng.integers(0, [3, 1, 5], (4, 3))
    exact = [
        special.log_softmax(part, axis=1)[np.arange(4), own]
        for part, own in zip(np.split(logits, [3, 4], axis=1), codes.T, strict=True)
    ]
    found = jax.jit(code_log_probs, static_argnums=0)(fields, logits, codes)
    np.testing.assert_allclose(found, np.transpose(exact), atol=1e-4)


@given(seeds, st.sampled_from([1, 5, 8]))
def test_inverting_a_cumulative_table_is_a_search(seed, length):
    rng = np.random.default_rng(seed)
    table = np.cumsum(rng.integers(0, 3, (3, length)) + (np.arange(length) == 0), axis=1)
    row, uniform = rng.integers(0, 3, 50), rng.uniform(0, 0.999, 50)
    exact = [
        np.searchsorted(table[r], u * table[r, -1], "right")
        for r, u in zip(row, uniform, strict=True)
    ]
    np.testing.assert_array_equal(
        jax.jit(invert_cumulative)(np.float32(table), row, uniform), exact
    )
