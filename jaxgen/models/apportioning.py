"""Shares out the rows of many groups among the codes of a field, in whole numbers.

Each count is right on average, and what one group gains by rounding, those after it give back. So
every run of neighbouring groups has almost exactly its expected counts.
"""

import jax
import jax.numpy as jnp

from jaxgen.layout import Array
from jaxgen.nets.heads import open_uniform

_ONE = 1 << 24  # fractions are summed as integers, which is exact


def apportioned(key: Array, cumulative: Array, sizes: Array, codes: Array) -> Array:
    """[groups, length]: how many rows get each of the first `codes` codes, or one before it."""

    def peel(turn: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        code, (left, counts) = codes - 2 - turn, state
        share = jnp.minimum(by_code[code] / jnp.maximum(by_code[code + 1], 1e-30), 1.0)
        left = rounded_in_turn(jax.random.fold_in(key, code), left * share)
        return left, counts.at[code].set(left)

    by_code, everyone = cumulative.T, sizes.astype(cumulative.dtype)
    start = everyone, jnp.broadcast_to(everyone, by_code.shape)
    return jax.lax.fori_loop(0, codes - 1, peel, start)[1].T


def rounded_in_turn(key: Array, amounts: Array) -> Array:
    """Each amount rounded up or down at random, with every running total off by less than one.

    This is Chromy's (1979) method. Systematic rounding would lock onto amounts that repeat.
    """
    whole = jnp.floor(amounts)
    fraction = ((amounts - whole) * _ONE).astype(jnp.int32)
    after = jnp.cumsum(fraction) & (_ONE - 1)
    before, crossed = (after - fraction) & (_ONE - 1), after < fraction
    # The rounded total is *ahead* of the exact one with probability `after`.
    luck = open_uniform(key, amounts.shape)
    decided = jnp.where(crossed, luck * before >= after, luck * (_ONE - before) < fraction)
    ahead = jax.lax.cummax(decided * (2 * jnp.arange(len(amounts)) + ~crossed)) & 1
    return whole + crossed + jnp.diff(ahead, prepend=0)
