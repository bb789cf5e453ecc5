"""How quickly a model should forget: the half-life that best forecasts its own errors.

A model that follows time through its conditions leaves errors with no drift in them, and then rows
weigh the same. Forecasting errors takes no refit, so it is tried from many points in time.
"""

import numpy as np

from jaxgen.fitted.input_model import InputModel
from jaxgen.layout import effective_rows
from jaxgen.simulation.calibration import pit_by_target
from jaxgen.tables.given import Given

HALF_LIVES = (np.inf, 1 / 3, 1 / 6, 1 / 12, 1 / 24)  # as shares of the time span
LEAST_GAIN = 0.02  # of the errors' variance; a smaller one does not make up for the rows given up
_BLOCKS = 50
_HORIZON = 10  # in blocks
_COMMONEST = 8  # categories whose shares are watched
_DRAWS = 16
_LEAST_WEIGHT = 0.002


def weights_by_age(ages: np.ndarray, half_life: float) -> np.ndarray:
    """Never quite 0, so that what occurs only in old rows is still learned."""
    return np.maximum(0.5 ** (ages / half_life), _LEAST_WEIGHT)


def errors(model: InputModel, rows: Given, seed: int) -> np.ndarray:
    """[rows, kinds]: errors in level, spread or shares, whose means are 0 if the model is right."""
    found = []
    categories = [c.name for c in model.schema.target_columns if c.kind == "category"]
    if len(categories) < len(model.schema.targets):
        for pit in pit_by_target(model, rows, seed).values():
            found += [pit - 0.5, np.abs(pit - 0.5) - 0.25]
    if categories:
        drawn = model.draw_numbers(model.encode_conditions(rows), _DRAWS, seed)
        for name in categories:
            observed = rows.numbers[name]
            codes, counts = np.unique(observed, return_counts=True)
            for code in codes[np.argsort(-counts)[:_COMMONEST]]:
                found.append((observed == code) - np.mean(drawn[name] == code, axis=1))
    return np.column_stack(found)


def half_life(errors: np.ndarray, ages: np.ndarray, weights: np.ndarray, shortest: float) -> float:
    """The longest of the `HALF_LIVES` that forecasts later errors about as well as any.

    Rows come oldest first, at least one for each block. Ages are shares of the time span.
    """
    starts = np.linspace(0, len(ages), _BLOCKS, endpoint=False).astype(int)
    totals = np.add.reduceat(weights, starts)
    spread = np.sqrt(np.average(errors**2, axis=0, weights=weights)) + 1e-9
    means = np.add.reduceat(weights[:, None] * errors / spread, starts) / totals[:, None]
    block_ages = np.add.reduceat(weights * ages, starts) / totals

    def loss(own: float, origin: int) -> np.ndarray:
        past = totals[:origin] * weights_by_age(block_ages[:origin] - block_ages[origin - 1], own)
        ahead = slice(origin, origin + _HORIZON)
        missed = means[ahead] - np.average(means[:origin], axis=0, weights=past)
        return np.average(missed**2, axis=0, weights=totals[ahead])

    tried = [own for own in HALF_LIVES if own >= shortest]
    origins = range(_BLOCKS // 2, _BLOCKS)
    losses = np.array([np.mean([loss(own, origin) for origin in origins], 0) for own in tried])
    # Each kind of error gives chance another try, so the one that drifts most must do so clearly.
    gains = losses[0] - losses
    gains = gains[:, gains.max(axis=0).argmax()]
    if gains.max() < LEAST_GAIN + 15 / effective_rows(weights):
        return np.inf
    return tried[int(np.argmax(gains >= gains.max() - LEAST_GAIN / 2))]
