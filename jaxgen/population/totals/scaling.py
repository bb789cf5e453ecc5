"""Controls as balancing takes them: in units of like size, and grouped by geography."""

import numpy as np

from jaxgen.population.totals.multipliers import Level
from jaxgen.population.totals.problem import Problem


def units(incidence: np.ndarray) -> np.ndarray:
    """1 for counts; for sums of amounts such as income, a typical household's amount."""
    typical = np.abs(incidence).sum(axis=0) / np.count_nonzero(incidence, axis=0)
    return np.where((typical > 8) | (typical < 0.25), typical, 1.0)


def levels(problem: Problem, fitted: list[int], unit: np.ndarray, finest: str) -> list[Level]:
    """The targets by geography. Those of geographies below `finest` are summed up to it."""
    geography = problem.geography
    columns: dict[str, list[np.ndarray]] = {}
    for position, scale in zip(fitted, unit, strict=True):
        own = problem.controls[position].geography
        level = geography.coarser(own, finest)
        target = geography.summed(problem.targets[position], own, level)
        columns.setdefault(level, []).append(target / scale)
    return [
        Level(geography.parent(finest, level), np.stack(targets, axis=1))
        for level, targets in columns.items()
    ]
