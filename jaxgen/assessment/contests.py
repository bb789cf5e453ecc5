"""How `compare` scores a candidate on the held-out rows of each job.

Both losses are 0 for a perfect model and about 1 for one that has learned nothing worth having.
"""

import time
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.evaluation.reference import Reference
from jaxgen.fitted.input_model import InputModel
from jaxgen.fitted.population_model import PopulationModel
from jaxgen.fitting.problem import Problem
from jaxgen.metrics.forecasts import LEVELS, pinball
from jaxgen.reports import input_review, population_review, yardsticks
from jaxgen.reports.input_review import InputReview
from jaxgen.reports.observed import Observed
from jaxgen.reports.population_review import PopulationReview
from jaxgen.tables.files import Source
from jaxgen.tables.given import Given, read_given

FEWEST_GENERATED, MOST_GENERATED = 16_384, 102_400


class Result(NamedTuple):
    """One fitted model on the held-out rows."""

    loss: float
    scores: dict[str, float]
    seconds: float  # of using the model, without the scoring of generated rows
    review: Any


class InputContest:
    """The loss is the quantile loss over that of ignoring the conditions, averaged over targets."""

    most_held_out = 5_000

    def __init__(self, base: Problem, train: pd.DataFrame, test: Source, weight: Hashable) -> None:
        self._targets = [c.name for c in base.schema.target_columns if c.kind != "category"]
        if not self._targets:
            raise InputError(
                "compare ranks by quantile loss, which a category lacks. Name a numeric target."
            )
        rows = read_given(test, base.schema.columns, base.reading, unseen="missing")
        self._test = Observed.of(rows, weight).at_most(input_review.MOST_ROWS)
        self._frame, self._weight = self._test.settled(base.schema), weight
        self._train = Observed(Given(train, [], dict(base.numbers)), base.weights)
        self._baselines = {name: self._baseline(name) for name in self._targets}
        self.shares = self._test.weights / self._test.weights.sum()
        self.notes = [
            "The loss is the quantile loss over that of resampling the training values: "
            "0 is perfect, and 1 is no gain from the conditions."
        ]
        if len(self._targets) > 1:
            self.notes.append("It is the mean over the targets, so that their units do not matter.")

    def result(self, model: InputModel, seed: int) -> Result:
        began = time.perf_counter()
        scores = model.score(self._frame, weight=self._weight, seed=seed)
        seconds = time.perf_counter() - began
        each = scores.get("targets") or {self._targets[0]: scores}
        loss = np.mean([own["quantile_loss"] / self._baselines[name] for name, own in each.items()])
        review = InputReview(model, scores, self._test, self._train, self._weight, seed)
        return Result(
            float(loss), {name: scores[name] for name in input_review.SCORES}, seconds, review
        )

    def influence(self, review: InputReview) -> np.ndarray:
        model = review.model
        quantiles = model.quantile_numbers(model.encode_conditions(self._test.rows), LEVELS)
        parts = []
        for name, baseline in self._baselines.items():
            losses, shares = self._losses(name, quantiles[name])
            parts.append((losses - losses @ shares) * shares / self.shares / baseline)
        return np.mean(parts, axis=0)

    def _baseline(self, name: Hashable) -> float:
        if not self._test.weights_of(name).any():
            raise InputError(f"No held-out row has a value of {name!r} to score.")
        losses, shares = self._losses(name, self._train.pooled_quantiles(name))
        if not losses @ shares:
            raise InputError(
                f"{name!r} is the same in every held-out row, so no model can rank first."
            )
        return float(losses @ shares)

    def _losses(self, name: Hashable, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = self._test.weights_of(name)
        losses = pinball(self._test.rows.numbers[name][:, None] - quantiles)
        return np.where(weights > 0, losses, 0.0), weights / weights.sum()


class PopulationContest:
    """The loss adds three ways to fail: wrong shares, impossible rows and copied rows.

    No one score will do. Copying the training rows gives a fine SRMSE and no impossible row.
    """

    most_held_out = 100_000

    def __init__(
        self,
        base: Problem,
        train: pd.DataFrame,
        test: Source,
        weight: Hashable,
        bins: Mapping[Any, float] | None,
        reading: Mapping[str, Any],
    ) -> None:
        columns = base.schema.columns
        self._reference = reference = Reference(
            test,
            train,
            columns=[column.name for column in columns],
            bins=bins,
            weight=weight,
            learned=columns,
            **reading,
        )
        if not reference.held_out_scores:
            raise InputError("One held-out row is too few to rank models by. Hold out more.")
        self._order = yardsticks.highest_order(reference)
        # Where columns are unrelated anyway, or there is just one, sampling noise sets the scale.
        self._scale = max(
            yardsticks.unrelated_error(reference),
            reference.held_out_scores[f"srmse{self._order}"],
            1e-3,
        )
        count = len(reference.test.codes)
        self._generated = int(np.clip(10 * count, FEWEST_GENERATED, MOST_GENERATED))
        self.shares = yardsticks.row_shares(reference.test)
        self.notes = [
            f"The loss adds three faults, each from 0 to about 1: srmse{self._order} over that of "
            "unrelated columns, and the impossible and the copied rows beyond what real rows have.",
            f"Each fit generated {self._generated:,} rows.",
        ]
        self.real_scores = {
            name: reference.held_out_scores[name] for name in population_review.SCORES
        }

    def result(self, model: PopulationModel, seed: int) -> Result:
        began = time.perf_counter()
        rows = model.sample(self._generated, seed=seed)
        seconds = time.perf_counter() - began
        review = PopulationReview(
            self._reference.evaluate(rows), model.title, holds_rows=model.holds_rows
        )
        scores = {name: review.scores[name] for name in population_review.SCORES}
        faults = {
            "loss_shares": scores[f"srmse{self._order}"] / self._scale,
            "loss_impossible": max(scores["ssciot"] - self.real_scores["ssciot"], 0.0),
            "loss_copied": review.copying.excess,
        }
        return Result(sum(faults.values()), faults | scores, seconds, review)

    def influence(self, review: PopulationReview) -> np.ndarray:
        shares = yardsticks.srmse_influence(review.evaluation)
        return shares / self._scale + review.copying.influence
