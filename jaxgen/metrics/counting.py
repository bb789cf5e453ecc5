"""Exact counts of several samples over the same cells, for tables of any size.

Small tables are counted densely on the devices, several at a pass. A table with more cells than
the rows could fill is counted over its occupied cells only.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from pandas import factorize

from jaxgen.layout import padded_to_power
from jaxgen.metrics import contingency, covering
from jaxgen.metrics.covering import Subset

CHUNK_ROWS = 1 << 15  # a chunk's cell indices stay in the cache
ACCELERATOR_CHUNK_ROWS = 1 << 18  # a GPU's host is asked after each chunk whether to go on
ROWS_WORTH_SHARING = 1 << 19
SMALL_TABLE = 1 << 14  # cells; always counted densely
MAX_BLOCK_CELLS = 1 << 18
MAX_DENSE_CELLS = 1 << 22


class Sample(NamedTuple):
    """Rows of integer codes, `[n, d]`, quickest in column-major order, and their weights."""

    codes: np.ndarray
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Sample":
        """The rows at these positions."""
        return Sample(
            np.take(self.codes.T, rows, axis=1).T,
            None if self.weights is None else self.weights[rows],
        )


def joint_counts(
    samples: Sequence[Sample], sizes: Sequence[int], subsets: Sequence[Subset]
) -> Iterator[tuple[Subset, np.ndarray]]:
    """Each subset, in no set order, with its counts `[len(samples), cells]`.

    Subsets are ascending tuples of one to three columns. Cells are numbered as in `cell_ids`. The
    counts of a weighted sample are proportional to its weights.
    """
    limit = _dense_limit(samples)
    dense = []
    for subset in subsets:
        if covering.n_cells(sizes, subset) <= limit:
            dense.append(subset)
        else:
            ids, cells = cell_ids(samples, sizes, subset)
            counts = [np.bincount(i, s.weights, cells) for i, s in zip(ids, samples, strict=True)]
            yield subset, np.stack(counts)
    if dense:
        yield from _dense_counts(samples, sizes, dense)


def cell_ids(
    samples: Sequence[Sample], sizes: Sequence[int], columns: Sequence[int]
) -> tuple[list[np.ndarray], int]:
    """For each sample, the cell of each row in the table of these columns; and how many cells.

    A small table is numbered in row-major order, a large one by its occupied cells. Either way,
    two rows share a number only if they agree in every one of the columns.
    """
    ends = np.cumsum([len(sample.codes) for sample in samples])
    ids, cells = np.zeros(ends[-1], np.int64), 1
    for column in columns:
        size = int(sizes[column])
        if cells * size >= 1 << 63:
            ids, cells = _renumber(ids)
        ids *= size
        for part, sample in zip(np.split(ids, ends[:-1]), samples, strict=True):
            part += sample.codes[:, column]
        cells *= size
    if cells > _dense_limit(samples):
        ids, cells = _renumber(ids)
    return np.split(ids, ends[:-1]), cells


def _renumber(ids: np.ndarray) -> tuple[np.ndarray, int]:
    ids, occupied = factorize(ids)
    return ids, len(occupied)


def _dense_limit(samples: Sequence[Sample]) -> int:
    rows = sum(len(sample.codes) for sample in samples)
    return min(max(2 * rows, SMALL_TABLE), MAX_DENSE_CELLS)


class _Placed(NamedTuple):
    """A sample in zero-padded chunks, an equal number of them on each device."""

    chunks: jax.Array  # [devices, chunks, d, rows of a chunk]
    weights: jax.Array | None  # [devices, chunks, 1, rows of a chunk]
    used: int  # chunks that each device has to count
    padding: int  # rows that were added to the first cell
    mesh: Mesh


def _dense_counts(
    samples: Sequence[Sample], sizes: Sequence[int], subsets: Sequence[Subset]
) -> Iterator[tuple[Subset, np.ndarray]]:
    rows = sum(len(sample.codes) for sample in samples)
    # Summing a block down to its margins must stay cheaper than the passes that it saves.
    block_cells = min(max(rows // 8, SMALL_TABLE), MAX_BLOCK_CELLS)
    placed = [_place(sample, max(sizes)) for sample in samples]

    def start(block: covering.Block) -> list[jax.Array]:
        table = contingency.layout(sizes, [block.columns], covering.MAX_WIDTH)
        cells = padded_to_power(max(table.n_cells, block_cells), SMALL_TABLE)
        where = np.concatenate([table.subsets, table.strides])
        return [_count(p.chunks, p.weights, p.used, where, cells, p.mesh) for p in placed]

    def finish(
        block: covering.Block, parts: list[jax.Array]
    ) -> Iterator[tuple[Subset, np.ndarray]]:
        cells = covering.n_cells(sizes, block.columns)
        tables = np.stack([np.asarray(part)[:, :cells].sum(0, dtype=np.int32) for part in parts])
        tables[:, 0] -= [p.padding for p in placed]
        shaped = tables.reshape(len(samples), *(sizes[column] for column in block.columns))
        for subset, table in covering.margins(shaped, block):
            yield subset, table.reshape(len(samples), -1)

    pending = []  # the devices count ahead while the host sums
    for block in covering.cover(sizes, subsets, block_cells):
        pending.append((block, start(block)))
        if len(pending) > 2:
            yield from finish(*pending.pop(0))
    for block, parts in pending:
        yield from finish(block, parts)


def _place(sample: Sample, largest_size: int) -> _Placed:
    rows = len(sample.codes)
    devices = jax.local_devices()[: max(1, 2 * rows // ROWS_WORTH_SHARING)]
    mesh = Mesh(np.array(devices), "rows")
    length = CHUNK_ROWS if devices[0].platform == "cpu" else ACCELERATOR_CHUNK_ROWS
    used = -(-rows // (length * len(devices)))

    def chunked(columns: np.ndarray, dtype: type) -> jax.Array:
        shape = (len(devices), padded_to_power(used, 4), len(columns), length)
        chunks: np.ndarray = np.zeros(shape, dtype)
        for number, first in enumerate(range(0, rows, length)):
            chunk = columns[:, first : first + length]
            chunks[number // used, number % used, :, : chunk.shape[1]] = chunk
        return jax.device_put(chunks, NamedSharding(mesh, PartitionSpec("rows")))

    chunks = chunked(sample.codes.T, np.uint8 if largest_size <= 256 else np.int32)
    if sample.weights is None:
        return _Placed(chunks, None, used, used * len(devices) * length - rows, mesh)
    weights = chunked(contingency.whole_weights(sample.weights)[None], np.int32)
    return _Placed(chunks, weights, used, 0, mesh)


@functools.partial(jax.jit, static_argnames=("n_cells", "mesh"))
def _count(
    chunks: jax.Array,
    weights: jax.Array | None,
    used: int,
    where: jax.Array,
    n_cells: int,
    mesh: Mesh,
) -> jax.Array:
    """One table from each device's rows, `[devices, n_cells]`."""

    def on_device(
        chunks: jax.Array, weights: jax.Array | None, used: int, where: jax.Array
    ) -> jax.Array:
        def add(chunk: jax.Array, table: jax.Array) -> jax.Array:
            cells = contingency.cell_index(chunks[0, chunk], where[0], where[1])
            amounts = 1 if weights is None else weights[0, chunk, 0]
            return table.at[cells].add(amounts, wrap_negative_indices=False)

        return jax.lax.fori_loop(0, used, add, jnp.zeros(n_cells, jnp.int32))[None]

    split, whole = PartitionSpec("rows"), PartitionSpec()
    return jax.shard_map(
        on_device,
        mesh=mesh,
        in_specs=(split, split, whole, whole),
        out_specs=split,
        check_vma=False,
    )(chunks, weights, used, where)
