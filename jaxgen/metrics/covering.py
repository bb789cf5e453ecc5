"""Count a few wide tables in place of many narrow ones.

A pass over the rows costs about the same for six columns as for three, and one six-way table
holds twenty three-way tables as its margins.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

Subset = tuple[int, ...]
MAX_WIDTH = 7


class Block(NamedTuple):
    """Columns to count together, and the wanted subsets to read from their table."""

    columns: Subset
    subsets: list[Subset]


def cover(sizes: Sequence[int], subsets: Sequence[Subset], max_cells: int) -> Iterator[Block]:
    """Greedily pack ascending subsets of up to three columns into blocks.

    A block grows only within `max_cells`; a subset that is larger is a block of its own.
    """
    left = set(subsets)
    # For each smaller set of columns, the columns that would complete a subset not yet covered.
    completing: dict[Subset, set[int]] = {}
    for subset in left:
        for rest, column in _splits(subset):
            completing.setdefault(rest, set()).add(column)

    for seed in sorted(subsets, key=lambda subset: (-len(subset), -n_cells(sizes, subset))):
        if seed not in left:
            continue
        columns = _grow(seed, sizes, completing, max_cells)
        covered = [subset for subset in _parts(columns, 3) if subset in left]
        left.difference_update(covered)
        for subset in covered:
            for rest, column in _splits(subset):
                completing[rest].remove(column)
        yield Block(columns, covered)


def margins(tables: np.ndarray, block: Block) -> Iterator[tuple[Subset, np.ndarray]]:
    """Sum `tables[t, *block's sizes]` down to each subset, sharing the partial sums."""
    known = {block.columns: tables}

    def margin(subset: Subset) -> np.ndarray:
        if subset not in known:
            # Inner axes are slow to sum, so they go last, when the table is small.
            dropped = max(set(block.columns).difference(subset))
            wider = tuple(sorted((*subset, dropped)))
            table, axis = margin(wider), 1 + wider.index(dropped)
            before, after = table.shape[:axis], table.shape[axis + 1 :]
            folded = table.reshape(math.prod(before), -1, math.prod(after))
            known[subset] = np.einsum("ijk->ik", folded).reshape(before + after)
        return known[subset]

    for subset in block.subsets:
        yield subset, margin(subset)
    known.clear()  # the closure is a reference cycle, which would keep the tables alive


def n_cells(sizes: Sequence[int], subset: Subset) -> int:
    """The size of a dense table of these columns, as a Python integer, which cannot overflow."""
    return math.prod(int(sizes[column]) for column in subset)


def _grow(
    columns: Subset, sizes: Sequence[int], completing: dict[Subset, set[int]], max_cells: int
) -> Subset:
    while len(columns) < MAX_WIDTH:
        room = max_cells // n_cells(sizes, columns)
        gains: dict[int, int] = {}
        for rest in _parts(columns, 2) if room else ():
            for column in completing.get(rest, ()):
                gains[column] = gains.get(column, 0) + 1
        fitting = [column for column in gains if sizes[column] <= room and column not in columns]
        if not fitting:
            break
        best = max(fitting, key=lambda column: (gains[column], sizes[column], column))
        columns = tuple(sorted((*columns, best)))
    return columns


def _parts(columns: Subset, longest: int) -> Iterator[Subset]:
    for order in range(longest + 1):
        yield from itertools.combinations(columns, order)


def _splits(subset: Subset) -> Iterator[tuple[Subset, int]]:
    for position, column in enumerate(subset):
        yield subset[:position] + subset[position + 1 :], column
