"""A fitted model of whole households."""

import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.fitted.base import Chunks, Sampler, checked_count
from jaxgen.fitted.checkpoint import Record
from jaxgen.population.households.roles import plain_numbers
from jaxgen.population.households.sources import Copied, Learned
from jaxgen.population.households.survey import Table
from jaxgen.population.roster import Roster, concatenated
from jaxgen.population.rules.enforcing import enforce, given_rows
from jaxgen.population.rules.rulebook import parse_rules
from jaxgen.tables.files import Source
from jaxgen.tables.limits import check_output_rows
from jaxgen.tables.reading import Reading


class Ids(NamedTuple):
    """Fresh household ids: whole numbers counting up from `first`, in the survey's dtype."""

    name: Any
    dtype: str
    first: int

    @classmethod
    def after(cls, ids: pd.Series) -> "Ids":
        """Ids that start past the survey's, at a round number that gives none of them away."""
        if isinstance(ids.dtype, pd.CategoricalDtype):
            ids = ids.astype(ids.cat.categories.dtype)
        is_text = isinstance(ids.iloc[0], str)
        dtype = str(ids.dtype) if ids.dtype.kind in "iuf" or is_text else "int64"
        largest = np.nanmax(np.r_[0, plain_numbers(ids.drop_duplicates())])
        fresh = cls(ids.name, dtype, 10 ** len(f"{largest:.0f}") + 1 if largest else 1)
        return fresh if fresh.first < fresh._most / 2 else fresh._replace(first=1)

    @property
    def _most(self) -> int:
        dtype = pd.api.types.pandas_dtype(self.dtype)
        plain = getattr(dtype, "numpy_dtype", dtype)
        if dtype.kind == "f":
            return 2 ** (np.finfo(plain).nmant + 1)
        return int(np.iinfo(plain if dtype.kind in "iu" else np.int64).max)

    def make(self, start: int, count: int, total: int) -> pd.Series:
        numbers = pd.Series(self.first + start + np.arange(count))
        if pd.api.types.pandas_dtype(self.dtype).kind not in "iuf":
            return numbers.astype("str").astype(self.dtype)
        return numbers.astype(self.dtype) if self.first + total <= self._most else numbers


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class HouseholdModel(Sampler):
    """Generates whole households. `n` counts households, and `sample` has a row for each person."""

    kind = "households"

    source: Learned | Copied
    ids: Ids
    roles: Sequence[tuple[Any, str]]  # each output column in order, and the part that it plays
    tables: Sequence[Table]  # of households, and of persons
    rules: Sequence[str]  # the user's
    size_rules: Sequence[str]
    missing: Sequence[str]  # declared markers
    weight: Hashable | None  # the name of the survey's weight column
    households: int  # that it was fitted on
    persons: int
    notes: tuple[str, ...] = ()  # every row that was left out or mended; not saved

    def counted_chunks(self, n: int, given: Source | None, seed: int) -> Chunks:
        names = [(name, name) for name, _ in self.roles]
        persons, rosters = self._rosters(n, given, seed)
        return Chunks(persons, (_persons(roster, names) for roster in rosters))

    def sample_tables(
        self, n: int = 1, *, given: Source | None = None, seed: int = 0
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The households of `sample` as two tables, households and persons, that share the id."""
        persons, rosters = self._rosters(n, given, seed)
        self._check_memory(persons)
        roster = concatenated(list(rosters))
        return roster.households[list(dict(self.tables[0]))], _persons(roster, self.tables[1])

    def _rosters(self, n: int, given: Source | None, seed: int) -> tuple[int, Iterator[Roster]]:
        """How many persons to expect, and their households."""
        n, seed = checked_count("n", n), checked_count("seed", seed)
        rows, fixed = self._read_given(given)
        total = n * (1 if rows is None else len(rows))
        check_output_rows(persons := round(total * self.persons / self.households))
        return persons, self._finished(self.source.draw(n, rows, seed), fixed, total, seed)

    def _read_given(self, given: Source | None) -> tuple[pd.DataFrame | None, list[Hashable]]:
        shown = dict(self.roles)
        home = [column for column in self.source.home_columns if column.name in shown]
        columns = [*home, *self.source.person_columns]
        rows, fixed = given_rows(given, columns, Reading(missing=tuple(self.missing)))
        names = [column.name for column in home]
        if personal := [name for name in fixed if name not in names]:
            raise InputError(
                f"Column {personal[0]!r} differs between members, so it cannot be given. "
                f"These describe the household: {', '.join(map(str, names)) or 'none'}."
            )
        if rows is not None and not fixed:
            raise unknown("household column", next(iter(rows), ""), names)
        return rows, fixed

    def _finished(
        self, rosters: Iterator[Roster], fixed: list[Hashable], total: int, seed: int
    ) -> Iterator[Roster]:
        done, statements = 0, parse_rules([*self.rules, *self.size_rules])
        for roster in rosters:
            if len(roster.sizes) and isinstance(self.source, Learned):
                book = self.source.rulebook(statements)
                roster = enforce(roster, book, fixed, self.source.redraw, [seed, done])
                roster = self.source.arranged(roster)
            homes = roster.households.reset_index(drop=True)
            homes[self.ids.name] = self.ids.make(done, len(homes), total)
            done += len(homes)
            yield Roster(homes, roster.persons.reset_index(drop=True), roster.sizes)

    @property
    def title(self) -> str:
        rules = f", under the rules: {'; '.join(self.rules)}" if self.rules else ""
        return (
            f"Household model {self.source.name!r}, fitted on {self.households:,} households "
            f"of {self.persons:,} persons{rules}"
        )

    @property
    def columns(self) -> pd.DataFrame:
        types = {
            c.name: c.describe() for c in (*self.source.home_columns, *self.source.person_columns)
        }
        described = [(name, role, types.get(name, "made afresh")) for name, role in self.roles]
        return pd.DataFrame(described, columns=["column", "role", "type"]).set_index("column")

    @property
    def holds_rows(self) -> bool:
        return isinstance(self.source, Copied)

    def record(self) -> Record:
        source = self.source.record()
        facts = {name: getattr(self, name) for name in _PLAIN_FACTS}
        facts |= {"name": self.source.name, "source": source.facts, "ids": self.ids._asdict()}
        return Record(facts, source.arrays)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        facts = record.facts
        kind = Copied if facts["name"] == Copied.name else Learned
        source = kind.from_record(Record(facts["source"], record.arrays))
        return cls(source, Ids(**facts["ids"]), **{name: facts[name] for name in _PLAIN_FACTS})


_PLAIN_FACTS = (
    "roles",
    "tables",
    "rules",
    "size_rules",
    "missing",
    "weight",
    "households",
    "persons",
)


def _persons(roster: Roster, table: Table) -> pd.DataFrame:
    """A row for each person, with whichever of the household's columns `table` lists."""
    owner = roster.owner
    columns = {
        shown: roster.persons[name]
        if name in roster.persons
        else roster.households[name].take(owner).reset_index(drop=True)
        for name, shown in table
    }
    return pd.DataFrame(columns, copy=False)
