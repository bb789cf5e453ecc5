"""Writing a table, whole or in chunks, in the format that the path's extension names."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxgen.atomic import check_output, replacing
from jaxgen.errors import InputError
from jaxgen.tables import limits
from jaxgen.tables.compression import compressing, extensions
from jaxgen.tables.distinct import joined

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}
_TEXT_CELLS = 2_000_000  # held as text at a time


def check_table_output(
    path: str | os.PathLike[str], *, inputs: Iterable[object] = (), rows: int | None = None
) -> None:
    """Refuse what `write_table` would, for callers that have slow work to do before writing."""
    check_output(path, inputs)
    form, compression = extensions(Path(path))
    if os.path.isdir(path):
        raise InputError(f"Cannot write {os.fspath(path)}: it is a folder. Give a file name.")
    if form not in _SEPARATORS and (compression or form not in (".parquet", ".pq", ".xlsx")):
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
            from jaxgen.tables.workbooks import write_workbook

            write_workbook(chunks, temporary)
        elif form in (".parquet", ".pq"):
            _write_parquet(chunks, temporary)
        else:
            # Appending leaves alone what a shell has already sent to /dev/stdout.
            mode = "ab" if temporary == Path(path) else "wb"
            with temporary.open(mode) as raw, compressing(raw, Path(path)) as stream:
                for block in _text_blocks(chunks, _SEPARATORS[form]):
                    stream.write(block)


def _at_least_one(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    chunks = iter(frames)
    return itertools.chain([next(chunks, pd.DataFrame())], chunks)


def _print_text(chunks: Iterator[pd.DataFrame]) -> None:
    sys.stdout.flush()
    for block in _text_blocks(chunks, ","):
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(block)
        else:
            sys.stdout.write(block.decode())
    sys.stdout.flush()


def _text_blocks(chunks: Iterator[pd.DataFrame], separator: str) -> Iterator[bytes]:
    """Arrow's own CSV writer quotes all text and drops the ".0" that tells floats from integers."""
    for number, frame in enumerate(chunks):
        if frame.columns.empty:
            continue
        if number == 0:
            names = _quoted(pa.array([str(name) for name in frame.columns]), separator)
            yield (separator.join(names.to_pylist()) + "\n").encode()
        size = max(_TEXT_CELLS // frame.shape[1], 1)
        blank = "" if frame.shape[1] > 1 else '""'  # an empty line would not count as a row
        for start in range(0, len(frame), size):
            part = frame.iloc[start : start + size]
            cells = [_cells(series, separator).fill_null(blank) for _, series in part.items()]
            lines = joined(*cells, between=separator)
            whole = pa.LargeListArray.from_arrays([0, len(lines)], lines)
            yield (
                pc.binary_join(whole, pa.scalar("\n", lines.type))[0].as_buffer().to_pybytes()
                + b"\n"
            )


def _cells(series: pd.Series, separator: str) -> pa.Array:
    codes, values = series.factorize()
    if values.dtype.kind in "iu":
        text = pc.cast(pa.array(np.asarray(values)), pa.string())
    elif values.dtype.kind == "f":
        text = _floats(np.asarray(values))
    else:
        text = _quoted(pa.array(values.astype("str").tolist(), pa.large_string()), separator)
    return text.take(pa.array(codes, mask=codes < 0))


def _floats(values: np.ndarray) -> pa.Array:
    text = pc.cast(pa.array(values), pa.string())
    if (large := np.abs(values) >= 1e10).any():  # Arrow would give these an exponent
        text = pc.replace_with_mask(text, large, pa.array([str(x) for x in values[large]]))
    return pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), joined(text, ".0"), text)


def _quoted(text: pa.Array, separator: str) -> pa.Array:
    needed = pc.match_substring_regex(text, f'["\r\n{separator}]')
    return pc.if_else(needed, joined('"', pc.replace_substring(text, '"', '""'), '"'), text)


def _write_parquet(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(_for_parquet(frame), preserve_index=False) for frame in chunks)
    first = next(tables)
    # A column of objects that is all missing in the first chunk has no type yet.
    fields = [
        item.with_type(pa.string()) if item.type == pa.null() else item for item in first.schema
    ]
    schema = pa.schema(fields, first.schema.metadata)
    with path.open("wb") as raw, pq.ParquetWriter(raw, schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table.cast(schema))


def _for_parquet(frame: pd.DataFrame) -> pd.DataFrame:
    """Text in place of what Parquet cannot hold: mixed objects, and categories that are bins."""
    frame = frame.rename(columns=str)
    for name, series in frame.items():
        categorical = isinstance(series.dtype, pd.CategoricalDtype)
        values: Any = series.cat.categories if categorical else series
        held = pd.api.types.infer_dtype(values)
        if held in ("mixed", "mixed-integer") or (categorical and held in ("interval", "period")):
            frame[name] = series.cat.rename_categories(str) if categorical else series.astype("str")
    return frame
