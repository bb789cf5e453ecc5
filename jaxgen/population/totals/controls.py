"""The controls table: what each control counts, where, and how much it matters."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.population import expressions
from jaxgen.population.expressions import Expression
from jaxgen.population.roster import TABLES
from jaxgen.tables.names import find_column, find_columns, name_key, place

MAX_CONTROLS = 300
DEFAULT_IMPORTANCE = 1000.0
# What pandas, and so PopulationSim, reads as missing.
MISSING_MARKERS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None")


@dataclasses.dataclass(frozen=True)
class Control:
    name: str
    geography: str
    table: str  # one of TABLES
    importance: float  # 0: counted and reported, but not fitted
    field: str  # the column of the geography's totals
    expression: Expression

    def count(self, rows: pd.DataFrame) -> np.ndarray:
        """What each row adds to this control; a missing value adds nothing."""
        try:
            used = {name: self._readable(rows, name) for name in self.expression.columns}
            values = self.expression.evaluate(pd.DataFrame(used, index=rows.index, copy=False))
        except InputError as error:
            raise InputError(f"Control {self.name!r} on the {self.table}: {error}") from None
        return np.where(np.isnan(values), 0, values)

    def _readable(self, rows: pd.DataFrame, name: str) -> pd.Series:
        """The column, with text such as NA as missing unless the expression asks for that text."""
        column = rows[find_column(rows, name)]
        if column.dtype.kind in "biufM":
            return column
        text = self.expression.text.replace('"', "'")
        column = column.mask(column.isin([m for m in MISSING_MARKERS if f"'{m}'" not in text]))
        if "'" not in text.replace("['", "").replace("']", ""):
            _check_numbers(column)
        return column


def _check_numbers(column: pd.Series) -> None:
    """Refuse stray text among numbers, which comparisons would silently leave uncounted."""
    values = np.asarray(column.dropna().unique(), object)
    stray = values[pd.isna(pd.to_numeric(values, errors="coerce"))]
    if 0 < len(stray) < len(values):
        where = place(column.index, int(np.argmax(column.isin(stray[:1]))))
        raise InputError(
            f"Column {column.name!r} holds {stray[0]!r} in {where}, among numbers. Correct it, or "
            "name it in --missing if it marks a missing value."
        )


def read_controls(table: pd.DataFrame, geographies: Sequence[str]) -> list[Control]:
    """The rows of a controls table. `importance` and `control_field` may be left out."""
    table = table.rename(columns=name_key)
    defaults = {"importance": DEFAULT_IMPORTANCE, "control_field": table.get("target")}
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    fields = ["target", "geography", "seed_table", "importance", "control_field", "expression"]
    find_columns(table, fields, "column of the controls table")
    if not 0 < len(table) <= MAX_CONTROLS:
        raise InputError(f"The controls table has {len(table)} rows; give 1 to {MAX_CONTROLS}.")
    controls = []
    for position, (_, row) in enumerate(table[fields].iterrows()):
        try:
            controls.append(_control(row, geographies))
        except InputError as error:
            raise InputError(f"Controls, {place(table.index, position)}: {error}") from None
    names = pd.Series([f"{control.name!r} of {control.geography}" for control in controls])
    if names.duplicated().any():
        raise InputError(
            f"Control {names[names.duplicated()].iloc[0]} is listed twice. Rename one."
        )
    return controls


def _control(row: pd.Series, geographies: Sequence[str]) -> Control:
    if row.isna().any():
        raise InputError(f"{row.index[row.isna()][0]} is empty. Fill it in.")
    name, geography, table, _, field, text = (str(value).strip() for value in row)
    geography = find_column(geographies, geography, "geography")
    table = find_column(TABLES, table, "seed_table")
    importance = float(pd.to_numeric(row["importance"], errors="coerce"))
    if not 0 <= importance < np.inf:
        raise InputError(f"The importance must be a number from 0 up, not {row['importance']!r}.")
    expression = expressions.parse(text, TABLES)
    if other := expression.tables - {table}:
        raise InputError(
            f"Control {name!r} counts {table}, but its expression reads {min(other)}. "
            f"Change seed_table, or add the column to the {table}."
        )
    return Control(name, geography, table, importance, field, expression)


def total_control(controls: Sequence[Control], name: str | None, finest: str) -> int:
    """The position of the control that counts all households of each zone."""
    if name is not None and name not in (names := [control.name for control in controls]):
        raise unknown("total household control", name, names)
    eligible = [
        position
        for position, control in enumerate(controls)
        if (control.geography, control.table) == (finest, "households")
        and name in (None, control.name)
    ]
    if not eligible:
        raise InputError(
            f"The total household control must count households in {finest}, the finest "
            "geography. Add such a control, and name it in total_hh_control."
        )
    return max(eligible, key=lambda position: controls[position].importance)
