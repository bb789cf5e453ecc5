"""A population model whose rows obey rules, such as "age < 16 implies not driver"."""

import dataclasses
import functools
from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxgen.fitted.base import Chunks, Sampler, checked_count
from jaxgen.fitted.checkpoint import Record
from jaxgen.fitted.population_model import PopulationModel
from jaxgen.fitting.fits import Folder, fit_problem
from jaxgen.fitting.options import read_with_options
from jaxgen.fitting.problem import Problem, define_problem
from jaxgen.population.notes import Notes
from jaxgen.population.roster import Roster
from jaxgen.population.rules.enforcing import Change, enforce, given_rows, redrawn_rows
from jaxgen.population.rules.rulebook import Rulebook, Texts, amount_ranges, parse_rules
from jaxgen.population.rules.screening import screen
from jaxgen.tables.files import Source
from jaxgen.tables.schema import fit_schema


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RuledModel(Sampler):
    """Generates rows like the survey's, none of which breaks a rule."""

    kind = "ruled"

    base: PopulationModel
    rules: tuple[str, ...]
    notes: tuple[str, ...] = ()  # on what was left out, with each row that broke a rule; not saved

    @functools.cached_property
    def _book(self) -> Rulebook:
        schema = self.base.schema
        ranges = amount_ranges([feature.column for feature in schema.targets], schema.targets)
        return Rulebook(parse_rules(self.rules), schema.columns, ranges=ranges)

    def counted_chunks(self, n: int, given: Source | None, seed: int) -> Chunks:
        rows, fixed = given_rows(given, self.base.schema.columns, self.base.reading)
        total, frames = self.base.counted_chunks(n, rows, seed)
        obeying = (self._obeying(frame, fixed, int(seed), i) for i, frame in enumerate(frames))
        return Chunks(total, obeying)

    def _obeying(self, frame: pd.DataFrame, fixed: list[Hashable], *seed: int) -> pd.DataFrame:
        roster = enforce(Roster.of_rows(frame), self._book, fixed, self._redraw, seed)
        return roster.households.reset_index(drop=True)

    def _redraw(self, roster: Roster, change: Change, seed: int) -> Roster:
        return Roster.of_rows(redrawn_rows(self.base, roster.households, change.columns, seed))

    @property
    def title(self) -> str:
        return f"{self.base.title}, under the rules: {'; '.join(self.rules) or 'none'}"

    @property
    def columns(self) -> pd.DataFrame:
        return self.base.columns

    @property
    def holds_rows(self) -> bool:
        return self.base.holds_rows

    def record(self) -> Record:
        facts, arrays = self.base.record()
        return Record({"base": facts, "rules": self.rules}, arrays)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        base = PopulationModel.from_record(Record(record.facts["base"], record.arrays))
        return cls(base, tuple(record.facts["rules"]))


def fit_with_rules(
    data: Source,
    *,
    rules: Texts,
    seed: int = 0,
    progress: bool | None = None,
    checkpoints: Folder = None,
    **choices: Any,
) -> RuledModel:
    """Learn from the rows that obey `rules`, and report the rest. See `jaxgen.fit`."""
    checked_count("seed", seed)
    statements, notes = parse_rules(rules), Notes()
    frame, _ = read_with_options(data, choices)
    problem = define_problem(frame, **choices)
    book, frame = Rulebook(statements, problem.schema.columns), frame.iloc[problem.kept]
    _, kept = screen(Roster.of_rows(frame), book, notes)
    if not kept.all():
        problem = _restricted(problem, kept)
    base = fit_problem(problem, seed, progress=progress, checkpoints=checkpoints)
    return RuledModel(base, book.texts, (*base.notes, *notes.full))


def _restricted(problem: Problem, kept: np.ndarray) -> Problem:
    """The problem on some of its rows, so that values which only the others hold are forgotten."""
    numbers = {name: own[kept] for name, own in problem.numbers.items()}
    weights, columns = problem.weights[kept], problem.schema.columns
    schema = fit_schema(columns, list(numbers), numbers, weights, problem.config.encoding)
    return dataclasses.replace(
        problem, schema=schema, numbers=numbers, weights=weights, kept=problem.kept[kept]
    )
