"""Columns whose every cell must be a number from zero up: survey weights and control totals."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.tables.columns import Column
from jaxgen.tables.distinct import about_cell
from jaxgen.tables.names import find_column, place
from jaxgen.tables.to_numbers import encode


def weights_in(frame: pd.DataFrame, name: Hashable) -> np.ndarray:
    """The weights in the column that a user named; without a name, 1 for every row."""
    if name is None:
        return np.ones(len(frame))
    return read_weights(frame[find_column(frame, name, "weight column")])


def read_weights(series: pd.Series) -> np.ndarray:
    """The weights as float64. Zeros are kept, for the caller to leave those rows out."""
    rule = "A weight must be a finite number, zero or more; zero leaves the row out."
    weights = read_amounts(series, rule)
    if not weights.any():
        raise InputError(f"Every weight in column {series.name!r} is zero. Choose another column.")
    return weights


def read_amounts(series: pd.Series, rule: str, below: float = np.inf) -> np.ndarray:
    """The cells as float64. `rule` ends the message that refuses one."""
    amounts, _ = encode(Column(series.name, "real"), series)
    refused = ~((amounts >= 0) & (amounts < below))
    if refused.any():
        position = int(refused.argmax())
        start = about_cell(series, position)
        if pd.isna(series.iloc[position]):
            start = f"Column {series.name!r} has no value in {place(series.index, position)}"
        raise InputError(f"{start}. {rule}")
    return amounts
