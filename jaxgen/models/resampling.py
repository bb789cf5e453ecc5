"""What the models that keep or count training rows share: those rows, and draws by weight."""

import logging

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.layout import Array, Batch, Data
from jaxgen.metrics.contingency import whole_weights
from jaxgen.training.batches import take

_log = logging.getLogger(__name__)


def real_rows(data: Data, most: int | None = None) -> Batch:
    """The training rows without padding, on the host. Past `most`, a random part of them."""
    rows = int(data.rows)
    if most is not None and rows > most:
        _log.warning("This model uses a random %s of the %s rows.", f"{most:,}", f"{rows:,}")
        rows = most
    return take(jax.device_get(data.train), slice(rows))


def running_total(weights: np.ndarray) -> np.ndarray:
    """Cumulative weights as whole numbers: 32-bit floats cannot tell millions of rows apart."""
    return np.cumsum(whole_weights(weights), dtype=np.int32)


def pick_rows(key: Array, running: Array, count: int) -> Array:
    """The positions of `count` independent draws by weight."""
    # randint's own reduction of its bits is biased for spans this large.
    bits = jax.random.bits(key, (2, count), jnp.uint32)
    span = running[-1].astype(jnp.uint32)

    def shift_in(bit: Array, rest: Array) -> Array:
        return (2 * rest + ((bits[1] >> bit.astype(jnp.uint32)) & 1)) % span

    goal = jax.lax.fori_loop(0, 16, shift_in, bits[0] % span, unroll=True)
    return jnp.searchsorted(running, goal.astype(jnp.int32), side="right")
