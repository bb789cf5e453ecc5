"""Stata, SPSS and SAS files."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from jaxgen.tables import limits
from jaxgen.tables.lattice import are_whole
from jaxgen.tables.markers import without_markers
from jaxgen.tables.reading import Reading

_READERS = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def read_survey(path: Path, form: str, source: str, reading: Reading) -> pd.DataFrame:
    """The table, with labels in place of the codes of each column that is labelled throughout."""
    read: Any = _READERS[form]
    options = {"encoding": reading.encoding} if reading.encoding and form != ".por" else {}
    _, about = read(str(path), metadataonly=True, **options)
    limits.check_rows(about.number_rows or 0, source)
    limits.check_file_columns(about.number_columns, source)
    frame, about = read(str(path), **options)
    labels = about.variable_value_labels
    return pd.DataFrame(
        {
            name: _tidy(without_markers(series, reading.missing), labels.get(name, {}))
            for name, series in frame.items()
        }
    )


def _tidy(series: pd.Series, labels: dict[Any, str]) -> pd.Series:
    """These formats hold integers as floats, and missing text as blanks."""
    held = pd.api.types.infer_dtype(series)
    if held == "string":
        series = series.astype("str").str.strip().replace("", None)
    known = series.dropna().unique()
    # Where only some values have labels ("99 or older"), the column is a quantity.
    if len(known) and labels and all(value in labels for value in known):
        return series.map(labels).astype("str")
    if held in ("floating", "integer") and len(known) and are_whole(known.astype(float)):
        return series.astype("Int64" if series.hasnans else "int64")
    return series
