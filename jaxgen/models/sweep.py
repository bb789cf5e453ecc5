"""Draws a table one field at a time, sharing work and randomness between equal rows.

Neighbouring rows that agree so far form a group. A group needs one forward pass, and its rows take
evenly spaced uniforms, so that each value appears in it almost exactly as often as expected. Codes
then rise within the group, which leaves equal rows side by side for the next field without a sort.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.layout import Array, FieldSpec
from jaxgen.nets.heads import invert_cumulative, open_uniform

_GROUPS_AT_ONCE = 512
_ROWS_WORTH_BALANCING = 4096  # among fewer, neighbours are too unlike
_RUN = 16


class Groups(NamedTuple):
    codes: Array  # [rows, fields]: each group's codes, then padding
    sizes: Array  # [rows]: 0 on padding
    count: Array


# (state, groups, field, padded length) -> (state, each group's cumulative probabilities)
Predict = Callable[[Any, Groups, Array, int], tuple[Any, Array]]


def padded_length(size: int) -> int:
    """Fields of similar size share a branch of the program."""
    return next((length for length in (8, 32, 128) if size <= length), -(-size // 512) * 512)


def sweep(
    key: Array,
    fields: Sequence[FieldSpec],
    order: np.ndarray,
    codes: Array,
    starts: Array,
    predict: Predict,
    state: Any = None,
    *,
    balanced: bool,
) -> tuple[Array, Any]:
    """Fill the unknown fields of `codes` in `order`. `starts` marks each group's first row.

    `balanced` also spreads the uniforms of neighbouring groups, which agree in most fields.
    """
    offsets = _latin if balanced and len(codes) >= _ROWS_WORTH_BALANCING else open_uniform
    needed = [padded_length(fields[index].size) for index in order]
    lengths = sorted(set(needed))
    position = jnp.arange(len(codes))

    def fill(
        length: int, carry: tuple[Array, Array, Any], field: Array
    ) -> tuple[Array, Array, Any]:
        codes, starts, state = carry
        group = jnp.cumsum(starts) - 1
        sizes = jnp.zeros_like(position).at[group].add(1)
        first = jnp.zeros_like(position).at[group].add(position * starts)
        state, cumulative = predict(
            state, Groups(codes[first], sizes, group[-1] + 1), field, length
        )
        offset = offsets(jax.random.fold_in(key, field), position.shape)
        uniform = (position - first[group] + offset[group]) / sizes[group]
        drawn = invert_cumulative(cumulative, group, jnp.minimum(uniform, 1 - 2.0**-22))
        drawn = jnp.minimum(drawn, jnp.array([field.size for field in fields])[field] - 1)
        return codes.at[:, field].set(drawn), starts | (drawn != jnp.roll(drawn, 1)), state

    def visit(carry: tuple[Array, Array, Any], turn: tuple[Array, Array]) -> tuple[Any, None]:
        field, branch = turn
        branches: list[Any] = [lambda carry, _: carry]
        branches += [functools.partial(fill, length) for length in lengths]
        known = carry[0][0, field] >= 0
        return jax.lax.switch(jnp.where(known, 0, branch + 1), branches, carry, field), None

    turns = (order, np.searchsorted(lengths, needed))
    (codes, _, state), _ = jax.lax.scan(visit, (codes, starts, state), turns)
    return codes, state


def _latin(key: Array, shape: tuple[int, ...]) -> Array:
    """Uniforms of which each run has one in every equal part of the unit interval."""
    luck, within = open_uniform(key, (2, -(-shape[0] // _RUN), _RUN))
    luck = (luck * (1 << 22)).astype(int) * _RUN + jnp.arange(_RUN)  # without ties
    ranks = jnp.sum(luck[:, None] > luck[..., None], axis=1)
    return ((ranks + within) / _RUN).ravel()[: shape[0]]


def group_starts(codes: Array, count: Array) -> Array:
    """Where a row differs from the one above it, and where the padding begins."""
    position = jnp.arange(len(codes))
    changed = jnp.any(codes != jnp.roll(codes, 1, axis=0), axis=1)
    return (changed & (position < count)) | (position == 0) | (position == count)


def for_groups(function: Callable[[Array], Array], groups: Groups, length: int) -> Array:
    """[rows, length]: `function` of the groups' codes, computed only as far as there are groups."""
    block = min(_GROUPS_AT_ONCE, len(groups.codes))

    def extend(number: Array, table: Array) -> Array:
        codes = jax.lax.dynamic_slice_in_dim(groups.codes, number * block, block)
        return jax.lax.dynamic_update_slice_in_dim(table, function(codes), number * block, 0)

    table = jnp.ones((len(groups.codes), length))
    return jax.lax.fori_loop(0, -(-groups.count // block), extend, table)
