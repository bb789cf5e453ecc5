"""The values of a numeric or date column as float64 numbers, whatever dtype they arrive in."""

import unicodedata
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxgen.tables.calendar import DAY
from jaxgen.tables.distinct import Distinct, among, holds_text, matches
from jaxgen.tables.spelling import date_numbers
from jaxgen.tables.spelling.dates import Stamps, to_seconds
from jaxgen.tables.spelling.numerals import (
    Numerals,
    ambiguous_number,
    as_floats,
    common_affixes,
    decimal_evidence,
    declared_missing,
    not_available,
)
from jaxgen.tables.storage import numpy_dtype, time_zone

if TYPE_CHECKING:
    from jaxgen.tables.columns import Column


def encode(column: "Column", series: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, and which rows could not be read."""
    held = numpy_dtype(series.dtype).kind
    if held == "M" and column.kind == "date":
        numbers = wall_clock(series, column.zone)
        return numbers % DAY if column.is_time_of_day else numbers, np.zeros(len(series), bool)
    if held == "m" and (column.is_time_of_day or _is_duration(column)):
        return durations(series), np.zeros(len(series), bool)
    if held in "iufb" and column.kind != "date" and not column.offset:
        numbers = series.to_numpy(np.float64, na_value=np.nan, copy=True)
        numbers[np.isin(numbers, column.missing_numbers)] = np.nan
        return numbers, np.isinf(numbers)
    distinct = Distinct.of(series)
    text, mark = distinct.text, decimal_mark(column, distinct)
    numbers = _dates(column, text) if column.kind == "date" else _numbers(column, distinct, mark)
    absent = not_available(text) | declared_missing(text, column.missing, mark)
    absent |= among(text, (column.marker or "",))
    bad = ~absent & ~np.isfinite(numbers)
    return distinct.spread(np.where(absent, np.nan, numbers)), np.append(bad, False)[distinct.codes]


def decimal_mark(column: "Column", distinct: Distinct) -> str:
    """That of the file, or of a column learned from text, or else the one that the cells show."""
    stated, own = distinct.series.attrs.get("decimal"), column.numerals
    if column.cells == "text" and stated not in (None, own.decimal):
        # Our own output has 12,50 € beside plain numbers with a point.
        return decimal_evidence(own.bare(distinct.text)) or stated
    if stated or column.cells == "text" or not holds_text(distinct.values):
        return stated or own.decimal
    text = _spelling(column, distinct.text).bare(distinct.text)
    mark = decimal_evidence(text)
    unsure = matches(text, r"[-+(]?\d+,\d{3}[-)]?") & ~among(text, column.missing)
    if mark is None and unsure.any():
        raise ambiguous_number(distinct.first(unsure))
    return mark or "."


def wall_clock(moments: pd.Series | pd.Index, zone: object) -> np.ndarray:
    """Seconds since 1970 on the clock of `zone`; as they read if either side has no zone."""
    own = time_zone(moments.dtype)
    index = pd.DatetimeIndex(moments)
    if own is not None and zone is not None:
        index = index.tz_convert(zone)
    return to_seconds(index.tz_localize(None).to_numpy())


def durations(values: pd.Series | pd.Index) -> np.ndarray:
    return to_seconds(pd.TimedeltaIndex(values).to_numpy())


def _is_duration(column: "Column") -> bool:
    return column.cells == "timedelta" or numpy_dtype(column.storage.dtype).kind == "m"


def _spelling(column: "Column", text: pa.Array) -> Numerals:
    """The column's own. Plain numbers may gain a currency sign, but no unit: it could rescale."""
    own = column.numerals
    if own.prefix or own.suffix:
        return own
    prefix, suffix = common_affixes(text.filter(matches(text, r".*\d.*")))
    priced = any(unicodedata.category(sign) == "Sc" for sign in prefix + suffix)
    unit = any(sign.isalpha() or sign == "%" for sign in suffix)
    return replace(own, prefix=prefix, suffix=suffix) if priced and not unit else own


def _numbers(column: "Column", distinct: Distinct, mark: str) -> np.ndarray:
    text, own = distinct.text, _spelling(column, distinct.text)
    worded = pd.api.types.infer_dtype(distinct.values) == "string"
    decimal = mark if worded else "."
    plain = Numerals(decimal, own.prefix, own.suffix).plain(text)
    if plain.null_count and decimal != ".":
        plain = plain.fill_null(Numerals().plain(text).cast(plain.type))
    numbers = as_floats(plain)
    if column.offset:
        exact = [_less(cell, column.offset) for cell in plain.to_pylist()]
        return np.array(exact, np.float64)
    if _is_duration(column) and (unread := np.isnan(numbers)).any():
        numbers[unread] = durations(
            pd.to_timedelta(text.filter(unread).to_pandas(), errors="coerce")
        )
    return numbers


def _less(numeral: str | None, offset: int) -> float:
    if numeral is None:
        return np.nan
    return (int(numeral) if numeral.lstrip("+-").isdigit() else float(numeral)) - offset


def _dates(column: "Column", text: pa.Array) -> np.ndarray:
    stamps = Stamps.of(text)
    seconds = stamps.seconds(column.date_order)
    if column.date_order is None and np.isnan(seconds).any():
        seconds = _in_evident_order(stamps)
    if (unread := np.isnan(stamps.clock)).any():
        seconds[unread] = _numbers_as_dates(column, Numerals().read(text.filter(unread)))
    zoned = ~np.isnan(stamps.offset + seconds)
    if column.zone is not None and zoned.any():
        instants = pd.to_datetime((seconds - stamps.offset)[zoned], unit="s", utc=True)
        seconds[zoned] = wall_clock(instants.round("us"), column.zone)
    if column.is_time_of_day:
        return seconds % DAY
    return np.where(stamps.has_day | np.isnan(stamps.clock), seconds, np.nan)


def _numbers_as_dates(column: "Column", numbers: np.ndarray) -> np.ndarray:
    """In the form that a fit would find in them, or else in the column's own, if it has one."""
    found = date_numbers.find_form(column.name, numbers[~np.isnan(numbers)])
    if (form := found or column.date_pattern) in date_numbers.FORMS:
        return date_numbers.read(numbers, form)
    return np.full(len(numbers), np.nan)


def _in_evident_order(stamps: Stamps) -> np.ndarray:
    """For a model that never saw this spelling: the one order that reads every date, if any."""
    day_first, month_first = stamps.seconds("dmy"), stamps.seconds("mdy")
    unread = np.isnan(day_first).sum(), np.isnan(month_first).sum()
    if unread[0] == unread[1]:
        return np.where(day_first == month_first, day_first, np.nan)
    return day_first if unread[0] < unread[1] else month_first
