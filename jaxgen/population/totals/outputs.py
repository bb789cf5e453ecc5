"""The result of a synthesis, as tables or as files."""

import dataclasses
import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.population.notes import Notes
from jaxgen.population.roster import Roster, member_rows
from jaxgen.population.together import write_together
from jaxgen.population.totals import MISSED
from jaxgen.population.totals.allocation import Allocation
from jaxgen.population.totals.request import FIT_FILE, NOTES_FILE, Request, check_folder
from jaxgen.tables.writing import write_table

HOUSEHOLDS_AT_ONCE = 200_000


@dataclasses.dataclass(frozen=True)
class Placed:
    """A synthetic population, held as the pool and a row of it for each household."""

    pool: Roster
    allocation: Allocation
    zones: pd.DataFrame
    request: Request
    fresh_ids: dict[str, list[str]]  # by table, id columns that are numbered anew

    def chunks(self, table: str) -> Iterator[pd.DataFrame]:
        """The households or the persons, a bounded number of households at a time."""
        chosen, counts = self.allocation
        key, fresh = self.request.household_id, self.fresh_ids.get(table, [])
        columns = self.request.columns[table]
        source = getattr(self.pool, table)[[name for name in columns if name not in fresh]]
        written = 0
        for start in range(0, max(len(chosen), 1), HOUSEHOLDS_AT_ONCE):
            rows = chosen[start : start + HOUSEHOLDS_AT_ONCE]
            number = start + np.arange(len(rows))
            if table == "persons":
                number = np.repeat(number, self.pool.sizes[rows])
                rows = member_rows(self.pool.sizes, rows)
            zone = np.searchsorted(np.cumsum(counts), number, side="right")
            places = self.zones[self.request.geographies].iloc[zone].reset_index(drop=True)
            places.insert(places.shape[1] if table == "persons" else 0, key, number + 1)
            values = source.iloc[rows].reset_index(drop=True)
            for name in fresh:
                values[name] = written + 1 + np.arange(len(rows))
            written += len(rows)
            yield pd.concat([places, values[columns]], axis=1)


@dataclasses.dataclass(frozen=True, repr=False)
class Synthesis:
    """The result of `synthesize`. The population becomes DataFrames only when they are asked for.

    Attributes:
      fit: a row for each control and area: geography, zone, control, target, result.
      weights: the seed's balanced weights, if the settings ask for them.
    """

    fit: pd.DataFrame
    weights: pd.DataFrame | None
    _placed: Placed | None
    _request: Request
    _notes: Notes
    _inputs: Sequence[Any]

    @property
    def notes(self) -> list[str]:
        """What the checks found, and the controls that were missed."""
        return list(self._notes.brief)

    @functools.cached_property
    def households(self) -> pd.DataFrame | None:
        return self._whole("households")

    @functools.cached_property
    def persons(self) -> pd.DataFrame | None:
        return self._whole("persons")

    def _whole(self, table: str) -> pd.DataFrame | None:
        if self._placed is None or table not in self._request.files:
            return None
        return pd.concat(self._placed.chunks(table), ignore_index=True)

    def summary(self) -> pd.DataFrame:
        """For each geography: its totals, how many were missed, and the total absolute error."""
        error = (self.fit["result"] - self.fit["target"]).abs()
        parts = {"totals": error.notna(), "missed": error > MISSED, "absolute_error": error}
        return pd.DataFrame(parts).groupby(self.fit["geography"], sort=False).sum().round(2)

    def write(self, out: str | os.PathLike[str]) -> list[Path]:
        """Write every output into the folder `out`. None replaces a file until all are complete."""
        check_folder(out, self._request, self._inputs)
        writers = {FIT_FILE: functools.partial(write_table, self.fit)}
        for table, name in self._request.files.items():
            rows = (
                self._placed.chunks(table) if self._placed and table != "weights" else self.weights
            )
            writers[name] = functools.partial(write_table, rows)
        text = "".join(f"{note}\n" for note in self._notes.full)
        return write_together(
            out, writers | {NOTES_FILE: lambda path: path.write_text(text, "utf-8")}
        )

    def __repr__(self) -> str:
        return f"Synthesis\n{self.summary()}"
