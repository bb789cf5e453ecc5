"""Draws a table one field at a time, sharing work and randomness between equal rows.

Neighbouring rows that agree so far form a group. A group needs one forward pass, and its rows take
evenly spaced uniforms, so that each value appears in it almost exactly as often as expected. Codes
then rise within the group, which leaves equal rows side by side for the next field without a sort.

A group keeps the sum of its codes' input vectors, so a pass costs the same however many are known.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.layout import Array, FieldSpec
from jaxgen.models.apportioning import apportioned
from jaxgen.nets.encodings import look_up, slot_offsets
from jaxgen.nets.heads import invert_cumulative, open_uniform
from jaxgen.training.batches import take

_GROUPS_AT_ONCE = 512
_GROUPS_BALANCED = 4096  # together; among fewer rows, neighbours are too unlike
_CODES_BALANCED = 32  # longer fields cost most, and come first, when the groups are still large
_BELOW_ONE = 1 - 2.0**-22


class Groups(NamedTuple):
    """The first `count` entries of each array are for the groups; the rest are padding."""

    codes: Array  # [room, fields]
    sums: Array  # [room, width]
    sizes: Array  # [room]: 0 on padding
    count: Array


class _Grouping(NamedTuple):
    group: Array  # of each row
    first: Array  # row of each group
    sizes: Array


# (state, groups, field, padded length) -> (state, each group's cumulative probabilities)
Predict = Callable[[Any, Groups, Array, int], tuple[Any, Array]]


def padded_length(size: int) -> int:
    """Fields of similar size share a branch of the program."""
    return next((length for length in (8, 32, 128) if size <= length), -(-size // 512) * 512)


def sweep(
    key: Array,
    fields: Sequence[FieldSpec],
    order: np.ndarray,
    inputs: Array,
    codes: Array,
    starts: Array,
    predict: Predict,
    state: Any = None,
    *,
    balanced: bool,
) -> tuple[Array, Any]:
    """Fill the unknown fields of `codes` in `order`. `starts` marks each group's first row.

    `inputs` has a vector for each slot. `balanced` also lets rounding errors cancel between
    neighbouring groups, which agree in most fields.
    """
    balanced = balanced and len(codes) >= _GROUPS_BALANCED
    needed = [padded_length(field.size) for field in fields]
    lengths = sorted({needed[index] for index in order})
    slots, position = slot_offsets(fields), jnp.arange(len(codes))
    unknown = codes[0, order] < 0
    turns = jnp.asarray(order)[jnp.nonzero(unknown, size=len(order))[0]]

    def fill(turn: Array, carry: tuple[_Grouping, Groups, Any]) -> tuple[_Grouping, Groups, Any]:
        (group, first, sizes), groups, state = carry
        field = turns[turn]
        own_key, size = jax.random.fold_in(key, field), jnp.asarray(np.diff(slots))[field]
        offset = open_uniform(own_key, sizes.shape)
        seeds = jax.lax.bitcast_convert_type(offset, jnp.uint32)
        if balanced:  # whole counts need no luck, and the middle is safe from rounding error
            offset = jnp.where(size <= _CODES_BALANCED, 0.5, offset)
        uniform = jnp.minimum((position - first[group] + offset[group]) / sizes[group], _BELOW_ONE)

        def draw(length: int) -> tuple[Any, Array]:
            after, cumulative = predict(state, groups, field, length)
            if balanced and length <= _CODES_BALANCED:
                cumulative = _whole_rows(seeds, cumulative, groups, size)
            return after, invert_cumulative(cumulative, group, uniform)

        branch = jnp.asarray(np.searchsorted(lengths, needed))[field]
        after, drawn = jax.lax.switch(branch, [functools.partial(draw, own) for own in lengths])
        drawn = jnp.minimum(drawn, size - 1)
        finer = _grouping((position == first[group]) | (drawn != jnp.roll(drawn, 1)))
        vectors = jnp.asarray(slots)[field] + drawn

        def split(block: Array, known: tuple[Array, Array]) -> tuple[Array, Array]:
            rows = finer.first[block]
            codes, sums = take(known, group[rows])
            is_field = jnp.arange(len(fields)) == field
            return jnp.where(is_field, drawn[rows, None], codes), sums + inputs[vectors[rows]]

        count = finer.group[-1] + 1
        codes, sums = _rewritten((groups.codes, groups.sums), count, split)
        return finer, Groups(codes, sums, finer.sizes, count), after

    grouping = _grouping(starts)
    given, count = codes[grouping.first], grouping.group[-1] + 1
    sums = jnp.zeros((len(given), inputs.shape[1]))
    sums = _rewritten(sums, count, lambda block, _: look_up(inputs, slots[:-1], given[block]))
    start = grouping, Groups(given, sums, grouping.sizes, count), state
    grouping, groups, state = jax.lax.fori_loop(0, unknown.sum(), fill, start)
    return groups.codes[grouping.group], state


def _grouping(starts: Array) -> _Grouping:
    block = max(own for own in (1, _GROUPS_AT_ONCE, _GROUPS_BALANCED) if own <= len(starts))
    group, room = jnp.cumsum(starts) - 1, jnp.zeros(-(-len(starts) // block) * block, int)
    return _Grouping(
        group, room.at[group].add(jnp.arange(len(starts)) * starts), room.at[group].add(1)
    )


def _rewritten(
    arrays: Any, count: Array, entries: Callable[[Array, Any], Any], block: int = _GROUPS_AT_ONCE
) -> Any:
    """The arrays with `entries(positions, arrays)` in at least their first `count` positions.

    Blocks are written from the last to the first, so each may read the old entries up to its own.
    """
    block = min(block, len(jax.tree.leaves(arrays)[0]))
    blocks = -(-count // block)

    def write(number: Array, arrays: Any) -> Any:
        first = (blocks - 1 - number) * block
        new = entries(first + jnp.arange(block), arrays)
        put = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=first, axis=0)
        return jax.tree.map(put, arrays, new)

    return jax.lax.fori_loop(0, blocks, write, arrays)


def _whole_rows(seeds: Array, cumulative: Array, groups: Groups, codes: Array) -> Array:
    """Cumulative counts in place of the groups' cumulative probabilities."""

    def counts(block: Array, table: Array) -> Array:
        return apportioned(seeds[block], table[block], groups.sizes[block], codes)

    return _rewritten(cumulative, groups.count, counts, _GROUPS_BALANCED)


def group_starts(codes: Array, count: Array) -> Array:
    """Where a row differs from the one above it, and where the padding begins."""
    position = jnp.arange(len(codes))
    changed = jnp.any(codes != jnp.roll(codes, 1, axis=0), axis=1)
    return (changed & (position < count)) | (position == 0) | (position == count)


def for_groups(function: Callable[[Array, Array], Array], groups: Groups, length: int) -> Array:
    """[room, length]: `function` of the groups' codes and sums, as far as there are groups."""
    known, table = (groups.codes, groups.sums), jnp.ones((len(groups.codes), length))
    return _rewritten(table, groups.count, lambda block, _: function(*take(known, block)))
