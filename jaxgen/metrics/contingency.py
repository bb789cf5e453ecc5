"""The contingency-table kernel: how many rows fall in each cell of each subset of columns.

Rows are integer codes, `codes[n, d]`, with column j in `range(sizes[j])`. Subsets and strides are
data, so one compiled program serves every subset of every table with the same shape.

    subsets, strides, n_cells = layout([2, 3, 4], [(0, 1), (1, 2)])
    counts = count_tables(codes, subsets, strides, n_cells)
    counts[1, :12].reshape(3, 4)    # column 1 against column 2
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxgen.errors import InputError

MAX_CELLS = 1 << 26


class Layout(NamedTuple):
    """Where a row falls in each table: cell = sum of `row[subsets[s]] * strides[s]`."""

    subsets: np.ndarray
    strides: np.ndarray
    n_cells: int


def layout(
    sizes: Sequence[int] | np.ndarray, subsets: Sequence[Sequence[int]], width: int | None = None
) -> Layout:
    """Row-major strides for each subset, and a power of two of cells that holds any of them.

    Subsets shorter than `width`, by default the longest, are padded with zero strides.
    """
    width = max(map(len, subsets), default=1) if width is None else width
    columns, strides = np.zeros((2, len(subsets), width), np.int32)
    largest = 1
    for row, subset in enumerate(subsets):
        shape = [int(sizes[column]) for column in subset]
        largest = max(largest, math.prod(shape))
        if largest > MAX_CELLS:
            raise InputError(
                f"A table of {' x '.join(map(str, shape))} values has more than {MAX_CELLS:,} "
                "cells. Leave out or group the columns that have the most values."
            )
        columns[row, : len(shape)] = subset
        strides[row, : len(shape)] = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return Layout(columns, strides, 1 << (largest - 1).bit_length())


def cell_index(columns: jax.Array, subset: jax.Array, strides: jax.Array) -> jax.Array:
    """The cell of every row in one table. `columns[d, n]` is the transpose of the codes."""
    index = jnp.zeros(columns.shape[1], jnp.int32)
    for axis in range(len(subset)):
        column = jax.lax.dynamic_index_in_dim(columns, subset[axis], keepdims=False)
        index += column.astype(jnp.int32) * strides[axis]
    return index


@functools.partial(jax.jit, static_argnames="n_cells")
def count_tables(
    codes: ArrayLike,
    subsets: ArrayLike,
    strides: ArrayLike,
    n_cells: int,
    weights: ArrayLike | None = None,
) -> jax.Array:
    """A flat table for each subset, `[len(subsets), n_cells]`, with zeros after its last cell.

    Without weights, or with boolean or integer ones (see `whole_weights`), counts are int32 and
    exact on every device. Float weights give float sums, which can be differentiated.
    """
    columns = jnp.asarray(codes).T
    amounts = jnp.asarray(1 if weights is None else weights)
    amounts = amounts.astype(jnp.promote_types(amounts.dtype, jnp.int32))

    def count(table: tuple[jax.Array, jax.Array]) -> jax.Array:
        return jnp.zeros(n_cells, amounts.dtype).at[cell_index(columns, *table)].add(amounts)

    return jax.lax.map(count, (jnp.asarray(subsets), jnp.asarray(strides)))


def whole_weights(weights: np.ndarray) -> np.ndarray:
    """Proportional int32 weights with a total between 2^29 and 2^30, for exact counting.

    The running total is rounded, so errors do not pile up, and the scale is a power of two, so
    whole-number weights keep their ratios exactly.
    """
    running = np.cumsum(weights, dtype=np.float64)
    scaled = np.ldexp(running, 30 - np.frexp(running[-1])[1])
    return np.diff(np.rint(scaled), prepend=0).astype(np.int32)
