"""Households with their members, as two tables that are kept in step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

TABLES = ("households", "persons")


class Roster(NamedTuple):
    households: pd.DataFrame
    persons: pd.DataFrame  # household after household
    sizes: np.ndarray

    @classmethod
    def of_rows(cls, frame: pd.DataFrame) -> "Roster":
        """A plain table, as households that have no members."""
        return cls(frame, pd.DataFrame(), np.zeros(len(frame), int))

    @property
    def owner(self) -> np.ndarray:
        """The household of each person."""
        return owners(self.sizes)

    @property
    def starts(self) -> np.ndarray:
        """The first person of each household."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def positions(self) -> np.ndarray:
        """The place of each person within the household, from 0."""
        return member_numbers(self.sizes) - 1

    def take(self, rows: np.ndarray) -> "Roster":
        members = member_rows(self.sizes, rows)
        return Roster(self.households.iloc[rows], self.persons.iloc[members], self.sizes[rows])

    def sorted_by(self, key: np.ndarray) -> "Roster":
        """With each household's members in rising order of `key`; ties stay as they are."""
        return self._replace(persons=self.persons.iloc[np.lexsort((key, self.owner))])

    def replaced(self, rows: np.ndarray, others: "Roster") -> "Roster":
        """With the households at `rows` exchanged for `others`."""
        source = np.arange(len(self.sizes))
        source[rows] = len(source) + np.arange(len(rows))
        return concatenated([self, others]).take(source)


def owners(sizes: np.ndarray) -> np.ndarray:
    """The household of each person, for households of these sizes."""
    return np.repeat(np.arange(len(sizes)), sizes)


def member_numbers(sizes: np.ndarray) -> np.ndarray:
    """1, 2, 3 and so on through each household in turn."""
    return 1 + np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def member_rows(sizes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The persons of the households at `rows`."""
    chosen = sizes[rows]
    return np.repeat(np.cumsum(sizes)[rows] - np.cumsum(chosen), chosen) + np.arange(chosen.sum())


def concatenated(rosters: Sequence[Roster]) -> Roster:
    households, persons, sizes = zip(*rosters, strict=True)
    return Roster(
        pd.concat(households, ignore_index=True),
        pd.concat(persons, ignore_index=True),
        np.concatenate(sizes),
    )
