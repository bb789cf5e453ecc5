"""What the settings ask to be written."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxgen.errors import InputError
from jaxgen.population.notes import Notes
from jaxgen.population.totals.folder import SPECIFICATION, Folder
from jaxgen.population.totals.problem import Problem
from jaxgen.tables.writing import check_table_output

FIT_FILE, NOTES_FILE = "control_fit.csv", "control_notes.txt"
_POPULATION_STEPS = ("expand_households", "write_synthetic_population")


class Request(NamedTuple):
    """The outputs. `files` has the key "weights" or "households" where those are asked for."""

    files: dict[str, str]
    columns: dict[str, list[str]]  # for households and persons, the seed's columns to carry
    household_id: str
    geographies: list[str]


def read_request(folder: Folder, problem: Problem, notes: Notes) -> Request:
    steps = folder.steps()
    weights = folder.setting("NO_INTEGERIZATION_EVER", bool, False)
    whole = steps is None or any(step in _POPULATION_STEPS for step in steps)
    # Settings that turn integers off and yet specify a population get both.
    whole &= not weights or bool(steps and folder.settings.get(SPECIFICATION))
    names, level = problem.geography.names, problem.names.seed_geography
    geographies = names[names.index(level) if level else 0 :]
    key = folder.setting(f"{SPECIFICATION}.household_id", str, "household_id")
    files, columns = {}, {}
    if weights or not whole:
        prefix = folder.setting("output_tables.prefix", str, "final_")
        files["weights"] = f"{prefix}{level}_weights.csv"
    for table in ("households", "persons") if whole else ():
        seed = getattr(problem.seed.roster, table)
        if len(seed):
            files[table] = folder.setting(
                f"{SPECIFICATION}.{table}.filename", str, f"synthetic_{table}.csv"
            )
        if (asked := folder.output_columns(table)) is None:
            asked = [name for name in seed if name not in problem.names]
        asked = [name for name in dict.fromkeys(asked) if name not in (key, *geographies)]
        notes.add(f"Output columns that the seed {table} lack", (c for c in asked if c not in seed))
        columns[table] = [name for name in asked if name in seed]
    names = [*files.values(), FIT_FILE, NOTES_FILE]
    for name in names:
        if Path(name).name != name or name == "-" or names.count(name) > 1:
            raise InputError(f"The output filename {name!r} must be a plain name, used once.")
    return Request(files, columns, key, geographies)


def check_folder(out: str | os.PathLike[str], request: Request, inputs: Sequence[Any]) -> None:
    for name in (*request.files.values(), FIT_FILE, NOTES_FILE):
        check_table_output(Path(out, name), inputs=inputs)
