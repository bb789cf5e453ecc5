"""The two ways to get households: drawn from networks, or copied from the survey."""

import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.fitted.checkpoint import Record
from jaxgen.fitted.population_model import PopulationModel
from jaxgen.population.households.members import Members
from jaxgen.population.households.roles import plain_numbers
from jaxgen.population.households.survey import MAX_MEMBERS
from jaxgen.population.roster import Roster, member_rows
from jaxgen.population.rules.enforcing import Change, redrawn_rows
from jaxgen.population.rules.rule_text import Statement
from jaxgen.population.rules.rulebook import Rulebook, amount_ranges
from jaxgen.tables.columns import Column
from jaxgen.tables.names import place

_CHUNK_PERSONS = 1 << 18


def _pieces(sizes: np.ndarray) -> list[np.ndarray]:
    """Runs of households that each hold a bounded number of persons."""
    piece = np.cumsum(sizes) // _CHUNK_PERSONS
    return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(piece)) + 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Learned:
    """A population model of the households, and a model of their members given them."""

    name = "masked"

    homes: PopulationModel
    members: Members
    size: Hashable  # the column of `homes` that says how many members to draw
    numbering: Sequence[tuple[Column, int]]  # person-number columns, with their first numbers

    @property
    def home_columns(self) -> Sequence[Column]:
        return self.homes.schema.columns

    @property
    def person_columns(self) -> Sequence[Column]:
        age = [self.members.ages.scale.column] if self.members.ages else []
        return [*age, *self.members.trait_columns, *(column for column, _ in self.numbering)]

    def draw(self, n: int, given: pd.DataFrame | None, seed: int) -> Iterator[Roster]:
        if given is not None and self.size in given:
            self._check_sizes(given)
        return self._with_members(self.homes.chunks(n, given=given, seed=seed), seed)

    def redraw(self, roster: Roster, change: Change, seed: int) -> Roster:
        if change.persons is not None:
            return self._numbered(self.members.redraw(roster, change.persons, seed))
        homes = redrawn_rows(self.homes, roster.households, change.columns, seed)
        return self._numbered(self.members.draw(homes, self._sizes(homes), seed))

    def rulebook(self, statements: Sequence[Statement]) -> Rulebook:
        ranges = amount_ranges([c.name for c in self.home_columns], self.homes.schema.targets)
        if traits := self.members.traits:
            names = [column.name for column in self.members.trait_columns]
            ranges |= amount_ranges(names, traits.schema.targets)
        return Rulebook(statements, self.home_columns, self.person_columns, ranges)

    def arranged(self, roster: Roster) -> Roster:
        """Members in the order of their numbers: a householder first, then the oldest."""
        return roster.sorted_by(~self.members.heads(roster.persons))

    def _with_members(self, frames: Iterator[pd.DataFrame], seed: int) -> Iterator[Roster]:
        rng = np.random.default_rng([seed, 4])
        for frame in frames:
            sizes = self._sizes(frame)
            for rows in _pieces(sizes):
                own_seed = int(rng.integers(1 << 31))
                yield self._numbered(self.members.draw(frame.iloc[rows], sizes[rows], own_seed))

    def _numbered(self, roster: Roster) -> Roster:
        order = np.lexsort((~self.members.heads(roster.persons), roster.owner))
        for column, first in self.numbering:
            roster.persons[column.name] = column.from_numbers(
                roster.positions[order.argsort()] + first
            )
        return roster

    def _sizes(self, homes: pd.DataFrame) -> np.ndarray:
        return plain_numbers(homes[self.size]).astype(int)

    def _check_sizes(self, given: pd.DataFrame) -> None:
        sizes = plain_numbers(given[self.size])
        if (wrong := ~((sizes >= 1) & (sizes <= MAX_MEMBERS) & (sizes % 1 == 0))).any():
            row = int(wrong.argmax())
            raise InputError(
                f"{self.size} is given as {given[self.size].iloc[row]} in "
                f"{place(given.index, row)}. It is the number of members: a whole number from 1 "
                f"to {MAX_MEMBERS:,}."
            )

    def record(self) -> Record:
        homes, members = self.homes.record(), self.members.record()
        facts = {
            "homes": homes.facts,
            "members": members.facts,
            "size": self.size,
            "numbering": [(column.to_json(), first) for column, first in self.numbering],
        }
        return Record(facts, {"homes": homes.arrays, "members": members.arrays})

    @classmethod
    def from_record(cls, record: Record) -> "Learned":
        facts, arrays = record
        homes = PopulationModel.from_record(Record(facts["homes"], arrays["homes"]))
        members = Record(facts["members"], arrays["members"])
        numbering = [(Column.from_json(column), first) for column, first in facts["numbering"]]
        return cls(
            homes, Members.from_record(members, homes.schema.columns), facts["size"], numbering
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Copied:
    """The survey's own households, drawn by their weights."""

    name = "clone"

    home_columns: Sequence[Column]
    person_columns: Sequence[Column]
    homes: np.ndarray  # [columns, households] numbers
    persons: np.ndarray
    sizes: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, survey: Roster, weights: np.ndarray, home: Sequence[Column], person: Sequence[Column]
    ) -> "Copied":
        def numbers(columns: Sequence[Column], frame: pd.DataFrame) -> np.ndarray:
            stacked = [column.to_numbers(frame[column.name]) for column in columns]
            return np.reshape(stacked, (len(columns), len(frame)))

        homes, persons = numbers(home, survey.households), numbers(person, survey.persons)
        return cls(home, person, homes, persons, survey.sizes, weights)

    def draw(self, n: int, given: pd.DataFrame | None, seed: int) -> Iterator[Roster]:
        groups, wanted = self._groups(given)
        order = np.argsort(groups, stable=True)
        return self._copies(order, np.searchsorted(groups[order], [wanted, wanted + 1]), n, seed)

    def _groups(self, given: pd.DataFrame | None) -> tuple[np.ndarray, np.ndarray]:
        """A number for each household and each given row, equal where the given columns are."""
        if given is None:
            return np.zeros(len(self.sizes), int), np.zeros(1, int)
        both = pd.DataFrame(
            {
                column.name: np.r_[own, column.to_numbers(given[column.name])]
                for column, own in zip(self.home_columns, self.homes, strict=True)
                if column.name in given
            }
        )
        numbers = both.groupby(list(both), dropna=False).ngroup().to_numpy()
        groups, wanted = np.split(numbers, [len(self.sizes)])
        if (lacking := ~np.isin(wanted, groups)).any():
            raise InputError(
                f"No household in the survey has the values given in "
                f"{place(given.index, int(lacking.argmax()))}, so 'clone' has none to copy. "
                "The default model can draw new ones."
            )
        return groups, wanted

    def _copies(self, order: np.ndarray, spans: np.ndarray, n: int, seed: int) -> Iterator[Roster]:
        """`n` households from each span of `order`, at evenly spaced points of its weight."""
        rng, total = np.random.default_rng(seed), n * spans.shape[1]
        before = np.r_[0.0, np.cumsum(self.weights[order])]
        for first in range(0, max(total, 1), _CHUNK_PERSONS):
            source = np.arange(first, min(first + _CHUNK_PERSONS, total)) // max(n, 1)
            _, run, lengths = np.unique(source, return_inverse=True, return_counts=True)
            turn = np.lexsort((rng.random(len(run)), run)) - (np.cumsum(lengths) - lengths)[run]
            share = (turn + rng.random(len(run))) / lengths[run]
            low, high = spans[:, source]
            points = before[low] + share * (before[high] - before[low])
            rows = order[np.clip(np.searchsorted(before, points, "right") - 1, low, high - 1)]
            for piece in _pieces(self.sizes[rows]):
                yield self._roster(rows[piece])

    def _roster(self, rows: np.ndarray) -> Roster:
        def frame(columns: Sequence[Column], numbers: np.ndarray) -> pd.DataFrame:
            values = {c.name: c.from_numbers(own) for c, own in zip(columns, numbers, strict=True)}
            return pd.DataFrame(values, index=pd.RangeIndex(numbers.shape[1]))

        persons = frame(self.person_columns, self.persons[:, member_rows(self.sizes, rows)])
        return Roster(frame(self.home_columns, self.homes[:, rows]), persons, self.sizes[rows])

    def record(self) -> Record:
        arrays: dict[str, Any] = dict(vars(self))
        names = ("home_columns", "person_columns")
        return Record({name: [c.to_json() for c in arrays.pop(name)] for name in names}, arrays)

    @classmethod
    def from_record(cls, record: Record) -> "Copied":
        columns: dict[str, Any]
        columns = {name: list(map(Column.from_json, own)) for name, own in record.facts.items()}
        return cls(**columns, **record.arrays)
