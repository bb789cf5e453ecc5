"""How codes and values enter a network.

The codes of all fields are numbered in one run of *slots*, so that one table serves them all.
"""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.layout import Array, FieldSpec, Rows

SMOOTH_FROM = 8  # ordinal fields with more levels share what they learn between neighbours
MAX_BUMPS = 16
_UNROLLED_FIELDS = 48


def slot_offsets(fields: Sequence[FieldSpec]) -> np.ndarray:
    """Each field's first slot, then the number of slots."""
    return np.cumsum([0, *(field.size for field in fields)], dtype=np.int32)


def slot_fields(fields: Sequence[FieldSpec]) -> np.ndarray:
    """The field that each slot belongs to."""
    return np.repeat(np.arange(len(fields)), [field.size for field in fields])


def slot_weights(fields: Sequence[FieldSpec], codes: Array, weights: Array) -> Array:
    """The total weight of the rows that hold each slot."""
    offsets = slot_offsets(fields)
    held = jnp.where(codes >= 0, weights[:, None], 0.0)
    return jnp.zeros(offsets[-1]).at[offsets[:-1] + jnp.maximum(codes, 0)].add(held)


def look_up(table: Array, offsets: Array, codes: Array) -> Array:
    """The sum over fields of their codes' rows in `table`. An unknown code adds nothing."""

    def rows(offsets: Array, codes: Array) -> Array:
        return jnp.where(codes[..., None] >= 0, table[offsets + jnp.maximum(codes, 0)], 0.0)

    # Terms added one by one fuse into a single loop, where a sum over an axis first stores them.
    if 0 < len(offsets) <= _UNROLLED_FIELDS:
        return sum(rows(offset, codes[..., index]) for index, offset in enumerate(offsets))
    return rows(offsets, codes).sum(axis=-2)


class SlotTable(nn.Module):
    """A learned vector for each slot.

    Levels of an ordinal field add a part that varies smoothly from one to the next. A slot's own
    part counts in proportion to its `trust`, so that rare slots lean on what they share.
    """

    fields: Sequence[FieldSpec]
    width: int
    spread: float = 0.0  # of the initial entries

    @nn.compact
    def __call__(self, trust: Array) -> Array:
        def initial(key: Array, rows: int) -> Array:
            if not self.spread:
                return jnp.zeros((rows, self.width))
            return self.spread * jax.random.uniform(key, (rows, self.width), minval=-1.0)

        table = self.param("own", initial, len(trust)) * trust[:, None]
        basis = smooth_basis(self.fields)
        if basis.size:
            table += basis @ self.param("smooth", initial, basis.shape[1])
        return table


def slot_trust(totals: Array, half_way: float) -> Array:
    """Near 0 for a slot that few rows hold, near 1 for one held by many more than `half_way`."""
    return jnp.sqrt(totals / (totals + half_way + 1e-9))


def smooth_basis(fields: Sequence[FieldSpec]) -> np.ndarray:
    """[slots, bumps]: overlapping Gaussian bumps along the levels of each long ordinal field."""
    offsets = slot_offsets(fields)
    blocks = [np.zeros((offsets[-1], 0), np.float32)]
    for field, offset in zip(fields, offsets, strict=False):
        levels = field.size - field.missing
        if field.kind == "ordinal" and levels > SMOOTH_FROM:
            count = min(levels // 2, MAX_BUMPS)
            distance = np.linspace(0, count - 1, levels)[:, None] - np.arange(count)
            block = np.zeros((offsets[-1], count), np.float32)
            block[offset : offset + levels] = np.exp(-0.5 * distance**2)
            blocks.append(block)
    return np.concatenate(blocks, axis=1)


def ramps(values: Array, knots: Array) -> Array:
    """Piecewise-linear encoding: how far each value [..., f] has climbed between knots [f, k].

    The outer ramps run on for their own length again, so that a trend does not stop at the edge.
    """
    return _climbed(values[..., None], knots, 0, knots.shape[-1] - 1)


def ramp_sums(values: Array, knots: Array, heights: Array) -> Array:
    """[..., f, n]: the sum of the `ramps` of values [n, f] times heights [..., f, ramps].

    Ramp by ramp, it is one loop along the rows that stores none of them.
    """
    each = range(knots.shape[-1] - 1)
    return sum(heights[..., k, None] * _climbed(values.T, knots, k, k + 1) for k in each)


def _climbed(values: Array, knots: Array, first: int, stop: int) -> Array:
    start, end, ramp = knots[:, first:stop], knots[:, first + 1 : stop + 1], np.arange(first, stop)
    climbed = (values - start) / jnp.where(end > start, end - start, jnp.inf)
    return jnp.clip(climbed, -1.0 * (ramp == 0), 1.0 + (ramp == knots.shape[-1] - 2))


def one_hot(fields: Sequence[FieldSpec], rows: Rows) -> Array:
    """The plain encoding: continuous fields' values, then a 0 or 1 for each informative code."""
    continuous = np.flatnonzero([field.kind == "continuous" for field in fields])
    parts = [rows.values[..., continuous]]
    for index, field in enumerate(fields):
        first = int(field.kind == "continuous")  # its code 0 only says that there is a value
        if field.size > first:
            parts.append(rows.codes[..., index, None] == np.arange(first, field.size))
    return jnp.concatenate(parts, axis=-1, dtype=jnp.float32)
