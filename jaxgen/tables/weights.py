"""Survey weights."""

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.tables.columns import Column
from jaxgen.tables.distinct import about_cell
from jaxgen.tables.encoding import encode
from jaxgen.tables.names import place


def read_weights(series: pd.Series) -> np.ndarray:
    """The weights as float64. Zeros are kept, for the caller to leave those rows out."""
    weights, unreadable = encode(Column(series.name, "real"), series)
    refused = unreadable | ~(weights >= 0)
    if refused.any():
        position = int(refused.argmax())
        start = about_cell(series, position)
        if pd.isna(series.iloc[position]):
            start = f"Column {series.name!r} has no value in {place(series.index, position)}"
        raise InputError(
            f"{start}. A weight must be a finite number, zero or more; zero leaves the row out."
        )
    if not weights.any():
        raise InputError(f"Every weight in column {series.name!r} is zero. Choose another column.")
    return weights
