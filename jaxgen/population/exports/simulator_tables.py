"""ActivitySim's households and persons tables, and Starsim's people and household edges."""

import functools
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.population.exports.residents import (
    Residents,
    first_named,
    require_complete,
    standard_persons,
)
from jaxgen.population.roster import member_numbers
from jaxgen.tables.writing import write_table

_log = logging.getLogger(__name__)

MAX_MEMBERS = 1000  # every pair of members is an edge
EDGES_AT_ONCE = 1_000_000
# What ActivitySim's example model, prototype_mtc, reads besides the columns that are made here.
_EXAMPLE_MODEL = {
    "households": ("income", "HHT", "auto_ownership", "num_workers"),
    "persons": ("age", "sex", "pemploy", "pstudent", "ptype"),
}


def activitysim_writers(residents: Residents) -> dict[str, Callable[[Path], Any]]:
    if (empty := residents.sizes == 0).any():
        raise InputError(
            f"ActivitySim needs a person in every household, but {residents.ids[empty].iloc[0]} "
            "has none. Drop such households, or add their persons."
        )
    households, ids = residents.households, residents.ids.array
    if ids.dtype.kind not in "iu":
        _log.warning("ActivitySim's ids are integers; the old ones are in source_household_id.")
        households, ids = households.assign(source_household_id=ids), 1 + np.arange(len(ids))
    persons = standard_persons(residents.persons, female=2, male=1)
    zone = _home_zone(residents)
    tables = {
        "households": _led_by(
            households.drop(columns=zone),  # ActivitySim's examples would rename a TAZ as well
            household_id=ids,
            home_zone_id=_zone_numbers(households[zone]),
            hhsize=residents.sizes,
        ),
        "persons": _led_by(
            persons,
            person_id=1 + np.arange(len(persons)),
            household_id=np.repeat(np.asarray(ids), residents.sizes),
            PNUM=member_numbers(residents.sizes),
        ),
    }
    for name, table in tables.items():
        if lacking := [column for column in _EXAMPLE_MODEL[name] if column not in table]:
            _log.warning(
                "ActivitySim's example model also reads %s of the %s; --map can supply them.",
                ", ".join(lacking),
                name,
            )
    return {f"{name}.csv": functools.partial(write_table, table) for name, table in tables.items()}


def _led_by(frame: pd.DataFrame, **columns: Any) -> pd.DataFrame:
    """With these columns first. One of the same name but with other values is kept aside."""
    rest = frame.reset_index(drop=True)
    leading = pd.DataFrame(columns)
    for name in [name for name in columns if name in rest]:
        if rest[name].notna().all() and (rest[name] == leading[name]).all():
            rest = rest.drop(columns=name)
        else:
            _log.warning("ActivitySim's %s is made anew; the old one is in source_%s.", name, name)
            rest = rest.rename(columns={name: f"source_{name}"})
    return pd.concat([leading, rest], axis=1)


def _home_zone(residents: Residents) -> str:
    households = residents.households
    name = first_named(households, ["home_zone_id"]) or residents.zone
    if name not in households:
        name = first_named(households, ["maz", "taz", "zone_id", "zone"])
    if name is None:
        raise InputError("ActivitySim needs a home zone. Use --map to rename one to home_zone_id.")
    if name != "home_zone_id":
        _log.info("Taking the households' %s as home_zone_id.", name)
    return name


def _zone_numbers(column: pd.Series) -> np.ndarray:
    zones = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (wrong := zones % 1 != 0).any():
        raise InputError(
            f"ActivitySim's zones are integers, unlike {column.name} '{column[wrong].iloc[0]}'. "
            "Recode it with --map, or join a column home_zone_id with --zones."
        )
    return zones.astype(np.int64)


def starsim_writers(residents: Residents) -> dict[str, Callable[[Path], Any]]:
    persons = standard_persons(residents.persons, female=True, male=False)
    require_complete(persons, ["age", "sex"], "Starsim")
    if residents.sizes.max(initial=0) > MAX_MEMBERS:
        raise InputError(
            f"Household {residents.ids.iloc[residents.sizes.argmax()]} has "
            f"{residents.sizes.max():,} members; the limit is {MAX_MEMBERS:,}. Split it."
        )
    people = pd.DataFrame(
        {
            "uid": np.arange(len(persons)),
            "age": persons["age"].array,
            "female": persons["sex"].array,
            "household_id": residents.ids.array.repeat(residents.sizes),
        }
    )
    others = persons.drop(columns=["sex", *people.columns], errors="ignore").reset_index(drop=True)
    return {
        "people.csv": functools.partial(write_table, pd.concat([people, others], axis=1)),
        "household_edges.csv": functools.partial(write_table, _edges(residents.sizes)),
    }


def _edges(sizes: np.ndarray) -> Iterator[pd.DataFrame]:
    """Each pair of members once: every person with each later member of the household."""
    later = np.repeat(sizes, sizes) - member_numbers(sizes)
    cuts = np.searchsorted(np.cumsum(later), np.arange(EDGES_AT_ONCE, later.sum(), EDGES_AT_ONCE))
    for persons in np.split(np.arange(len(later)), cuts):
        first = np.repeat(persons, later[persons])
        yield pd.DataFrame({"p1": first, "p2": first + member_numbers(later[persons]), "beta": 1.0})
