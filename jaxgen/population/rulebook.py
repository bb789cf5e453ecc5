"""Rules tied to a model's columns: which rows break them, and the columns that they compute."""

import logging
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.population import operations
from jaxgen.population.expressions import Expression
from jaxgen.population.notes import Notes, listed
from jaxgen.population.roster import Roster
from jaxgen.population.rule_text import COUNTING, Aggregate, Statement, parse_rule
from jaxgen.tables.columns import Column
from jaxgen.tables.names import find_columns, place

_log = logging.getLogger(__name__)

Texts = str | Iterable[str] | None


def parse_rules(texts: Texts) -> list[Statement]:
    if texts is None:
        return []
    several = isinstance(texts, Iterable) and not isinstance(texts, str)
    return [parse_rule(text) for text in (texts if several else [texts])]  # type: ignore[list-item]


class Rule:
    """A statement about each household (or row of a plain table), or about each person."""

    def __init__(
        self, statement: Statement, household: Sequence[Column], person: Sequence[Column] | None
    ) -> None:
        self.statement, self.text = statement, statement.text
        if statement.aggregates and person is None:
            raise InputError(
                f"The rule {self.text!r} uses {statement.aggregates[0].function}(), which runs "
                "over a household's members. Name the household column with --household."
            )
        self.columns = _find(statement, [*household, *(person or ())])
        self._personal = {typed for typed, own in self.columns.items() if own in (person or ())}
        self.is_personal = self._reads_persons(statement.premise, statement.claim)
        self.reads_members = bool(self._personal or statement.aggregates)
        self._equation = next(filter(self._is_computable, statement.equations), None)

    @property
    def names(self) -> set[Hashable]:
        return {column.name for column in self.columns.values()}

    @property
    def claimed(self) -> set[Hashable]:
        """The columns that it reads after `implies`."""
        return {self.columns[typed].name for typed in self.statement.names(self.statement.claim)}

    @property
    def defined(self) -> Hashable | None:
        """The column that it gives a formula for."""
        return self.columns[self._equation[0]].name if self._equation else None

    def offenders(self, roster: Roster) -> np.ndarray:
        """Whether each person breaks it if it is personal, and each household if not."""
        values = self._values(roster)
        if self._equation is None:
            holds = self.statement.claim.holds(values)
        else:
            holds = _equal(values[self._equation[0]], self._equation[1].evaluate(values))
        return ~holds & self._applies(values)

    def broken(self, roster: Roster) -> np.ndarray:
        """Whether each household breaks it."""
        if not self.is_personal:
            return self.offenders(roster)
        return np.bincount(roster.owner, self.offenders(roster), len(roster.sizes)) > 0

    def computed(self, roster: Roster) -> Roster:
        """With the defined column set from its formula, wherever the column can hold the result."""
        assert self._equation is not None
        (typed, formula), values = self._equation, self._values(roster)
        column, results = self.columns[typed], formula.evaluate(values)
        wrong = ~_equal(values[typed], results) & self._applies(values) & ~np.isinf(results)
        if not wrong.any():
            return roster
        frame = (roster.persons if self.is_personal else roster.households).copy(deep=False)
        numbers = column.to_numbers(frame[column.name])
        if column.kind == "category":
            results = column.to_numbers(pd.Series(results), unseen="missing")
        if not np.isnan(numbers).any():  # its dtype may have no place for a missing value
            wrong &= ~np.isnan(results)
        frame[column.name] = column.from_numbers(np.where(wrong, results, numbers)).set_axis(
            frame.index
        )
        return roster._replace(**{"persons" if self.is_personal else "households": frame})

    def _reads_persons(self, *expressions: Expression | None) -> bool:
        return not self._personal.isdisjoint(self.statement.names(*expressions))

    def _is_computable(self, equation: tuple[str, Expression]) -> bool:
        typed, formula = equation
        involved = [self.columns[name] for name in (typed, *self.statement.names(formula))]
        return (typed in self._personal) == self.is_personal and all(map(_is_number, involved))

    def _applies(self, values: pd.DataFrame) -> Any:
        return self.statement.premise.holds(values) if self.statement.premise else True

    def _values(self, roster: Roster) -> pd.DataFrame:
        """What its expressions read, with a row for each person if it is personal."""
        shared = pd.DataFrame(index=pd.RangeIndex(len(roster.sizes)))
        for typed in self.columns.keys() - self._personal:
            shared[typed] = _comparable(self.columns[typed], roster.households)
        if not self.reads_members:
            return shared
        owner = roster.owner
        members = shared.take(owner).reset_index(drop=True)
        for typed in self._personal:
            members[typed] = _comparable(self.columns[typed], roster.persons)
        for aggregate in self.statement.aggregates:
            results = _aggregated(aggregate, members, roster.starts)
            shared[aggregate.name], members[aggregate.name] = results, results[owner]
        return members if self.is_personal else shared


