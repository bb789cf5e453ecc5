"""What a sequence remembers of its past, and the conditions that a model sees it through.

For each target these are its lags and two running means, which carry slow changes of level that a
few lags cannot. Where a path is too young to have a lag, the quicker mean stands in for it, and one
more condition says how much past there is. Values here are standardised, or category codes.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from scipy import signal

from jaxgen.layout import Array
from jaxgen.tables.columns import Column
from jaxgen.tables.fields import Levels, Scaled
from jaxgen.tables.schema import Feature
from jaxgen.tables.storage import Storage

AGE = "past_steps"
_LEAST_TOTAL = 1e-6


class State(NamedTuple):
    """The past of some paths. Arrays are [paths, ..., targets], with NaN for an unknown value."""

    recent: Array  # the latest first, back to the largest lag
    sums: Array  # for each half-life: the known values, each weighed by its age
    totals: Array  # those weights
    steps: Array  # [paths]


class Memory(NamedTuple):
    lags: tuple[int, ...]
    half_lives: tuple[int, ...]  # of the running means, in steps
    numeric: tuple[bool, ...]  # for each target; a category has lags but no means
    centres: tuple[float, ...]
    scales: tuple[float, ...]

    @property
    def reach(self) -> int:
        """The age from which a path counts as grown."""
        return max(self.lags[-1], 2 * self.half_lives[-1])

    @property
    def owners(self) -> list[tuple[int, str]]:
        """The target and the suffix of each condition, but for the age, which comes last."""
        suffixes = [f"lag{lag}" for lag in self.lags], [f"mean{h}" for h in self.half_lives]
        return [
            (target, suffix)
            for target, numeric in enumerate(self.numeric)
            for suffix in suffixes[0] + suffixes[1] * numeric
        ]

    def standardise(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers - self.centres) / self.scales

    def in_units(self, conditions: np.ndarray) -> np.ndarray:
        """Conditions [..., fields] as the numbers of `columns`."""
        owners = [target for target, _ in self.owners]
        centres, scales = (np.take(own, owners) for own in (self.centres, self.scales))
        return conditions * np.r_[scales, 1.0] + np.r_[centres, 0.0]

    def columns(self, targets: list[Column]) -> list[tuple[Column, Feature]]:
        def real(name: Hashable, centre: float, scale: float) -> tuple[Column, Feature]:
            column = Column(name, "real", storage=Storage("float64"))
            return column, Feature(name, Scaled(centre, scale, missing=True))

        found = []
        for index, suffix in self.owners:
            target = targets[index]
            name = f"{target.name}_{suffix}"
            if self.numeric[index]:
                found.append(real(name, self.centres[index], self.scales[index]))
            else:
                levels = Levels(np.arange(len(target.labels), dtype=float), False, missing=True)
                column = Column(name, "category", target.labels, storage=target.storage)
                found.append((column, Feature(name, levels)))
        return [*found, real(AGE, 0.0, 1.0)]

    def blank(self, paths: int) -> State:
        means = np.zeros((paths, len(self.half_lives), len(self.numeric)))
        recent = np.full((paths, self.lags[-1], len(self.numeric)), np.nan)
        return State(recent, means, means.copy(), np.zeros(paths))

    def after(self, values: np.ndarray) -> State:
        """The state of one path that has had these values [steps, targets]."""
        latest, state = values[::-1], self.blank(1)
        state.recent[0, : len(values)] = latest[: self.lags[-1]]
        weights = self._decays[:, None] ** np.arange(len(values))
        state.sums[0], state.totals[0] = (
            weights @ np.nan_to_num(latest),
            weights @ ~np.isnan(latest),
        )
        return state._replace(steps=state.steps + len(values))

    def advance(self, state: State, values: Array, xp: Any = np) -> State:
        """The state after the next values [paths, targets]; `xp` is NumPy or jax.numpy."""
        decays, values = self._decays[:, None], values[:, None]
        return State(
            xp.concatenate([values, state.recent[:, :-1]], axis=1),
            decays * state.sums + values,
            decays * state.totals + 1,
            state.steps + 1,
        )

    def conditions(self, state: State, xp: Any = np) -> Array:
        """[paths, fields], in the order of `columns`."""
        lagged = state.recent[:, np.array(self.lags) - 1]
        return self._conditions(lagged, state.sums, state.totals, state.steps, xp)

    def of_rows(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The conditions of consecutive rows, each of which sees only `steps` rows before it."""
        rows, decays = np.arange(len(values)), self._decays
        lags = np.array(self.lags)
        earlier = values[np.maximum(rows[:, None] - lags, 0)]
        lagged = np.where((lags <= steps[:, None])[..., None], earlier, np.nan)

        def remembered(terms: np.ndarray) -> np.ndarray:
            before = np.stack([signal.lfilter([0, 1], [1, -d], terms, axis=0) for d in decays], 1)
            return before - (decays ** steps[:, None])[..., None] * before[rows - steps]

        sums, totals = remembered(np.nan_to_num(values)), remembered(1.0 * ~np.isnan(values))
        return self._conditions(lagged, sums, totals, steps, np)

    def _conditions(
        self, lagged: Array, sums: Array, totals: Array, steps: Array, xp: Any
    ) -> Array:
        means = xp.where(totals > _LEAST_TOTAL, sums / xp.maximum(totals, _LEAST_TOTAL), np.nan)
        filled = xp.where(xp.isnan(lagged), means[:, :1], lagged)
        parts = [
            part[..., target]
            for target, numeric in enumerate(self.numeric)
            for part in ((filled, means) if numeric else (lagged,))
        ]
        age = xp.log1p(xp.minimum(steps, self.reach)) / np.log1p(self.reach)
        return xp.concatenate([*parts, 2 * age[:, None] - 2], axis=1)

    @property
    def _decays(self) -> np.ndarray:
        return 0.5 ** (1 / np.array(self.half_lives))
