"""An input model in other tools' terms: a SciPy-like distribution, or a table of its CDF."""

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from jaxgen.blocks import block_length
from jaxgen.errors import InputError
from jaxgen.fitted.base import checked_count
from jaxgen.fitted.input_model import InputModel
from jaxgen.layout import Rows
from jaxgen.simulation.classic_fit import chosen_families
from jaxgen.streams.conditions import one_row
from jaxgen.tables.columns import Column
from jaxgen.tables.files import Source
from jaxgen.tables.lattice import round_to_step
from jaxgen.tables.names import find_column
from jaxgen.training.batches import take

__all__ = ["Frozen", "chosen_families", "simulator_table"]  # users import all three from here

MAX_POINTS = 4096
MAX_TABLE_CELLS = 20_000_000
_EDGE = 1e-7  # levels are held in 32 bits
_TAIL_POINTS = 32


class Frozen:
    """One target under one row of conditions, with the methods of a frozen SciPy distribution."""

    def __init__(
        self, model: InputModel, given: Source | None = None, *, target: Hashable | None = None
    ) -> None:
        self.model, self.given = model, one_row(given)
        self._column = _numeric_target(model, target)
        self._conditions = model.encode_conditions(model.read_rows(self.given or None))
        if len(self._conditions.codes) != 1:
            raise InputError("A distribution takes one value for each condition.")

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Any = None) -> Any:
        """Draws. As in SciPy, they follow NumPy's global seed unless given a `random_state`."""
        shape = () if size is None else np.broadcast_shapes(size)
        source = np.random if random_state is None else np.random.default_rng(random_state)
        count, seed = int(np.prod(shape)), int.from_bytes(source.bytes(8))
        drawn = self.model.draw_numbers(self._conditions, max(count, 1), seed)[self._column.name]
        values = self._values(drawn[0, :count]).reshape(shape)
        return (values.astype(np.int64) if self._column.kind == "whole" else values)[()]

    def ppf(self, q: Any) -> Any:
        levels = np.asarray(q, float)
        wanted = np.clip(np.nan_to_num(levels.ravel()), _EDGE, 1 - _EDGE)
        found = _quantiles(self.model, self._column, self._conditions, wanted)[0]
        values = self._values(found).reshape(levels.shape)
        return np.where((levels >= 0) & (levels <= 1), values, np.nan)[()]

    def cdf(self, x: Any) -> Any:
        values = np.asarray(x, float)
        finite = np.where(np.isinf(values), 0.0, values - self._column.offset).ravel()
        bounds = {column.name: finite for column in self.model.schema.target_columns}
        repeated = take(self._conditions, np.zeros(values.size, int))
        found = self.model.cdf_numbers(repeated, bounds)[self._column.name]
        return np.where(np.isinf(values), values > 0, found.reshape(values.shape))[()]

    def logpdf(self, x: Any) -> Any:
        """A log-density; for whole numbers and point masses, a log-probability."""
        if len(self.model.schema.targets) > 1:
            raise InputError("Several targets have only a joint density: use the model's log_prob.")
        values = np.asarray(x, float)
        rows = {**self.given, self._column.name: values.ravel()}
        return self.model.log_prob(rows).reshape(values.shape)[()]

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))

    logpmf, pmf = logpdf, pdf

    def sf(self, x: Any) -> Any:
        return 1 - self.cdf(x)

    def isf(self, q: Any) -> Any:
        return self.ppf(1 - np.asarray(q))

    def median(self) -> float:
        return float(self.ppf(0.5))

    def interval(self, confidence: float) -> tuple[float, float]:
        return float(self.ppf((1 - confidence) / 2)), float(self.ppf((1 + confidence) / 2))

    def mean(self) -> float:
        return float(np.dot(*self._quadrature))

    def var(self) -> float:
        values, weights = self._quadrature
        return float((values - self.mean()) ** 2 @ weights)

    def std(self) -> float:
        return self.var() ** 0.5

    @functools.cached_property
    def _quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        edges = special.ndtr(np.linspace(-5.2, 5.2, MAX_POINTS + 1))
        return self.ppf((edges[:-1] + edges[1:]) / 2), np.diff(edges) / np.ptp(edges)

    def _values(self, numbers: np.ndarray) -> np.ndarray:
        return round_to_step(numbers, self._column.step) + self._column.offset

    def __repr__(self) -> str:
        return f"<Distribution of {self._column.name} given {self.given}>"


def simulator_table(
    model: InputModel,
    given: Source | None = None,
    *,
    points: int = 201,
    target: Hashable | None = None,
) -> pd.DataFrame:
    """For each row of `given`, `points` rows of a piecewise-linear CDF: `probability` and `value`.

    This is the form in which commercial simulators take an empirical distribution. Points are
    closer together in the tails, and the values at 0 and 1 keep each tail's mean.
    """
    if not 3 <= (points := checked_count("points", points)) <= MAX_POINTS:
        raise InputError(f"points must be from 3 to {MAX_POINTS:,}, not {points:,}.")
    column, rows = _numeric_target(model, target), model.read_rows(given)
    if len(rows.frame) * points > MAX_TABLE_CELLS:
        raise InputError(f"The table would pass {MAX_TABLE_CELLS:,} rows. Give fewer conditions.")
    levels = (1 - np.cos(np.linspace(0, np.pi, points))) / 2
    tail = levels[1] * (np.arange(_TAIL_POINTS) + 0.5) / _TAIL_POINTS
    wanted = np.clip(np.r_[tail, levels[1:-1], 1 - tail], _EDGE, 1 - _EDGE)
    found = _quantiles(model, column, model.encode_conditions(rows), wanted)
    low, inner, high = np.split(found, [_TAIL_POINTS, -_TAIL_POINTS], axis=1)
    first = np.maximum(2 * low.mean(axis=1) - inner[:, 0], low.min(axis=1))
    last = np.minimum(2 * high.mean(axis=1) - inner[:, -1], high.max(axis=1))
    source = np.repeat(np.arange(len(rows.frame)), points)
    echoed = {name: own.take(source).reset_index(drop=True) for name, own in rows.echo().items()}
    values = round_to_step(np.c_[first, inner, last].ravel(), column.step) + column.offset
    table = pd.DataFrame({"probability": np.tile(levels, len(rows.frame)), "value": values})
    return pd.concat([pd.DataFrame(echoed), table], axis=1)


def _numeric_target(model: InputModel, target: Hashable | None) -> Column:
    names = [column.name for column in model.schema.target_columns]
    if target is None and len(names) > 1:
        raise InputError(f"Choose one target with target=: {', '.join(map(str, names))}.")
    name = names[0] if target is None else find_column(names, target)
    column = model.schema.by_name[name]
    if column.kind not in ("real", "whole"):
        raise InputError(f"Target {name!r} is a {column.kind}, not a number. Use stream or sample.")
    return column


def _quantiles(
    model: InputModel, column: Column, conditions: Rows, levels: np.ndarray
) -> np.ndarray:
    """[rows, levels], asked for in a few fixed lengths so that few programs are compiled."""
    length = block_length(len(levels), MAX_POINTS)
    padded = np.r_[levels, np.full(length - (len(levels) - 1) % length, 0.5)[1:]]
    parts = [
        model.quantile_numbers(conditions, part)[column.name] for part in padded.reshape(-1, length)
    ]
    return np.concatenate([np.empty((len(conditions.codes), 0)), *parts], axis=1)[:, : len(levels)]
