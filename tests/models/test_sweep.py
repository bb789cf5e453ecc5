import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen.layout import FieldSpec
from jaxgen.models.sweep import sweep

ROWS, FIELDS = 4096, (FieldSpec("nominal", 2),) * 2


@pytest.mark.parametrize(("balanced", "least", "most"), [(False, 0.7, 1.4), (True, 0.0, 0.001)])
def test_balancing_lowers_the_noise_of_lone_rows_and_keeps_their_distribution(
    balanced, least, most
):
    def predict(state, groups, field, length):
        zero = jnp.where(field == 0, 0.3, jnp.where(groups.codes[:, :1] == 0, 0.9, 0.2))
        return state, jnp.where(jnp.arange(length) == 0, zero, 1.0)

    def table(key):
        unknown, alone = jnp.full((ROWS, 2), -1), jnp.ones(ROWS, bool)
        inputs = jnp.ones((4, 1))
        codes, _ = sweep(
            key, FIELDS, np.arange(2), inputs, unknown, alone, predict, balanced=balanced
        )
        return jnp.bincount(2 * codes[:, 0] + codes[:, 1], length=4)

    counts = np.asarray(jax.lax.map(table, jax.random.split(jax.random.key(0), 200)))
    np.testing.assert_allclose(counts.mean(axis=0) / ROWS, [0.27, 0.03, 0.14, 0.56], atol=0.002)
    assert least < counts[:, :2].sum(axis=1).var() / (ROWS * 0.3 * 0.7) < most


def test_each_row_is_predicted_from_the_sum_of_its_own_inputs():
    """A slot's input is its code, and each field repeats their sum, or adds one to it."""
    fields, rows = (FieldSpec("nominal", 9),) * 5, 1300

    def predict(state, groups, field, length):
        return state, 0.5 * sum(jnp.arange(length) >= (groups.sums + i) % 9 for i in (0, 1))

    given = np.full((rows, 5), -1)
    given[:, 2] = np.arange(rows) // 2 % 9
    inputs, starts = jnp.tile(jnp.arange(9.0), 5)[:, None], np.arange(rows) % 2 == 0
    key, order = jax.random.key(0), np.arange(5)
    codes, _ = sweep(key, fields, order, inputs, jnp.array(given), starts, predict, balanced=True)
    np.testing.assert_array_equal(codes[:, 2], given[:, 2])
    in_turn = np.asarray(codes)[:, [2, 0, 1, 3, 4]]
    added = (in_turn[:, 1:] - in_turn.cumsum(axis=1)[:, :-1]) % 9
    assert set(added.flat) == {0, 1}
