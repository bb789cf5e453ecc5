"""A table from a file, a DataFrame or a dict."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.tables import limits
from jaxgen.tables.formats import PARQUET, SURVEYS, WORKBOOKS
from jaxgen.tables.formats.compression import decompressed, extensions, zipped_name
from jaxgen.tables.formats.delimited import read_delimited
from jaxgen.tables.formats.frames import typed_frame
from jaxgen.tables.formats.headers import check_distinct
from jaxgen.tables.markers import without_markers
from jaxgen.tables.names import Names
from jaxgen.tables.reading import DEFAULT_READING, Reading

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[Any, Any]

_UNREAD = (".numbers", ".json", ".jsonl", ".pkl", ".rds", ".rdata", ".tar", ".npy", ".feather")


def read_table(
    source: Source,
    reading: Reading = DEFAULT_READING,
    *,
    text: Iterable[object] = (),
    codes: Names = None,
    comment: str | None = None,
) -> pd.DataFrame:
    """The table in `source`, which is left as it is.

    The index of a text file or workbook holds its line numbers, and its dates stay text for a
    Column to read. So do the columns named in `text`, and those in `codes` if they would lose a
    code as numbers. Lines starting with `comment` are skipped.
    """
    if isinstance(source, str | os.PathLike):
        return _read_file(os.fspath(source), reading, text, codes, comment)
    if isinstance(source, Mapping):
        source = _from_mapping(source)
    elif isinstance(source, pd.Series):
        source = source.to_frame()
    if not isinstance(source, pd.DataFrame):
        kind = type(source).__name__
        raise InputError(f"Expected a path, a pandas DataFrame or a dict of columns, not {kind}.")
    return _checked(source, "The table", reading)


def _from_mapping(columns: Mapping[Any, Any]) -> pd.DataFrame:
    several = {
        name: _by_position(values)
        for name, values in columns.items()
        if pd.api.types.is_list_like(values)
    }
    lengths = {name: len(values) for name, values in several.items()}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
        raise InputError(f"Columns must have one value or equally many, but {counts}.")
    index = pd.RangeIndex(max(lengths.values(), default=1))
    try:
        return pd.DataFrame({**columns, **several}, index=index)
    except ValueError as error:
        raise InputError(f"Cannot make a table of this dict: {error}.") from None


def _by_position(values: Any) -> Any:
    """Something with a length, and with no index for pandas to align on."""
    if isinstance(values, pd.Series):
        return values.reset_index(drop=True)
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return values
    return np.asarray(values) if hasattr(values, "__array__") else list(values)


def _checked(frame: pd.DataFrame, source: str, reading: Reading) -> pd.DataFrame:
    limits.check_rows(len(frame), source)
    if frame.columns.nlevels > 1:
        raise InputError(f"{source} has several levels of column names. Give each column one name.")
    check_distinct(list(frame.columns), source)
    frame = frame.copy(deep=False)
    if reading.decimal:
        frame.attrs["decimal"] = reading.decimal  # for numbers that are held as text
    if reading.missing:
        for name, series in frame.items():
            frame[name] = without_markers(series, reading.missing)
    return frame


def _read_file(
    source: str, reading: Reading, text: Iterable[object], codes: Names, comment: str | None
) -> pd.DataFrame:
    try:
        with _seekable(source) as path:
            form = extensions(path)[0]
            if form in PARQUET:
                from jaxgen.tables.formats.parquet import read_parquet

                return _checked(read_parquet(path, source), source, reading)
            if form in SURVEYS:
                from jaxgen.tables.formats.surveys import read_survey

                return _checked(read_survey(path, form, source, reading), source, reading)
            if form in WORKBOOKS:
                from jaxgen.tables.formats.workbooks import read_workbook

                grid = read_workbook(path, source, reading)
                return typed_frame(grid, reading, text, codes, ".")
            if form in _UNREAD:
                raise InputError(f"Cannot read {source}. Save it as .csv, .xlsx or .parquet.")
            grid, separator = read_delimited(path, source, reading, comment)
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # each reader has its own errors for a damaged file
        raise _unreadable(source, error) from error
    # Semicolons are what spreadsheets save where the decimal mark is a comma.
    return typed_frame(grid, reading, text, codes, None if separator == ";" else ".")


@contextlib.contextmanager
def _seekable(source: str) -> Iterator[Path]:
    """A path that can be read several times: a copy, for pipes and compressed binary formats."""
    path = Path(source).expanduser()
    form, compression = extensions(path)
    if compression == ".zip":
        form = Path(zipped_name(path)).suffix.lower()
    binary = form in (*PARQUET, *WORKBOOKS, *SURVEYS, *_UNREAD)
    if source != "-" and (path.is_file() or path.is_dir()) and not (binary and compression):
        yield path
        return
    opened: Any = contextlib.nullcontext(sys.stdin.buffer) if source == "-" else decompressed(path)
    with opened as stream, tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"table{form}")
        with copy.open("wb") as target:
            shutil.copyfileobj(stream, target)
        yield copy


def _unreadable(source: str, error: Exception) -> InputError:
    if isinstance(error, FileNotFoundError):
        fix = "Download it first." if "://" in source else "Check the path."
        return InputError(f"Cannot read {source}: there is no such file. {fix}")
    if isinstance(error, IsADirectoryError):
        return InputError(f"Cannot read {source}: it is a folder. Name a file in it.")
    if isinstance(error, PermissionError):
        return InputError(f"Cannot read {source}: permission denied.")
    cause = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
    return InputError(
        f"Cannot read {source}: {cause}. It may be damaged, or not what its extension says."
    )
