"""Deciding whether a column of text holds dates, and in which order and spelling."""

import logging
import math
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from jaxgen.errors import InputError
from jaxgen.tables.calendar import DAY
from jaxgen.tables.columns import Column
from jaxgen.tables.distinct import Distinct, matches
from jaxgen.tables.markers import note_marker, recurring_marker
from jaxgen.tables.reading import Reading
from jaxgen.tables.spelling.dates import Stamps, find_pattern, from_seconds, looks_dated
from jaxgen.tables.spelling.numerals import not_available

_log = logging.getLogger(__name__)

_FEW_DATES = 32
_RARE_SHARE = 0.1


def date_step(seconds: np.ndarray) -> float:
    """The greatest divisor of a day that all these moments are multiples of."""
    ticks = np.rint(seconds[~np.isnan(seconds)] % DAY * 1e6).astype(np.int64)
    return math.gcd(int(np.gcd.reduce(ticks)), DAY * 10**6) / 1e6


def dates_in_text(blank: Column, distinct: Distinct, reading: Reading) -> Column | None:
    """The column as dates, or None if most of it is not. A bad date among good ones is refused."""
    text = distinct.text
    present = ~not_available(text)
    shaped = looks_dated(text)
    marker = recurring_marker(distinct, present & ~shaped) if shaped.sum() > _FEW_DATES else None
    if marker:
        present &= shaped
    if 2 * distinct.counts[shaped].sum() <= distinct.counts[present].sum():
        return None
    stamps = Stamps.of(text)
    if not reading.date_order and _only_resemble_dates(text, stamps, shaped):
        return None
    dated = stamps.has_day if stamps.has_day.any() else shaped
    order, seconds = _best_order(distinct, stamps, reading.date_order)
    bad = present & (np.isnan(seconds) | ~dated)
    if bad.any():
        raise InputError(
            f"{distinct.first(bad)}, which is not a date{f' in {order} order' if order else ''} "
            "like the rest. Correct it, declare it with --missing, set --date-order, "
            "or name the column in --categorical."
        )
    _check_century(distinct, stamps, seconds)
    pattern = find_pattern(text.filter(present), order)
    column = replace(blank, kind="date", date_order=order, date_pattern=pattern, marker=marker)
    note_marker(column.name, marker)
    return _on_one_clock(column, seconds[present], stamps.offset[present])


def _only_resemble_dates(text: pa.Array, stamps: Stamps, shaped: np.ndarray) -> bool:
    """Whether these are seasons (2012-13), lap times (25:30) or versions (1.0.10)."""
    if not matches(text.filter(shaped), r"\d{4}-\d\d|[\d:]+|\d\d?\.\d\d?\.\d\d").all():
        return False
    unread = [np.isnan(stamps.seconds(order)[shaped]).mean() for order in ("dmy", "mdy", "ymd")]
    return min(unread) > (_RARE_SHARE if matches(text, r".*\..*").any() else 0)


def _check_century(distinct: Distinct, stamps: Stamps, seconds: np.ndarray) -> None:
    """Refuse two-digit years that lie as close together in other centuries as in 1969 to 2068."""
    in_full = matches(stamps.days.dictionary, r".*\d{4}.*")[stamps.days.indices]
    short = stamps.has_day & ~in_full & ~np.isnan(seconds)
    if not short.any():
        return
    moments = from_seconds(seconds[short], np.dtype("datetime64[s]"))
    years = np.unique(moments.astype("datetime64[Y]").astype(int)) + 1970
    if np.diff(years).max(initial=0) >= 100 - np.ptp(years):
        raise InputError(
            f"{distinct.first(short & (seconds == seconds[short].max()))}, whose year may be "
            f"{years[-1] - 100} or {years[-1]}. Write the years with four digits, or leave the "
            "column out with --ignore."
        )


def _on_one_clock(column: Column, seconds: np.ndarray, offsets: np.ndarray) -> Column:
    """The column with its step and UTC offset: the least, where summer time is mixed in."""
    if np.isnan(offsets).all():
        return replace(column, step=date_step(seconds))
    offset, pattern = int(np.nanmin(offsets)), column.date_pattern
    if np.nanmax(offsets) != offset:
        zone = f"{'-' if offset < 0 else '+'}{abs(offset) // 3600:02}:{abs(offset) // 60 % 60:02}"
        pattern = re.sub(r" ?(Z|UTC|GMT|[-+][\d:]+)$", "", pattern) + zone
        _log.info("Column %r mixes UTC offsets; its times are kept at %s.", column.name, zone)
    step = date_step(seconds + np.nan_to_num(offset - offsets))
    return replace(column, utc_offset=offset, date_pattern=pattern, step=step)


def _best_order(
    distinct: Distinct, stamps: Stamps, given: str | None
) -> tuple[str | None, np.ndarray]:
    """The order of day, month and year that reads the most cells, and what it reads."""
    if given:
        return given, stamps.seconds(given)
    readings = {order: stamps.seconds(order) for order in (None, "dmy", "mdy", "ymd")}
    read = {order: distinct.counts[~np.isnan(seconds)].sum() for order, seconds in readings.items()}
    best, *rivals = (order for order in readings if read[order] == max(read.values()))
    for rival in rivals if best else ():
        first, second = readings[best], readings[rival]
        differing = (first != second) & ~np.isnan(first)
        # Most days can pass for years, so year-first is a rival only if it scatters dates less.
        if differing.any() and (rival != "ymd" or _span(second) < _span(first)):
            raise InputError(
                f"{distinct.first(differing)}, and no date in it shows whether the order is {best} "
                f"or {rival}. Set --date-order {best} or --date-order {rival}."
            )
    return best, readings[best]


def _span(seconds: np.ndarray) -> float:
    return np.nanmax(seconds) - np.nanmin(seconds)
