"""Held-out rows, and what an input model expected of them."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxgen.layout import effective_rows
from jaxgen.metrics.forecasts import LEVELS, pinball
from jaxgen.tables.columns import Column
from jaxgen.tables.given import Given
from jaxgen.tables.schema import Schema
from jaxgen.tables.weights import weights_in


@dataclass(frozen=True, eq=False)
class Observed:
    """Real rows as a model reads them, and their weights."""

    rows: Given
    weights: np.ndarray

    @classmethod
    def of(cls, rows: Given, weight: Hashable) -> "Observed":
        return cls(rows, weights_in(rows.frame, weight))

    def settled(self, schema: Schema) -> pd.DataFrame:
        """The rows, to put to the model again with no flag to repeat and nothing to warn of."""
        frame = self.rows.frame.copy(deep=False)
        for column in self.rows.columns:
            numbers = self.rows.numbers[column.name]
            if column.kind == "category":
                frame[column.name] = frame[column.name].mask(np.isnan(numbers))
            elif column.date_pattern and column != schema.by_name[column.name]:
                frame[column.name] = pd.to_datetime(numbers, unit="s")
        return frame

    def at_most(self, count: int) -> "Observed":
        kept = np.flatnonzero(self.weights)
        if len(kept) > count:
            kept = np.sort(np.random.default_rng(0).choice(kept, count, replace=False))
        frame, columns, numbers = self.rows
        taken = {name: own[kept] for name, own in numbers.items()}
        return Observed(Given(frame.iloc[kept], columns, taken), self.weights[kept])

    def weights_of(self, target: Hashable) -> np.ndarray:
        return np.where(np.isnan(self.rows.numbers[target]), 0.0, self.weights)

    def pooled_quantiles(self, target: Hashable) -> np.ndarray:
        """The target's quantiles over all rows: the forecast that ignores the conditions."""
        weights = self.weights_of(target)
        known = weights > 0
        return weighted_quantiles(self.rows.numbers[target][known], LEVELS, weights[known])


@dataclass(frozen=True, eq=False)
class Forecast:
    """One target in the held-out rows that have it, and what the model expected."""

    column: Column
    rows: np.ndarray  # positions among the reviewed rows
    observed: np.ndarray
    weights: np.ndarray
    quantiles: np.ndarray  # [rows, LEVELS]
    pit: np.ndarray
    pooled: np.ndarray  # [LEVELS]

    @functools.cached_property
    def losses(self) -> np.ndarray:
        """The quantile loss of each row, for the model and for the pooled quantiles."""
        return np.stack(
            [pinball(self.observed[:, None] - own) for own in (self.quantiles, self.pooled)]
        )

    def coverage(self, intervals: np.ndarray) -> np.ndarray:
        """The share of rows inside each central interval, with ties spread by the PIT."""
        inside = np.abs(2 * self.pit - 1)[:, None] <= intervals
        return np.average(inside, axis=0, weights=self.weights)

    @property
    def size(self) -> float:
        """The number of unweighted rows that would be as precise."""
        return float(effective_rows(self.weights))


def weighted_quantiles(values: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")
