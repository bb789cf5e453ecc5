"""Learns the graph of a Bayesian network from counts: the Chow-Liu tree, or hill climbing on BIC.

A graph is a boolean matrix, parent by child. The search runs on the host, and the tables that
score it are counted on the device.
"""

import itertools
import math
from collections.abc import Iterable, Sequence

import jax
import numpy as np
from scipy.sparse import csgraph

from jaxgen.layout import Array, effective_rows, padded_size
from jaxgen.metrics import contingency

MAX_TABLE_CELLS = 1 << 24  # a family with more is never chosen
_LEAST_GAIN = 1e-4
_TABLES_IN_FLIGHT = 16

Subset = tuple[int, ...]


class Counts:
    """A sample's weighted tables. Its size is Kish's: unequal weights hold less information."""

    def __init__(self, codes: np.ndarray, sizes: Sequence[int], weights: np.ndarray) -> None:
        weights = np.asarray(weights, float)
        self.sizes, self.rows = tuple(sizes), effective_rows(weights)
        whole = contingency.whole_weights(weights / weights.max())
        narrow = np.uint8 if max(sizes) <= 256 else np.int32
        self._columns = jax.device_put(np.ascontiguousarray(codes.T, narrow))
        self._weights, self._total = jax.device_put(whole), float(whole.sum())
        self._entropies: dict[Subset, float] = {(): 0.0}

    def cells(self, subset: Iterable[int]) -> int:
        return math.prod(self.sizes[field] for field in subset)

    def tables(self, subsets: Sequence[Subset]) -> list[np.ndarray]:
        """The flat, row-major table of each subset, in proportion to the weights."""
        started = []
        for subset in subsets:
            # Few widths and lengths, so few compilations.
            width = max(padded_size(len(subset), bits=1), 4)
            columns, strides, cells = contingency.layout(self.sizes, [subset], width)
            cells = 8 ** max(math.ceil(math.log2(cells) / 3), 4)
            started.append(_count(self._columns, np.r_[columns, strides], cells, self._weights))
        return [np.asarray(t)[: self.cells(s)] for t, s in zip(started, subsets, strict=True)]

    def entropies(self, subsets: Iterable[Iterable[int]]) -> np.ndarray:
        """The joint entropy of each subset, counted once however often it is asked for."""
        keys = [tuple(sorted(subset)) for subset in subsets]
        new = [key for key in dict.fromkeys(keys) if key not in self._entropies]
        for first in range(0, len(new), _TABLES_IN_FLIGHT):
            some = new[first : first + _TABLES_IN_FLIGHT]
            for key, table in zip(some, self.tables(some), strict=True):
                shares = table[table > 0] / self._total
                self._entropies[key] = -float(np.sum(shares * np.log(shares)))
        return np.array([self._entropies[key] for key in keys])

    def bic(self, child: int, choices: Sequence[Subset], penalty: float = 1.0) -> np.ndarray:
        """The child's log-likelihood less BIC's penalty, under each choice of its parents."""
        joint = self.entropies((child, *parents) for parents in choices)
        costs = [self.cost(child, parents, penalty) for parents in choices]
        return self.rows * (self.entropies(choices) - joint) - costs

    def cost(self, child: int, parents: Subset, penalty: float) -> float:
        return penalty * math.log(self.rows) / 2 * (self.sizes[child] - 1) * self.cells(parents)


@jax.jit(static_argnums=2)
def _count(columns: Array, where: Array, cells: int, weights: Array) -> Array:
    return contingency.count_tables(columns.T, where[:1], where[1:], cells, weights)[0]


def chow_liu(counts: Counts) -> np.ndarray:
    """The spanning tree of the most mutual information, pointing away from the first field."""
    count = len(counts.sizes)
    pairs = [
        p for p in itertools.combinations(range(count), 2) if counts.cells(p) <= MAX_TABLE_CELLS
    ]
    alone = counts.entropies((field,) for field in range(count))
    first, second = np.array(pairs, int).reshape(-1, 2).T
    lengths = np.zeros((count, count))  # 0 is no edge, so independent pairs are shifted off it
    lengths[first, second] = counts.entropies(pairs) - alone[first] - alone[second] - 1
    tree = csgraph.minimum_spanning_tree(lengths)
    graph = np.zeros((count, count), bool)
    _, parts = csgraph.connected_components(tree, directed=False)
    for root in np.unique(parts, return_index=True)[1]:
        order, parents = csgraph.breadth_first_order(tree, root, directed=False)
        graph[parents[order[1:]], order[1:]] = True
    return graph


def hill_climb(counts: Counts, start: np.ndarray, penalty: float = 1.0) -> np.ndarray:
    """Add, remove or reverse the edge that raises BIC most, until none does."""
    graph = start.copy()
    gains = np.column_stack([_gains(counts, graph, child, penalty) for child in range(len(graph))])
    reaches = reachable(graph)
    while True:
        parents, children = np.nonzero(graph)
        only_path = np.sum(graph[parents] & reaches[:, children].T, axis=1) == 1
        moves = np.where(graph | ~reaches.T, gains, -np.inf)
        reversals = np.where(only_path, (gains + gains.T)[parents, children], -np.inf)
        # Equivalent moves differ only by rounding, which must not decide between them.
        options = np.concatenate([moves.ravel(), reversals]).round(5)
        best = int(options.argmax())
        if options[best] < _LEAST_GAIN:
            return graph
        if best < moves.size:
            flips = [divmod(best, len(graph))]
        else:
            edge = (int(parents[best - moves.size]), int(children[best - moves.size]))
            flips = [edge, edge[::-1]]
        for parent, child in flips:
            graph[parent, child] ^= True
            gains[:, child] = _gains(counts, graph, child, penalty)
            if graph[parent, child]:
                reaches |= np.outer(reaches[:, parent], reaches[child])
            else:
                reaches = reachable(graph)


def total_bic(counts: Counts, graph: np.ndarray, penalty: float = 1.0) -> float:
    return sum(counts.bic(c, [parents_of(graph, c)], penalty)[0] for c in range(len(graph)))


def parents_of(graph: np.ndarray, child: int) -> Subset:
    return tuple(np.flatnonzero(graph[:, child]).tolist())


def reachable(graph: np.ndarray) -> np.ndarray:
    """Whether a path, perhaps of no edges, leads from each field to each."""
    return np.isfinite(csgraph.shortest_path(graph, method="D", unweighted=True))


def _gains(counts: Counts, graph: np.ndarray, child: int, penalty: float) -> np.ndarray:
    """What BIC gains if each field becomes, or stops being, a parent of `child`."""
    parents = parents_of(graph, child)
    (now,) = counts.bic(child, [parents], penalty)
    choices = {}
    for other in range(len(graph)):
        choice = tuple({*parents} ^ {other})
        # A log-likelihood is at most 0, so a choice that costs this much need not be counted.
        worthwhile = -counts.cost(child, choice, penalty) > now
        fits = other != child and counts.cells((child, *choice)) <= MAX_TABLE_CELLS
        if other in parents or (worthwhile and fits):
            choices[other] = choice
    gains = np.full(len(graph), -np.inf)
    gains[list(choices)] = counts.bic(child, list(choices.values()), penalty) - now
    return gains
