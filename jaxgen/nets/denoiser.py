"""The network of the diffusion models: it estimates y from y + sigma * noise, given conditions."""

from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from jaxgen.layout import Array
from jaxgen.nets.mlp import MLP


class Denoiser(nn.Module):
    """An MLP whose input and output are scaled to unit variance (Karras et al., 2022).

    Conditions pass through layers of their own, which give a centre for y and a shift of the first
    shared layer. Sampling runs those once for a row, not at each step of each of its draws.
    """

    size: int
    widths: Sequence[int]
    condition_widths: Sequence[int]
    frequencies: int
    activation: Callable[[Array], Array]
    sigma_data: float

    def setup(self) -> None:
        first = self.widths[0]
        self.from_conditions = MLP(self.condition_widths, self.size + first, self.activation)
        self.from_values = nn.Dense(first, use_bias=False)
        self.from_sigma = nn.Dense(first)
        self.shared = MLP(self.widths[1:], self.size, self.activation)

    def __call__(self, conditions: Array, noisy: Array, sigma: Array) -> Array:
        return self.denoise(self.context(conditions), noisy, sigma)

    def context(self, conditions: Array) -> Any:
        if not conditions.shape[-1]:
            return 0.0, 0.0
        outputs = self.from_conditions(conditions)
        return outputs[..., : self.size], outputs[..., self.size :]

    def denoise(self, context: Any, noisy: Array, sigma: Array) -> Array:
        """`sigma` has a last axis of length 1."""
        centre, shift = context
        spread = jnp.sqrt(sigma**2 + self.sigma_data**2)
        scaled = (noisy - centre) / spread
        first = self.from_values(scaled) + (shift + self.from_sigma(self._waves(sigma)))
        residual = self.shared(self.activation(first))
        return centre + self.sigma_data / spread * (self.sigma_data * scaled + sigma * residual)

    def _waves(self, sigma: Array) -> Array:
        rates = np.tile(np.geomspace(0.25, 2.0, self.frequencies), 2)
        phases = np.repeat([0.0, np.pi / 2], self.frequencies)
        return jnp.sin(jnp.log(sigma) * rates + phases)
