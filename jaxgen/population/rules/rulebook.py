"""Rules tied to a model's columns: which rows break them, and the columns that they compute."""

import contextlib
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.population import operations
from jaxgen.population.expressions import Expression
from jaxgen.population.roster import Roster
from jaxgen.population.rules.rule_text import COUNTING, Aggregate, Statement, parse_rule
from jaxgen.tables.columns import Column
from jaxgen.tables.fields import Bins
from jaxgen.tables.names import as_list, find_columns
from jaxgen.tables.schema import Feature

Texts = str | Iterable[str] | None
Ranges = dict[Hashable, tuple[float, float]]

_CLOCK = "%H:%M:%S"


def parse_rules(texts: Texts) -> list[Statement]:
    return [parse_rule(text) for text in as_list(texts)]


class Rule:
    """A statement about each household (or row of a plain table), or about each person."""

    def __init__(
        self, statement: Statement, household: Sequence[Column], person: Sequence[Column] | None
    ) -> None:
        self.text = statement.text
        if statement.aggregates and person is None:
            raise InputError(
                f"The rule {self.text!r} uses {statement.aggregates[0].function}(), which runs "
                "over a household's members. Name the household column with --household."
            )
        self.columns = _find(statement, [*household, *(person or ())])
        self.statement = statement = _with_plain_dates(statement, self.columns.values())
        personal = {column.name for column in person or ()}
        self._personal = {typed for typed, own in self.columns.items() if own.name in personal}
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
        numbers = _numbers(roster, column)
        if column.kind == "category":
            results = column.to_numbers(pd.Series(results), unseen="missing")
        if not np.isnan(numbers).any():  # its dtype may have no place for a missing value
            wrong &= ~np.isnan(results)
        return _with_numbers(roster, column, np.where(wrong, results - column.offset, numbers))

    def solved(self, roster: Roster, ranges: Ranges) -> Roster:
        """With an amount in the formula moved to meet the defined column, which is given.

        Drawing again would hardly ever hit an exact total. One secant step is exact for a linear
        formula, and only an amount in `ranges` moves: the last, of the member who has most.
        """
        assert self._equation is not None
        typed, formula = self._equation
        inside = self.statement.names(formula, *(a.argument for a in self.statement.aggregates))
        movable = [self.columns[name] for name in inside if self.columns[name].name in ranges]
        if not movable or (self.is_personal and movable[-1].name not in roster.persons):
            return roster
        column, values, wrong = movable[-1], self._values(roster), self.offenders(roster)
        numbers, rows = _numbers(roster, column), np.arange(len(values))
        if column.name in roster.persons and not self.is_personal:
            rows = np.lexsort((-numbers, roster.owner))[roster.starts]
        low, high = ranges[column.name]
        nudged = _with_numbers(
            roster, column, numbers + np.isin(np.arange(len(numbers)), rows) * (high - low)
        )
        before, after = formula.evaluate(values), formula.evaluate(self._values(nudged))
        lacking = operations.numbers(values[typed]) - before
        with np.errstate(all="ignore"):
            moved = numbers[rows] + lacking / (after - before) * (high - low)
        mended = wrong & (moved >= low) & (moved <= high)
        numbers[rows[mended]] = moved[mended]
        return _with_numbers(roster, column, numbers) if mended.any() else roster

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
        ranges: Ranges | None = None,
    ) -> None:
        self._ranges = ranges or {}
        self.rules = [Rule(statement, household, person) for statement in statements]
        self.unit = "row" if person is None else "household"

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(rule.text for rule in self.rules)

    def computed(self, roster: Roster, fixed: Collection[Hashable] = ()) -> Roster:
        """With every defined column computed, or solved for if it is `fixed`."""
        formulas = [rule for rule in self.rules if rule.defined is not None]
        taken = {*fixed, *(rule.defined for rule in formulas)}
        ranges = {name: ends for name, ends in self._ranges.items() if name not in taken}
        for _ in formulas:  # one formula may read the result of another
            before = roster
            for rule in formulas:
                given = rule.defined in fixed
                roster = rule.solved(roster, ranges) if given else rule.computed(roster)
            if roster is before:
                break
        return roster


def _find(statement: Statement, columns: Sequence[Column]) -> dict[str, Column]:
    by_name = {column.name: column for column in columns}
    try:
        found = find_columns(by_name, statement.columns)
    except InputError as error:
        raise InputError(
            f"The rule {statement.text!r} may use only modelled columns, and text needs quotes. "
            f"{error}"
        ) from None
    return {typed: by_name[name] for typed, name in zip(statement.columns, found, strict=True)}


def _with_plain_dates(statement: Statement, columns: Collection[Column]) -> Statement:
    """With quoted dates and times read as the rule's columns are, and spelled as `_comparable`."""
    dated = sorted((c for c in columns if c.kind == "date"), key=lambda c: c.is_time_of_day)
    labels = {label for column in columns for label in column.labels}

    def plain(text: str) -> str:
        for column in () if text in labels else dated:
            with contextlib.suppress(InputError):
                if not np.isnan(seconds := column.to_number(text)):
                    moment = pd.Timestamp(seconds, unit="s")
                    return moment.strftime(_CLOCK) if column.is_time_of_day else str(moment)
        return text

    return statement.requoted(plain) if dated else statement


def amount_ranges(names: Iterable[Hashable], features: Iterable[Feature]) -> Ranges:
    """The least and greatest value of each named feature that is drawn from a continuum."""
    return {
        name: (field.knot_numbers[0], field.knot_numbers[-1])
        for name, (_, field, _) in zip(names, features, strict=True)
        if isinstance(field, Bins)
    }


def _numbers(roster: Roster, column: Column) -> np.ndarray:
    frame = roster.persons if column.name in roster.persons else roster.households
    return np.array(column.to_numbers(frame[column.name]))


def _with_numbers(roster: Roster, column: Column, numbers: np.ndarray) -> Roster:
    personal = column.name in roster.persons
    frame = (roster.persons if personal else roster.households).copy(deep=False)
    frame[column.name] = column.from_numbers(numbers).set_axis(frame.index)
    return roster._replace(persons=frame) if personal else roster._replace(households=frame)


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
        return dates.strftime(_CLOCK) if column.is_time_of_day else dates
    if frame[column.name].dtype == np.float32:  # `_equal` allows for its coarser rounding
        return frame[column.name].to_numpy()
    return numbers + column.offset


def _equal(column: pd.Series, results: np.ndarray) -> np.ndarray:
    if column.dtype == np.float32:
        return operations.close(operations.numbers(column), results, 1e-6)
    return operations.close(operations.numbers(column), results)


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
