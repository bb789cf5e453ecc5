"""Declared markers of missing values, in columns of any dtype."""

import numpy as np
import pandas as pd

from jaxgen.tables.distinct import Distinct
from jaxgen.tables.numerals import declared_missing, marker_numbers
from jaxgen.tables.storage import Storage, numpy_dtype


def without_markers(series: pd.Series, markers: tuple[str, ...]) -> pd.Series:
    """`series` with its markers missing; plain integers become nullable if they have any."""
    if not markers:
        return series
    kind = numpy_dtype(series.dtype).kind
    if kind in "iuf":
        numbers = marker_numbers(markers)
        marked = series.isin(
            numbers.astype(numpy_dtype(series.dtype)) if kind == "f" else numbers
        ).to_numpy(bool)
        return (
            Storage.of(series.dtype).hold(series, gaps=True).mask(marked)
            if marked.any()
            else series
        )
    if kind in "bmM":
        return series
    try:
        distinct = Distinct.of(series)
    except ValueError:  # nested values hold no markers, and may yet be left out
        return series
    marked = np.append(declared_missing(distinct.text, markers), False)[distinct.codes]
    return series.mask(marked) if marked.any() else series
