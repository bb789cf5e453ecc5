"""Exact nearest-neighbour search in integer arithmetic, so that ties are ties on every device.

A record is a row of int32 positions. The distance of two records is the sum over columns of
min(|a - b|, cap). A category has cap 1 and is then scaled up to the `unit` of an ordered column,
so that a different category and the whole range of an ordered column count the same.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.metrics.counting import Sample, cell_ids

QUERY_BLOCK = 32
RECORD_BLOCK = 2048
CLOSE_ENOUGH = 40  # a guess of an ordered value is right within this fraction of the range
FAR = np.iinfo(np.int32).max


class Space(NamedTuple):
    """How to read positions.

    An ordered column runs from 0 to `unit`. `unit` times the number of columns, or times three,
    must be below 2^31.
    """

    ordered: np.ndarray
    unit: int

    @property
    def missing(self) -> int:
        """The position of a missing number, a whole unit from any other."""
        return -self.unit

    @property
    def absent(self) -> int:
        """The position, in any column, of a member that a household does not have."""
        return -2 * self.unit


class Nearest(NamedTuple):
    """For each query: the least distance, how many records lie at it, and how many of those hold
    the query's value in its hidden column."""

    distance: np.ndarray
    ties: np.ndarray
    agreeing: np.ndarray


class Records(NamedTuple):
    """The distinct records of a sample, and how often each occurs."""

    positions: np.ndarray
    counts: np.ndarray


def distinct_records(positions: np.ndarray) -> Records:
    """Merge equal records, which a search then meets only once."""
    shifted = positions - positions.min(axis=0)
    sizes = shifted.max(axis=0).astype(np.int64) + 1
    (ids,), _ = cell_ids([Sample(shifted)], sizes.tolist(), range(len(sizes)))
    _, first, counts = np.unique(ids, return_index=True, return_counts=True)
    return Records(positions[first], counts)


def nearest(
    queries: np.ndarray, records: Records, space: Space, hidden: np.ndarray | None = None
) -> Nearest:
    """Search all the records for each query, leaving out its `hidden` column if one is given."""
    count, width = queries.shape
    hidden = np.full(count, -1) if hidden is None else hidden
    asked = _blocks(np.column_stack([queries, hidden]), QUERY_BLOCK)
    searched = jnp.asarray(_blocks(np.column_stack(records), RECORD_BLOCK).transpose(0, 2, 1))
    used = -(-len(records.counts) // RECORD_BLOCK)
    caps = jnp.asarray(np.where(space.ordered, space.unit, 1), jnp.int32)
    found = [
        _search(block, searched, used, caps, space.unit)
        for block in asked[: -(-count // QUERY_BLOCK)]
    ]
    return Nearest(*np.concatenate(found, axis=1)[:, :count])


def _blocks(rows: np.ndarray, size: int) -> np.ndarray:
    """Zero-padded blocks of rows, a power of two of them, so that few shapes are compiled."""
    count = max(16, 1 << ((len(rows) - 1) // size).bit_length())
    padded = np.zeros((count * size, rows.shape[1]), np.int32)
    padded[: len(rows)] = rows
    return padded.reshape(count, size, -1)


@jax.jit
def _search(
    asked: jax.Array, searched: jax.Array, used: int, caps: jax.Array, unit: int
) -> jax.Array:
    """`asked[q, d + 1]` ends with the hidden column, `searched[blocks, d + 1, r]` with counts."""
    queries, hidden = asked[:, :-1], asked[:, -1]
    scales = jnp.where(jnp.arange(len(caps)) == hidden[:, None], 0, unit // caps)
    secrets = jnp.take_along_axis(queries, hidden[:, None], axis=1)
    tolerances = caps[hidden, None] // CLOSE_ENOUGH

    def visit(number: jax.Array, best: jax.Array) -> jax.Array:
        block = searched[number]
        counts = block[-1]
        distances = sum(
            jnp.minimum(jnp.abs(queries[:, j, None] - block[j]), caps[j]) * scales[:, j, None]
            for j in range(len(caps))
        )
        distances = jnp.where(counts > 0, distances, FAR)
        least = jnp.minimum(best[0], distances.min(axis=1))
        tied = jnp.where(distances == least[:, None], counts, 0)
        agreeing = jnp.where(jnp.abs(block[hidden] - secrets) <= tolerances, tied, 0)
        kept = jnp.where(least == best[0], best[1:], 0)
        return jnp.stack([least, kept[0] + tied.sum(axis=1), kept[1] + agreeing.sum(axis=1)])

    start = jnp.zeros((3, len(asked)), jnp.int32).at[0].set(FAR)
    return jax.lax.fori_loop(0, used, visit, start)
