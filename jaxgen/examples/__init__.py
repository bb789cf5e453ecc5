"""Two small extracts of real data. README.md in this folder credits their sources."""

from pathlib import Path

import pandas as pd

from jaxgen.errors import unknown
from jaxgen.tables.files import read_table

NAMES = ("cps", "flights")


def example(name: str) -> pd.DataFrame:
    """A bundled table in random order: "cps" (a weighted survey) or "flights"."""
    if name not in NAMES:
        raise unknown("example", name, NAMES)
    return read_table(Path(__file__).with_name(f"{name}.csv.gz")).reset_index(drop=True)
