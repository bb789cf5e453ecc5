"""New weights for the seed's households, within the bounds that the settings give."""

import numpy as np

from jaxgen.errors import InputError
from jaxgen.population.totals import balancing, scaling
from jaxgen.population.totals.balancing import Zones
from jaxgen.population.totals.folder import Folder
from jaxgen.population.totals.problem import Problem


def reweight(problem: Problem, folder: Folder) -> tuple[np.ndarray, np.ndarray, str]:
    """New weights for the seed; the controls' sums in each seed area; and the seed geography."""
    level = problem.names.seed_geography
    if level is None:
        raise InputError("Weights are balanced within seed areas. Set seed_geography.")
    seed, demand = problem.seed, problem.demand
    fitted = [k for k in problem.fitted() if problem.incidence[:, k].any()]
    columns = [*fitted, problem.total]
    unit = scaling.units(problem.incidence[:, columns])
    importance = np.array([problem.controls[k].importance for k in fitted])
    ratio = demand[seed.area] / np.bincount(seed.area, seed.weight)[seed.area]
    lower, upper = _bounds(seed.weight, ratio, folder)
    order = np.argsort(seed.area, kind="stable")
    areas = Zones(
        demand, seed.area[order], scaling.levels(problem, columns, unit, level), importance
    )
    start = np.clip(seed.weight * ratio, lower, upper)
    scaled = problem.incidence[order][:, columns] / unit
    weights = np.zeros(len(order))
    weights[order] = balancing.balance_weights(
        scaled, start[order], lower[order], upper[order], areas
    )
    sums = [np.bincount(seed.area, weights * column, len(demand)) for column in problem.incidence.T]
    return weights, np.stack(sums, axis=1), level


def _bounds(weight: np.ndarray, ratio: np.ndarray, folder: Folder) -> tuple[np.ndarray, np.ndarray]:
    """As in PopulationSim, expansion factors apply to weights scaled to the household total."""

    def number(name: str, default: float) -> float:
        plural = folder.setting(f"{name}s", (int, float))  # as PopulationSim's example spells it
        return float(folder.setting(name, (int, float), plural) or default)

    least, most = number("min_expansion_factor", 0), number("max_expansion_factor", np.inf)
    floor, ceiling = number("absolute_lower_bound", 0), number("absolute_upper_bound", np.inf)
    if not (0 <= least <= most and 0 <= floor <= ceiling):
        raise InputError("Each lower bound on the weights must lie between 0 and its upper bound.")
    hard = folder.setting("USE_HARD_CONSTRAINTS", bool, False)
    lower = weight * least * (np.maximum(ratio, 1) if hard else ratio)
    upper = weight * most * np.maximum(np.minimum(ratio, 1) if hard else ratio, 1e-300)
    lower, upper = (np.clip(bound, floor, ceiling) * (ratio > 0) for bound in (lower, upper))
    return np.minimum(lower, upper), upper
