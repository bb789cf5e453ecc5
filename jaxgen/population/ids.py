"""Joining tables on ids that one file holds as numbers and another as text."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.population.roster import Roster
from jaxgen.tables.names import place


def check_ids(ids: pd.Series, table: str, unique: bool = True) -> None:
    """Refuse an id that is missing or, if they must be unique, repeated."""
    if ids.isna().any():
        where = place(ids.index, int(np.argmax(ids.isna())))
        raise InputError(f"{ids.name} is empty in {where} of {table}. Fill it in or drop the row.")
    if unique and (repeated := ids.duplicated()).any():
        position = int(np.argmax(repeated))
        raise InputError(
            f"{ids.name} {ids.iloc[position]} is in {table} twice, again in "
            f"{place(ids.index, position)}. Keep one row for each."
        )


def joined(
    households: pd.DataFrame, persons: pd.DataFrame, key: Hashable
) -> tuple[Roster, pd.Series]:
    """The households with the persons that share their `key`, and the other persons' keys."""
    check_ids(households[key], "the households")
    owner = positions(persons[key], households[key])
    lost = owner < 0
    if len(lost) and lost.all():
        raise InputError(f"No person's {key} is among the households. Check the id columns.")
    members = persons.iloc[np.argsort(owner, stable=True)[lost.sum() :]]
    sizes = np.bincount(owner[~lost], minlength=len(households))
    return Roster(households, members, sizes), persons[key][lost]


def positions(values: pd.Series | pd.Index, ids: pd.Series | pd.Index) -> np.ndarray:
    """Where each value is among the distinct `ids`, or -1. 7, 7.0, "7" and "007" all match."""
    codes, distinct = pd.factorize(values)
    found = pd.Index(ids).get_indexer(distinct)
    if (unmatched := found < 0).any():
        spellings = _spelled(pd.Index(ids))
        single = np.flatnonzero(~spellings.duplicated(keep=False))
        among = spellings[single].get_indexer(_spelled(distinct[unmatched]))
        found[unmatched] = np.append(single, -1)[among]
    return np.append(found, -1)[codes]


def _spelled(ids: pd.Index) -> pd.Index:
    return ids.astype("str").str.strip().str.replace(r"^0*(\d+?)(\.0*)?$", r"\1", regex=True)