class Rulebook:
    """`person` is None for a plain table, whose columns are then passed as the household's."""

    def __init__(
        self,
        statements: Sequence[Statement],
        household: Sequence[Column],
        person: Sequence[Column] | None = None,
    ) -> None:
        self.rules = [Rule(statement, household, person) for statement in statements]
        self.unit = "row" if person is None else "household"

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(rule.text for rule in self.rules)

    def computed(self, roster: Roster, fixed: Collection[Hashable] = ()) -> Roster:
        """With every defined column computed, except those that are `fixed`."""
        formulas = [r for r in self.rules if r.defined is not None and r.defined not in fixed]
        for _ in formulas:  # one formula may read the result of another
            before = roster
            for rule in formulas:
                roster = rule.computed(roster)
            if roster is before:
                break
        return roster

    def screen(self, survey: Roster, notes: Notes) -> tuple[Roster, np.ndarray]:
        """Report the training rows that break a rule. Gives the survey mended, and which to keep.

        A wrong count is put right; any other breach leaves the row or household out.
        """
        for rule in self.rules:
            _check_flags(rule, survey)
            _warn_of_unseen_text(rule)
            if rule.defined is not None and rule.statement.aggregates:
                self._report(rule, survey, notes, f"{rule.defined!r} was recomputed for them")
                survey = rule.computed(survey)
        kept = np.ones(len(survey.sizes), bool)
        for rule in self.rules:
            self._report(rule, survey, notes, f"their {self.unit}s were left out")
            kept &= ~rule.broken(survey)
            if kept.sum() < 2:
                raise InputError(
                    f"With the rule {rule.text!r}, {kept.sum()} of the {len(kept):,} training "
                    f"{self.unit}s are left. Check it against the values in the table."
                )
        return survey, kept

    def _report(self, rule: Rule, survey: Roster, notes: Notes, outcome: str) -> None:
        frame = survey.persons if rule.is_personal else survey.households
        rows = np.flatnonzero(rule.offenders(survey))
        unit = "person" if rule.is_personal else self.unit
        outcome = "they were left out" if unit == self.unit and "left" in outcome else outcome
        message = f"{len(rows):,} of {len(frame):,} training {unit}s break the rule {rule.text!r}"
        for name in [name for name in frame if name in rule.claimed]:
            if rule.defined is None and frame[name].iloc[rows].isna().any():
                message += f" (to allow a missing value, add 'or {name}.isna()')"
        notes.add(f"{message}, so {outcome}", (place(frame.index, row) for row in rows))


def _find(statement: Statement, columns: Sequence[Column]) -> dict[str, Column]:
    by_name = {column.name: column for column in columns}
    try:
        found = find_columns(pd.DataFrame(columns=list(by_name)), statement.columns)
    except InputError as error:
        raise InputError(
            f"The rule {statement.text!r} may use only modelled columns, and text needs quotes. "
            f"{error}"
        ) from None
    return {typed: by_name[name] for typed, name in zip(statement.columns, found, strict=True)}


def _is_number(column: Column) -> bool:
    if column.kind != "category":
        return column.kind != "date"
    return bool(pd.to_numeric(pd.Series(column.labels, dtype=object), "coerce").notna().all())


def _comparable(column: Column, frame: pd.DataFrame) -> Any:
    """The column by its meaning: text such as "1,200" or "03/02/2024" is a number or a date."""
    if column.kind == "category":
        return frame[column.name].reset_index(drop=True)
    numbers = column.to_numbers(frame[column.name])
    if column.kind == "date":
        dates = pd.to_datetime(numbers, unit="s")
        return dates.strftime("%H:%M:%S") if column.is_time_of_day else dates
    return (
        frame[column.name].to_numpy()
        if frame[column.name].dtype == np.float32
        else (numbers + column.offset)
    )


def _equal(column: pd.Series, results: np.ndarray) -> np.ndarray:
    """Equality but for rounding: 0.1 + 0.2 is 0.3. Missing equals missing."""
    tolerance = 1e-6 if column.dtype == np.float32 else 1e-13
    return np.isclose(operations.numbers(column), results, tolerance, 1e-9, equal_nan=True)


def _aggregated(aggregate: Aggregate, members: pd.DataFrame, starts: np.ndarray) -> np.ndarray:
    """A number for each household. Missing values are skipped."""
    if aggregate.function in COUNTING:
        reduce = {"count": np.add, "any": np.maximum, "all": np.minimum}[aggregate.function]
        return reduce.reduceat(aggregate.argument.holds(members).astype(float), starts)
    values = aggregate.argument.evaluate(members)
    if aggregate.function in ("min", "max"):
        return (np.fmin if aggregate.function == "min" else np.fmax).reduceat(values, starts)
    known = ~np.isnan(values)
    totals = np.add.reduceat(np.where(known, values, 0.0), starts)
    if aggregate.function == "sum":
        return totals
    counts = np.add.reduceat(known.astype(float), starts)
    return totals / np.where(counts > 0, counts, np.nan)


def _check_flags(rule: Rule, survey: Roster) -> None:
    """With codes such as 1 for yes and 2 for no, `not driver` would hold for no one."""
    for typed in sorted(rule.statement.flags & rule.columns.keys()):
        name = rule.columns[typed].name
        values = (survey.persons if name in survey.persons else survey.households)[name]
        seen = pd.Series(values.dropna().drop_duplicates().tolist(), dtype=object)
        numbers = pd.to_numeric(seen, "coerce")
        if not (numbers == 0).any() and (numbers != 1).any():
            raise InputError(
                f"The rule {rule.text!r} takes {typed!r} as true or false, but it holds "
                f"{listed(seen)}. Compare it with a value, as in {typed} == {seen.tolist()[0]!r}."
            )


def _warn_of_unseen_text(rule: Rule) -> None:
    """A mistyped category would otherwise switch a rule off in silence."""
    columns = rule.columns.values()
    labels = [label for column in columns for label in column.labels if isinstance(label, str)]
    if labels and ".str." not in rule.text and all(column.kind != "date" for column in columns):
        for text in [text for text in rule.statement.quoted if text not in labels]:
            _log.warning("In the rule %r: %s", rule.text, unknown("category", text, labels))
