"""The text cells of a file or sheet, and which of its rows are data."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxgen.tables import limits
from jaxgen.tables.distinct import as_mask, matches
from jaxgen.tables.names import folded
from jaxgen.tables.spelling import numerals
from jaxgen.tables.spelling.numerals import Numerals

_log = logging.getLogger(__name__)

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
            by_column = zip(*(row for _, row in batch), strict=True)
            for chunk, cells in zip(chunks, by_column, strict=True):
                chunk.append(pa.array(cells, pa.large_string()).dictionary_encode())
        columns = [Cells.of(pa.chunked_array(chunk, CELLS)) for chunk in chunks]
        return cls(source, header, columns, np.concatenate(lines))

    def rows(self, kept: np.ndarray) -> "Grid":
        if kept.all():
            return self
        columns = [cells.rows(kept) for cells in self.columns]
        return replace(self, columns=columns, lines=self.lines[kept])


def data_rows(grid: Grid) -> Grid:
    return _without_total(_without_gaps(grid))


def _without_gaps(grid: Grid) -> Grid:
    """Without empty rows, and without notes that stand below the table after an empty row."""
    if len(grid.columns) == 1:  # here an empty cell is a missing value
        return grid
    filled = sum((cells.filled for cells in grid.columns), np.zeros(len(grid.lines), np.int32))
    kept = filled > 0
    full = np.flatnonzero(filled > 1)
    if len(full) and np.median(filled[full]) > 2:
        below = np.flatnonzero(kept[full[-1] + 1 :]) + full[-1] + 1
        apart = len(below) and grid.lines[below[0]] > grid.lines[full[-1]] + 1
        notes = (cells.text.take(cells.codes[below]) for cells in grid.columns)
        if apart and all(matches(text, r"(?s)|.*\pL.*").all() for text in notes):
            _log.warning(
                "%s: left out the notes from line %d on.", grid.source, grid.lines[below[0]]
            )
            kept[below] = False
    return grid.rows(kept)


def _without_total(grid: Grid) -> Grid:
    """Without a last row that is labelled as a total and does add up a column."""
    if len(grid.lines) < 3:
        return grid
    last = [cells.text[cells.codes[-1]].as_py() for cells in grid.columns]
    if not _TOTAL.fullmatch(folded(next(filter(None, last), ""))):
        return grid
    for cells in grid.columns:
        spelling = Numerals(numerals.decimal_evidence(cells.text) or ".")
        numbers = spelling.read(cells.text)[cells.codes]
        if numbers[-1] and np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-4, atol=0):
            _log.warning("%s: left out the totals in line %d.", grid.source, grid.lines[-1])
            return grid.rows(grid.lines != grid.lines[-1])
    return grid
