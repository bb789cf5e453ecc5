"""Scores of predicted distributions against observed values.

Each function can be jitted and vmapped. They compute in 32 bits, so centre and scale the values in
64 bits first. A row of zero weight adds nothing, whatever it holds, which suits padding.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxgen.layout import Array

LEVELS = np.arange(1, 20) / 20
LEVELS.flags.writeable = False


def quantile_loss(
    observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike, weights: ArrayLike | None = None
) -> jax.Array:
    """The pinball loss of `quantiles[n, L]`, averaged over `levels[L]` and `observed[n]`."""
    return _mean(pinball(_floats(observed)[:, None] - _floats(quantiles), _floats(levels)), weights)


def pinball(misses: Array, levels: Array = LEVELS) -> Array:
    """The mean loss of values less their quantiles, [..., L]. NumPy arrays keep their 64 bits."""
    return (misses * (levels - (misses < 0))).mean(axis=-1)


def crps(observed: ArrayLike, draws: ArrayLike, weights: ArrayLike | None = None) -> jax.Array:
    """The mean continuous ranked probability score of `draws[n, m]` for `observed[n]`.

    This is E|X - y| - E|X - X'| / 2 over the draws' empirical distribution. It equals twice the
    pinball loss of the sorted draws at the levels (i - 1/2) / m, which needs no pairs.
    """
    ordered = jnp.sort(_floats(draws), axis=1)
    count = ordered.shape[1]
    return 2 * quantile_loss(observed, ordered, (jnp.arange(count) + 0.5) / count, weights)


def wasserstein(
    a: ArrayLike,
    b: ArrayLike,
    weights_a: ArrayLike | None = None,
    weights_b: ArrayLike | None = None,
) -> jax.Array:
    """The Wasserstein-1 distance of two samples of numbers: the area between their CDFs."""
    a, b = _floats(a), _floats(b)
    mass = jnp.concatenate([_shares(a, weights_a), -_shares(b, weights_b)])
    values = jnp.concatenate([a, b])
    values = jnp.where(mass == 0, values[jnp.argmax(mass)], values)
    values, mass = jax.lax.sort((values, mass), num_keys=1)
    return jnp.sum(jnp.abs(jnp.cumsum(mass)[:-1]) * jnp.diff(values))


def coverage(
    observed: ArrayLike, lower: ArrayLike, upper: ArrayLike, weights: ArrayLike | None = None
) -> jax.Array:
    """The share of observed values inside their intervals, ends included."""
    observed = jnp.asarray(observed)
    return _mean(_floats((observed >= lower) & (observed <= upper)), weights)


def _floats(values: ArrayLike) -> jax.Array:
    return jnp.asarray(values, dtype=float)


def _shares(values: jax.Array, weights: ArrayLike | None) -> jax.Array:
    weights = jnp.ones_like(values) if weights is None else _floats(weights)
    return weights / weights.sum()


def _mean(values: jax.Array, weights: ArrayLike | None) -> jax.Array:
    if weights is None:
        return values.mean()
    shares = _shares(values, weights)
    return jnp.sum(jnp.where(shares == 0, 0, values) * shares)
