"""Markers of missing values: those declared, and one that a column shows by itself."""

import logging

import numpy as np
import pandas as pd

from jaxgen.tables.distinct import Distinct, matches
from jaxgen.tables.spelling.numerals import declared_missing, marker_numbers
from jaxgen.tables.storage import Storage, numpy_dtype

_log = logging.getLogger(__name__)


def without_markers(series: pd.Series, markers: tuple[str, ...]) -> pd.Series:
    """`series` with its markers missing; plain integers become nullable if they have any."""
    if not markers:
        return series
    kind = numpy_dtype(series.dtype).kind
    if kind in "iuf":
        numbers = marker_numbers(markers)
        if kind == "f":  # -9.9 is another number in 32 bits
            numbers = numbers.astype(numpy_dtype(series.dtype))
        marked = series.isin(numbers).to_numpy(bool)
        if not marked.any():
            return series
        return Storage.of(series.dtype).hold(series, gaps=True).mask(marked)
    if kind in "bmM":
        return series
    try:
        distinct = Distinct.of(series)
    except ValueError:  # nested values hold no markers, and may yet be left out
        return series
    declared = declared_missing(distinct.text, markers, series.attrs.get("decimal"))
    marked = np.append(declared, False)[distinct.codes]
    return series.mask(marked) if marked.any() else series


def recurs(count: int, rows: int) -> bool:
    """Whether `count` cells of `rows` are too many to be slips."""
    return count >= 20 or count >= max(3, 0.02 * rows)


def recurring_marker(distinct: Distinct, bad: np.ndarray) -> str | None:
    """The one digit-free word among the values, if it recurs too often to be a slip."""
    words = distinct.text.filter(bad).unique()
    if len(words) != 1 or not recurs(distinct.counts[bad].sum(), distinct.counts.sum()):
        return None
    return words[0].as_py() if matches(words, r"\PN+")[0] else None


def note_marker(name: object, marker: str | None) -> None:
    if marker:
        _log.info("Column %r: %r is taken to mean a missing value.", name, marker)
