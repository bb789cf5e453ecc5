"""The standardised root mean squared error between the contingency tables of two samples.

For one subset of columns it is sqrt(|Ω| Σ (f_generated - f_test)²), where f is a cell's share of
the rows and |Ω| is the product of the columns' numbers of distinct values in the test rows.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxgen.metrics import contingency
from jaxgen.metrics.counting import Sample, joint_counts
from jaxgen.metrics.covering import Subset, n_cells

MAX_SUBSETS = 20_000  # every triple of 50 columns, every pair of 200


class Errors(NamedTuple):
    """The errors of one order, subset by subset."""

    subsets: list[Subset]
    squared: np.ndarray  # Σ (f_generated - f_test)²
    cells: np.ndarray  # |Ω|
    possible: int  # how many subsets there are; more than len(subsets) if they were sampled

    @property
    def values(self) -> np.ndarray:
        """The SRMSE of each subset."""
        return np.sqrt(self.cells * self.squared)

    @property
    def mean(self) -> float:
        """The mean over subsets; NaN if the table has too few columns to have any."""
        return float(self.values.mean()) if self.subsets else math.nan

    @property
    def pooled(self) -> float:
        """The RMSE over the cells of all subsets together, divided by their mean frequency."""
        if not self.subsets:
            return math.nan
        return math.sqrt(self.squared.sum() * self.cells.sum()) / len(self.subsets)


def srmse(
    generated: Sample, test: Sample, sizes: Sequence[int], orders: Sequence[int] = (1, 2, 3)
) -> dict[int, Errors]:
    """The errors of each order from 1 to 3, from exact counts. Test weights must be positive."""
    chosen = {order: choose_subsets(len(sizes), order, MAX_SUBSETS) for order in {1, *orders}}
    squared, distinct = {}, [0] * len(sizes)
    for subset, counts in joint_counts(
        [generated, test], sizes, [*itertools.chain(*chosen.values())]
    ):
        gap = counts[0] / counts[0].sum() - counts[1] / counts[1].sum()
        squared[subset] = np.square(gap, out=gap).sum()
        if len(subset) == 1 and test.weights is None:
            distinct[subset[0]] = int(np.count_nonzero(counts[1]))
    if test.weights is not None:  # a very light row can be rounded out of the weighted counts
        distinct = [int(np.count_nonzero(np.bincount(column))) for column in test.codes.T]
    return {
        order: Errors(
            chosen[order],
            np.array([squared[subset] for subset in chosen[order]]),
            np.array([n_cells(distinct, subset) for subset in chosen[order]], float),
            math.comb(len(sizes), order),
        )
        for order in orders
    }


def choose_subsets(n_columns: int, order: int, limit: int = MAX_SUBSETS) -> list[Subset]:
    """Every ascending subset of this order or, past `limit`, a fixed random choice of that many."""
    possible = math.comb(n_columns, order)
    if possible <= limit:
        return list(itertools.combinations(range(n_columns), order))
    ranks = np.sort(np.random.default_rng(0).choice(possible, limit, replace=False))
    columns = []
    for place in range(order, 0, -1):  # a rank's digits in the combinatorial number system
        below = np.array([math.comb(column, place) for column in range(n_columns)])
        columns.append(np.searchsorted(below, ranks, side="right") - 1)
        ranks = ranks - below[columns[-1]]
    return [tuple(subset) for subset in np.stack(columns[::-1], axis=1).tolist()]


def traced_srmse(
    generated: ArrayLike,
    test: ArrayLike,
    sizes: Sequence[int],
    order: int = 2,
    weights: ArrayLike | None = None,
    max_subsets: int = 256,
    max_cells: int = 1 << 14,
) -> jax.Array:
    """The mean SRMSE of codes `[n, d]` inside jit or vmap, as a validation score in training.

    `sizes` is static. `weights` are the test rows'; zero marks padding. To stay cheap it scores at
    most `max_subsets` subsets, and folds the codes of a column with too many values for
    `max_cells` onto fewer. Below those limits it agrees with `srmse`.
    """
    order = min(order, len(sizes))
    folded = np.array(sizes)
    while np.prod(np.sort(folded)[-order:], dtype=float) > max_cells:
        folded[folded.argmax()] = (folded.max() + 1) // 2
    generated, test = jnp.asarray(generated) % folded, jnp.asarray(test) % folded

    singles = contingency.layout(folded, choose_subsets(len(sizes), 1))
    distinct = (contingency.count_tables(test, *singles, weights) > 0).sum(axis=1, dtype=float)
    subsets = choose_subsets(len(sizes), order, max_subsets)
    tables = contingency.layout(folded, subsets)
    ours = contingency.count_tables(generated, *tables)
    theirs = contingency.count_tables(test, *tables, weights)
    gap = ours / ours.sum(axis=1, keepdims=True) - theirs / theirs.sum(axis=1, keepdims=True)
    return jnp.sqrt(distinct[tables.subsets].prod(axis=1) * jnp.square(gap).sum(axis=1)).mean()
