"""A table as the bytes of a CSV or TSV file."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxgen.tables.distinct import joined

_TEXT_CELLS = 2_000_000  # held as text at a time


def text_blocks(chunks: Iterator[pd.DataFrame], separator: str) -> Iterator[bytes]:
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
            block = pc.binary_join(whole, pa.scalar("\n", lines.type))[0]
            yield block.as_buffer().to_pybytes() + b"\n"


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
