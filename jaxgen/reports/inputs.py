"""What an input model's scores mean: each beside a baseline, and a verdict."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxgen.fitted.input_model import InputModel
from jaxgen.metrics import forecasts
from jaxgen.metrics.forecasts import LEVELS
from jaxgen.reports.verdict import (
    Finding,
    Grade,
    Verdict,
    counted,
    judge,
    number,
    percent,
    score_text,
)
from jaxgen.simulation.calibration import pit_by_target
from jaxgen.simulation.drift import fit_check
from jaxgen.tables.columns import Column
from jaxgen.tables.files import find_columns
from jaxgen.tables.given import Given
from jaxgen.tables.schema import Schema
from jaxgen.tables.weights import read_weights

MOST_ROWS = 10_000  # behind the figures and the verdict; the scores use every row
FEWEST_ROWS = 30
SCORES = {
    "quantile_loss": "mean pinball loss over the levels 0.05 to 0.95",
    "crps": "continuous ranked probability score",
    "wasserstein": "distance between drawn and real values, all rows pooled",
    "coverage90": "real values inside the 90% interval",
}


@dataclass(frozen=True, eq=False)
class Observed:
    """Real rows as a model reads them, and their weights."""

    rows: Given
    weights: np.ndarray

    @classmethod
    def of(cls, rows: Given, weight: Hashable) -> "Observed":
        if weight is None:
            return cls(rows, np.ones(len(rows.frame)))
        return cls(rows, read_weights(rows.frame[find_columns(rows.frame, [weight])[0]]))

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
        return weighted_quantiles(
            self.rows.numbers[target][weights > 0], LEVELS, weights[weights > 0]
        )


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
        return np.stack([row_losses(self.observed, own) for own in (self.quantiles, self.pooled)])

    def coverage(self, intervals: np.ndarray) -> np.ndarray:
        """The share of rows inside each central interval, with ties spread by the PIT."""
        inside = np.abs(2 * self.pit - 1)[:, None] <= intervals
        return np.average(inside, axis=0, weights=self.weights)

    @property
    def size(self) -> float:
        """The number of unweighted rows that would be as precise."""
        return float(self.weights.sum() ** 2 / np.square(self.weights).sum())


@dataclass(frozen=True, eq=False)
class InputReview:
    model: InputModel
    scores: dict[str, Any]
    test: Observed
    train: Observed | None = None
    weight: Hashable = None
    seed: int = 0
    title: str = ""  # of a larger model that this one is a part of

    @property
    def subject(self) -> str:
        return self.title or self.model.title

    @property
    def scope(self) -> str:
        targets = ", ".join(str(column.name) for column in self.model.schema.target_columns)
        weighted = ", weighted" if np.ptp(self.test.weights) else ""
        rows = counted(int(np.count_nonzero(self.test.weights)), "held-out row")
        return f"{targets} in {rows}{weighted}"

    @functools.cached_property
    def reviewed(self) -> Observed:
        return self.test.at_most(MOST_ROWS)

    @functools.cached_property
    def forecasts(self) -> list[Forecast]:
        model, own = self.model, self.reviewed
        found, pit = [], pit_by_target(model, own.rows, self.seed)
        for name, quantiles in model.quantile_numbers(
            model.encode_conditions(own.rows), LEVELS
        ).items():
            rows = np.flatnonzero(own.weights_of(name))
            past = self.train if self.train and self.train.weights_of(name).any() else self.test
            column, pooled = model.schema.by_name[name], past.pooled_quantiles(name)
            observed, weights = own.rows.numbers[name][rows], own.weights[rows]
            found.append(
                Forecast(column, rows, observed, weights, quantiles[rows], pit[name][rows], pooled)
            )
        return found

    @property
    def table(self) -> pd.DataFrame:
        """Each score as text, with a column for each target."""
        each = self.scores.get("targets") or {self.forecasts[0].column.name: self.scores}
        rows = [(name, *(score_text(name, own[name]) for own in each.values())) for name in SCORES]
        table = pd.DataFrame(rows, columns=["score", *each])
        table.insert(len(each) + 1, "meaning", list(SCORES.values()), allow_duplicates=True)
        return table

    @property
    def notes(self) -> list[str]:
        notes = ["Losses are in the target's units, and lower is better."]
        if len(self.reviewed.weights) < np.count_nonzero(self.test.weights):
            notes.append(f"The verdict and the figures use {MOST_ROWS:,} rows, drawn at random.")
        return notes

    @functools.cached_property
    def verdict(self) -> Verdict:
        findings = [self._size(), self._fit(), *map(_coverage, self.forecasts)]
        findings += map(self._skill, self.forecasts)
        return judge(findings, "The model fits the held-out rows")

    @functools.cached_property
    def check(self) -> dict[str, Any]:
        """Whether the rows could have come from the model: see `fit_check`."""
        rows = self.reviewed.settled(self.model.schema)
        return fit_check(self.model, rows, weight=self.weight, seed=self.seed)

    def _fit(self) -> Finding:
        check = self.check
        if check["fits"]:
            return Finding(Grade.GOOD, "The data still fit.", check["verdict"])
        test = "p < 0.001" if check["p_value"] < 0.001 else f"p = {check['p_value']:.2g}"
        evidence = f"{check['verdict']} The test gives {test}."
        if check["distance"] > 0.15:
            return Finding(Grade.POOR, "The model's probabilities are far off.", evidence)
        return Finding(Grade.CAUTION, "The model's probabilities are somewhat off.", evidence)

    def _size(self) -> Finding | None:
        if min(forecast.size for forecast in self.forecasts) >= FEWEST_ROWS:
            return None
        evidence = f"{self.scope}: chance decides most of each score."
        return Finding(Grade.CAUTION, "There are too few rows to judge.", evidence)

    def _skill(self, forecast: Forecast) -> Finding:
        name, shares = forecast.column.name, forecast.weights / forecast.weights.sum()
        loss, pooled = forecast.losses @ shares
        gaps = forecast.losses[0] - forecast.losses[1] - (loss - pooled)
        margin = max(2 * np.linalg.norm(gaps * shares), 0.01 * pooled)
        source = "held-out" if self.train is None else "training"
        evidence = (
            f"Its quantile loss is {number(loss)}, against {number(pooled)} for resampling the "
            f"{source} values whatever the conditions."
        )
        if loss < pooled - margin:
            claim = f"The conditions cut the loss on {name} by {percent(1 - loss / pooled)}."
            return Finding(Grade.GOOD, claim, evidence)
        if loss > pooled + margin:
            grade = Grade.POOR if loss > 1.1 * pooled + margin else Grade.CAUTION
            return Finding(
                grade, f"The model predicts {name} worse than resampling does.", evidence
            )
        if self.model.schema.conditions:
            claim = f"The model gains nothing from the conditions for {name}."
            return Finding(Grade.CAUTION, claim, evidence)
        return Finding(Grade.GOOD, f"The model predicts {name} as well as resampling.", evidence)


def _coverage(forecast: Forecast) -> Finding | None:
    """The test of fit is slow to notice wrong tails, which are what a simulation feels most."""
    (covered,) = forecast.coverage(np.array([0.9]))
    excess = abs(covered - 0.9) - 2.58 * np.sqrt(0.9 * 0.1 / forecast.size)
    if excess <= 0.03:
        return None
    fault = "miss too often" if covered < 0.9 else "are too wide"
    claim = f"The intervals of {forecast.column.name} {fault}."
    evidence = f"The 90% interval holds {percent(covered)} of the held-out values."
    return Finding(Grade.POOR if excess > 0.15 else Grade.CAUTION, claim, evidence)


def weighted_quantiles(values: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def row_losses(observed: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Each row's quantile loss at `LEVELS`. Errors are taken in 64 bits, before the kernel's 32."""
    errors = (quantiles - observed[:, None])[:, None]
    return np.asarray(_row_losses(errors), float)


@jax.jit
@jax.vmap
def _row_losses(errors: jax.Array) -> jax.Array:
    return forecasts.quantile_loss(np.zeros(1), errors, LEVELS)
