"""Where observed values fall in a model's distributions: the probability integral transform."""

from collections.abc import Hashable

import numpy as np

from jaxgen.fitted.base import checked_count
from jaxgen.fitted.input_model import InputModel
from jaxgen.tables.fields import Scaled
from jaxgen.tables.files import Source
from jaxgen.tables.given import Given
from jaxgen.tables.schema import Feature


def randomised_pit(model: InputModel, rows: Source, seed: int = 0) -> np.ndarray:
    """A number for each row that is uniform on (0, 1) if the model is right.

    It is the model's CDF at the row's target, spread evenly over the jump where values tie
    (counts, point masses). Several targets get a column each; a missing one gives NaN.
    """
    found = pit_by_target(model, model.read_rows(rows, with_targets=True, unseen="missing"), seed)
    result = np.column_stack(list(found.values()))
    return result if len(model.schema.targets) > 1 else result[:, 0]


def pit_by_target(model: InputModel, rows: Given, seed: int) -> dict[Hashable, np.ndarray]:
    """`randomised_pit` of rows that have been read, for each target that has an order."""
    rng = np.random.default_rng(checked_count("seed", seed))
    conditions = model.encode_conditions(rows)
    before = {
        feature.column: just_below(feature, column.step, rows.numbers[feature.column])
        for feature, column in zip(model.schema.targets, model.schema.target_columns, strict=True)
    }
    starts, ends = (model.cdf_numbers(conditions, bounds) for bounds in (before, rows.numbers))
    return {
        name: start + rng.random(len(start)) * (ends[name] - start)
        for name, start in starts.items()
    }


def just_below(target: Feature, step: float, numbers: np.ndarray) -> np.ndarray:
    """Bounds that leave out each number itself, even when a model sees them in 32 bits."""
    if isinstance(target.field, Scaled):
        gap = 4e-6 * (np.abs(numbers - target.field.centre) + target.field.scale)
        return numbers - np.maximum(step, gap)
    return numbers - step if step else np.nextafter(numbers, -np.inf)
