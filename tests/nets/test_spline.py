import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.nets import spline

POINTS = np.linspace(-6.01, 6.01, 201, dtype=np.float32)


@jax.jit
def run(shape):
    values, log_slopes = spline.forward(shape, POINTS)
    slopes = jax.grad(lambda x: spline.forward(shape, x)[0].sum())(POINTS)
    return values, log_slopes, slopes, spline.inverse(shape, values)


def test_a_shape_of_zeros_is_the_identity():
    values, log_slopes, _, _ = run(np.zeros(spline.shape_size(8), np.float32))
    np.testing.assert_allclose(values, POINTS, atol=1e-5)
    np.testing.assert_allclose(log_slopes, 0, atol=1e-5)


@given(st.integers(0, 10_000))
def test_it_rises_inverts_and_knows_its_slope(seed):
    shape = np.random.default_rng(seed).normal(size=spline.shape_size(8)).astype(np.float32)
    values, log_slopes, slopes, back = run(shape)
    assert (np.diff(values) > 0).all()
    np.testing.assert_allclose(log_slopes, np.log(slopes), atol=2e-3)
    np.testing.assert_allclose(back, POINTS, atol=2e-3)
