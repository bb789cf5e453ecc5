"""A monotone rational-quadratic spline (Durkan, Bekasov, Murray and Papamakarios, 2019).

It maps [-REACH, REACH] onto itself and is the identity outside. Its `shape` has `shape_size(bins)`
free numbers on the last axis; zeros give the identity.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.layout import Array

REACH = 4.0
_LEAST = 1e-3  # of a bin's sides and of a slope, before they are normalised


class _Bin(NamedTuple):
    left: Array
    width: Array
    bottom: Array
    height: Array
    first_slope: Array
    last_slope: Array


def shape_size(bins: int) -> int:
    return 3 * bins - 1


def forward(shape: Array, x: Array) -> tuple[Array, Array]:
    """The spline's value and the logarithm of its slope."""
    inside = jnp.clip(x, -REACH, REACH)
    left, width, bottom, height, first, last = _bin_of(shape, inside, by_value=False)
    along, slope = (inside - left) / width, height / width
    middle = along * (1 - along)
    divisor = slope + (first + last - 2 * slope) * middle
    value = bottom + height * (slope * along**2 + first * middle) / divisor
    rise = last * along**2 + 2 * slope * middle + first * (1 - along) ** 2
    return value + (x - inside), jnp.log(rise * (slope / divisor) ** 2)


def inverse(shape: Array, value: Array) -> Array:
    inside = jnp.clip(value, -REACH, REACH)
    left, width, bottom, height, first, last = _bin_of(shape, inside, by_value=True)
    up, slope = (inside - bottom) / height, height / width
    b = first - up * (first + last - 2 * slope)
    root = jnp.sqrt(jnp.maximum(b**2 + 4 * (slope - b) * slope * up, 0.0))
    return left + width * 2 * slope * up / (b + root) + (value - inside)


def _bin_of(shape: Array, point: Array, *, by_value: bool) -> _Bin:
    bins = (shape.shape[-1] + 1) // 3
    positive = jax.nn.squareplus(shape) ** 2 * (1 - _LEAST) + _LEAST
    table = jnp.matmul(positive, _sums(bins), precision="highest")
    table = table.reshape(*shape.shape[:-1], 8, bins)
    ends = (table[..., 2 * by_value, :], table[..., 2 * by_value + 1, :])
    goal = (point / (2 * REACH) + 0.5)[..., None] * table[..., 6 + by_value, :]
    place = np.arange(bins)
    held = ((ends[0] <= goal) | (place == 0)) & ((goal < ends[1]) | (place == bins - 1))
    outer = np.zeros((8, bins), np.float32)
    outer[4, 0] = outer[5, -1] = 1.0  # the slope at both ends, where the identity takes over
    own = jnp.sum(jnp.where(held[..., None, :], table + outer, 0.0), axis=-1)
    left, right, bottom, top, first, last, across, up = jnp.moveaxis(own, -1, 0)
    across, up = 2 * REACH / across, 2 * REACH / up
    return _Bin(
        left * across - REACH,
        (right - left) * across,
        bottom * up - REACH,
        (top - bottom) * up,
        first,
        last,
    )


def _sums(bins: int) -> np.ndarray:
    """One product turns widths, heights and inner slopes into eight numbers for each bin.

    They are its left and right, its bottom and top, its two slopes, and the total width and height.
    """
    sums = np.zeros((shape_size(bins), 8, bins), np.float32)
    for side in range(2):
        own = sums[side * bins : (side + 1) * bins]
        own[:, 2 * side], own[:, 2 * side + 1] = np.tri(bins, k=-1).T, np.tri(bins).T
        own[:, 6 + side] = 1.0
    sums[2 * bins :, 4], sums[2 * bins :, 5] = np.eye(bins - 1, bins, 1), np.eye(bins - 1, bins)
    return sums.reshape(len(sums), -1)
