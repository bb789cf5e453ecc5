"""From a grid of text to a DataFrame of integers, floats, booleans and text."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxgen.tables.distinct import about_cell, among, as_mask, joined, matches
from jaxgen.tables.formats.grid import Cells, Grid, data_rows
from jaxgen.tables.formats.headers import column_names
from jaxgen.tables.names import Names, as_list, name_key
from jaxgen.tables.reading import Reading
from jaxgen.tables.spelling import numerals
from jaxgen.tables.spelling.numerals import Numerals

_RISING_DIGITS = "".join(f"(?:{digit},)?" for digit in range(1, 10))


def typed_frame(
    grid: Grid, reading: Reading, text: Iterable[object], codes: Names, usual_decimal: str | None
) -> pd.DataFrame:
    """The table in `grid`. `usual_decimal` is the mark to assume where no number shows which."""
    grid = data_rows(grid)
    used = [i for i, cells in enumerate(grid.columns) if grid.header[i] or cells.filled.any()]
    names = column_names([grid.header[i] for i in used], grid.source)
    columns = {
        name: _masked(grid.columns[i], among(grid.columns[i].text, ("", *reading.missing)))
        for name, i in zip(names, used, strict=True)
    }
    kept, coded = (set(map(name_key, as_list(own))) for own in (text, codes))
    free = {name: cells.text for name, cells in columns.items() if name_key(name) not in kept}
    numeric = {name: values for name, values in free.items() if _may_be_numbers(values)}
    decimal = Decimals.of(numeric.values(), reading.decimal, usual_decimal)
    index = pd.Index(grid.lines, name="line")
    frame = {}
    for name, cells in columns.items():
        if name in numeric and decimal.doubts_points:
            _check_points(name, cells, index)
        # Only the decimal mark tells whether 99,000 is the marker 99.
        cells = _masked(cells, numerals.declared_missing(cells.text, reading.missing, decimal.mark))
        values = _booleans(cells.text) if name in free else None
        if values is None and name in numeric:
            values = _numbers(cells.text, decimal.mark)
        if values is not None and name_key(name) in coded and _loses_a_code(cells.text, values):
            values = None
        frame[name] = _spread(cells.text if values is None else values, cells, index)
    table = pd.DataFrame(frame, index=index, copy=False)
    if decimal.mark:
        table.attrs["decimal"] = decimal.mark  # for numbers that stay text beside a marker
    if decimal.doubts_commas:
        table.attrs["doubts_commas"] = True  # refused only if such a column is in play
    return table


class Decimals(NamedTuple):
    """What a file's columns together show of its decimal mark."""

    mark: str | None  # None if they show neither or both
    doubts_points: bool  # whether 1.234 could as well be a thousand as a little over one
    doubts_commas: bool = False  # whether 1,2 could as well be two answers as a number

    @classmethod
    def of(cls, columns: Iterable[pa.Array], given: str | None, usual: str | None) -> "Decimals":
        if given:
            return cls(given, False)
        shown = [(numerals.decimal_evidence(text.drop_null()), text) for text in columns]
        commas = [text for mark, text in shown if mark == ","]
        if any(mark == "." for mark, _ in shown):
            return cls(None if commas else ".", False)
        if commas and usual == "." and all(map(_may_be_lists, commas)):
            return cls(None, False, True)
        # Commas against the usual mark are too little to make thousands of 1.234.
        return cls(",", usual == ".") if commas else cls(None, usual is None)


def _masked(cells: Cells, absent: np.ndarray) -> Cells:
    return replace(cells, text=pc.if_else(absent, None, cells.text)) if absent.any() else cells


def _may_be_numbers(text: pa.Array) -> bool:
    """Whether most values start like a number and none is a code with a leading zero."""
    known = text.drop_null()
    known = known.filter(~numerals.not_available(known))
    if not len(known):
        return text.null_count == len(text)
    numeric = matches(known, r"[-+(\x{2212}]?[.,]?\pN[^:/]*|[-+]?(?i:inf|infinity)")
    return 2 * numeric.sum() > len(known) and not matches(known, numerals.CODE).any()


def _may_be_lists(text: pa.Array) -> bool:
    """Whether all the numbers are rising digits, as a survey saves the boxes that were ticked."""
    return bool((matches(joined(text, ","), _RISING_DIGITS) | ~matches(text, r".*\d.*")).all())


def _check_points(name: str, cells: Cells, index: pd.Index) -> None:
    """Refuse a column that reads as different numbers with and without thousands points."""
    point, comma = (Numerals(mark).read(cells.text) for mark in ".,")
    unsure = np.isfinite(point + comma) & (point != comma) & matches(cells.text, r".*\..*")
    if unsure.any() and not numerals.decimal_evidence(cells.text.drop_null()):
        series = _spread(cells.text, cells, index).rename(name)
        raise numerals.ambiguous_number(about_cell(series, int(unsure[cells.codes].argmax())))


def _booleans(text: pa.Array) -> pa.Array | None:
    if len(text) > 16:
        return None
    lower = pc.ascii_lower(text)
    true, false = among(lower, ("true",)), among(lower, ("false",))
    absent = numerals.not_available(text) | as_mask(text.is_null())
    if not (true | false).any() or not (true | false | absent).all():
        return None
    return pa.array(true, mask=absent)


def _numbers(text: pa.Array, decimal: str | None) -> pa.Array | None:
    """The values as integers or floats, or None if one of them is not a number."""
    text = pc.if_else(numerals.not_available(text), None, text)
    if text.null_count == len(text):
        return pa.nulls(len(text), pa.float64())
    if not decimal and matches(text, ".*,.*").any():
        return None
    plain = Numerals(decimal or ".").plain(text)
    if plain.null_count > text.null_count:
        return None
    if matches(plain.drop_null(), numerals.INTEGER).all():
        return numerals.as_integers(plain)
    return pc.cast(plain, pa.float64())


def _loses_a_code(text: pa.Array, values: pa.Array) -> bool:
    """Whether 250.1 and 250.10 would merge, or the answer None would become missing."""
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return False
    merged = len(values.drop_null().unique()) < len(text.filter(values.is_valid()).unique())
    return merged or bool(among(pc.ascii_lower(text), ("none",)).any())


def _spread(values: pa.Array, cells: Cells, index: pd.Index) -> pd.Series:
    rows = values.take(cells.codes)
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    series = rows.to_pandas(types_mapper=nullable.get if rows.null_count else None)
    # Arrow lends its numbers read-only, and callers may edit the table.
    return series.set_axis(index).copy()
