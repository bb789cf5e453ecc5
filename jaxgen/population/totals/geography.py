"""The nested geographies and their totals, checked and lined up with the controls."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.population.ids import check_ids, positions
from jaxgen.population.notes import Notes, listed
from jaxgen.population.totals.controls import Control
from jaxgen.population.totals.multipliers import sum_by
from jaxgen.tables.names import find_column, find_columns
from jaxgen.tables.weights import read_amounts

MAX_HOUSEHOLDS = 200_000_000
_LARGEST_TOTAL = 1e15


class Geography(NamedTuple):
    """A *zone* is a unit of the finest geography; an *area* is a unit of any."""

    zones: pd.DataFrame  # a row for each zone, a column for each geography, coarse first; sorted
    area: dict[str, np.ndarray]  # for each geography, each zone's position in `ids`
    ids: dict[str, pd.Index]

    @property
    def names(self) -> list[str]:
        return list(self.zones.columns)

    def parent(self, fine: str, coarse: str) -> np.ndarray:
        """For each area of `fine`, the position of the area of `coarse` around it."""
        return self.area[coarse][np.flatnonzero(np.diff(self.area[fine], prepend=-1))]

    def summed(self, values: np.ndarray, fine: str, coarse: str) -> np.ndarray:
        return sum_by(self.parent(fine, coarse), values)

    def coarser(self, *names: str) -> str:
        return min(names, key=self.names.index)


def read_geography(
    crosswalk: pd.DataFrame, names: Sequence[str], zone_totals: pd.DataFrame, notes: Notes
) -> Geography:
    """The zones of the crosswalk that have totals."""
    finest = names[-1]
    zones = crosswalk[find_columns(crosswalk, names, "geography column of the crosswalk")]
    zones = zones.set_axis(list(names), axis=1).drop_duplicates()
    with_totals = positions(zones[finest], _ids(zone_totals, finest)) >= 0
    if not with_totals.any():
        raise InputError(f"No {finest} of the crosswalk is in the {finest} totals. Check the ids.")
    notes.add(f"Left out each {finest} without totals", zones[finest][~with_totals].unique())
    zones = zones[with_totals]
    for name in names:
        check_ids(zones[name], "the crosswalk", unique=False)
    for coarse, fine in pairwise(names):
        pairs = zones[[coarse, fine]].drop_duplicates()
        if len(split := pairs[fine][pairs[fine].duplicated()].unique()):
            raise InputError(
                f"Geographies must nest, but {fine} {listed(split)} lies in more than one "
                f"{coarse}. Correct the crosswalk, and list geographies from coarse to fine."
            )
    whole = [
        name for name in names if zones[name].dtype.kind == "f" and not (zones[name] % 1).any()
    ]
    zones = zones.astype(dict.fromkeys(whole, "int64"))  # 12.0 is how some tools save the id 12
    ranks = [pd.factorize(zones[name], sort=True)[0] for name in names]
    zones = zones.iloc[np.lexsort(ranks[::-1])].reset_index(drop=True)
    coded = {name: pd.factorize(zones[name]) for name in names}
    return Geography(
        zones, {name: coded[name][0] for name in names}, {name: coded[name][1] for name in names}
    )


def read_targets(
    controls: Sequence[Control],
    total: int,
    totals: Mapping[str, pd.DataFrame],
    geography: Geography,
    notes: Notes,
) -> list[np.ndarray]:
    """For each control, its target in each area of its geography."""
    rows = {}
    for name, table in totals.items():
        ids = _ids(table, name)
        rows[name] = positions(geography.ids[name], ids)
        if len(absent := geography.ids[name][rows[name] < 0]):
            raise InputError(f"The {name} totals have no row for {name} {listed(absent)}. Add it.")
        unused = np.setdiff1d(np.arange(len(table)), rows[name])
        if name == controls[total].geography:
            homeless = ids.iloc[unused][_numbers(table.iloc[unused], controls[total]) > 0]
            if len(homeless):
                raise InputError(
                    f"{name} {listed(homeless)} has households but is not in the crosswalk. "
                    "Add it there, or drop it from the totals."
                )
        notes.add(f"Left out the totals of each {name} without zones", ids.iloc[unused])
    targets = [_numbers(totals[c.geography].iloc[rows[c.geography]], c) for c in controls]
    if targets[total].sum() > MAX_HOUSEHOLDS:
        raise InputError(
            f"The totals ask for {targets[total].sum():,.0f} households; the limit is "
            f"{MAX_HOUSEHOLDS:,}. Check {controls[total].field}, or split the region."
        )
    return targets


def _ids(totals: pd.DataFrame, geography: str) -> pd.Series:
    ids = totals[find_column(totals, geography, f"column of the {geography} totals")]
    check_ids(ids, f"the {geography} totals")
    return ids


def _numbers(totals: pd.DataFrame, control: Control) -> np.ndarray:
    what = f"the {control.geography} totals"
    column = totals[find_column(totals, control.field, f"column of {what}")]
    try:
        return read_amounts(column, "A total must be a number from 0 up.", below=_LARGEST_TOTAL)
    except InputError as error:
        raise InputError(f"In {what}: {error}") from None
