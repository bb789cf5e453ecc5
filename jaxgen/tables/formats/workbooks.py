"""Excel workbooks, in and out."""

import contextlib
import datetime as dt
import logging
import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from jaxgen.errors import InputError, unknown
from jaxgen.tables import limits
from jaxgen.tables.distinct import shown
from jaxgen.tables.formats.grid import Grid
from jaxgen.tables.formats.headers import HEAD_ROWS, find_header
from jaxgen.tables.names import folded
from jaxgen.tables.reading import Reading
from jaxgen.tables.storage import plain_values

_log = logging.getLogger(__name__)

_CELL_CHARACTERS = 32_767
_EXACT_DIGITS = 15


class Sheet(NamedTuple):
    title: str
    visible: bool
    values: Callable[[], Iterable[Iterable[Any]]]  # row by row from the first line

    def rows(self, decimal: str = ".") -> Iterator[tuple[int, list[str]]]:
        """The rows that are not empty, as text, each with its line."""
        for line, values in enumerate(self.values(), 1):
            row = [_text(value, decimal) for value in values]
            while row and not row[-1]:
                row.pop()
            if row:
                yield line, row


def read_workbook(path: Path, source: str, reading: Reading) -> Grid:
    """A sheet's cells as text, so that they are typed by the same rules as those of a CSV file."""
    opened = _xlsx_sheets if path.suffix.lower() in (".xlsx", ".xlsm") else _other_sheets
    with opened(path) as sheets:
        rows = _choose_sheet(sheets, reading.sheet, source).rows(reading.decimal or ".")
        head = list(islice(rows, HEAD_ROWS))
        width = max((len(row) for _, row in head), default=0)
        names, first_line = find_header([(n, _padded(row, width)) for n, row in head], source)
        body = (entry for entry in chain(head, rows) if entry[0] >= first_line)
        return Grid.from_rows(source, names, _even(body, width, source))


@contextlib.contextmanager
def _xlsx_sheets(path: Path) -> Iterator[list[Sheet]]:
    """By openpyxl, which streams, and sees the number formats that hold a code's zeros."""

    def values(sheet: Any) -> Iterator[Iterable[Any]]:
        sheet.reset_dimensions()  # some programs state them wrongly
        return (map(_shown_value, cells) for cells in sheet.iter_rows())

    with warnings.catch_warnings(), path.open("rb") as raw:
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        book = openpyxl.load_workbook(raw, read_only=True, data_only=True)
        yield [
            Sheet(sheet.title, sheet.sheet_state == "visible", partial(values, sheet))
            for sheet in book.worksheets
        ]


def _shown_value(cell: Any) -> Any:
    padded = type(cell.value) is int and set(cell.number_format) == {"0"}
    return str(cell.value).zfill(len(cell.number_format)) if padded else cell.value


@contextlib.contextmanager
def _other_sheets(path: Path) -> Iterator[list[Sheet]]:
    """.xls, .xlsb and .ods, by calamine."""
    from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

    def values(title: str) -> Iterator[Iterable[Any]]:
        sheet: Any = book.get_sheet_by_name(title, load_merged_cells=False)
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True):
            yield (value.value if isinstance(value, CellError) else value for value in row)

    with CalamineWorkbook.from_path(path) as book:
        yield [
            Sheet(
                about.name, about.visible == SheetVisibleEnum.Visible, partial(values, about.name)
            )
            for about in book.sheets_metadata
        ]


def _choose_sheet(sheets: list[Sheet], wanted: str | int | None, source: str) -> Sheet:
    if wanted is not None:
        by_name = {folded(sheet.title): sheet for sheet in sheets}
        by_number = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
        if (chosen := (by_number | by_name).get(folded(wanted))) is None:
            raise unknown("--sheet", wanted, [sheet.title for sheet in sheets])
        return chosen
    visible = [sheet for sheet in sheets if sheet.visible] or sheets
    if len(visible) == 1:
        return visible[0]
    sizes = {sheet: _table_rows(sheet) for sheet in visible}
    tables = [repr(sheet.title) for sheet in visible if sizes[sheet] > 2]
    if len(tables) > 1:
        raise InputError(
            f"{source} has tables in several sheets: {', '.join(tables)}. Choose one with --sheet."
        )
    return max(visible, key=sizes.__getitem__)


def _table_rows(sheet: Sheet) -> int:
    """How many of the first rows are more than notes: they have several cells, or a number."""
    head = (list(filter(None, row)) for _, row in islice(sheet.rows(), HEAD_ROWS))
    return sum(len(row) > 1 or row[0].replace(".", "").isdigit() for row in head)


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, dt.timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()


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
