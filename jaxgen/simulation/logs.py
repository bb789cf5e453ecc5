"""Reads a log of arrival times, or counts for each interval, onto a grid of days and intervals."""

import logging
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.simulation.timing import time_column
from jaxgen.tables.calendar import DAY, PARTS
from jaxgen.tables.columns import Column
from jaxgen.tables.distinct import about_cell
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.names import Names, find_columns
from jaxgen.tables.reading import Reading

_log = logging.getLogger(__name__)

MIN_ARRIVALS = 10
MAX_CELLS = 5_000_000
LOG_INTERVAL = 300  # seconds
_FINEST_INTERVAL = 60
_EMPTY_DAY_BELOW = 10  # a weekday with this many arrivals does not go without any by chance


class Grid(NamedTuple):
    counts: np.ndarray  # [days, intervals]
    seen: np.ndarray  # whether each was observed
    first_day: int  # since 1970
    interval: int  # in seconds
    offset: float  # of the first interval from midnight

    @property
    def weekdays(self) -> np.ndarray:
        return weekday(self.first_day + np.arange(len(self.counts)))


def weekday(days: np.ndarray | int) -> np.ndarray:
    """0 for Monday."""
    return PARTS["weekday"](np.asarray(days) * DAY).astype(int)


def read_moments(frame: pd.DataFrame, time: Names, reading: Reading) -> tuple[Column, np.ndarray]:
    """The date column and the seconds, from one column or from a date and a time of day."""
    if not len(frame):
        raise InputError(f"The table has no rows. A model needs at least {MIN_ARRIVALS} arrivals.")
    names = find_columns(frame, time) or _date_names(frame, reading)
    columns = [time_column(frame, name, reading) for name in names]
    day, *rest = sorted(columns, key=lambda column: not _is_dated(column))
    if not _is_dated(day) or len(rest) > 1:
        raise InputError(
            f"Column {day.name!r} does not hold dates and times like 2024-01-31 08:30. Name one "
            "that does with time (--time), or a date column and one with the time of day or hour."
        )
    seconds = day.to_numbers(frame[day.name])
    for column in rest:
        within = column.to_numbers(frame[column.name]) * (1 if column.kind == "date" else 3600)
        if np.any((within < 0) | (within > DAY)):
            raise InputError(
                f"Column {column.name!r} holds neither times of day nor hours 0 to 24."
            )
        seconds = seconds // DAY * DAY + within
    return day, seconds


def read_counts(
    frame: pd.DataFrame, count: Hashable | None, seconds: np.ndarray, reading: Reading
) -> np.ndarray | None:
    """The arrivals in each row, or None for a log, which has a row for each."""
    if count is None:
        if not _is_timetable(seconds):
            return None
        numeric = [name for name, own in frame.items() if own.dtype.kind in "iuf"]
        if len(numeric) != 1:
            raise InputError(
                "The times are evenly spaced, like counts for each interval and unlike a log of "
                "arrivals. Name the column of counts with count (--count)."
            )
        count = numeric[0]
        _log.warning(
            "The times are evenly spaced, so %r is taken as the number of arrivals.", count
        )
    names = find_columns(frame, [count])
    (column,) = infer_columns(frame[names], reading, numeric=names)
    counts = column.to_numbers(frame[column.name])
    if (refused := (counts < 0) | (counts % 1 > 0) | (column.kind == "date")).any():
        start = about_cell(frame[column.name], int(refused.argmax()))
        raise InputError(f"{start}. A count of arrivals is a whole number, zero or more.")
    return counts


