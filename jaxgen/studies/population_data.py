"""The population study's data: the benchmark tables, the bundled one, or a user's own."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.evaluation.reference import Reference
from jaxgen.examples import example
from jaxgen.fitting.problem import define_problem
from jaxgen.studies.benchmark_tables import BENCHMARKS
from jaxgen.studies.plan import locate
from jaxgen.tables.files import read_table
from jaxgen.tables.names import Names, find_columns
from jaxgen.tables.reading import Reading


class Population(NamedTuple):
    """Rows in random order: the first so many train, and the rest test."""

    table: pd.DataFrame
    roles: dict[str, Any]  # categorical, numeric and weight
    continuous: list[str]  # under the mixed encoding
    bins: Mapping[str, float]
    reading: dict[str, Any]

    def reference(self, train_rows: int) -> Reference:
        roles: dict[str, Any] = {key: self.roles.get(key) for key in ("categorical", "weight")}
        test, train = self.table[train_rows:], self.table[:train_rows]
        return Reference(test, train, bins=self.bins, **roles, **self.reading)


def benchmark(name: str, data: str | None) -> Population:
    """Twelve attributes, unweighted, in the file's order, which is already random."""
    own = BENCHMARKS[name]
    if name == "example":
        table = example("cps")
    elif data is None:
        raise InputError(
            "Give --data: your own table, or the folder that holds the benchmark files. "
            "The study populations_quick needs none."
        )
    else:
        table = read_table(locate(data, "populations", own.file))
    table = table[find_columns(table, own.columns)]
    roles = {"numeric": own.numeric, "categorical": own.categorical}
    return Population(table, roles, [own.numeric[0]], own.bins, {})


def own_name(data: str) -> str:
    """A label for a user's file that is safe in file names, pages and spreadsheets."""
    return re.sub(r"\W", "_", Path(data).name.split(".")[0])[:40] or "data"


def own_table(
    data: str,
    seed: int,
    *,
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    numeric: Names = None,
    weight: str | None = None,
    continuous: Names = None,
    bins: Mapping[str, float] | None = None,
    **reading: Any,
) -> Population:
    """A user's table, shuffled. Its columns are typed here, once, from all its rows."""
    table = read_table(data, Reading(**reading), codes=categorical)
    roles: dict[str, Any] = {"categorical": categorical, "numeric": numeric, "weight": weight}
    problem = define_problem(
        table, columns=columns, ignore=ignore, model="bn_tree", **roles, **reading
    )
    names = [column.name for column in problem.schema.columns]
    numbers = [column.name for column in problem.schema.columns if column.kind != "category"]
    chosen = find_columns(table, continuous, "continuous column")
    for name in chosen:
        if name not in numbers:
            raise InputError(f"Column {name!r} is in --continuous but is not modelled as a number.")
    chosen = chosen or [name for name in numbers if str(name).casefold() == "age"]
    rows = np.random.default_rng(seed).permutation(problem.kept)
    table = table[names + find_columns(table, weight)].iloc[rows]
    roles |= {"numeric": numbers, "categorical": [name for name in names if name not in numbers]}
    return Population(table, roles, list(map(str, chosen)), bins or {}, reading)
