"""Parquet files, in and out."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from jaxgen.tables import limits
from jaxgen.tables.names import with_index_as_columns


def read_parquet(path: Path, source: str) -> pd.DataFrame:
    """`path` is a file, or the folder of a data set."""
    if path.is_file():
        about = pq.read_metadata(path)
        limits.check_rows(about.num_rows, source)
        limits.check_file_columns(about.num_columns, source)
    return with_index_as_columns(pd.read_parquet(path)).reset_index(drop=True)


def write_parquet(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    tables = (pa.Table.from_pandas(_for_parquet(frame), preserve_index=False) for frame in chunks)
    first = next(tables)
    fields = [item.with_type(_for_every_chunk(item.type)) for item in first.schema]
    schema = pa.schema(fields, first.schema.metadata)
    with path.open("wb") as raw, pq.ParquetWriter(raw, schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table.cast(schema))


def _for_every_chunk(first: pa.DataType) -> pa.DataType:
    """The first chunk's objects may have fewer digits than later ones, or all be missing."""
    if pa.types.is_decimal128(first):
        return pa.decimal128(38, first.scale)
    return pa.string() if first == pa.null() else first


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
