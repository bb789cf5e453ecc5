"""The members of given households: first all their ages, oldest first, then their other columns.

Inside, columns go by position ("household 2", "trait 0"), so no user's name can clash with ours.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from jaxgen.blocks import padded_rows
from jaxgen.fitted.checkpoint import Record
from jaxgen.fitted.input_model import InputModel
from jaxgen.fitting.fits import fit_problem
from jaxgen.fitting.problem import Problem
from jaxgen.layout import Rows
from jaxgen.population.households.member_ages import LEADING, Ages, AgeScale, fit_ages
from jaxgen.population.households.member_context import Count, Numbers, Turns, find_counts
from jaxgen.population.roster import Roster
from jaxgen.tables.columns import Column
from jaxgen.tables.reading import DEFAULT_READING
from jaxgen.tables.schema import encode, fit_schema
from jaxgen.training.devices import seed_key

_BLOCK = 4096  # one length for every turn, so one compilation
_SHORT_BLOCK = 64  # worth a second one only for the many turns of households larger than this
_MAX_REMEMBERED_CATEGORIES = 256  # of an earlier member's column


@dataclasses.dataclass(frozen=True, eq=False)
class Members:
    home_columns: Sequence[Column]
    trait_columns: Sequence[Column]
    counts: Sequence[Count]
    ages: Ages | None
    traits: InputModel | None

    def draw(self, households: pd.DataFrame, sizes: np.ndarray, seed: int) -> Roster:
        rng, total = np.random.default_rng([seed, 3]), int(sizes.sum())
        names = [f"trait {index}" for index in range(len(self.trait_columns))]
        numbers = {name: np.zeros(total) for name in names + ["age"] * bool(self.ages)}
        turns, drawn = self._turns(households, numbers, sizes), {}
        if self.ages:
            self.ages.fill(turns, rng)
            drawn[self.ages.scale.column.name] = self.ages.scale.values(numbers["age"], rng)
        drawn |= self._draw_traits(turns, np.ones(total, bool), rng)
        return Roster(households, pd.DataFrame(drawn, index=pd.RangeIndex(total)), sizes)

    def redraw(self, roster: Roster, chosen: np.ndarray, seed: int) -> Roster:
        """With the `chosen` persons' columns drawn again, all but their ages."""
        persons = roster.persons.reset_index(drop=True)
        numbers = _by_position("trait", self.trait_columns, persons)
        if self.ages:
            numbers["age"] = self.ages.scale.ranks(persons)
        turns = self._turns(roster.households, numbers, roster.sizes)
        for name, values in self._draw_traits(turns, chosen, np.random.default_rng(seed)).items():
            persons[name] = values
        return roster._replace(persons=persons)

    def heads(self, persons: pd.DataFrame) -> np.ndarray:
        """Whether each person has the role, if there is one, that every household has once."""
        for count in self.counts:
            if count.quota == "one" and count.column != "age":
                column = self.trait_columns[int(count.column.removeprefix("trait "))]
                return np.isin(column.to_numbers(persons[column.name]), count.values)
        return np.zeros(len(persons), bool)

    def _turns(self, households: pd.DataFrame, persons: Numbers, sizes: np.ndarray) -> Turns:
        homes = _by_position("household", self.home_columns, households)
        return Turns(homes, persons, sizes, self.counts, self.ages.scale.size if self.ages else 0)

    def _draw_traits(self, turns: Turns, chosen: np.ndarray, rng: np.random.Generator) -> dict:
        if self.traits is None:
            return {}
        schema, model = self.traits.schema, self.traits.model
        many_turns = turns.sizes.max(initial=0) > _SHORT_BLOCK
        for rows, known in turns.for_traits(_remembered(self.trait_columns)):
            conditions = encode(schema.conditions, known, len(rows))
            wanted = np.flatnonzero(chosen[rows])
            short = many_turns and len(wanted) <= 4 * _SHORT_BLOCK
            length = _SHORT_BLOCK if short else min(_BLOCK, model.block)
            for start in range(0, len(wanted), length):
                block = wanted[start : start + length]
                key = seed_key(int(rng.integers(1 << 31)))
                padded = padded_rows(conditions, block, length)
                drawn = model.sample(self.traits.device_params, key, padded, 1)
                targets = Rows(*(np.asarray(part)[: len(block), 0] for part in drawn))
                for name, numbers in schema.decode(targets, rng).items():
                    turns.persons[str(name)][rows[block]] = numbers
        return {
            column.name: column.from_numbers(turns.persons[f"trait {index}"])
            for index, column in enumerate(self.trait_columns)
        }

    def record(self) -> Record:
        traits = self.traits.record() if self.traits else Record({}, {})
        facts = {
            "trait_columns": [column.to_json() for column in self.trait_columns],
            "counts": [count._asdict() for count in self.counts],
            "ages": self.ages.facts() if self.ages else {},
            "traits": traits.facts,
        }
        return Record(
            facts, {"ages": self.ages.params if self.ages else {}, "traits": traits.arrays}
        )

    @classmethod
    def from_record(cls, record: Record, home_columns: Sequence[Column]) -> "Members":
        facts, arrays = record
        traits = Record(facts["traits"], arrays["traits"])
        return cls(
            home_columns,
            [Column.from_json(column) for column in facts["trait_columns"]],
            [Count(**count) for count in facts["counts"]],
            Ages.from_facts(facts["ages"], arrays["ages"]) if facts["ages"] else None,
            InputModel.from_record(traits) if traits.facts else None,
        )


