"""A pool of weighted households with their members: the seed, or households drawn from a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.population.ids import check_ids, positions
from jaxgen.population.notes import Notes
from jaxgen.population.roster import member_rows
from jaxgen.population.totals.controls import Control
from jaxgen.tables.names import place


class Pool(NamedTuple):
    households: pd.DataFrame
    persons: pd.DataFrame  # in the order of their households; no rows if there is no such table
    sizes: np.ndarray  # [households] number of rows in `persons`
    weight: np.ndarray  # [households]
    area: np.ndarray  # [households] position of the seed area

    def take(self, rows: np.ndarray) -> "Pool":
        return Pool(
            self.households.iloc[rows],
            self.persons.iloc[member_rows(self.sizes, rows)],
            *(array[rows] for array in (self.sizes, self.weight, self.area)),
        )

    def incidence(self, controls: Sequence[Control]) -> np.ndarray:
        """What each household adds to each control, [households, controls]."""
        owner = np.repeat(np.arange(len(self.sizes)), self.sizes)
        incidence = np.zeros((len(self.sizes), len(controls)), order="F")
        for column, control in zip(incidence.T, controls, strict=True):
            if control.table == "households":
                column[:] = control.count(self.households)
            else:
                column[:] = np.bincount(owner, control.count(self.persons), len(column))
        return incidence


def member_numbers(sizes: np.ndarray) -> np.ndarray:
    """1, 2, 3 and so on through each household in turn."""
    return 1 + np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def joined(households: pd.DataFrame, persons: pd.DataFrame | None, key: str, notes: Notes) -> Pool:
    """Households of weight 1 in one area, with the persons that share their `key`."""
    check_ids(households[key], "the households")
    count = len(households)
    owner = np.zeros(0, int)
    if persons is not None:
        owner = positions(persons[key], households[key])
        if len(owner) and (owner < 0).all():
            raise InputError(f"No person's {key} is among the households. Check the id columns.")
        notes.add(
            f"Left out persons whose {key} is no household's", persons[key][owner < 0].unique()
        )
        persons = persons.iloc[np.argsort(owner, kind="stable")[(owner < 0).sum() :]]
    sizes = np.bincount(owner[owner >= 0], minlength=count)
    members = pd.DataFrame() if persons is None else persons
    return Pool(households, members, sizes, np.ones(count), np.zeros(count, int))


def survey_weights(column: pd.Series) -> np.ndarray:
    weight = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (wrong := ~((weight >= 0) & np.isfinite(weight))).any():
        position = int(np.argmax(wrong))
        raise InputError(
            f"The weight {column.name} is '{column.iloc[position]}' in "
            f"{place(column.index, position)} of the households. It must be a number from 0 up."
        )
    return weight
