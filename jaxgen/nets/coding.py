"""Rows as the real vectors that the deep generative models read and write.

A vector holds the continuous fields' values, then a slot for each code of every field that is not
just a number. Read, the slots are one-hot; written by a network, they are logits.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.errors import InputError
from jaxgen.layout import Array, Batch, FieldSpec, Rows
from jaxgen.nets.encodings import slot_offsets, slot_weights
from jaxgen.nets.heads import code_log_probs

MAX_WIDTH = 8192


class Coding:
    """The vector layout of some fields."""

    def __init__(self, fields: Sequence[FieldSpec]) -> None:
        self.fields = tuple(fields)
        self.continuous = np.flatnonzero([field.kind == "continuous" for field in fields])
        self.coded = np.flatnonzero([own.size > 1 or own.kind != "continuous" for own in fields])
        self._coded_fields = [fields[index] for index in self.coded.tolist()]
        offsets = slot_offsets(self._coded_fields)
        self._group = np.repeat(np.arange(len(self.coded)), np.diff(offsets))
        self._code = np.arange(offsets[-1]) - offsets[self._group]
        self.values, self.slots = len(self.continuous), int(offsets[-1])
        self.width = self.values + self.slots
        self.owner = np.r_[self.continuous, self.coded[self._group]]  # each entry's field
        if self.width > MAX_WIDTH:
            raise InputError(
                f"The columns have {self.width:,} categories and numbers in all; this model takes "
                f"{MAX_WIDTH:,}. Leave out those with the most, or use the default model."
            )

    def encode(self, rows: Rows) -> Array:
        """An unknown code sets no slot."""
        if self.values == self.width == len(self.fields):
            return rows.values
        slots = rows.codes[..., self.owner[self.values :]] == self._code
        values = rows.values[..., self.continuous] * self.ordinary(rows)
        return jnp.concatenate([values, slots], axis=-1, dtype=jnp.float32)

    def ordinary(self, rows: Rows) -> Array:
        """Which continuous fields hold a value, and not a point mass or a gap."""
        if all(self.fields[index].size == 1 for index in self.continuous):
            return 1.0
        return rows.codes[..., self.continuous] == 0

    def split(self, vectors: Array) -> tuple[Array, Array]:
        """The values and the slots."""
        return vectors[..., : self.values], vectors[..., self.values : self.width]

    def decode(self, values: Array, logits: Array) -> Rows:
        """Rows [n] with each field's likeliest code. Add Gumbel noise to draw one instead."""
        shape = (len(values), len(self.fields))
        codes = jnp.zeros(shape, jnp.int32)
        if self.slots:
            best = jnp.where(logits == self._largest(logits)[:, self._group], self._code, 0)
            codes = codes.at[:, self.coded].set(self._largest(best))
        if self.values < len(self.fields):
            values = jnp.zeros(shape).at[:, self.continuous].set(values)
        return Rows(codes, values)

    def softmax(self, logits: Array) -> tuple[Array, Array]:
        """Each field's probabilities, and its likeliest code as one-hot slots."""
        shifted = logits - self._largest(jax.lax.stop_gradient(logits))[:, self._group]
        members = jax.nn.one_hot(self._group, len(self.coded))
        totals = jnp.matmul(jnp.exp(shifted), members, precision="highest")
        return jnp.exp(shifted - jnp.log(totals) @ members.T), shifted == 0

    def cross_entropy(self, logits: Array, rows: Rows) -> Array:
        """Summed over the fields, for each row."""
        if not self.slots:
            return 0.0
        return -code_log_probs(self._coded_fields, logits, rows.codes[:, self.coded]).sum(axis=1)

    def marginal_outputs(self, batch: Batch) -> Array:
        """The output that predicts the targets' means and shares, which is a good first bias."""
        codes = batch.targets.codes[:, self.coded]
        totals = slot_weights(self._coded_fields, codes, batch.weights) if self.slots else 0.0
        sizes = np.bincount(self._group)[self._group]
        logits = jnp.log((totals + 0.1) / batch.weights.sum() * sizes)
        return jnp.concatenate([jnp.zeros(self.values), logits])

    def _largest(self, slots: Array) -> Array:
        return jax.ops.segment_max(slots.T, self._group, len(self.coded), indices_are_sorted=True).T


def to_gumbel(uniforms: Array) -> Array:
    return -jnp.log(-jnp.log(uniforms))


def to_normal(uniforms: Array) -> Array:
    """So that one draw of uniforms, which is slow to compile, can give noise of several kinds."""
    return 2**0.5 * jax.lax.erf_inv(2 * uniforms - 1)
