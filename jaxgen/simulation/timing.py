"""Reads the column that puts a table's rows in order of time."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.tables.columns import Column
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.names import find_columns
from jaxgen.tables.reading import Reading
from jaxgen.tables.spelling import date_numbers


def read_times(frame: pd.DataFrame, time: Hashable, reading: Reading) -> tuple[Column, np.ndarray]:
    """The time column, and its numbers. It need not be one of the modelled columns."""
    names = find_columns(frame, time)
    if len(names) != 1:
        raise InputError("Name one time column.")
    column = time_column(frame, names[0], reading)
    numbers = column.to_numbers(frame[column.name])
    if np.isnan(numbers).all():
        raise InputError(f"The time column {column.name!r} is empty.")
    return column, numbers


def time_column(frame: pd.DataFrame, name: Hashable, reading: Reading) -> Column:
    """Dates, also if they are held as numbers such as 20240131, or else plain numbers."""
    (column,) = infer_columns(frame[[name]], reading, numeric=[name])
    if column.kind == "date":
        return column
    numbers = column.to_numbers(frame[name])
    if not date_numbers.find_form(name, pd.unique(numbers[~np.isnan(numbers)])):
        return column
    (unforced,) = infer_columns(frame[[name]], reading)
    return unforced if unforced.kind == "date" else column


def in_words(column: Column, length: float) -> str:
    """A length of time in the unit that suits it, or in the column's own."""
    if column.kind != "date":
        return f"{length:.3g} in {column.name}"
    units = {"days": 86_400, "hours": 3600, "minutes": 60}
    unit = next((name for name, size in units.items() if length >= 2 * size), "seconds")
    return f"{length / units.get(unit, 1):,.0f} {unit}"
