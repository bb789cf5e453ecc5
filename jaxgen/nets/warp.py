"""A monotone map that tames a skewed or heavy-tailed target.

Over the range seen in training it is an arcsinh: linear near its centre, logarithmic far from it.
Past that range it goes on in a straight line, so that a model with light tails after the map still
has finite moments before it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxgen.layout import Array


class Warp(NamedTuple):
    centre: Array
    scale: Array
    least: Array  # the range seen in training
    most: Array
    gain: Array

    def forward(self, value: Array) -> Array:
        inside = jnp.clip(value, self.least, self.most)
        curved = self.gain * jnp.arcsinh((inside - self.centre) / self.scale)
        return curved + (value - inside) * self.slope(inside)

    def slope(self, value: Array) -> Array:
        distance = (jnp.clip(value, self.least, self.most) - self.centre) / self.scale
        # `hypot` takes several times as long to compile.
        return self.gain / self.scale * jax.lax.rsqrt(1 + jnp.minimum(distance**2, 1e36))

    def inverse(self, warped: Array) -> Array:
        inside = jnp.clip(warped, self.forward(self.least), self.forward(self.most))
        value = self.centre + self.scale * jnp.sinh(inside / self.gain)
        return value + (warped - inside) / self.slope(value)

    def interval(self, value: Array, step: Array) -> tuple[Array, Array]:
        """The middle and width of the image of `value` ± `step` / 2."""
        start, end = self.forward(value - step / 2), self.forward(value + step / 2)
        tangent = step * self.slope(value)
        narrow = tangent < 0.01 * self.gain  # the difference of the ends would be rounding error
        return (start + end) / 2, jnp.where(narrow, tangent, end - start)
