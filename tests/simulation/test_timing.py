import numpy as np
import pandas as pd
import pytest

from jaxgen.simulation.timing import time_column
from jaxgen.tables.limits import MAX_CATEGORIES
from jaxgen.tables.reading import Reading

# Too wide apart for exact floats, and repeated: on their own they would pass for categories.
NANOSECONDS = np.repeat(1_700_000_000 * 10**9 + 86_400 * 10**9 * np.arange(MAX_CATEGORIES + 1), 3)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("date", [20240131, 20240201], "date"),
        ("date", ["20240131", "20240201"], "date"),
        ("date", [1, 2], "whole"),
        ("index", range(50), "whole"),
        ("stamp", NANOSECONDS, "whole"),
    ],
)
def test_numbers_are_dates_or_plain_numbers(name, values, kind):
    assert time_column(pd.DataFrame({name: values}), name, Reading()).kind == kind
