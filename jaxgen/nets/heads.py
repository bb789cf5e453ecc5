"""The output head for codes: a softmax over each field's slots."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxgen.layout import Array, FieldSpec
from jaxgen.nets.encodings import SlotTable, slot_fields, slot_offsets

LOGIT_LIMIT = 40.0  # exp of it, summed over a field, is still a finite float32


class CodeHead(nn.Module):
    """The weights [slots, width] and biases [slots] that turn a hidden layer into logits.

    They start at zero, so that a model which adds its log marginals starts as those marginals.
    """

    fields: Sequence[FieldSpec]
    width: int

    @nn.compact
    def __call__(self, trust: Array) -> tuple[Array, Array]:
        table = SlotTable(self.fields, self.width + 1)(trust)
        return table[:, 1:], table[:, 0]


def code_log_probs(fields: Sequence[FieldSpec], logits: Array, codes: Array) -> Array:
    """The log-probability [n, fields] of the given codes under logits [n, slots]."""
    owners = jax.nn.one_hot(slot_fields(fields), len(fields))
    logits = jnp.clip(logits, -LOGIT_LIMIT, LOGIT_LIMIT)
    # One product sums all fields at once, however many there are and however unequal.
    totals = jnp.matmul(jnp.exp(logits), owners, precision="highest")
    chosen = jnp.take_along_axis(logits, slot_offsets(fields)[:-1] + jnp.maximum(codes, 0), axis=-1)
    return chosen - jnp.log(totals)


def field_slots(fields: Sequence[FieldSpec], index: Array, length: int) -> tuple[Array, Array]:
    """The slots of field `index`, padded to `length`, and which of them are real."""
    offsets = jnp.asarray(slot_offsets(fields))
    slots = offsets[index][..., None] + jnp.arange(length)
    end = offsets[index + 1][..., None]
    return jnp.minimum(slots, end - 1), slots < end


def invert_cumulative(cumulative: Array, row: Array, uniform: Array) -> Array:
    """For each uniform, the first position in its row of `cumulative` that passes it."""
    length = cumulative.shape[-1]
    goal = uniform * cumulative[row, -1]

    def narrow(bit: Array, position: Array) -> Array:
        probe = jnp.minimum(position + ((1 << length.bit_length()) >> (bit + 1)), length - 1)
        return jnp.where((probe > 0) & (cumulative[row, probe - 1] <= goal), probe, position)

    return jax.lax.fori_loop(0, length.bit_length(), narrow, jnp.zeros(uniform.shape, jnp.int32))


def open_uniform(key: Array, shape: tuple[int, ...]) -> Array:
    """Uniform draws that stay clear of 0 and 1 through a few 32-bit operations."""
    return jax.random.uniform(key, shape, minval=2.0**-24, maxval=1 - 2.0**-22)
