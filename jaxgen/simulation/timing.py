"""Reads a table together with the column that puts its rows in order of time."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.tables.columns import Column
from jaxgen.tables.files import Source, find_columns, read_table
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.reading import Reading

_TRAINING = ("progress", "checkpoints")


def read_with_options(data: Source, options: dict[str, Any]) -> tuple[pd.DataFrame, Reading]:
    """The table, read as the options of `fit` ask."""
    names = [field.name for field in dataclasses.fields(Reading)]
    reading = Reading(**{name: options[name] for name in names if name in options})
    return read_table(data, reading), reading


def training_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take out of `options` those that go to `fit_problems` and not to `define_problem`."""
    return {name: options.pop(name) for name in _TRAINING if name in options}


def read_times(frame: pd.DataFrame, time: Hashable, reading: Reading) -> tuple[Column, np.ndarray]:
    """The time column, and its numbers. It need not be one of the modelled columns."""
    names = find_columns(frame, time)
    if len(names) != 1:
        raise InputError("Name one time column.")
    (column,) = infer_columns(frame[names], reading, numeric=names)
    numbers = column.to_numbers(frame[column.name])
    if np.isnan(numbers).all():
        raise InputError(f"The time column {column.name!r} is empty.")
    return column, numbers


def in_words(column: Column, length: float) -> str:
    """A length of time in the unit that suits it, or in the column's own."""
    if column.kind != "date":
        return f"{length:.3g} in {column.name}"
    units = {"days": 86_400, "hours": 3600, "minutes": 60}
    unit = next((name for name, size in units.items() if length >= 2 * size), "seconds")
    return f"{length / units.get(unit, 1):,.0f} {unit}"
