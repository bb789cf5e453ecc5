"""Keeps controls from calling up households that the seed shows to be impossible.

A model leaves a little probability on nearly everything, and balancing would multiply it if the
totals asked for, say, working infants. So a control, or a pair of controls, that no seed row meets
is ruled out when chance cannot explain its absence. Combinations that are merely rare stay.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxgen.population.controls import TABLES, Control
from jaxgen.population.pool import Pool
from jaxgen.tables.names import find_columns

TELLING_ABSENCE = 5.0  # rows that independence expects; by chance none appear 1 time in 150
SHUFFLED_ROWS = 100_000


def plausible(pool: Pool, seed: Pool, controls: Sequence[Control]) -> Pool:
    """The pool without the households that hold an impossible row."""
    impossible = np.zeros(len(pool.sizes), bool)
    number = np.arange(len(pool.sizes))
    for table, owner in zip(TABLES, (number, np.repeat(number, pool.sizes)), strict=True):
        if own := [control for control in controls if control.table == table]:
            ruled_out = _ruled_out(getattr(seed, table), own)
            meets = _meets(getattr(pool, table), own)
            for first, second in np.argwhere(np.triu(ruled_out)):
                impossible[owner[meets[first] & meets[second]]] = True
    return pool.take(np.flatnonzero(~impossible)) if 0 < impossible.sum() < len(number) else pool


def _meets(rows: pd.DataFrame, controls: Sequence[Control]) -> np.ndarray:
    return np.stack([control.count(rows) != 0 for control in controls])


def _ruled_out(rows: pd.DataFrame, controls: Sequence[Control]) -> np.ndarray:
    """[controls, controls]: the pairs that no row may meet; single controls on the diagonal."""
    rng = np.random.default_rng(0)
    columns = find_columns(rows, {name for c in controls for name in c.expression.columns})
    shuffled = pd.DataFrame(
        {
            name: rows[name].array.take(rng.integers(len(rows), size=SHUFFLED_ROWS))
            for name in rows
            if name in columns
        },
        index=pd.RangeIndex(SHUFFLED_ROWS),
    )
    seen, by_chance = (_meets(table, controls).astype(np.float32) for table in (rows, shuffled))
    expected = by_chance @ by_chance.T * (len(rows) / SHUFFLED_ROWS)
    return (seen @ seen.T == 0) & (expected > TELLING_ABSENCE)
