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

QUERY_BLOCK = 128
RECORD_BLOCK = 4096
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
    caps = np.where(space.ordered, space.unit, 1).astype(np.int32)
    scales = np.where(np.arange(width) == hidden[:, None], 0, space.unit // caps)
    secrets, tolerances = queries[np.arange(count), hidden], caps[hidden] // CLOSE_ENOUGH
    asked = [
        (rows, _block(queries[rows], QUERY_BLOCK), _block(scales[rows], QUERY_BLOCK))
        for rows in np.split(np.arange(count), range(QUERY_BLOCK, count, QUERY_BLOCK))
    ]
    found = Nearest(np.full(count, FAR, np.int32), *np.zeros((2, count), np.int64))
    for start in range(0, len(records.counts), RECORD_BLOCK):
        positions, counts = (part[start : start + RECORD_BLOCK] for part in records)
        searched = _block(positions, RECORD_BLOCK)
        for rows, block, block_scales in asked:
            distances = np.asarray(_distances(block, searched, caps, block_scales))
            query, record = _keep_nearest(found, rows, distances[: len(rows), : len(counts)])
            right = np.abs(positions[record, hidden[query]] - secrets[query]) <= tolerances[query]
            np.add.at(found.ties, query, counts[record])
            np.add.at(found.agreeing, query, counts[record] * right)
    return found


def _keep_nearest(
    found: Nearest, rows: np.ndarray, distances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lower the least distances so far, and give the queries and records that lie at them."""
    least = distances.min(axis=1)
    nearer = least < found.distance[rows]
    found.distance[rows[nearer]] = least[nearer]
    found.ties[rows[nearer]] = found.agreeing[rows[nearer]] = 0
    level = least == found.distance[rows]
    hits = np.flatnonzero(distances[level] == least[level, None])
    return rows[level][hits // distances.shape[1]], hits % distances.shape[1]


def _block(rows: np.ndarray, size: int) -> jax.Array:
    """Column-major and padded to one size, so that one program serves a table of any length."""
    padded = np.zeros((rows.shape[1], size), np.int32)
    padded[:, : len(rows)] = rows.T
    return jnp.asarray(padded)


@jax.jit
def _distances(
    queries: jax.Array, records: jax.Array, caps: jax.Array, scales: jax.Array
) -> jax.Array:
    """All distances, `[queries, records]`. Fusing the minimum in is ten times slower on a CPU."""
    total = jnp.zeros((queries.shape[1], records.shape[1]), jnp.int32)
    for j in range(len(caps)):
        total += (
            jnp.minimum(jnp.abs(queries[j, :, None] - records[j]), caps[j]) * scales[j, :, None]
        )
    return total
