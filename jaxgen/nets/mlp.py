"""The multilayer perceptron that every network is made of."""

from collections.abc import Callable, Sequence

import flax.linen as nn

from jaxgen.layout import Array

# Flax's default, a truncated normal, takes several times as long to compile.
fan_in_uniform = nn.initializers.variance_scaling(1.0, "fan_in", "uniform")


class MLP(nn.Module):
    """Hidden layers of the given widths, then a linear layer of `outputs` units if asked for."""

    widths: Sequence[int]
    outputs: int | None = None
    activation: Callable[[Array], Array] = nn.relu

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        hidden = inputs
        for width in self.widths:
            hidden = self.activation(nn.Dense(width, kernel_init=fan_in_uniform)(hidden))
        if self.outputs is None:
            return hidden
        return nn.Dense(self.outputs, kernel_init=fan_in_uniform)(hidden)
