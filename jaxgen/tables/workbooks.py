"""Excel workbooks, in and out."""

import contextlib
import datetime as dt
import logging
import math
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from jaxgen.errors import InputError, unknown
from jaxgen.tables import limits
from jaxgen.tables.distinct import shown
from jaxgen.tables.grid import Grid
from jaxgen.tables.headers import HEAD_ROWS, find_header
from jaxgen.tables.names import folded
from jaxgen.tables.reading import Reading
from jaxgen.tables.storage import plain_values

logger = logging.getLogger(__name__)

_CELL_CHARACTERS = 32_767
_EXACT_DIGITS = 15


def read_workbook(path: Path, source: str, reading: Reading) -> Grid:
    """A sheet's cells as text, so that they are typed by the same rules as those of a CSV file."""
    with warnings.catch_warnings(), path.open("rb") as raw:
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with contextlib.closing(
            openpyxl.load_workbook(raw, read_only=True, data_only=True)
        ) as book:
            sheet = _choose_sheet(book.worksheets, reading.sheet, source)
            rows = _rows(sheet, reading.decimal or ".")
            head = list(islice(rows, HEAD_ROWS))
            width = max((len(row) for _, row in head), default=0)
            head = [(line, _padded(row, width)) for line, row in head]
            names, body = find_header(head, source)
            return Grid.from_rows(source, names, _even(chain(head[body:], rows), width, source))


def _choose_sheet(sheets: list[Any], wanted: str | int | None, source: str) -> Any:
    if wanted is not None:
        by_name = {folded(sheet.title): sheet for sheet in sheets}
        by_number = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
        if (sheet := (by_number | by_name).get(folded(wanted))) is None:
            raise unknown("--sheet", wanted, [sheet.title for sheet in sheets])
        return sheet
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    tables = [sheet for sheet in visible if _holds_table(sheet)]
    if len(tables) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in tables)
        raise InputError(
            f"{source} has tables in several sheets: {titles}. Choose one with --sheet."
        )
    return (
        tables[0]
        if tables
        else max(visible, key=lambda sheet: len(list(islice(_rows(sheet), HEAD_ROWS))))
    )


def _holds_table(sheet: Any) -> bool:
    """Whether it has more than notes: rows of several cells, or a column of numbers."""
    head = [[cell for cell in row if cell] for _, row in islice(_rows(sheet), HEAD_ROWS)]
    return sum(len(row) > 1 or row[0][-1].isdigit() for row in head) > 2


def _rows(sheet: Any, decimal: str = ".") -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for line, cells in enumerate(sheet.iter_rows(), 1):
        row = [_text(cell, decimal) for cell in cells]
        while row and not row[-1]:
            row.pop()
        if row:
            yield line, row


def _text(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    if type(value) is int and set(cell.number_format) == {"0"}:  # a code shown with its zeros
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, dt.timedelta):
        return _seconds(value).replace(".", decimal)
    return "" if value is None else str(value).strip()


def _seconds(duration: dt.timedelta) -> str:
    return repr(duration.total_seconds()).removesuffix(".0")


def _padded(row: list[str], width: int) -> list[str]:
    return row + [""] * (width - len(row))


def _even(
    rows: Iterator[tuple[int, list[str]]], width: int, source: str
) -> Iterator[tuple[int, list[str]]]:
    for line, row in rows:
        if len(row) > width:
            raise InputError(
                f"{source}: line {line} has {shown(row[-1])} to the right of the table. "
                "Remove it, or give its column a name."
            )
        yield line, _padded(row, width)


def write_workbook(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("data")
    sheet.freeze_panes = "A2"
    written = 0
    try:
        for number, frame in enumerate(chunks):
            written += len(frame)
            limits.check_sheet_rows(written)
            if number == 0:
                sheet.append([_cell(sheet, str(name)) for name in frame.columns])
            columns = [plain_values(pd.Index(series)) for _, series in frame.items()]
            for row in zip(*columns, strict=True):
                sheet.append([_cell(sheet, value) for value in row])
    except BaseException:
        sheet.close()
        raise
    book.save(path)


def _cell(sheet: Any, value: Any) -> Any:
    """The value, or text where Excel would alter it: long integers, zoned times and the like."""
    if pd.isna(value):
        return None
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, int) and abs(value) < 10**_EXACT_DIGITS:
        return value
    timed = isinstance(value, dt.date | dt.time | dt.timedelta)
    if timed and getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900:
        return value
    text = str(value)
    if len(text) > _CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
        raise InputError(
            f"A workbook cannot hold the text {shown(text)}. Write a .csv or .parquet file."
        )
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # or a leading = would make it a formula
    return cell
