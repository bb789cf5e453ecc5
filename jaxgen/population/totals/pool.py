"""A pool of weighted households with their members: the seed, or households drawn from a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.population.ids import membership
from jaxgen.population.notes import Notes
from jaxgen.population.roster import member_rows, owners
from jaxgen.population.totals.controls import Control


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
        owner = owners(self.sizes)
        incidence = np.zeros((len(self.sizes), len(controls)), order="F")
        for column, control in zip(incidence.T, controls, strict=True):
            if control.table == "households":
                column[:] = control.count(self.households)
            else:
                column[:] = np.bincount(owner, control.count(self.persons), len(column))
        return incidence


def joined(households: pd.DataFrame, persons: pd.DataFrame | None, key: str, notes: Notes) -> Pool:
    """Households of weight 1 in one area, with the persons that share their `key`."""
    no_one = pd.DataFrame({key: []})
    found = membership((no_one if persons is None else persons)[key], households[key])
    notes.add(f"Left out persons whose {key} is no household's", found.orphans.unique())
    members = pd.DataFrame() if persons is None else persons.iloc[found.rows]
    count = len(households)
    return Pool(households, members, found.sizes, np.ones(count), np.zeros(count, int))
