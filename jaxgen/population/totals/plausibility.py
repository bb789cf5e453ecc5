"""Keeps controls from calling up households that the seed shows to be impossible.

A model leaves a little probability on nearly everything, and balancing would multiply it if the
totals asked for, say, working infants. So whatever no seed row shows is ruled out when chance
cannot explain its absence: meeting a control, meeting two at once, or one column exceeding
another, such as more workers than members. Combinations that are merely rare stay.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxgen.population.roster import TABLES, Roster
from jaxgen.population.totals.controls import Control

TELLING_ABSENCE = 5.0  # rows that independence expects; by chance none appear 1 time in 150
SHUFFLED_ROWS = 100_000


def plausible(pool: Roster, seed: Roster, controls: Sequence[Control]) -> np.ndarray:
    """The households of the pool that hold no impossible row, or all if that leaves none."""
    impossible = np.zeros(len(pool.sizes), bool)
    number = np.arange(len(pool.sizes))
    for table, owner in zip(TABLES, (number, pool.owner), strict=True):
        drawn = getattr(pool, table)
        if drawn.size:
            seen = getattr(seed, table)[drawn.columns]
            own = [control for control in controls if control.table == table]
            impossible[owner[_impossible(drawn, seen, own)]] = True
    return number if impossible.all() else number[~impossible]


def _impossible(drawn: pd.DataFrame, seen: pd.DataFrame, controls: Sequence[Control]) -> np.ndarray:
    rng = np.random.default_rng(0)
    shuffled = pd.DataFrame(
        {name: seen[name].array.take(rng.integers(len(seen), size=SHUFFLED_ROWS)) for name in seen}
    )
    telling = TELLING_ABSENCE * SHUFFLED_ROWS / len(seen)
    tables, impossible = (seen, shuffled, drawn), np.zeros(len(drawn), bool)

    in_seed, by_chance, counts = (_counts(table, controls) for table in tables)
    impossible |= np.isinf(counts).any(axis=0)
    ruled_out = (_together(in_seed) == 0) & (_together(by_chance) > telling)
    for first, second in np.argwhere(np.triu(ruled_out)):
        impossible |= (counts[first] != 0) & (counts[second] != 0)

    # Ids and weights were set rather than drawn: they are all different, or all the same.
    numeric = [name for name in seen if seen[name].dtype.kind in "iuf"]
    amounts = [name for name in numeric if 1 < drawn[name].nunique() < len(drawn)]
    in_seed, by_chance, values = (_numbers(table[amounts]) for table in tables)
    for larger, smaller in itertools.permutations(range(len(amounts)), 2):
        never = not (in_seed[smaller] > in_seed[larger]).any()
        if never and (by_chance[smaller] > by_chance[larger]).sum() > telling:
            impossible |= values[smaller] > values[larger]
    return impossible


def _counts(rows: pd.DataFrame, controls: Sequence[Control]) -> np.ndarray:
    counts = [control.count(rows).astype(np.float32) for control in controls]
    return np.reshape(counts, (len(controls), len(rows)))


def _together(counts: np.ndarray) -> np.ndarray:
    """[controls, controls]: how many rows meet both."""
    meets = (counts != 0).astype(np.float32)
    return meets @ meets.T


def _numbers(table: pd.DataFrame) -> np.ndarray:
    return table.to_numpy(np.float64, na_value=np.nan).T
