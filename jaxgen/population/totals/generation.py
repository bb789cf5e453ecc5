"""A pool of new households, drawn from a model of the seed's columns that the run uses."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.population.households.roles import find_person_ids
from jaxgen.population.ids import joined
from jaxgen.population.notes import Notes
from jaxgen.population.roster import TABLES, Roster, member_numbers
from jaxgen.population.totals import plausibility
from jaxgen.population.totals.controls import Control
from jaxgen.population.totals.pool import Pool
from jaxgen.population.totals.problem import Problem
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.names import find_columns, folded
from jaxgen.tables.reading import Reading

_log = logging.getLogger(__name__)

MIN_POOL, MAX_POOL = 1 << 15, 1 << 18
MAX_CHOSEN_POOL = 5_000_000
KEY, WEIGHT, AREA, SIZE = "(household)", "(weight)", "(seed area)", "(members)"


class Generation(NamedTuple):
    """The user's choices for the generative model."""

    seed: int
    config: Mapping[str, Any] | None
    categorical: Sequence[str]
    pool: int | None  # households to draw
    reading: Reading

    @property
    def fit_options(self) -> dict[str, Any]:
        # The seed is read already, but its dates are still text.
        return {"seed": self.seed, "config": self.config, "date_order": self.reading.date_order}


class _Roles(NamedTuple):
    """What becomes of each column of one table that controls or outputs use."""

    modelled: list[str]
    weights: list[str]  # 1 in a generated household
    areas: list[str]  # the seed geography
    counters: list[str]  # number the members of a household
    ids: list[str]  # numbered anew


def generated_pool(
    problem: Problem, outputs: Mapping[str, list[str]], how: Generation, notes: Notes
) -> tuple[Pool, dict[str, list[str]]]:
    """The pool, and for each table the id columns that the output must number anew."""
    seed = problem.seed.roster
    known = [*seed.households.columns, *seed.persons.columns]
    for name in set(how.categorical) - set(known):
        raise unknown("column", name, known)
    roles = {table: _roles(problem, table, outputs[table], how) for table in TABLES}
    ids = {table: [name for name in roles[table].ids if name in outputs[table]] for table in TABLES}
    notes.add(
        "Ids are not modelled, so these are numbered anew", [*ids["households"], *ids["persons"]]
    )
    count = _pool_size(problem, how.pool)
    _log.info("Learning from %s seed households.", f"{len(seed.sizes):,}")
    pool = _draw(problem.seed, roles, count, how)
    pool = _completed(pool, roles, problem)
    total = problem.controls[problem.total]
    if not len(counted := np.flatnonzero(total.count(pool.roster.households) == 1)):
        raise InputError(
            f"Control {total.name!r} counts no generated household. Their weight is 1: "
            "correct its expression, or use --model clone."
        )
    pool = pool.take(counted)
    return pool.take(plausibility.plausible(pool.roster, seed, problem.controls)), ids


