"""Deciding whether a column of text holds dates or numbers, and how it spells them."""

import logging
import math
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from jaxgen.errors import InputError
from jaxgen.tables import numerals
from jaxgen.tables.columns import Column
from jaxgen.tables.dates import DAY, Stamps, find_pattern, looks_dated
from jaxgen.tables.distinct import Distinct, as_mask, matches
from jaxgen.tables.lattice import are_whole
from jaxgen.tables.numerals import Numerals, not_available
from jaxgen.tables.reading import Reading

logger = logging.getLogger(__name__)

_FEW_CODES = 32
_FEW_MARKERS = 10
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
    marker = _marker(distinct, present & ~shaped) if shaped.sum() > _FEW_CODES else None
    if marker:
        present &= shaped
    if 2 * distinct.counts[shaped].sum() <= distinct.counts[present].sum():
        return None
    stamps = Stamps.of(text)
    dated = stamps.has_day if stamps.has_day.any() else shaped
    order, seconds = _best_order(distinct, stamps, reading.date_order)
    bad = present & (np.isnan(seconds) | ~dated)
    # Seasons (2010-11), lap times (25:30) and versions (1.2.10) only resemble dates.
    doubtful = matches(text.filter(shaped), r"\d{4}-\d\d|[\d:]+|\d\d?\.\d\d?\.\d\d").all()
    if doubtful and (bad & shaped).any() and not reading.date_order:
        return None
    if bad.any():
        raise InputError(
            f"{distinct.first(bad)}, which is not a date{f' in {order} order' if order else ''} "
            "like the rest. Correct it, declare it with --missing, set --date-order, "
            "or name the column in --categorical."
        )
    column = replace(blank, kind="date", date_order=order, marker=marker)
    _note_marker(column)
    pattern = find_pattern(text.filter(present), order)
    offsets = stamps.offset[present]
    if not np.isnan(offsets).all():
        offset = int(np.nanmin(offsets))  # standard time, where summer time is mixed in
        seconds = seconds + np.nan_to_num(offset - stamps.offset)
        column = replace(column, utc_offset=offset)
        if np.nanmax(offsets) != offset:
            zone = (
                f"{'-' if offset < 0 else '+'}{abs(offset) // 3600:02}:{abs(offset) // 60 % 60:02}"
            )
            pattern = re.sub(r" ?(Z|UTC|GMT|[-+][\d:]+)$", "", pattern) + zone
            logger.info("Column %r mixes UTC offsets; its times are kept at %s.", blank.name, zone)
    return replace(column, date_pattern=pattern, step=date_step(seconds[present]))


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


def numbers_in_text(
    blank: Column, distinct: Distinct, reading: Reading, forced: bool
) -> tuple[Column, np.ndarray] | None:
    """The column's spelling and distinct numbers, or None if it holds words or codes."""
    text, counts = distinct.text, distinct.counts
    present = ~not_available(text)
    with_digits = matches(text, r"(?s).*\pN.*")
    if not forced and (not with_digits.any() or _are_padded_codes(distinct)):
        return None
    decimal = reading.decimal or distinct.series.attrs.get("decimal")
    spelling = Numerals(".", *numerals.common_affixes(text.filter(with_digits)))
    decimal = decimal or numerals.decimal_evidence(spelling.bare(text))
    spelling = replace(spelling, decimal=decimal or ".")
    plain = spelling.plain(text)
    readable = as_mask(plain.is_valid()) & present
    bad = present & ~readable
    other = replace(spelling, decimal="," if spelling.decimal == "." else ".")
    misspelt = bad & as_mask(other.plain(text).is_valid()) if bad.any() else bad
    values = numerals.as_floats(plain.filter(readable))
    coded = (are_whole(values) or spelling.decimal == ",") and not misspelt.any()
    few = coded and len(values) <= min(_FEW_CODES, counts[readable].sum() / 2)
    marker = _marker(distinct, bad)
    if not forced and _are_labels(distinct, readable | misspelt, bad & ~misspelt, few, marker):
        return None
    if bad.any() and not marker:
        raise _not_a_number(distinct, bad, misspelt, other.decimal)
    if not decimal and (unsure := readable & matches(text, r".*,.*")).any():
        raise ambiguous_number(distinct.first(unsure))
    plain = plain.filter(readable)
    column = replace(
        blank, numerals=replace(spelling, places=numerals.fixed_places(plain)), marker=marker
    )
    _note_marker(column)
    integers = numerals.as_integers(plain)
    if integers is None and not forced and matches(plain, numerals.INTEGER).all():
        return None  # too long for any quantity
    return column, values if integers is None else np.asarray(integers)


def ambiguous_number(start: str) -> InputError:
    return InputError(
        f"{start}, whose mark may be a decimal or a thousands mark. "
        "Set --decimal . or --decimal , to say which is the decimal one."
    )


def _are_padded_codes(distinct: Distinct) -> bool:
    """Whether leading zeros mark these as codes; a slip among fractions does not."""
    text: pa.Array = distinct.text
    return bool(matches(text, numerals.CODE).sum() > matches(text, r"-?\d+[.,]\d+").sum())


def _are_labels(
    distinct: Distinct, numbers: np.ndarray, words: np.ndarray, few: bool, marker: str | None
) -> bool:
    """Whether a mix of numbers and words is a set of labels, not a quantity with some bad cells."""
    in_numbers, in_words = distinct.counts[numbers].sum(), distinct.counts[words].sum()
    rows = in_numbers + in_words
    if few:  # such as 1, 2, 3 and "4+", unless the words are so rare that they are slips
        return bool(in_words == 0 or in_words > in_numbers or _recurs(in_words, rows))
    if marker or in_words <= _RARE_SHARE * rows:
        return not numbers.any()
    if words.sum() <= _FEW_MARKERS:
        return bool(numbers.sum() <= 2 * words.sum())
    fractions = numbers & matches(distinct.text, r".*\d[.,]\d.*")
    return bool(in_words > in_numbers or not fractions.any())


def _recurs(count: int, rows: int) -> bool:
    return count >= 20 or count >= max(3, 0.02 * rows)


def _marker(distinct: Distinct, bad: np.ndarray) -> str | None:
    """The one digit-free word among the values, if it recurs too often to be a slip."""
    words = distinct.text.filter(bad).unique()
    if len(words) != 1 or not _recurs(distinct.counts[bad].sum(), distinct.counts.sum()):
        return None
    return words[0].as_py() if matches(words, r"\PN+")[0] else None


def _note_marker(column: Column) -> None:
    if column.marker:
        logger.info("Column %r: %r is taken to mean a missing value.", column.name, column.marker)


def _not_a_number(
    distinct: Distinct, bad: np.ndarray, misspelt: np.ndarray, mark: str
) -> InputError:
    if 2 * distinct.counts[misspelt].sum() > distinct.counts[bad].sum() > 2:
        return InputError(
            f"{distinct.first(misspelt)}, which is a number only if the decimal mark is {mark!r}. "
            f"If it is, set --decimal {mark} . If a spreadsheet has mangled the column, export it "
            "again or leave it out with --ignore."
        )
    others = int(distinct.counts[bad].sum()) - 1
    more = f" (nor {'is 1 other cell' if others == 1 else f'are {others:,} other cells'})"
    return InputError(
        f"{distinct.first(bad)}, which is not a number{more if others else ''}. Correct it, "
        "declare it with --missing, or name the column in --categorical."
    )
