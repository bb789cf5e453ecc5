"""Writing a table, whole or in chunks, in the format that the path's extension names."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from jaxgen.atomic import check_file_output, replacing
from jaxgen.errors import InputError
from jaxgen.tables import limits
from jaxgen.tables.formats import PARQUET
from jaxgen.tables.formats.compression import compressing, extensions
from jaxgen.tables.formats.delimited_output import text_blocks

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}


def check_table_output(
    path: str | os.PathLike[str], *, inputs: Iterable[object] = (), rows: int | None = None
) -> None:
    """Refuse what `write_table` would, for callers that have slow work to do before writing."""
    check_file_output(path, inputs)
    form, compression = extensions(Path(path))
    if form not in _SEPARATORS and (compression or form not in (*PARQUET, ".xlsx")):
        raise InputError(
            f"Cannot write a {form}{compression} file. End the name in .csv, .tsv, .csv.gz, "
            ".parquet or .xlsx."
        )
    limits.check_output_rows(rows or 0)
    if form == ".xlsx":
        limits.check_sheet_rows(rows or 0)


def write_table(
    frames: pd.DataFrame | Iterable[pd.DataFrame],
    path: str | os.PathLike[str],
    *,
    inputs: Iterable[object] = (),
    rows: int | None = None,
) -> None:
    """Write one frame, or chunks with the same columns, atomically and without the index.

    "-" is CSV on stdout. `rows` is the expected count, so that too many are refused at once.
    """
    if isinstance(frames, pd.DataFrame):
        frames, rows = [frames], len(frames)
    check_table_output(path, inputs=inputs, rows=rows)
    if os.fspath(path) == "-":
        _print_text(_at_least_one(frames))
        return
    form = extensions(Path(path))[0]
    with replacing(path) as temporary:
        chunks = _at_least_one(frames)
        if form == ".xlsx":
            from jaxgen.tables.formats.workbooks import write_workbook

            write_workbook(chunks, temporary)
        elif form in PARQUET:
            from jaxgen.tables.formats.parquet import write_parquet

            write_parquet(chunks, temporary)
        else:
            # Appending leaves alone what a shell has already sent to /dev/stdout.
            mode = "ab" if temporary == Path(path) else "wb"
            with temporary.open(mode) as raw, compressing(raw, Path(path)) as stream:
                for block in text_blocks(chunks, _SEPARATORS[form]):
                    stream.write(block)


def _at_least_one(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    chunks = iter(frames)
    return itertools.chain([next(chunks, pd.DataFrame())], chunks)


def _print_text(chunks: Iterator[pd.DataFrame]) -> None:
    sys.stdout.flush()
    for block in text_blocks(chunks, ","):
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(block)
        else:
            sys.stdout.write(block.decode())
    sys.stdout.flush()
