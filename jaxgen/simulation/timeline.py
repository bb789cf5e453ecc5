"""A table's rows in order of time: fits that weigh them by age, or that stop before the latest."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.fitted.input_model import InputModel
from jaxgen.fitting.fits import fit_problem, fit_problems
from jaxgen.fitting.problem import Problem
from jaxgen.simulation import recency
from jaxgen.simulation.backtests import Backtest
from jaxgen.tables.given import Given

BACKTEST_SHARE = 0.2
_MOST_SCORED_ROWS = 8192


@dataclasses.dataclass(frozen=True, eq=False)
class Timeline:
    """Its methods take problems of the same rows, which may differ in their schemas."""

    frame: pd.DataFrame
    ages: np.ndarray  # of the problem's rows, as shares of the time span
    seed: int
    how: dict[str, Any]  # goes to `fit_problems`

    @functools.cached_property
    def later(self) -> np.ndarray:
        """The rows that a backtest forecasts."""
        return _latest(self.ages, BACKTEST_SHARE)

    def fit(self, problem: Problem, half_life: float = np.inf) -> InputModel:
        return fit_problem(self._aged(problem, self._all, half_life), self.seed, **self.how)

    def backtests(self, problems: list[Problem], half_life: float = np.inf) -> list[Backtest]:
        """One for each problem, or none if any training diverged."""
        earlier = [self._aged(problem, ~self.later, half_life) for problem in problems]
        if problems[0].config.padding:
            whole = self._aged(problems[0], self._all, half_life).data(self.seed)
            length = len(whole.train.weights)
            earlier = [dataclasses.replace(own, padded_rows=length) for own in earlier]
        models = fit_problems(earlier, [self.seed] * len(earlier), **self.how)
        rows, picked = self._scored(problems[0], self.later)
        weights = problems[0].weights[picked]
        return [] if None in models else [Backtest(model, rows, weights) for model in models]

    def half_life(self, problem: Problem, model: InputModel, shortest: float) -> float:
        """The one that the errors of a model of all rows call for."""
        rows, picked = self._scored(problem, self._all)
        errors = recency.errors(model, rows, self.seed)
        return recency.half_life(errors, self.ages[picked], problem.weights[picked], shortest)

    @property
    def _all(self) -> np.ndarray:
        return np.full(len(self.ages), True)

    def _scored(self, problem: Problem, used: np.ndarray) -> tuple[Given, np.ndarray]:
        """Enough of the `used` rows to score a model, oldest first, and which they are."""
        picked = np.random.default_rng(self.seed).permutation(np.flatnonzero(used))
        picked = picked[:_MOST_SCORED_ROWS]
        picked = picked[np.argsort(-self.ages[picked], kind="stable")]
        numbers = {name: own[picked] for name, own in problem.numbers.items()}
        frame = self.frame.iloc[problem.kept[picked]]
        return Given(frame, list(problem.schema.columns), numbers), picked

    def _aged(self, problem: Problem, used: np.ndarray, half_life: float) -> Problem:
        """The problem on the `used` rows. A model that validates does so on the latest of them."""
        ages, weights, holdout = self.ages[used], np.zeros(len(used)), ~self._all
        weights[used] = recency.weights_by_age(ages - ages.min(), half_life)
        if problem.config.validation:
            holdout[used] = _latest(ages, problem.config.validation)
        return dataclasses.replace(
            problem, weights=problem.weights * weights, holdout=holdout if holdout.any() else None
        )


def _latest(ages: np.ndarray, share: float) -> np.ndarray:
    """The latest rows, never parting those of one moment and never all of them."""
    return (ages <= np.quantile(ages, share, method="lower")) & (ages < ages.max())
