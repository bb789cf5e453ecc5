"""Finds the columns that have a part of their own: household size, person number and age."""

import dataclasses
import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.population import operations
from jaxgen.population.roster import Roster
from jaxgen.tables.columns import Column
from jaxgen.tables.names import words

_AGE_WORD = re.compile(
    r"(?:p|r|per|pers|person|resp)?age(?:p|s|\d+|y|yrs?|years|gr(?:ou)?p|cat|band|class)?"
    r"|âge|alter|edad|idade|età|eta|leeftijd|wiek|[aå]lder"
)
_SIZE_NAME = re.compile(r".*(?:size|persons|people|members|residents).*|np|npers?")


class SizeColumn(NamedTuple):
    name: Hashable
    top: int | None = None  # from this many members on, it holds one code
    label: str | None = None  # that code, if it is text such as "5+"

    @property
    def rule(self) -> str:
        column = f"`{self.name}`"
        if self.label is not None:
            return (
                f"({column} == count() and count() < {self.top}) "
                f"or ({column} == {self.label!r} and count() >= {self.top})"
            )
        return f"{column} == min(count(), {self.top})" if self.top else f"{column} == count()"


def plain_numbers(values: pd.Series) -> np.ndarray:
    """The numbers that a column holds or spells, and NaN for anything else."""
    try:
        return operations.numbers(values)
    except (InputError, TypeError, ValueError):
        return np.full(len(values), np.nan)


def find_size_columns(roster: Roster) -> list[SizeColumn]:
    """The household columns that count the members, and then those that count up to a top code."""
    shares, capped, sizes = {}, [], roster.sizes
    for name, values in roster.households.items():
        numbers = plain_numbers(values)
        if values.dtype.kind == "b" or not (numbers > 1).any():
            continue
        top, words_used = np.nanmax(numbers), values[np.isnan(numbers)].dropna().unique()
        if len(words_used):
            fits = np.where(sizes > top, values.isin(words_used[:1]), numbers == sizes).all()
            capped += [SizeColumn(name, int(top) + 1, str(words_used[0]))] * bool(fits)
        elif top < sizes.max() and (numbers == np.minimum(sizes, top)).all():
            capped.append(SizeColumn(name, int(top)))
        elif _is_nearly_size(name, numbers, sizes):
            shares[name] = np.mean(numbers == sizes)
    # Beside a better count, a column that only comes close counts something else.
    return [SizeColumn(name) for name in shares if shares[name] == max(shares.values())] + capped


def _is_nearly_size(name: Hashable, numbers: np.ndarray, sizes: np.ndarray) -> bool:
    """Surveys miss members, so a size may exceed the rows. A count of adults falls short."""
    equal, short = np.mean(numbers == sizes), np.mean((numbers < sizes) & (numbers > 0))
    if _SIZE_NAME.fullmatch(words(name)):
        return bool(equal >= 0.6 and short <= 0.02)
    return bool(equal >= 0.95 and short == 0)


def find_person_ids(roster: Roster) -> list[Hashable]:
    """Person columns of distinct numbers that count up within households, like 4101, 4102."""
    found, shared = [], roster.sizes > 1
    for name, values in roster.persons.items():
        numbers = plain_numbers(values)
        if shared.sum() >= 10 and len(pd.unique(numbers)) == len(numbers):
            low, high = (end.reduceat(numbers, roster.starts) for end in (np.minimum, np.maximum))
            if np.mean((high - low == roster.sizes - 1)[shared]) >= 0.75:
                found.append(name)
    return found


def find_person_numbers(roster: Roster) -> dict[Hashable, int]:
    """The person columns that number each household's members, with the number they start from."""
    found, owner, positions = {}, roster.owner, roster.positions
    for name, values in roster.persons.items():
        numbers = plain_numbers(values)
        if values.dtype.kind == "b" or np.isnan(numbers).any() or numbers.min() not in (0, 1):
            continue
        ordered = numbers[np.lexsort((numbers, owner))]
        distinct = (np.diff(ordered) > 0)[positions[1:] > 0].all()
        if distinct and np.mean(ordered == positions + numbers.min()) >= 0.75:
            found[name] = int(numbers.min())
    return found


def find_age(columns: Sequence[Column], roster: Roster) -> Column | None:
    """The person column that is named like an age or, failing that, is distributed like one."""
    best, best_score = None, 0
    for column in columns:
        named = any(_AGE_WORD.fullmatch(word) for word in words(column.name).split())
        if column.kind == "date" or (column.kind == "category" and not is_ranked(column)):
            continue
        years = _looks_like_years(plain_numbers(roster.persons[column.name]), roster.starts)
        score = 2 * named + 2 * years + named * (len(words(column.name).split()) == 1)
        if score > best_score:
            best, best_score = column, score
    return best


def _looks_like_years(numbers: np.ndarray, starts: np.ndarray) -> bool:
    """Whole years, widely spread, with a grown-up in nearly every household."""
    known = numbers[numbers >= 0]
    if len(known) < 0.9 * len(numbers) or (known % 1).any():
        return False
    counts = np.unique(known, return_counts=True)[1]
    spread = len(counts) >= 30 and counts.max() <= 0.1 * len(known)
    grown = np.mean(np.fmax.reduceat(numbers, starts) >= 15) >= 0.98
    return bool(spread and grown and known.min() <= 20 and 55 <= np.quantile(known, 0.99) <= 110)


def is_ranked(column: Column) -> bool:
    """Whether a category's labels have an order, declared or spelled out as in "5-9"."""
    numbered = sum(_band(label)[0] >= 0 for label in column.labels)
    return column.ordered or numbered >= max(0.75 * len(column.labels), 1)


def in_rising_order(column: Column) -> Column:
    if column.kind != "category" or column.ordered:
        return column
    return dataclasses.replace(column, labels=tuple(sorted(column.labels, key=_band)))


def _band(label: object) -> tuple[float, bool]:
    """Sorts "unknown", "under 5", "5-9", "10+"."""
    number = re.search(r"\d+", str(label))
    below = re.match(r"\s*(<|-|under|below|less)", str(label), re.IGNORECASE)
    return (float(number[0]) if number and not str(label).startswith("-") else -1.0, not below)