def _pool_size(problem: Problem, chosen: int | None) -> int:
    if chosen is None:
        # Twice the population, up to where the model's own error outweighs that of the draw.
        population = np.clip(2 * problem.demand.sum(), MIN_POOL, MAX_POOL // 2)
        wanted = max(population, 2 * len(problem.seed.weight))
        return min(1 << int(np.ceil(np.log2(wanted))), MAX_POOL)
    if not isinstance(chosen, int | np.integer) or not 100 <= chosen <= MAX_CHOSEN_POOL:
        raise InputError(f"The pool must be 100 to {MAX_CHOSEN_POOL:,} households, not {chosen!r}.")
    return int(chosen)


def _used(rows: pd.DataFrame, table: str, controls: Sequence[Control]) -> list[str]:
    return find_columns(
        rows, [n for c in controls if c.table == table for n in c.expression.columns]
    )


def _roles(problem: Problem, table: str, outputs: list[str], how: Generation) -> _Roles:
    seed, names = problem.seed.roster, problem.names
    rows = getattr(seed, table)
    counted = _used(rows, table, problem.controls)
    roles = _Roles([], [], [], [], [])
    for name in [name for name in rows if name in (*counted, *outputs)]:
        if name == names.weight or (table == "persons" and _is_weight(rows[name], problem.seed)):
            roles.weights.append(name)
        elif folded(name) == folded(names.seed_geography):
            roles.areas.append(name)
        elif table == "persons" and _is_counter(rows[name], seed):
            roles.counters.append(name)
        elif name == names.household_id or _is_id(rows[name], table, seed, how):
            if name in counted and rows[name].dtype.kind not in "iuf":
                raise InputError(
                    f"A control reads {name!r}, which looks like an id and so is not modelled. "
                    "Name it in --categorical, or use --model clone."
                )
            roles.ids.append(name)
        else:
            roles.modelled.append(name)
    return roles


def _is_weight(column: pd.Series, seed: Pool) -> bool:
    varied = np.ptp(seed.weight) > 0
    return bool(varied and _equal(column, seed.weight[seed.roster.owner]))


def _is_counter(column: pd.Series, seed: Roster) -> bool:
    """Whether the column runs 1, 2, 3 through every household, in any order."""
    if column.dtype.kind not in "iu" or column.isna().any():
        return False
    rising = np.lexsort([column.to_numpy(int), seed.owner])
    return _equal(column.iloc[rising], member_numbers(seed.sizes))


def _is_id(column: pd.Series, table: str, seed: Roster, how: Generation) -> bool:
    if column.name in how.categorical:
        return False
    if table == "persons":
        members = Roster(pd.DataFrame(), column.to_frame(), seed.sizes[seed.sizes > 0])
        if find_person_ids(members):
            return True
    return infer_columns(column.to_frame(), how.reading)[0].kind == "identifier"


def _equal(column: pd.Series, values: np.ndarray) -> bool:
    numeric = column.dtype.kind in "iuf"
    return numeric and np.array_equal(column.to_numpy(np.float64, na_value=np.nan), values)


def _draw(seed: Pool, roles: Mapping[str, _Roles], count: int, how: Generation) -> Pool:
    """Fit a model to the seed and draw `count` households, with their modelled columns."""
    # Each area counts by its number of seed households, so that all get their share of the pool.
    weight = seed.weight / pd.Series(seed.weight).groupby(seed.area).transform("mean").to_numpy()
    households = seed.roster.households[roles["households"].modelled].assign(**{WEIGHT: weight})
    if np.ptp(seed.area) or not roles["households"].modelled:
        households[AREA] = pd.Categorical(seed.area)
    if roles["persons"].modelled:
        drawn = _draw_with_members(households, seed.roster, roles["persons"], count, how)
    else:
        drawn = _draw_without_members(households, seed.roster.sizes, count, how)
    homes = drawn.households
    area = homes[AREA].to_numpy(int) if AREA in homes else np.full(count, seed.area[0])
    return Pool(drawn, np.ones(count), area)


def _draw_without_members(
    households: pd.DataFrame, sizes: np.ndarray, count: int, how: Generation
) -> Roster:
    """Where nothing about persons is modelled but how many there are."""
    # Imported here, since flax and optax load slowly and cloning needs neither.
    from jaxgen.fitting.fits import fit_table

    size = next((name for name in households if _equal(households[name], sizes)), SIZE)
    if size == SIZE and sizes.any():
        households = households.assign(**{SIZE: sizes})
    categorical = [name for name in how.categorical if name in households]
    model = fit_table(households, weight=WEIGHT, categorical=categorical, **how.fit_options)
    drawn = model.sample(count, seed=how.seed)
    members = drawn[size].to_numpy(int) if size in drawn else np.zeros(count, int)
    persons = pd.DataFrame(index=pd.RangeIndex(members.sum()))
    return Roster(drawn, persons, members)


def _draw_with_members(
    households: pd.DataFrame, seed: Roster, roles: _Roles, count: int, how: Generation
) -> Roster:
    from jaxgen.population.households.fitting import fit_households

    persons = seed.persons[roles.modelled + roles.counters[:1]]
    apart = {name: f"{name} (person)" for name in persons if name in households}
    persons = persons.rename(columns=apart).assign(**{KEY: seed.owner})
    categorical = [*how.categorical, *(apart[name] for name in how.categorical if name in apart)]
    model = fit_households(
        persons,
        household=KEY,
        households=households.assign(**{KEY: np.arange(len(households))}),
        weight=WEIGHT,
        categorical=[name for name in categorical if name in households or name in persons],
        **how.fit_options,
    )
    homes, members = model.sample_tables(count, seed=how.seed)
    members = members.drop(columns=[name for name in members if name in homes and name != KEY])
    members = members.rename(columns={new: old for old, new in apart.items()})
    members = members.sort_values([KEY, *roles.counters[:1]], kind="stable")
    return joined(homes, members, KEY)[0]


def _completed(pool: Pool, roles: Mapping[str, _Roles], problem: Problem) -> Pool:
    """With the columns that are not modelled."""
    roster, tables = pool.roster, {}
    for table, area in zip(TABLES, (pool.area, pool.area[roster.owner]), strict=True):
        role = roles[table]
        added: dict[str, Any] = dict.fromkeys(role.weights, 1)
        added |= {name: 1 + np.arange(len(area)) for name in role.ids}
        added |= {name: member_numbers(roster.sizes) for name in role.counters}
        if level := problem.names.seed_geography:
            added |= {name: problem.geography.ids[level][area].array for name in role.areas}
        tables[table] = getattr(roster, table)[role.modelled].assign(**added)
    return pool._replace(roster=roster._replace(**tables))
