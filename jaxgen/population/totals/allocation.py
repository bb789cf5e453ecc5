"""Which household of the pool goes to which zone, or what weight it gets."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.population.notes import Notes
from jaxgen.population.totals import balancing, rounding
from jaxgen.population.totals.balancing import Signatures, Zones
from jaxgen.population.totals.folder import Folder
from jaxgen.population.totals.multipliers import Level
from jaxgen.population.totals.pool import Pool
from jaxgen.population.totals.problem import Problem


class Allocation(NamedTuple):
    chosen: np.ndarray  # [synthetic households] row of the pool, zone after zone
    counts: np.ndarray  # [zones] number of households


def allocate(
    problem: Problem, pool: Pool, incidence: np.ndarray, rng: np.random.Generator, notes: Notes
) -> Allocation:
    """Whole households for every zone; `incidence` is that of the pool."""
    counts = _whole_totals(problem, notes)
    if not counts.any():
        return Allocation(np.zeros(0, np.int32), counts)
    fitted = [k for k in problem.fitted() if incidence[:, k].any()]
    unit = _units(incidence[:, fitted])
    scaled = (incidence[:, fitted] / unit).astype(np.float32)
    importance = np.array([problem.controls[k].importance for k in fitted])
    finest = problem.geography.names[-1]
    zones = Zones(counts, problem.seed_area, _levels(problem, fitted, unit, finest), importance)
    signatures, members = _signatures(scaled, pool.weight, _suppliers(problem, pool))
    balanced = balancing.balance_zones(signatures, zones)
    placed = rounding.whole_households(signatures, zones, balanced, rng)
    return Allocation(_draw_members(placed, members, pool.weight, rng), counts)


def _whole_totals(problem: Problem, notes: Notes) -> np.ndarray:
    """Fractional totals are rounded so that their running sum stays right."""
    target = problem.targets[problem.total]
    name, finest = problem.controls[problem.total].name, problem.geography.names[-1]
    fractional = problem.geography.ids[finest][target != np.round(target)]
    notes.add(f"Rounded {name} to whole households in {finest}", fractional)
    carried = np.diff(np.floor(np.cumsum(target % 1) + 0.5), prepend=0)
    return (np.floor(target) + carried).astype(np.int64)


def _units(incidence: np.ndarray) -> np.ndarray:
    """1 for counts; for sums of amounts such as income, a typical household's amount."""
    typical = np.abs(incidence).sum(axis=0) / np.count_nonzero(incidence, axis=0)
    return np.where((typical > 8) | (typical < 0.25), typical, 1.0)


def _levels(problem: Problem, fitted: list[int], unit: np.ndarray, finest: str) -> list[Level]:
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


def _suppliers(problem: Problem, pool: Pool) -> list[np.ndarray]:
    """For each seed area, the pool's rows that may fill it: its own, or all if it has none."""
    order = np.argsort(pool.area, kind="stable")
    own = np.split(order, np.searchsorted(pool.area[order], np.arange(1, len(problem.demand))))
    return [
        rows if len(rows) or not demand else order
        for rows, demand in zip(own, problem.demand, strict=True)
    ]


def _signatures(
    incidence: np.ndarray, weight: np.ndarray, suppliers: list[np.ndarray]
) -> tuple[Signatures, list[np.ndarray]]:
    """The signatures of each seed area, and the pool's rows that have each."""
    # Rounding in this order keeps the leading sums, and the first stands for household size.
    table = pd.DataFrame(incidence, copy=False).assign(size=incidence.sum(axis=1))
    codes = table.groupby(list(table.columns[::-1]), sort=True).ngroup().to_numpy()
    members: list[np.ndarray] = []
    bounds = [0]
    for rows in suppliers:
        rows = rows[np.argsort(codes[rows], kind="stable")]
        members += np.split(rows, np.flatnonzero(np.diff(codes[rows], prepend=-1)))[1:]
        bounds.append(len(members))
    prior = np.array([weight[rows].sum() for rows in members])
    log_prior = np.log(np.maximum(prior / prior.max(), 1e-20)).astype(np.float32)
    firsts = [rows[0] for rows in members]
    return Signatures(incidence[firsts], log_prior, np.array(bounds)), members


def _draw_members(
    placed: np.ndarray, members: list[np.ndarray], weight: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each placed signature a household that has it, each used in proportion to its weight."""
    order = np.argsort(placed, kind="stable")
    ends = np.cumsum(np.bincount(placed, minlength=len(members)))
    chosen = np.zeros(len(placed), np.int32)
    for rows, slots in zip(members, np.split(order, ends[:-1]), strict=True):
        if len(rows) == 1:
            chosen[slots] = rows[0]
        elif len(slots):
            chosen[slots] = rows[rounding.systematic(weight[rows], len(slots), rng)]
    return chosen


def recount(allocation: Allocation, incidence: np.ndarray) -> np.ndarray:
    """The controls' sums [zones, controls] over the very households that are written."""
    inhabited = np.flatnonzero(allocation.counts)
    starts = (np.cumsum(allocation.counts) - allocation.counts)[inhabited]
    sums = np.zeros((len(allocation.counts), incidence.shape[1]))
    for total, column in zip(sums.T, incidence.T, strict=True):
        total[inhabited] = np.add.reduceat(column[allocation.chosen], starts)
    return sums


def reweight(problem: Problem, folder: Folder) -> tuple[np.ndarray, np.ndarray, str]:
    """New weights for the seed; the controls' sums in each seed area; and the seed geography."""
    level = problem.names.seed_geography
    if level is None:
        raise InputError("Weights are balanced within seed areas. Set seed_geography.")
    seed, demand = problem.seed, problem.demand
    fitted = [k for k in problem.fitted() if problem.incidence[:, k].any()]
    columns = [*fitted, problem.total]
    unit = _units(problem.incidence[:, columns])
    importance = np.array([problem.controls[k].importance for k in fitted])
    ratio = demand[seed.area] / np.bincount(seed.area, seed.weight)[seed.area]
    lower, upper = _bounds(seed.weight, ratio, folder)
    order = np.argsort(seed.area, kind="stable")
    areas = Zones(demand, seed.area[order], _levels(problem, columns, unit, level), importance)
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
