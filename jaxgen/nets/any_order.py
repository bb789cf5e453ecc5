"""The masked model's network: predicts every field from those that are known."""

from collections.abc import Sequence

import flax.linen as nn

from jaxgen.layout import Array, FieldSpec
from jaxgen.nets.encodings import SlotTable, look_up, slot_offsets
from jaxgen.nets.heads import CodeHead
from jaxgen.nets.mlp import MLP


class AnyOrderNet(nn.Module):
    fields: Sequence[FieldSpec]
    width: int
    depth: int

    def setup(self) -> None:
        self.inputs = SlotTable(self.fields, self.width, spread=len(self.fields) ** -0.5)
        self.bias = self.param("bias", nn.initializers.zeros, (self.width,))
        self.body = MLP([self.width] * (self.depth - 1))
        self.head = CodeHead(self.fields, self.width)

    def tables(self, trust: Array) -> tuple[Array, Array, Array]:
        """Input vectors, output weights and output biases, for all slots."""
        return self.inputs(trust), *self.head(trust)

    def hidden(self, known: Array) -> Array:
        """From the sum of the known codes' input vectors."""
        return self.body(nn.relu(known + self.bias))

    def __call__(self, codes: Array, trust: Array) -> Array:
        inputs, weights, biases = self.tables(trust)
        known = look_up(inputs, slot_offsets(self.fields)[:-1], codes)
        return self.hidden(known) @ weights.T + biases
