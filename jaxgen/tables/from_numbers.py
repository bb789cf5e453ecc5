"""Float64 numbers as values of a column, in its own dtype and spelling."""

import datetime as dt
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxgen.tables.calendar import DAY
from jaxgen.tables.lattice import round_to_step
from jaxgen.tables.spelling import date_numbers
from jaxgen.tables.spelling.dates import from_seconds, write_dates
from jaxgen.tables.storage import numpy_dtype

if TYPE_CHECKING:
    from jaxgen.tables.columns import Column


def decode(column: "Column", numbers: np.ndarray) -> pd.Series:
    gaps = np.isnan(numbers)
    if column.kind == "category":
        codes = np.clip(np.rint(np.where(gaps, 0, numbers)), 0, len(column.labels) - 1)
        return column.storage.take(column.labels, np.where(gaps, -1, codes).astype(np.intp))
    numbers = round_to_step(numbers, column.step)
    if column.date_pattern in date_numbers.FORMS:
        numbers = date_numbers.write(numbers, column.date_pattern)
        column = replace(column, kind="real")
    if column.is_time_of_day:
        numbers = np.clip(numbers, 0, DAY - (column.step or 1e-6))
    if column.cells:
        return _as_cells(column, numbers)
    dtype = numpy_dtype(column.storage.dtype)
    if dtype.kind in "Mm":
        return column.storage.hold(_moments(column, numbers, dtype))
    if dtype.kind == "f":
        largest = np.finfo(dtype).max
        return column.storage.hold(np.clip(numbers, -largest, largest))
    integers = _integers(column, np.where(gaps, 0, numbers), dtype)
    if not gaps.any():
        return column.storage.hold(integers)
    return column.storage.hold(pd.arrays.IntegerArray(integers, gaps), gaps=True)


def _integers(column: "Column", numbers: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "b":
        return np.clip(numbers, 0, 1).astype(np.uint8)
    low, high = (int(end) - column.offset for end in (np.iinfo(dtype).min, np.iinfo(dtype).max))
    reach = 2**63 - 1024  # the largest float that is an int64
    steps = np.clip(np.rint(numbers), -reach, reach).astype(np.int64)
    steps = np.clip(steps, max(low, -reach), min(high, reach))
    return steps.astype(dtype) + dtype.type(column.offset)


def _moments(column: "Column", seconds: np.ndarray, dtype: np.dtype) -> pd.Index:
    moments = pd.Index(from_seconds(seconds, dtype))
    if column.zone is None:
        return moments
    summer = np.ones(len(moments), bool)
    return moments.tz_localize(column.zone, ambiguous=summer, nonexistent="shift_forward")


def _as_cells(column: "Column", numbers: np.ndarray) -> pd.Series:
    """Text or Python objects, each made once however many rows hold it."""
    codes, values = pd.factorize(numbers)
    cells = _text(column, values) if column.cells == "text" else _objects(column, values)
    held = column.storage.hold(cells)
    taken = held.array.take(codes, allow_fill=True, fill_value=column.marker)
    return pd.Series(taken, dtype=held.dtype, copy=False)


def _text(column: "Column", values: np.ndarray) -> pd.Series:
    if column.kind == "date":
        return write_dates(values, column.date_pattern).to_pandas()
    if column.offset:
        values = _objects(column, values)
    return column.numerals.write(values).to_pandas()


def _objects(column: "Column", values: np.ndarray) -> np.ndarray:
    if column.cells == "timedelta":
        return from_seconds(values, np.dtype("timedelta64[us]")).astype(object)
    if column.kind == "date":
        moments = _moments(column, values, np.dtype("datetime64[us]")).to_pydatetime()
        part = {"date": dt.datetime.date, "time": dt.datetime.time}.get(column.cells)
        return np.array([part(moment) for moment in moments], object) if part else moments
    if column.cells == "decimal":
        return np.array(
            [Decimal(cell) for cell in column.numerals.write(values).to_pylist()], object
        )
    if column.cells == "float":
        return values.astype(object)
    return np.array([int(value) + column.offset for value in values.tolist()], object)
