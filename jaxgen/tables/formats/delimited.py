"""CSV, TSV and the like, as a grid of text."""

import contextlib
import csv
import io
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from jaxgen.errors import InputError
from jaxgen.tables.distinct import matches
from jaxgen.tables.formats.compression import decompressed
from jaxgen.tables.formats.grid import CELLS, Cells, Grid
from jaxgen.tables.formats.headers import HEAD_ROWS, find_header, uneven
from jaxgen.tables.formats.sniffing import EXCEL_HINT, find_encoding, find_separator, scan
from jaxgen.tables.reading import Reading

_log = logging.getLogger(__name__)

_BLOCK = 1 << 22
_SHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")  # a cell, though it starts like a comment


@dataclass(frozen=True)
class TextFile:
    path: Path
    source: str  # its name in messages
    encoding: str
    comment: str | None

    def lines(self) -> Iterator[str]:
        """Every line, with comments blanked to keep the numbering."""
        with decompressed(self.path) as raw:
            text = io.TextIOWrapper(raw, self.encoding, newline="")
            for line in chain([text.readline().removeprefix("\ufeff")], text):
                yield "\n" if self.comment and self._is_comment(line, self.comment) else line

    @staticmethod
    def _is_comment(line: str, mark: str) -> bool:
        start = line.lstrip(' \t"')
        return start.startswith(mark) and not _SHEET_ERROR.match(start)

    def rows(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        """The rows, each with the line that it starts on. Empty lines are none."""
        lines = (line.strip() + "\n" for line in self.lines()) if separator == " " else self.lines()
        # The last empty line is a row of its own unless an open quote swallows it.
        reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
        start, previous, row = 1, 1, []
        with contextlib.suppress(csv.Error):
            for row in reader:
                if row and not (start == 1 and EXCEL_HINT.fullmatch(separator.join(row))):
                    yield start, row
                previous, start = start, reader.line_num + 1
            if not row:
                return
            start = previous
        raise InputError(f'{self.source}: a quote (") in line {start} is never closed. Correct it.')


def read_delimited(
    path: Path, source: str, reading: Reading, comment: str | None
) -> tuple[Grid, str]:
    """The grid of a text file, and its separator."""
    telling = scan(path, source)
    file = TextFile(path, source, reading.encoding or find_encoding(telling, source), comment)
    try:
        separator = reading.separator or find_separator(list(islice(file.lines(), HEAD_ROWS)))
        filled = (entry for entry in file.rows(separator) if any(map(str.strip, entry[1])))
        head = list(islice(filled, HEAD_ROWS))
        names, first_line = find_header(head, source)
        grid = None
        if len(head) == HEAD_ROWS and separator != " " and len(names) > 1:
            start = next((line for line, _ in head if line >= first_line), first_line)
            grid = _regular_grid(file, separator, names, start)
        body = dropwhile(lambda entry: entry[0] < first_line, file.rows(separator))
        return grid or Grid.from_rows(source, names, _even_rows(body, names, source)), separator
    except UnicodeError:
        raise InputError(
            f"{source} is not text in the encoding {file.encoding}. Set --encoding, "
            "for example to cp1252."
        ) from None


def _regular_grid(file: TextFile, separator: str, names: list[str], first_line: int) -> Grid | None:
    """Arrow's fast reading, or None if rows are uneven, span lines, pad quotes or are comments."""
    keys = [str(i) for i in range(len(names))]
    reading = arrow_csv.ReadOptions(
        column_names=keys,
        skip_rows=first_line - 1,
        encoding=file.encoding,
        block_size=_BLOCK,
        use_threads=False,
    )
    parsing = arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
    converting = arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, CELLS))
    try:
        with decompressed(file.path) as raw:
            table = arrow_csv.read_csv(raw, reading, parsing, converting)
    except pa.ArrowInvalid:
        return None
    chunks = (chunk for column in table.columns for chunk in column.chunks)
    if any(matches(chunk.dictionary, r'(?s) +".*|.*[\r\n].*').any() for chunk in chunks):
        return None
    columns = [Cells.of(column) for column in table.columns]
    if file.comment and pc.any(pc.starts_with(columns[0].text, file.comment)).as_py():
        return None
    return Grid(file.source, names, columns, np.arange(len(table)) + first_line)


def _even_rows(
    rows: Iterator[tuple[int, list[str]]], names: list[str], source: str
) -> Iterator[tuple[int, list[str]]]:
    """Rows with a cell for each name. Only empty cells at the end and closing notes may differ."""
    width = len(names)
    needed = max(i for i, name in enumerate(names) if name) + 1
    last, note = 0, None
    for line, row in rows:
        if len(row) != width and not any(map(str.strip, row)):
            continue
        worded = len(row) == 1 < needed and any(map(str.isalpha, row[0]))
        if worded and last and (note or line > last + 1 or row[0].startswith("#")):
            note = note or (line, row)
            continue
        if note or len(row) < needed or any(map(str.strip, row[width:])):
            line, row = note or (line, row)
            raise uneven(source, line, len(row), needed)
        last = line
        yield line, row if len(row) == width else (row + [""] * width)[:width]
    if note:
        _log.warning("%s: left out the notes from line %d on.", source, note[0])
