"""Newton's method for entropy balancing, over all nested geographies at once.

A household's weight in a zone is its prior weight times exp(a . m), where `a` is what it adds to
each control and `m` holds one multiplier for each control of the zone and of the areas above it.
The multipliers minimise the entropy relative to the prior plus a price for each unit by which a
total is missed. No multiplier passes its price, so totals that contradict each other or cannot be
reached give way, the least important first, instead of driving the weights to extremes.

The caller supplies the jitted part, the zones' sums and their derivatives. The small linear
systems are solved here in float64, by eliminating one geography after another.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

LOWEST_PRICE = 12.0  # the least important control may change a household's odds by exp(12)
PRICE_RANGE = 16.0
SLACK = 0.05  # the price is rounded off within this many units of the target
DAMPING = 0.35
SYSTEMS_AT_ONCE = 512

Moments = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Level(NamedTuple):
    """One geography. Zones are ordered so that those of one area are consecutive."""

    area: np.ndarray  # [zones] the row of `target` that each zone counts towards
    target: np.ndarray  # [areas, this geography's controls]


def compressed(importance: np.ndarray, span: float) -> np.ndarray:
    """Importances from 1 to at most `span`, in the same order; the ratios are kept if they fit."""
    logs = np.log(importance) - np.log(importance).min(initial=np.inf)
    return np.exp(logs * np.log(span) / logs.max(initial=np.log(span)))


def prices(importance: np.ndarray) -> np.ndarray:
    return LOWEST_PRICE * compressed(importance, PRICE_RANGE)


def solve(
    moments: Moments, levels: Sequence[Level], price: np.ndarray, steps: int, tolerance: float
) -> np.ndarray:
    """The multipliers [zones, controls], with the controls in the order of `levels`, coarse first.

    `moments(multipliers)` gives each zone's sums [zones, controls] and their derivatives
    [zones, controls, controls]. The search stops after `steps`, or once a step moves no sum by
    more than `tolerance`.
    """
    ends = np.cumsum([level.target.shape[1] for level in levels])
    searches = [
        _Search(level, slice(end - level.target.shape[1], end), price)
        for level, end in zip(levels, ends, strict=True)
    ]
    multipliers = np.zeros((len(levels[0].area), len(price)))
    previous = np.full_like(multipliers, np.inf)
    for _ in range(steps):
        sums, slopes = moments(multipliers)
        if np.all(np.abs(sums - previous) <= tolerance + 1e-5 * tolerance * np.abs(sums)):
            break
        previous = sums
        # Float32 slopes can be slightly indefinite, by an amount that grows with the sums.
        noise = 30 * np.finfo(slopes.dtype).eps * (np.abs(sums) + np.einsum("zkk->zk", slopes))
        systems = [search.system(sums, noise) for search in searches]
        for search, step in zip(searches, _newton_step(slopes, levels, systems), strict=True):
            search.advance(step)
            multipliers[:, search.columns] = search.multipliers[search.level.area]
    return multipliers


class _Search:
    """The multipliers of one geography, and how boldly each of its areas may step."""

    def __init__(self, level: Level, columns: slice, price: np.ndarray) -> None:
        self.level, self.columns, self.price = level, columns, price[columns]
        self.multipliers = np.zeros(level.target.shape)
        self.step = self.gradient = np.zeros(level.target.shape)
        self.damping = np.full((len(level.target), 1), DAMPING)

    def system(self, sums: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient, and what the price and the damping add to the Hessian's diagonal."""
        miss = self.level.target - sum_by(self.level.area, sums[:, self.columns])
        softness = (np.abs(miss) + SLACK) / self.price
        gradient = miss - self.multipliers * softness
        before = (self.gradient * self.step).sum(axis=1, keepdims=True)
        after = (gradient * self.step).sum(axis=1, keepdims=True)
        overshot = after < -0.5 * np.abs(before)
        self.damping = np.where(overshot, self.damping * 3, np.maximum(self.damping / 1.5, DAMPING))
        self.gradient = gradient
        # Damping by the gradient bounds a far step and vanishes near the solution.
        damping = self.damping * np.abs(gradient) + sum_by(self.level.area, noise[:, self.columns])
        return gradient, softness + damping

    def advance(self, step: np.ndarray) -> None:
        self.step = step
        self.multipliers += step


def sum_by(area: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sums over runs of equal `area`."""
    return np.add.reduceat(values, _starts(area), axis=0)


def _starts(area: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(area, prepend=-1))


def _newton_step(
    slopes: np.ndarray, levels: Sequence[Level], systems: Sequence[tuple[np.ndarray, np.ndarray]]
) -> list[np.ndarray]:
    """Each geography's step: eliminate from the finest up, then substitute back down."""
    zones = np.arange(len(slopes))
    pull = np.zeros(slopes.shape[:2])
    responses = []
    for level, (gradient, diagonal) in zip(levels[::-1], systems[::-1], strict=True):
        if len(slopes) > len(gradient):
            area = level.area[zones]
            zones, slopes, pull = zones[_starts(area)], sum_by(area, slopes), sum_by(area, pull)
        response, slopes, pull = _eliminate(slopes, pull, gradient, diagonal)
        responses.append((zones, response))
    steps: list[np.ndarray] = []
    for zones, response in responses[::-1]:
        above = [step[level.area[zones]] for step, level in zip(steps, levels, strict=False)]
        known = np.concatenate([*above, -np.ones((len(zones), 1))], axis=1)
        steps.append(-np.einsum("akj,aj->ak", response, known))
    return steps


def _eliminate(
    slopes: np.ndarray, pull: np.ndarray, gradient: np.ndarray, diagonal: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve each area's own controls, the last ones, in terms of those above (Schur complement)."""
    own = gradient.shape[1]
    above = slopes.shape[1] - own
    coupling = slopes[:, above:, :above]
    response = np.concatenate([coupling, (gradient + pull[:, above:])[..., None]], axis=2)
    for start in range(0, len(slopes), SYSTEMS_AT_ONCE):
        part = slice(start, start + SYSTEMS_AT_ONCE)
        hessian = slopes[part, above:, above:] + diagonal[part, :, None] * np.eye(own)
        response[part] = np.linalg.solve(hessian, response[part])
    absorbed = coupling.transpose(0, 2, 1) @ response
    remaining = slopes[:, :above, :above] - absorbed[..., :-1]
    return response, remaining, pull[:, :above] - absorbed[..., -1]
