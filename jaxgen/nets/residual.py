"""The mixture's network: what the conditions say beyond the additive model."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp

from jaxgen.layout import Array, FieldSpec
from jaxgen.nets.encodings import SlotTable, look_up, slot_offsets
from jaxgen.nets.heads import CodeHead
from jaxgen.nets.mlp import MLP, fan_in_uniform


class ResidualNet(nn.Module):
    """Gives logits [n, target slots] and `outputs` numbers for each target, all 0 at the start."""

    coded: Sequence[FieldSpec]  # the fields whose codes it reads
    targets: Sequence[FieldSpec]
    width: int
    depth: int
    outputs: int

    @nn.compact
    def __call__(
        self, numbers: Array, codes: Array, input_trust: Array, output_trust: Array
    ) -> tuple[Array, Array]:
        hidden = nn.Dense(self.width, kernel_init=fan_in_uniform)(numbers)
        if self.coded:
            table = SlotTable(self.coded, self.width, spread=0.1)(input_trust)
            hidden += look_up(table, slot_offsets(self.coded)[:-1], codes)
        hidden = nn.gelu(hidden)
        for _ in range(self.depth - 1):
            hidden += MLP([self.width], activation=nn.gelu)(hidden)
        weights, biases = CodeHead(self.targets, self.width)(output_trust)
        shape = (len(self.targets), self.outputs)
        outputs = nn.Dense(shape[0] * shape[1], kernel_init=nn.initializers.zeros)(hidden)
        return hidden @ weights.T + biases, jnp.reshape(outputs, (len(hidden), *shape))
