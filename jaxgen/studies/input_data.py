"""The input study's data: two generators whose truth is known, and folds of real tables."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.special

from jaxgen.errors import InputError
from jaxgen.examples import example
from jaxgen.fitted import scoring
from jaxgen.fitting.problem import define_problem
from jaxgen.metrics.forecasts import LEVELS
from jaxgen.tables.files import read_table
from jaxgen.tables.names import find_columns
from jaxgen.tables.reading import Reading

SYNTHETIC = ("linear", "nonlinear")
REAL = ("walmart", "flights")
FOLDS = 10

_WALMART = ("Store", "Date", "Holiday_Flag", "Temperature", "Fuel_Price", "CPI", "Unemployment")
_FLIGHTS = 2560  # its folds have the quick synthetic data's shape, and so share their compilations
_ORACLE_DRAWS = 256


class Split(NamedTuple):
    seen: pd.DataFrame  # the training and validation rows
    validates: np.ndarray  # which of those validate
    test: pd.DataFrame
    true_means: np.ndarray | None = None  # of the test rows, where they are known


class RealData(NamedTuple):
    table: pd.DataFrame
    choices: dict[str, Any]  # for `define_problem`


def synthetic(kind: str, d: int, sizes: tuple[int, int, int], seed: int) -> Split:
    """y = f(x) + standard normal noise, for d - 1 standard normal conditions and an f of its own.

    A linear f has coefficients uniform on [-1, 1]. A nonlinear one adds up exp, sin or the square
    of each condition, chosen at random.
    """
    rng = np.random.default_rng([seed, SYNTHETIC.index(kind), d])
    slopes, shapes = rng.uniform(-1, 1, d - 1), rng.integers(3, size=d - 1)
    x = rng.standard_normal((sum(sizes), d - 1))
    terms = x * slopes if kind == "linear" else np.choose(shapes, [np.exp(x), np.sin(x), x**2])
    means = terms.sum(axis=1)
    table = pd.DataFrame(x, columns=[f"x{number}" for number in range(1, d)])
    table["y"] = means + rng.standard_normal(len(x))
    seen = sizes[0] + sizes[1]
    return Split(table[:seen], np.arange(seen) >= sizes[0], table[seen:], means[seen:])


def oracle_scores(split: Split, seed: int) -> dict[str, float]:
    """What the true distribution scores on the test rows."""
    means = np.asarray(split.true_means)[:, None]
    sheet = scoring.Sheet("y", split.test["y"].to_numpy(), np.ones(len(means)))
    noise = np.random.default_rng(seed).standard_normal((len(means), _ORACLE_DRAWS))
    sheet.add(slice(None), means + scipy.special.ndtri(LEVELS), means + noise)
    return sheet.scores()


def fold(table: pd.DataFrame, number: int, seed: int) -> Split:
    """One tenth to test and the next to validate. Folds are equally long, to train as one."""
    order = np.random.default_rng([seed, number // FOLDS]).permutation(len(table))
    size = len(table) // FOLDS
    order = np.roll(order, -(number % FOLDS) * size)
    return Split(
        table.iloc[order[size:]], np.arange(len(table) - size) < size, table.iloc[order[:size]]
    )


def walmart(path: Any, reading: dict[str, Any]) -> RealData:
    """Weekly sales, with Store and Date as plain numbers, as the paper seems to have had them."""
    table = read_table(path, Reading(**reading))
    *conditions, target = find_columns(table, [*_WALMART, "Weekly_Sales"])
    choices = {"target": target, "numeric": [conditions[0], target], **reading}
    return _with_targets(table[[*conditions, target]], choices)


def flights() -> RealData:
    """A bundled stand-in for the real data."""
    columns = ["month", "day", "hour", "distance", "air_time"]
    table = example("flights")[columns].dropna()[:_FLIGHTS]
    return _with_targets(table, {"target": "air_time", "numeric": columns})


def _with_targets(table: pd.DataFrame, choices: dict[str, Any]) -> RealData:
    """The rows that have a target. Reading them all here refuses a bad cell before any training."""
    kept = define_problem(table, model="empirical", **choices).kept
    if len(kept) < FOLDS:
        raise InputError(f"The table has {len(kept)} usable rows, too few for {FOLDS} folds.")
    return RealData(table.iloc[kept], choices)