def to_grid(seconds: np.ndarray, counts: np.ndarray | None, notes: list[str]) -> Grid:
    """Rows of one interval add up. An interval without a row had no arrivals, unless the table
    writes its zeros out, in which case it was not observed."""
    if undated := int(np.isnan(seconds).sum()):
        notes.append(f"Left out {undated:,} rows without a time.")
    arrivals = np.ones(len(seconds)) if counts is None else counts
    seconds, arrivals = seconds[~np.isnan(seconds)], arrivals[~np.isnan(seconds)]
    if uncounted := int(np.isnan(arrivals).sum()):
        notes.append(f"Took the intervals of {uncounted:,} rows without a count as not observed.")
    if np.nansum(arrivals) < MIN_ARRIVALS or not np.ptp(seconds):
        raise InputError(f"A model needs at least {MIN_ARRIVALS} arrivals, at different times.")
    interval, offset = _spacing(seconds, counts is not None)
    if counts is not None:  # a stamp that is a moment early still opens its interval
        seconds = seconds + 2
    per_day, cells = int(DAY // interval), ((seconds - offset) // interval).astype(np.int64)
    first_day = int(cells.min() // per_day)
    cells -= first_day * per_day
    size = (int(cells.max()) // per_day + 1) * per_day
    if size > MAX_CELLS:
        first, last = pd.to_datetime([seconds.min(), seconds.max()], unit="s").date
        raise InputError(
            f"The times run from {first} to {last}, more than the limit of "
            f"{MAX_CELLS // per_day:,} days. Correct any stray dates, or use the latest years."
        )
    totals = np.bincount(cells, arrivals, size)
    spanned = (np.arange(size) >= cells.min()) & (np.arange(size) <= cells.max())
    known = ~np.isnan(totals) & ((np.bincount(cells, minlength=size) > 0) | (arrivals != 0).all())
    totals, spanned, known = (own.reshape(-1, per_day) for own in (totals, spanned, known))
    weekdays = weekday(first_day + np.arange(len(totals)))
    for day in range(7):  # what never has a row is closed, not unobserved
        known[weekdays == day] |= ~known[weekdays == day].any(axis=0)
    totals = np.nan_to_num(totals)
    if (gaps := _gaps(totals.sum(axis=1), weekdays)).any():
        notes.append(f"Left out {gaps.sum():,} days without arrivals, as holidays or gaps.")
    return Grid(totals, spanned & known & ~gaps[:, None], first_day, interval, offset)


def _gaps(daily: np.ndarray, weekdays: np.ndarray) -> np.ndarray:
    """The days without arrivals on which that cannot be chance."""
    usual = pd.Series(np.where(daily > 0, daily, np.nan)).groupby(weekdays).transform("median")
    return (daily == 0) & (usual.to_numpy() >= _EMPTY_DAY_BELOW)


def _spacing(seconds: np.ndarray, counted: bool) -> tuple[int, float]:
    """The length of the intervals, and where the first of a day begins."""
    distinct = np.unique(np.round(seconds)).astype(np.int64)
    step = int(np.gcd.reduce(np.diff(distinct)))
    if counted and len(distinct) > 1:  # a few stray stamps must not break up the usual interval
        usual = _commonest(np.diff(distinct))
        regular = distinct[distinct % usual == _commonest(distinct % usual)]
        if len(regular) >= 0.9 * len(distinct):
            step, distinct = usual, regular
    if counted and step > DAY:
        raise InputError(
            "The counts are for intervals longer than a day; arrivals need finer ones."
        )
    step = int(np.gcd(step, int(DAY)))
    if step >= (_FINEST_INTERVAL if counted else LOG_INTERVAL):
        return step, float(distinct[0] % step)
    return LOG_INTERVAL, 0.0


def _commonest(numbers: np.ndarray) -> int:
    values, counts = np.unique(numbers, return_counts=True)
    return int(values[counts.argmax()])


def _is_timetable(seconds: np.ndarray) -> bool:
    gaps = np.diff(np.sort(seconds[~np.isnan(seconds)]))
    usual = np.median(gaps) if len(gaps) >= MIN_ARRIVALS else 0
    return bool(usual > 0 and np.mean(gaps == usual) > 0.8)


def _is_dated(column: Column) -> bool:
    return column.kind == "date" and not column.is_time_of_day


def _date_names(frame: pd.DataFrame, reading: Reading) -> list[Hashable]:
    """The one column of dates, with the one of times of day if it has none itself."""
    try:
        dates = [column for column in infer_columns(frame, reading) if column.kind == "date"]
    except InputError as error:  # skipping the column could silently choose the wrong times
        raise InputError(
            f"{error} If that column is not needed, name the times with time (--time) instead."
        ) from error
    dated = [column for column in dates if _is_dated(column)]
    if len(dated) != 1 or (len(dates) > 2 and dated[0].step >= DAY):
        names = ", ".join(str(column.name) for column in dates) or "none"
        raise InputError(
            f"Name the column of arrival times with time (--time). Dates found: {names}."
        )
    return [column.name for column in (dates if dated[0].step >= DAY else dated)]
