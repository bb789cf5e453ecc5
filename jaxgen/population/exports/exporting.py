"""A population as the input files of MATSim, ActivitySim or Starsim."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.atomic import check_output
from jaxgen.errors import InputError, unknown
from jaxgen.population.exports import matsim, simulator_tables
from jaxgen.population.exports.mapping import check_map, mapped
from jaxgen.population.exports.residents import Residents, first_named
from jaxgen.population.ids import check_ids, joined, positions
from jaxgen.population.notes import listed
from jaxgen.population.roster import TABLES
from jaxgen.population.together import write_together
from jaxgen.population.yaml_file import read_yaml
from jaxgen.tables.files import Source, read_table
from jaxgen.tables.names import find_column
from jaxgen.tables.reading import DEFAULT_READING, Reading

FORMATS = {
    "matsim": matsim.writers,
    "activitysim": simulator_tables.activitysim_writers,
    "starsim": simulator_tables.starsim_writers,
}
_ID_NAMES = ("household_id", "hh_id", "hhid", "houseid", "household", "serialno")
_TABLE_ENDINGS = (".csv", ".csv.gz", ".tsv", ".parquet", ".xlsx")


def export(
    population: Any,
    format: str,
    out: str | os.PathLike[str],
    *,
    map: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    household: str | None = None,
    zones: Source | None = None,
    reading: Reading = DEFAULT_READING,
) -> list[Path]:
    """Write a population for a simulator into the folder `out`, and return the files.

    Args:
      population: a folder with a households and a persons file, the result of `synthesize`, a pair
        (households, persons), or one table with a row for each person.
      format: "matsim", "activitysim" or "starsim".
      map: a dict or a YAML file: for households and persons, what to rename, recode, derive, drop.
      household: the column that links persons to households, if its name does not give it away.
      zones: a table joined to the households by its first column, such as zones with x and y.
    """
    if str(format).lower() not in FORMATS:
        raise unknown("format", format, FORMATS)
    steps = read_yaml(Path(map).expanduser()) if isinstance(map, str | os.PathLike) else map or {}
    check_map(steps)
    check_output(out)
    sources = _sources(population)
    households, persons = (None if s is None else read_table(s, reading) for s in sources)
    residents = _residents(households, persons, household)
    if not _is_synthesis(population) and not _is_synthetic_file(sources[1]):
        residents = residents._replace(zone=None)  # in other tables, a column's place says nothing
    if zones is not None:
        located = _with_zones(residents.households, read_table(zones, reading))
        residents = residents._replace(households=located)
    tables = {name: mapped(getattr(residents, name), name, steps.get(name, {})) for name in TABLES}
    writers = FORMATS[format.lower()](residents._replace(**tables))
    for name in writers:
        check_output(Path(out, name), [*sources, zones, map])
    return write_together(out, writers)


def _sources(population: Any) -> tuple[Source | None, Source]:
    if isinstance(population, str | os.PathLike):
        path = Path(population).expanduser()
        if path.is_dir():
            return _file(path, "household"), _file(path, "person")
    if isinstance(population, tuple | list) and len(population) == 2:
        return population[0], population[1]
    if _is_synthesis(population):
        if population.persons is None:
            raise InputError("This synthesis has no persons to export. Give it seed persons.")
        return population.households, population.persons
    return None, population


def _is_synthesis(population: Any) -> bool:
    return hasattr(population, "summary") and not isinstance(population, pd.DataFrame)


def _is_synthetic_file(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).name.startswith("synthetic_")


def _file(folder: Path, word: str) -> Path:
    tables = [p for p in sorted(folder.iterdir()) if p.name.lower().endswith(_TABLE_ENDINGS)]
    for start in (f"synthetic_{word}s.", f"{word}s.", ""):
        found = [p for p in tables if p.name.lower().startswith(start) and word in p.name.lower()]
        found = [p for p in found if not p.name.startswith(".") and "expanded" not in p.name]
        if len(found) == 1:
            return found[0]
    raise InputError(
        f"Cannot tell which file in {folder} holds the {word}s. Name the two files instead of the "
        "folder: jaxgen export HOUSEHOLDS PERSONS."
    )


def _residents(households: pd.DataFrame | None, persons: Any, household: str | None) -> Residents:
    if households is not None:
        own, theirs = (
            find_column(table, household, "id column")
            if household
            else first_named(table, _ID_NAMES)
            for table in (households, persons)
        )
        if own and theirs and own not in persons and theirs not in households:
            households = households.rename(columns={own: theirs})
    shared = persons if households is None else persons[[c for c in persons if c in households]]
    key = find_column(shared, household, "id column") if household else None
    key = key or first_named(shared, _ID_NAMES)
    if key is None and households is not None and households.columns[0] in persons:
        key = households.columns[0]
    if key is None:
        raise InputError("Name the column that links persons to households with --household.")
    check_ids(persons[key], "the persons", unique=False)
    # A synthesis writes the geographies, coarse to fine, just before the persons' household id.
    before = persons.columns[: persons.columns.get_loc(key)][-1:]
    zone = next((name for name in before if households is not None and name in households), None)
    if households is None:
        constant = persons.groupby(key, observed=True).nunique(dropna=False).max() <= 1
        households = persons[[key, *constant.index[constant]]].drop_duplicates(key)
    if len(orphans := persons[key][positions(persons[key], households[key].unique()) < 0]):
        raise InputError(
            f"Persons with {key} {listed(orphans.unique())} have no household. Add it."
        )
    both, _ = joined(households, persons, key)
    tables = (table.drop(columns=key) for table in (both.households, both.persons))
    return Residents(households[key], next(tables), next(tables), both.sizes, zone)


def _with_zones(households: pd.DataFrame, zones: pd.DataFrame) -> pd.DataFrame:
    ids = zones.iloc[:, 0]
    name = find_column(households, ids.name, "households' column to join the zones on:")
    check_ids(ids, "the zones")
    rows = positions(households[name], ids)
    if np.any(rows < 0):
        lacking = listed(households[name][rows < 0].unique())
        raise InputError(f"The zones table lacks {name} {lacking}. Add a row for each.")
    new = zones.iloc[rows, 1:].drop(columns=households.columns, errors="ignore")
    return pd.concat([households, new.set_axis(households.index)], axis=1)
