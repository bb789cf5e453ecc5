"""The type of each column of a table."""

import logging
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.tables import limits
from jaxgen.tables.columns import Column
from jaxgen.tables.distinct import Distinct, holds_text
from jaxgen.tables.inference.date_text import date_step, dates_in_text
from jaxgen.tables.inference.identifiers import is_text_identifier, is_whole_identifier
from jaxgen.tables.inference.number_text import numbers_in_text
from jaxgen.tables.lattice import EXACT_INTEGERS, are_whole, find_step
from jaxgen.tables.markers import without_markers
from jaxgen.tables.names import find_columns, folded
from jaxgen.tables.reading import DEFAULT_READING, Reading
from jaxgen.tables.spelling import date_numbers
from jaxgen.tables.spelling.dates import to_seconds
from jaxgen.tables.spelling.numerals import Numerals
from jaxgen.tables.storage import Storage, numpy_dtype, plain_values, value_to_json
from jaxgen.tables.to_numbers import durations, wall_clock

_log = logging.getLogger(__name__)

# From pandas' name for the objects in a column to `Column.cells`.
_OBJECTS = {
    "integer": "int",
    "floating": "float",
    "mixed-integer-float": "float",
    "decimal": "decimal",
    "date": "date",
    "datetime": "datetime",
    "time": "time",
    "timedelta": "timedelta",
}


def infer_columns(
    frame: pd.DataFrame,
    reading: Reading = DEFAULT_READING,
    *,
    categorical: Iterable[Hashable] | None = (),
    numeric: Iterable[Hashable] | None = (),
) -> list[Column]:
    """A Column for each column of `frame`. Pass only those in play: a bad cell in any is refused.

    `numeric` keeps a column from being a category or an identifier, and numbers from being dates.
    """
    limits.check_rows(len(frame))
    limits.check_columns(frame.shape[1])
    wanted = dict.fromkeys(find_columns(frame, categorical), "category")
    for name in find_columns(frame, numeric):
        if wanted.setdefault(name, "number") == "category":
            raise InputError(f"Column {name!r} is in both --categorical and --numeric. Choose one.")
    return [
        _infer(without_markers(series, reading.missing), reading, wanted.get(name))
        for name, series in frame.items()
    ]


def _infer(series: pd.Series, reading: Reading, wanted: str | None) -> Column:
    name = series.name.item() if isinstance(series.name, np.generic) else series.name
    distinct = Distinct.of(series.rename(name))
    blank = Column(name, "real", storage=Storage.of(series.dtype), missing=reading.missing)
    declared = isinstance(series.dtype, pd.CategoricalDtype) and wanted is None
    if wanted != "category" and not declared:
        column = _measured(blank, distinct, reading, forced=wanted == "number")
        if column is not None:
            return column
    worded = holds_text(distinct.values) or pd.api.types.infer_dtype(distinct.values) == "bytes"
    rows = int(distinct.counts.sum())
    if wanted is None and worded and is_text_identifier(name, len(distinct.values), rows):
        return Column(name, "identifier")
    return _category(blank, distinct)


def _measured(blank: Column, distinct: Distinct, reading: Reading, forced: bool) -> Column | None:
    """The column as numbers or dates, or None if it holds neither."""
    values = distinct.values
    dtype = numpy_dtype(blank.storage.dtype)
    if dtype.kind in "iuf" or (dtype.kind == "b" and forced):
        numbers = values.to_numpy(np.uint8 if dtype.kind == "b" else dtype)
        return _numeric(blank, distinct, numbers, forced)
    if dtype.kind == "M":
        return replace(blank, kind="date", step=date_step(wall_clock(values, blank.zone)))
    if dtype.kind == "m":
        return _numeric(blank, distinct, durations(values), forced=True)
    if not len(values):
        return replace(blank, step=1.0, cells="text") if forced else None
    cells = pd.api.types.infer_dtype(values)
    if holds_text(values) or (forced and cells not in _OBJECTS):
        return _from_text(replace(blank, cells="text"), distinct, reading, forced)
    if cells in _OBJECTS:
        return _from_objects(replace(blank, cells=_OBJECTS[cells]), distinct, forced)
    return None


