"""What a model's forecasts of later rows say: their loss, and how much wider they should be."""

import dataclasses
import functools

import numpy as np

from jaxgen.fitted.input_model import InputModel
from jaxgen.metrics.forecasts import LEVELS, pinball
from jaxgen.tables.given import Given

FACTORS = 2.0 ** (np.arange(-1, 4) / 2)  # one is below 1, so that chance can cancel out
WIDEST = 2.0  # a larger error is more likely a single break, which the final fit has seen
_PERIODS = 5


def widened(model: InputModel, factor: float) -> InputModel:
    if factor == 1 or model.model.widen is None:
        return model
    return dataclasses.replace(model, params=model.model.widen(model.params, factor))


@dataclasses.dataclass(frozen=True, eq=False)
class Backtest:
    """A model, and rows that came after all of its own, oldest first."""

    model: InputModel
    rows: Given
    weights: np.ndarray

    def coverage(self) -> float:
        """Of the 90% intervals."""
        covered = (self._plain[..., 0] >= 0) & (self._plain[..., -1] <= 0)
        return float(np.average(covered.mean(axis=0), weights=self.weights))

    def gain_over(self, other: "Backtest") -> float:
        """The share by which the quantile loss is lower, averaged over the targets."""
        ours, theirs = (own._losses(own._plain).sum(axis=1) for own in (self, other))
        return float(1 - np.mean(ours / theirs))

    def widening(self) -> float:
        """The factor on the spread that later rows call for.

        Each of a few periods has a factor with the least loss. Their geometric mean, less its
        standard error, stays near 1 unless they agree.
        """
        misses = (self._plain if factor == 1 else self._misses(factor) for factor in FACTORS)
        losses = np.array([self._losses(own) for own in misses])
        relative, logs = np.mean(losses / self._losses(self._plain), axis=1), np.log(FACTORS)
        # Where the width makes no difference, as for a point mass, the model is left as it is.
        best = logs[np.argmin(relative + 1e-3 * np.abs(logs)[:, None], axis=0)]
        factor = np.exp(best.mean() - best.std(ddof=1) / np.sqrt(_PERIODS))
        return round(float(np.clip(factor, 1, WIDEST)), 1)

    @functools.cached_property
    def _plain(self) -> np.ndarray:
        return self._misses(1)

    def _misses(self, factor: float) -> np.ndarray:
        """[targets, rows, levels]: each value less its forecast quantiles."""
        conditions = self.model.encode_conditions(self.rows)
        found = widened(self.model, factor).quantile_numbers(conditions, LEVELS)
        return np.array([self.rows.numbers[name][:, None] - own for name, own in found.items()])

    def _losses(self, misses: np.ndarray) -> np.ndarray:
        """[targets, periods], never quite 0."""
        starts = np.linspace(0, len(self.weights), _PERIODS, endpoint=False).astype(int)
        return np.add.reduceat(pinball(misses) * self.weights, starts, axis=1) + 1e-100
