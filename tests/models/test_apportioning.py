import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.models.apportioning import apportioned, rounded_in_turn

LUCK = np.random.default_rng(0).random((4000, 24), np.float32)
round_many_times = jax.jit(jax.vmap(rounded_in_turn, (0, None)))


@given(st.lists(st.floats(0, 3, width=32), min_size=24, max_size=24))
def test_rounding_is_unbiased_and_keeps_every_running_total(amounts):
    amounts = np.float32(amounts)
    rounded = np.asarray(round_many_times(LUCK, amounts))
    assert ((rounded == np.floor(amounts)) | (rounded == np.ceil(amounts))).all()
    assert np.abs(rounded.cumsum(axis=1) - amounts.cumsum()).max() < 1.0001
    np.testing.assert_allclose(rounded.mean(axis=0), amounts, atol=0.04)


def test_amounts_that_repeat_do_not_give_a_pattern():
    every_other = round_many_times(LUCK, jnp.full(24, 0.5))[:, ::2].sum(axis=1)
    assert every_other.var() < 1.1 * 12 / 4  # that of fair coins


def test_groups_get_their_expected_counts_and_never_an_impossible_code():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(5), 30) * (rng.random((30, 5)) < 0.7) + [0, 0, 0.01, 0, 0]
    shares = np.pad(shares / shares.sum(axis=1, keepdims=True), ((0, 0), (0, 3)))
    sizes = rng.integers(0, 4, 30)
    cumulative = jnp.float32(7 * shares.cumsum(axis=1))
    seeds = rng.integers(0, 2**32, (4000, 30), np.uint32)
    reached = jax.vmap(lambda own: apportioned(own, cumulative, jnp.array(sizes), 5))(seeds)
    counts = np.diff(reached, prepend=0)
    assert (counts.sum(axis=2) == sizes).all()
    assert counts.min() == 0
    assert not counts[:, shares == 0].any()
    np.testing.assert_allclose(counts.mean(axis=0), shares * sizes[:, None], atol=0.05)
