"""A population on its way to a simulator, and the columns that every simulator asks for."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.population.notes import listed
from jaxgen.tables.names import folded, name_key, place

_log = logging.getLogger(__name__)

OLDEST = 130
_NAMES = {"age": ("age", "agep", "r_age"), "sex": ("sex", "r_sex", "gender")}
_FEMALE = {"f": True, "female": True, "woman": True, "m": False, "male": False, "man": False}
_FEMALE_CODES = {"2": True, "2.0": True, "1": False, "1.0": False}  # ISO 5218, and most censuses


class Residents(NamedTuple):
    """Both tables without the column that linked them; persons are in their households' order."""

    ids: pd.Series  # [households]
    households: pd.DataFrame
    persons: pd.DataFrame
    sizes: np.ndarray  # [households]
    zone: str | None  # the households' column for the finest geography, if that is evident


def first_named(frame: pd.DataFrame, names: Sequence[str]) -> str | None:
    """The column with the first of these names, in any case."""
    if names[0] in frame:
        return names[0]
    return next((column for name in names for column in frame if name_key(column) == name), None)


def standard_persons(persons: pd.DataFrame, female: object, male: object) -> pd.DataFrame:
    """With the age in years as `age` and the sex in these codes as `sex`, where there are such."""
    found = {first_named(persons, names): role for role, names in _NAMES.items()}
    found.pop(None, None)
    for column, role in found.items():
        if column != role:
            _log.info("Taking the persons' %s as their %s.", column, role)
    persons = persons.rename(columns=found)
    if "age" in persons:
        persons["age"] = _ages(persons["age"])
    if "sex" in persons:
        persons["sex"] = (
            _is_female(persons["sex"]).map({True: female, False: male}).convert_dtypes()
        )
    return persons


def _ages(column: pd.Series) -> pd.Series:
    years = pd.to_numeric(column, errors="coerce")
    if (wrong := column.notna() & ~years.between(0, OLDEST).fillna(False)).any():
        position = int(np.argmax(wrong))
        raise InputError(
            f"The age is '{column.iloc[position]}' in {place(column.index, position)} of the "
            f"persons. Use --map to recode it to years from 0 to {OLDEST}."
        )
    return years


def _is_female(column: pd.Series) -> pd.Series:
    spelled = {value: folded(value) for value in column.dropna().unique()}
    known = _FEMALE | _FEMALE_CODES
    if not set(spelled.values()) <= set(known):
        raise InputError(
            f"Cannot tell the sexes from {listed(spelled)}. Use --map to recode them to f and m."
        )
    if set(spelled.values()) & set(_FEMALE_CODES):
        _log.info("Taking sex 1 as male and 2 as female; --map can recode it.")
    return column.astype(object).map({value: known[word] for value, word in spelled.items()})


def require_complete(persons: pd.DataFrame, names: Sequence[str], simulator: str) -> None:
    for name in names:
        if name not in persons:
            raise InputError(
                f"{simulator} needs each person's {name}. Use --map to rename a column to {name}; "
                f"the persons have {listed(persons.columns) or 'no columns'}."
            )
        if (absent := persons[name].isna()).any():
            where = place(persons.index, int(np.argmax(absent)))
            raise InputError(f"{simulator} needs each person's {name}, but it is empty in {where}.")
