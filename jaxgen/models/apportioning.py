"""Shares out the rows of many groups among the codes of a field, in whole numbers.

Each count is right on average, and what one group gains by rounding, those after it give back. So
every run of neighbouring groups has almost exactly its expected counts.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxgen.layout import Array

_ONE = 1 << 24  # fractions are summed as integers, which is exact


def apportioned(seeds: Array, cumulative: Array, sizes: Array, codes: Array) -> Array:
    """[groups, length]: how many rows get each of the first `codes` codes, or one before it.

    `seeds` has a random integer for each group.
    """

    def peel(turn: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        code, (left, counts) = codes - 2 - turn, state
        share = jnp.minimum(by_code[code] / jnp.maximum(by_code[code + 1], 1e-30), 1.0)
        left = rounded_in_turn(_uniforms(seeds, code), left * share)
        return left, counts.at[code].set(left)

    by_code, everyone = cumulative.T, sizes.astype(cumulative.dtype)
    start = everyone, jnp.broadcast_to(everyone, by_code.shape)
    return jax.lax.fori_loop(0, codes - 1, peel, start)[1].T


def rounded_in_turn(luck: Array, amounts: Array) -> Array:
    """Each amount rounded up or down at random, with every running total off by less than one.

    `luck` is uniform. This is Chromy's (1979) method; systematic rounding would lock onto amounts
    that repeat.
    """
    whole = jnp.floor(amounts)
    fraction = ((amounts - whole) * _ONE).astype(jnp.int32)
    after = _running(jnp.add, fraction) & (_ONE - 1)
    before, crossed = (after - fraction) & (_ONE - 1), after < fraction
    # The rounded total is *ahead* of the exact one with probability `after`.
    decided = jnp.where(crossed, luck * before >= after, luck * (_ONE - before) < fraction)
    ahead = _running(jnp.maximum, decided * (2 * jnp.arange(len(amounts)) + ~crossed)) & 1
    return whole + crossed + jnp.diff(ahead, prepend=0)


def _running(combine: Callable[[Array, Array], Array], values: Array) -> Array:
    """By doubling: one small loop compiles far sooner than `cumsum` or `cummax`."""
    count = len(values)

    def double(step: Array, values: Array) -> Array:
        padded = jnp.pad(values, (count, 0))
        return combine(values, jax.lax.dynamic_slice_in_dim(padded, count - (1 << step), count))

    return jax.lax.fori_loop(0, (count - 1).bit_length(), double, values)


def _uniforms(seeds: Array, number: Array) -> Array:
    """By MurmurHash3's last step. JAX's own generator would take as long to compile as the rest."""
    bits = seeds + number.astype(jnp.uint32) * jnp.uint32(0x9E3779B9)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * jnp.uint32(factor)
    return (bits >> 9) / (1 << 23)