def _from_text(blank: Column, distinct: Distinct, reading: Reading, forced: bool) -> Column | None:
    if (dated := dates_in_text(blank, distinct, reading)) is not None:
        return dated
    found = numbers_in_text(blank, distinct, reading, forced)
    return None if found is None else _numeric(found[0], distinct, found[1], forced)


def _from_objects(blank: Column, distinct: Distinct, forced: bool) -> Column | None:
    values = distinct.values
    if blank.cells == "timedelta":
        return _numeric(blank, distinct, durations(values), forced=True)
    if blank.cells == "time":
        seconds = to_seconds(pd.to_timedelta(values.astype("str")).to_numpy())
        return replace(blank, kind="date", step=date_step(seconds))
    if blank.cells in ("date", "datetime"):
        offsets = {value.utcoffset() for value in values if getattr(value, "tzinfo", None)}
        offset = int(min(offsets).total_seconds()) if offsets else None
        column = replace(blank, kind="date", utc_offset=offset)
        return replace(column, step=date_step(column.to_numbers(values.to_series())))
    if blank.cells == "decimal":
        places = max(-value.as_tuple().exponent for value in values if value.is_finite())
        blank = replace(blank, numerals=Numerals(places=max(places, 0)))
    numbers = np.array(values.tolist(), None if blank.cells == "int" else np.float64)
    if numbers.dtype == object:  # integers beyond 64 bits
        numbers = numbers.astype(float)
    return _numeric(blank, distinct, numbers, forced)


def _numeric(blank: Column, distinct: Distinct, values: np.ndarray, forced: bool) -> Column | None:
    """`values` has a number for each distinct value, or just for those that are not missing."""
    if np.isinf(values).any():
        blank.to_numbers(distinct.series)  # refuses, naming the place
    whole = values.dtype.kind != "f" or are_whole(values)
    if not values.size:
        return replace(blank, kind="whole" if values.dtype.kind != "f" else "real", step=1.0)
    if not forced and (form := date_numbers.find_form(blank.name, values)):
        step = date_step(date_numbers.read(values, form))
        return replace(blank, kind="date", date_pattern=form, step=step)
    rows = int(distinct.counts.sum())
    if whole and not forced and is_whole_identifier(blank.name, values, rows):
        return Column(blank.name, "identifier")
    low, high = values.min().item(), values.max().item()
    if whole and max(high, -low) > EXACT_INTEGERS >= high - low:
        return replace(blank, kind="whole", step=find_step(values - low), offset=low)
    if whole and max(high, -low) > EXACT_INTEGERS and not forced:  # hashes or keys, not amounts
        unique = is_text_identifier(blank.name, len(values), rows)
        return Column(blank.name, "identifier") if unique else None
    return replace(blank, kind="whole" if whole else "real", step=find_step(values))


def _category(blank: Column, distinct: Distinct) -> Column:
    limits.check_categories(blank.name, len(distinct.values))
    storage = Storage.of(distinct.series.dtype, categories=True)
    seen = plain_values(distinct.values)
    if storage.ordered:
        position = {label: code for code, label in enumerate(storage.categories or ())}
        labels = sorted(seen, key=position.__getitem__)
    else:
        labels = sorted(seen, key=_natural_order)
    for label in labels:
        value_to_json(label)  # refuses now what could not be saved after the fit
    warn_of_twins(blank.name, labels)
    return replace(blank, kind="category", labels=tuple(labels), step=1.0, storage=storage)


def _natural_order(label: Any) -> tuple[int, Any, str]:
    """Numbers by value, also when they are text, and then the rest by spelling."""
    number = label.left if isinstance(label, pd.Interval) else label
    if isinstance(number, str) and number.removeprefix("-").replace(".", "", 1).isdecimal():
        number = float(number)
    if isinstance(number, int | float):
        return 0, number, repr(label)
    return 1, str(label), repr(label)


def warn_of_twins(name: Hashable, labels: Iterable[Any]) -> None:
    """Warn of categories that differ only in case, spacing or a final period."""
    keys = {label: folded(label).rstrip(".") for label in labels if isinstance(label, str)}
    for key, count in Counter(keys.values()).most_common(1):
        if count > 1:
            twins = " and ".join(repr(label) for label in keys if keys[label] == key)
            _log.warning(
                "Column %r has %s as separate categories. If they are one, spell them alike.",
                name,
                twins,
            )
