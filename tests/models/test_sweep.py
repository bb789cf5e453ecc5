import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen.layout import FieldSpec
from jaxgen.models.sweep import sweep

ROWS, FIELDS = 4096, (FieldSpec("nominal", 2),) * 2


@pytest.mark.parametrize(("balanced", "least", "most"), [(False, 0.7, 1.4), (True, 0.0, 0.2)])
def test_balancing_lowers_the_noise_of_lone_rows_and_keeps_their_distribution(
    balanced, least, most
):
    def predict(state, groups, field, length):
        zero = jnp.where(field == 0, 0.3, jnp.where(groups.codes[:, :1] == 0, 0.9, 0.2))
        return state, jnp.where(jnp.arange(length) == 0, zero, 1.0)

    def table(key):
        unknown, alone = jnp.full((ROWS, 2), -1), jnp.ones(ROWS, bool)
        codes, _ = sweep(key, FIELDS, np.arange(2), unknown, alone, predict, balanced=balanced)
        return jnp.bincount(2 * codes[:, 0] + codes[:, 1], length=4)

    counts = np.asarray(jax.lax.map(table, jax.random.split(jax.random.key(0), 200)))
    np.testing.assert_allclose(counts.mean(axis=0) / ROWS, [0.27, 0.03, 0.14, 0.56], atol=0.002)
    assert least < counts[:, :2].sum(axis=1).var() / (ROWS * 0.3 * 0.7) < most
