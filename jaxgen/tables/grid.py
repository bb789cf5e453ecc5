"""From the text cells of a file or sheet to a typed table."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxgen.tables import limits, numerals
from jaxgen.tables.distinct import about_cell, among, as_mask, matches
from jaxgen.tables.headers import column_names
from jaxgen.tables.names import folded
from jaxgen.tables.numerals import Numerals
from jaxgen.tables.reading import Reading
from jaxgen.tables.spellings import ambiguous_number

logger = logging.getLogger(__name__)

CELLS = pa.dictionary(pa.int32(), pa.large_string())
_BATCH_CELLS = 500_000
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt|totale?|totaal|all")


@dataclass(frozen=True)
class Cells:
    """A column of text as its distinct values and each row's position among them."""

    text: pa.Array
    codes: np.ndarray

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Cells":
        whole = column.combine_chunks()
        text = pc.utf8_trim_whitespace(whole.dictionary)
        if not as_mask(pc.string_is_ascii(text)).all():
            text = pc.utf8_normalize(pc.replace_substring(text, "\u00a0", " "), "NFC")
        return cls(text, np.asarray(whole.indices))

    @property
    def filled(self) -> np.ndarray:
        return as_mask(pc.not_equal(self.text, ""))[self.codes]

    def rows(self, kept: np.ndarray) -> "Cells":
        """These rows alone, without the values that only other rows had."""
        codes = self.codes[kept]
        used = np.bincount(codes, minlength=len(self.text)) > 0
        return Cells(self.text.filter(used), (np.cumsum(used, dtype=np.int32) - 1)[codes])


