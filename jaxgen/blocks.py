"""Feeds any number of rows to a jitted function in a few fixed shapes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")


def block_length(rows: int, most: int) -> int:
    """The power of four that holds `rows`, or `most`: few lengths, so few compilations."""
    return min(4 ** (((max(rows, 1) - 1).bit_length() + 1) // 2), most)


def padded_rows(rows: Any, index: np.ndarray, length: int) -> Any:
    """The rows at `index` of a tree of arrays, with the last repeated up to `length`."""
    padded = np.pad(index, (0, length - len(index)), mode="edge")
    return jax.tree.map(lambda leaf: leaf.take(padded, axis=0), rows)


def one_ahead(items: Iterable[T]) -> Iterator[T]:
    """Start on the next item before yielding one, so that the device works while the host does."""
    waiting: list[T] = []
    for item in items:
        yield from waiting
        waiting = [item]
    yield from waiting


def in_blocks(function: Callable[[Any], Any], rows: Any, most: int) -> Any:
    """`function` of a tree of arrays that has at least one row, applied block by block."""
    count = len(jax.tree.leaves(rows)[0])
    length = block_length(count, most)
    results = [
        function(padded_rows(rows, np.arange(start, min(start + length, count)), length))
        for start in range(0, count, length)
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)
