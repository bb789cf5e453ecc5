"""Adds up an input model's scores, block of rows by block."""

from collections.abc import Hashable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.blocks import block_length
from jaxgen.errors import InputError
from jaxgen.layout import Array, padded_size
from jaxgen.metrics import forecasts

_wasserstein = jax.jit(forecasts.wasserstein)


class Sheet:
    """The running scores of one target. Rows where it is missing do not count."""

    def __init__(self, name: Hashable, observed: np.ndarray, weights: np.ndarray) -> None:
        self._weights = np.where(np.isnan(observed), 0.0, weights)
        if not self._weights.any():
            raise InputError(f"No held-out row has a value of {name!r} to score.")
        self._weights /= self._weights.sum()
        # The kernels work in 32 bits, so they get centred and scaled numbers.
        self._centre = float(np.nanmedian(observed))
        self._scale = float(np.nanmean(np.abs(observed - self._centre))) or abs(self._centre) or 1.0
        self._observed = np.nan_to_num(self._rescaled(observed))
        self._one_draw = np.zeros_like(self._observed)
        self._sums = np.zeros(3)

    def add(self, rows: slice, quantiles: np.ndarray, draws: np.ndarray) -> None:
        """Score `quantiles` at `forecasts.LEVELS`, and `draws`, for these rows."""
        draws, weights = self._rescaled(draws), self._weights[rows]
        self._one_draw[rows] = draws[:, 0]
        if weights.any():
            arrays = (self._observed[rows], self._rescaled(quantiles), draws, weights)
            length = block_length(max(len(weights), 64), 1 << 30)
            self._sums += weights.sum() * np.asarray(_row_scores(*_padded(arrays, length)))

    def scores(self) -> dict[str, float]:
        arrays = (self._observed, self._one_draw, self._weights, self._weights)
        distance = _wasserstein(*_padded(arrays, padded_size(len(self._weights), bits=1)))
        quantile_loss, crps, coverage = self._sums.tolist()
        return {
            "quantile_loss": quantile_loss * self._scale,
            "crps": crps * self._scale,
            "wasserstein": float(distance) * self._scale,
            "coverage90": min(coverage, 1.0),
        }

    def _rescaled(self, numbers: np.ndarray) -> np.ndarray:
        return ((numbers - self._centre) / self._scale).astype(np.float32)


def summarise(sheets: Mapping[Hashable, Sheet]) -> dict[str, Any]:
    each = {name: sheet.scores() for name, sheet in sheets.items()}
    first, *others = each.values()
    if not others:
        return first
    means = {key: float(np.mean([own[key] for own in each.values()])) for key in first}
    return {**means, "targets": each}


@jax.jit
def _row_scores(observed: Array, quantiles: Array, draws: Array, weights: Array) -> Array:
    slack = 1e-6 * (1 + jnp.abs(observed))  # an end that equals the value must count after rounding
    return jnp.stack(
        [
            forecasts.quantile_loss(observed, quantiles, forecasts.LEVELS, weights),
            forecasts.crps(observed, draws, weights),
            forecasts.coverage(
                observed, quantiles[:, 0] - slack, quantiles[:, -1] + slack, weights
            ),
        ]
    )


def _padded(arrays: tuple[np.ndarray, ...], length: int) -> list[np.ndarray]:
    return [np.pad(a, [(0, length - len(a))] + [(0, 0)] * (a.ndim - 1)) for a in arrays]
