"""What an input model's scores mean: each beside a baseline, and a verdict."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.fitted.input_model import InputModel
from jaxgen.metrics.forecasts import LEVELS
from jaxgen.reports.observed import Forecast, Observed
from jaxgen.reports.verdict import Finding, Grade, Verdict, judge
from jaxgen.reports.wording import counted, number, percent, score_text
from jaxgen.simulation.calibration import pit_by_target
from jaxgen.simulation.goodness_of_fit import fit_check

MOST_ROWS = 10_000  # behind the figures and the verdict; the scores use every row
FEWEST_ROWS = 30
SCORES = {
    "quantile_loss": "mean pinball loss over the levels 0.05 to 0.95",
    "crps": "continuous ranked probability score",
    "wasserstein": "distance between drawn and real values, all rows pooled",
    "coverage90": "real values inside the 90% interval",
}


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
        by_target = model.quantile_numbers(model.encode_conditions(own.rows), LEVELS)
        for name, quantiles in by_target.items():
            rows = np.flatnonzero(own.weights_of(name))
            column, pooled = model.schema.by_name[name], self._past(name).pooled_quantiles(name)
            observed, weights = own.rows.numbers[name][rows], own.weights[rows]
            found.append(
                Forecast(column, rows, observed, weights, quantiles[rows], pit[name][rows], pooled)
            )
        return found

    def _past(self, name: Hashable) -> Observed:
        """The rows whose values a forecast has to beat."""
        return self.train if self.train and self.train.weights_of(name).any() else self.test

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
        source = "training" if self._past(name) is self.train else "held-out"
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
