"""Which household of the pool goes to which zone."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.population.notes import Notes
from jaxgen.population.totals import balancing, rounding, scaling
from jaxgen.population.totals.balancing import Signatures, Zones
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
    unit = scaling.units(incidence[:, fitted])
    scaled = (incidence[:, fitted] / unit).astype(np.float32)
    importance = np.array([problem.controls[k].importance for k in fitted])
    finest = problem.geography.names[-1]
    zones = Zones(
        counts, problem.seed_area, scaling.levels(problem, fitted, unit, finest), importance
    )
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