class Training(NamedTuple):
    config: ConfigDict  # of `masked`
    age_config: ConfigDict
    seed: int
    how: dict[str, Any]  # progress and checkpoints


def fit_members(
    survey: Roster,
    weights: np.ndarray,
    home_columns: Sequence[Column],
    age: Column | None,
    trait_columns: Sequence[Column],
    training: Training,
) -> Members:
    """Learn the persons given their household. Without ages, members keep the survey's order."""
    weights, persons = np.repeat(weights, survey.sizes), {}
    scale = AgeScale.of(age, survey, weights) if age else None
    if scale:
        survey = survey.sorted_by(-scale.ranks(survey.persons))
        persons["age"] = scale.ranks(survey.persons)
    persons |= _by_position("trait", trait_columns, survey.persons)
    homes = _by_position("household", home_columns, survey.households)
    counts = find_counts(homes, persons, survey.sizes)
    turns = Turns(homes, persons, survey.sizes, counts, scale.size if scale else 0)

    kinds = {f"household {index}": column.kind for index, column in enumerate(home_columns)}
    for index, column in enumerate(trait_columns):
        kinds |= {f"{who}trait {index}": column.kind for who in ("", "first ", "previous ")}
    ages = traits = None
    if scale:
        contexts, targets = turns.for_ages(scale.adult), {"age": persons["age"]}
        problem = _problem(contexts, targets, kinds, weights, training)
        progress = training.how["progress"]
        ages = fit_ages(problem, scale, turns, training.age_config, training.seed, progress)
    if trait_columns:
        targets = {name: own for name, own in persons.items() if name != "age"}
        contexts = turns.for_traits(_remembered(trait_columns))
        problem = _problem(contexts, targets, kinds, weights, training)
        traits = fit_problem(problem, training.seed, **training.how)
    return Members(home_columns, trait_columns, counts, ages, traits)


def _by_position(prefix: str, columns: Sequence[Column], frame: pd.DataFrame) -> Numbers:
    return {
        f"{prefix} {index}": np.array(column.to_numbers(frame[column.name]))
        for index, column in enumerate(columns)
    }


def _remembered(columns: Sequence[Column]) -> list[str]:
    few = [len(column.labels) <= _MAX_REMEMBERED_CATEGORIES for column in columns]
    return [f"trait {index}" for index in np.flatnonzero(few)]


def _problem(
    turns: Iterable[tuple[np.ndarray, Numbers]],
    targets: Numbers,
    kinds: dict[str, str],
    weights: np.ndarray,
    training: Training,
) -> Problem:
    numbers: Numbers = {}
    for rows, known in turns:
        for name, own in known.items():
            if name not in numbers:
                numbers[name] = np.empty(len(weights))
            numbers[name][rows] = own
    constant = {name for name, own in numbers.items() if len(pd.unique(own)) == 1} - {*LEADING}
    numbers = {name: own for name, own in numbers.items() if name not in constant} | targets
    kinds = kinds | {"role": "category"}
    columns = [Column(name, kinds.get(name, "whole")) for name in numbers]
    schema = fit_schema(columns, list(targets), numbers, weights, training.config.encoding)
    kept = np.arange(len(weights))
    return Problem("masked", training.config, schema, True, DEFAULT_READING, numbers, weights, kept)
