"""Deciding whether a column of text holds numbers, and in which spelling."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxgen.errors import InputError
from jaxgen.tables.columns import Column
from jaxgen.tables.distinct import Distinct, as_mask, matches, sample
from jaxgen.tables.lattice import are_whole
from jaxgen.tables.limits import MAX_CATEGORIES
from jaxgen.tables.markers import note_marker, recurring_marker, recurs
from jaxgen.tables.reading import Reading
from jaxgen.tables.spelling import numerals
from jaxgen.tables.spelling.numerals import Numerals, not_available

_FEW_CODES = 32
_FEW_MARKERS = 10
_RARE_SHARE = 0.1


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
    if not forced and len(text) > MAX_CATEGORIES and _are_mostly_words(sample(text), spelling):
        return None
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
    marker = recurring_marker(distinct, bad)
    doubted = decimal == "," and distinct.series.attrs.get("doubts_commas")
    if doubted and not forced and not (bad & with_digits).any():
        raise InputError(
            f"{distinct.first(readable & matches(text, '.*,.*'))}, which may be a number or a "
            "list of answers. Set --decimal=',' for numbers, or name the column in --categorical."
        )
    if not forced and _are_labels(distinct, readable | misspelt, bad & ~misspelt, few, marker):
        return None
    if bad.any() and not marker:
        raise _not_a_number(distinct, bad, misspelt, other.decimal)
    if not decimal and (unsure := readable & matches(text, r".*,.*")).any():
        raise numerals.ambiguous_number(distinct.first(unsure))
    plain = plain.filter(readable)
    column = replace(
        blank, numerals=replace(spelling, places=numerals.fixed_places(plain)), marker=marker
    )
    note_marker(column.name, marker)
    integers = numerals.as_integers(plain)
    if integers is None and not forced and matches(plain, numerals.INTEGER).all():
        return None  # too long for any quantity
    return column, values if integers is None else np.asarray(integers)


def _are_mostly_words(text: pa.Array, spelling: Numerals) -> bool:
    """A quick way out for millions of ids or names."""
    return bool(matches(spelling.bare(text), r"[-+\d.,' eE]+").mean() < 0.25)


def _are_padded_codes(distinct: Distinct) -> bool:
    """Whether leading zeros mark these as codes. One padded number among unequal ones is a slip."""
    text = distinct.text
    padded = matches(text, numerals.CODE).sum()
    if padded <= matches(text, r"-?\d+[.,]\d+").sum():
        return False
    return padded > 1 or len(pc.utf8_length(text.filter(matches(text, r"\d+"))).unique()) == 1


def _are_labels(
    distinct: Distinct, numbers: np.ndarray, words: np.ndarray, few: bool, marker: str | None
) -> bool:
    """Whether a mix of numbers and words is a set of labels, not a quantity with some bad cells."""
    in_numbers, in_words = distinct.counts[numbers].sum(), distinct.counts[words].sum()
    rows = in_numbers + in_words
    if few:  # such as 1, 2, 3 and "4+", unless the words are so rare that they are slips
        return bool(in_words == 0 or in_words > in_numbers or recurs(in_words, rows))
    if marker or in_words <= _RARE_SHARE * rows:
        return not numbers.any()
    if words.sum() <= _FEW_MARKERS:
        usual = in_words > in_numbers or recurs(in_words, rows)
        return bool(usual and numbers.sum() <= 2 * words.sum())
    fractions = numbers & matches(distinct.text, r".*\d[.,]\d.*")
    return bool(in_words > in_numbers or not fractions.any())


def _not_a_number(
    distinct: Distinct, bad: np.ndarray, misspelt: np.ndarray, mark: str
) -> InputError:
    if 2 * distinct.counts[misspelt].sum() > distinct.counts[bad].sum() > 2:
        return InputError(
            f"{distinct.first(misspelt)}, which is a number only if the decimal mark is {mark!r}. "
            f"If it is, set --decimal={mark!r}. If a spreadsheet has mangled the column, export it "
            "again or leave it out with --ignore."
        )
    others = int(distinct.counts[bad].sum()) - 1
    more = f" (nor {'is 1 other cell' if others == 1 else f'are {others:,} other cells'})"
    return InputError(
        f"{distinct.first(bad)}, which is not a number{more if others else ''}. Correct it, "
        "declare it with --missing, or name the column in --categorical."
    )
