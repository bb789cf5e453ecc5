"""A map that renames, recodes, derives and drops columns on the way to a simulator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.population import expressions
from jaxgen.population.ids import positions
from jaxgen.population.notes import listed
from jaxgen.population.roster import TABLES
from jaxgen.tables.names import find_column, find_columns

_STEPS = {"rename": Mapping, "recode": Mapping, "derive": Mapping, "drop": list}


def check_map(mapping: Mapping[str, Any]) -> None:
    if not isinstance(mapping, Mapping):
        raise InputError("map takes a YAML file, or a dict such as {'persons': {'drop': ['x']}}.")
    for table, steps in mapping.items():
        if table not in TABLES:
            raise unknown("table in the map:", table, TABLES)
        if not isinstance(steps, Mapping):
            raise InputError(f"In the map, {table} must hold some of: {', '.join(_STEPS)}.")
        for step, content in steps.items():
            if step not in _STEPS:
                raise unknown("step in the map:", step, _STEPS)
            if not isinstance(content, _STEPS[step]):
                form = "a list of columns" if step == "drop" else "`column: value` pairs"
                raise InputError(f"In the map, {step} of the {table} must be {form}.")


def mapped(frame: pd.DataFrame, table: str, steps: Mapping[str, Any]) -> pd.DataFrame:
    """The steps run in the order of `_STEPS`, each on the names that the one before leaves."""
    what, renames = f"column of the {table}", steps.get("rename", {})
    old = find_columns(frame, list(renames), what)
    frame = frame.rename(columns=dict(zip(old, map(str, renames.values()), strict=True)))
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"The map gives the {table} two columns {twice!r}. Rename the other too.")
    for name, codes in steps.get("recode", {}).items():
        column = find_column(frame, name if name in frame else renames.get(name, name), what)
        frame[column] = _recoded(frame[column], codes)
    for name, text in steps.get("derive", {}).items():
        if text is None:
            raise InputError(f"In the map, derive has no expression for {name}. Write one.")
        expression = expressions.parse(str(text), [table])
        used = {own: frame[find_column(frame, own, what)] for own in expression.columns}
        values = expression.evaluate(pd.DataFrame(used, index=frame.index, copy=False))
        frame[str(name)] = pd.Series(values, frame.index).convert_dtypes()
    return frame.drop(columns=find_columns(frame, steps.get("drop", []), what))


def _recoded(column: pd.Series, codes: object) -> pd.Series:
    """Every value needs a new code, so that none slips through in the old coding."""
    if not isinstance(codes, Mapping) or any(np.ndim(value) for value in codes.values()):
        raise InputError(f"In the map, the recode of {column.name} must be `old: new` pairs.")
    old = [key for key in codes if key is not None]
    found = positions(column, pd.Index(old, dtype=object))
    if len(lacking := column[(found < 0) & column.notna()].unique()):
        raise InputError(
            f"The recode of {column.name} lacks {listed(lacking)}. Give every value a new one, "
            "with quotes around words such as yes and no."
        )
    new = pd.Series([*(codes[key] for key in old), codes.get(None)], dtype=object).convert_dtypes()
    return new.iloc[found].set_axis(column.index)