@dataclass(frozen=True)
class Grid:
    """The header and the cells below it, with the line that each row starts on."""

    source: str
    header: list[str]
    columns: list[Cells]
    lines: np.ndarray

    @classmethod
    def from_rows(
        cls, source: str, header: list[str], rows: Iterator[tuple[int, list[str]]]
    ) -> "Grid":
        """`rows` are line numbers with as many cells as `header` has."""
        chunks: list[list[pa.Array]] = [[] for _ in header]
        lines = [np.zeros(0, np.int64)]
        while batch := list(islice(rows, max(_BATCH_CELLS // len(header), 1))):
            lines.append(np.array([line for line, _ in batch]))
            limits.check_rows(sum(map(len, lines)), source)
            for chunk, cells in zip(
                chunks, zip(*(row for _, row in batch), strict=True), strict=True
            ):
                chunk.append(pa.array(cells, pa.large_string()).dictionary_encode())
        columns = [Cells.of(pa.chunked_array(chunk, CELLS)) for chunk in chunks]
        return cls(source, header, columns, np.concatenate(lines))

    def rows(self, kept: np.ndarray) -> "Grid":
        if kept.all():
            return self
        columns = [cells.rows(kept) for cells in self.columns]
        return replace(self, columns=columns, lines=self.lines[kept])


def typed_frame(
    grid: Grid, reading: Reading, text: Iterable[object], usual_decimal: str | None
) -> pd.DataFrame:
    """The table in `grid`. `usual_decimal` is the mark to assume where no number shows which."""
    grid = _without_total(_data_rows(grid))
    used = [i for i, cells in enumerate(grid.columns) if grid.header[i] or cells.filled.any()]
    names = column_names([grid.header[i] for i in used], grid.source)
    columns = {
        name: _masked(grid.columns[i], reading.missing) for name, i in zip(names, used, strict=True)
    }
    kept_as_text = {folded(name) for name in ([text] if isinstance(text, str) else text)}
    marks = {
        name: reading.decimal or numerals.decimal_evidence(cells.text.drop_null())
        for name, cells in columns.items()
        if folded(name) not in kept_as_text and _may_be_numbers(cells.text)
    }
    shown = set(marks.values()) - {None}
    common = reading.decimal or (next(iter(shown)) if len(shown) == 1 else None)
    if common == "," and not reading.decimal and usual_decimal == ".":
        common = None  # "1,2" may be a list, which is too little to make 2.572 a thousand
    assumed = "." if "." in shown else None if shown else usual_decimal
    index = pd.Index(grid.lines, name="line")
    series = {}
    for name, cells in columns.items():
        values = None if folded(name) in kept_as_text else _booleans(cells.text)
        if values is None and name in marks:
            mark = marks[name] or common
            if not mark and not assumed:
                _check_unambiguous(_spread(cells.text, cells, index).rename(name), cells)
            if mark or not matches(cells.text, ".*,.*").any():
                values = _numbers(cells.text, mark or ".")
        series[name] = _spread(cells.text if values is None else values, cells, index)
    frame = pd.DataFrame(series, index=index, copy=False)
    if common:
        frame.attrs["decimal"] = common  # for numbers that stay text beside a marker
    return frame


def _data_rows(grid: Grid) -> Grid:
    """Without empty rows, and without notes that stand below the table after an empty row."""
    filled = sum(cells.filled.astype(np.int32) for cells in grid.columns)
    kept = np.asarray(filled > 0)
    full = np.flatnonzero(filled > 1)
    if len(full) and np.median(filled[full]) > 2:
        below = np.flatnonzero(kept[full[-1] + 1 :]) + full[-1] + 1
        if len(below) and grid.lines[below[0]] > grid.lines[full[-1]] + 1:
            logger.info(
                "%s: left out the notes from line %d on.", grid.source, grid.lines[below[0]]
            )
            kept[below] = False
    return grid.rows(kept)


def _without_total(grid: Grid) -> Grid:
    """Without a last row that is labelled as a total and does add up a column."""
    if len(grid.lines) < 3:
        return grid
    last = [cells.text[cells.codes[-1]].as_py() for cells in grid.columns]
    if not _TOTAL.fullmatch(folded(next(filter(None, last)))):
        return grid
    for cells in grid.columns:
        numbers = Numerals(numerals.decimal_evidence(cells.text) or ".").read(cells.text)[
            cells.codes
        ]
        if numbers[-1] and np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-4, atol=0):
            logger.warning("%s: left out the totals in line %d.", grid.source, grid.lines[-1])
            return grid.rows(grid.lines != grid.lines[-1])
    return grid


def _masked(cells: Cells, markers: tuple[str, ...]) -> Cells:
    absent = among(cells.text, ("",)) | numerals.declared_missing(cells.text, markers)
    return replace(cells, text=pc.if_else(absent, None, cells.text)) if absent.any() else cells


def _may_be_numbers(text: pa.Array) -> bool:
    """Whether most values start like a number and none is a code with a leading zero."""
    known = text.drop_null()
    known = known.filter(~numerals.not_available(known))
    if not len(known):
        return text.null_count == len(text)
    numeric = matches(known, r"[-+(\x{2212}]?[.,]?\pN[^:/]*|[-+]?(?i:inf|infinity)")
    return 2 * numeric.sum() > len(known) and not matches(known, numerals.CODE).any()


def _check_unambiguous(series: pd.Series, cells: Cells) -> None:
    point, comma = (Numerals(mark).read(cells.text) for mark in ".,")
    unsure = np.isfinite(point + comma) & (point != comma) & matches(cells.text, r".*\..*")
    if unsure.any():
        raise ambiguous_number(about_cell(series, int(unsure[cells.codes].argmax())))


def _booleans(text: pa.Array) -> pa.Array | None:
    if len(text) > 16:
        return None
    lower = pc.ascii_lower(text)
    true, false = among(lower, ("true",)), among(lower, ("false",))
    absent = numerals.not_available(text) | as_mask(text.is_null())
    return (
        pa.array(true, mask=absent)
        if (true | false).any() and (true | false | absent).all()
        else None
    )


def _numbers(text: pa.Array, decimal: str) -> pa.Array | None:
    """The values as integers or floats, or None if one of them is not a number."""
    text = pc.if_else(numerals.not_available(text), None, text)
    if text.null_count == len(text):
        return pa.nulls(len(text), pa.float64())
    plain = Numerals(decimal).plain(text)
    if plain.null_count > text.null_count:
        return None
    if matches(plain.drop_null(), numerals.INTEGER).all():
        return numerals.as_integers(plain)
    return pc.cast(plain, pa.float64())


def _spread(values: pa.Array, cells: Cells, index: pd.Index) -> pd.Series:
    rows = values.take(cells.codes)
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    series = rows.to_pandas(types_mapper=nullable.get if rows.null_count else None)
    # Arrow lends its numbers read-only, and callers may edit the table.
    return series.set_axis(index).copy()
