"""Weighted households to choose from: the seed, or households drawn from a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgen.population.roster import Roster
from jaxgen.population.totals.controls import Control


class Pool(NamedTuple):
    roster: Roster
    weight: np.ndarray  # [households]
    area: np.ndarray  # [households] position of the seed area

    def take(self, rows: np.ndarray) -> "Pool":
        return Pool(self.roster.take(rows), self.weight[rows], self.area[rows])

    def incidence(self, controls: Sequence[Control]) -> np.ndarray:
        """What each household adds to each control, [households, controls]."""
        (households, persons, _), owner = self.roster, self.roster.owner
        incidence = np.zeros((len(households), len(controls)), order="F")
        for column, control in zip(incidence.T, controls, strict=True):
            if control.table == "households":
                column[:] = control.count(households)
            else:
                column[:] = np.bincount(owner, control.count(persons), len(column))
        return incidence
