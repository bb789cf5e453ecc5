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
    top: int | None  # the code that stands for this many members or more

    @property
    def rule(self) -> str:
        return f"`{self.name}` == " + (f"min(count(), {self.top})" if self.top else "count()")


def plain_numbers(values: pd.Series) -> np.ndarray:
    """The numbers that a column holds or spells, and NaN for anything else."""
    try:
        return operations.numbers(values)
    except (InputError, TypeError, ValueError):
        return np.full(len(values), np.nan)


def find_size_columns(roster: Roster) -> list[SizeColumn]:
    """The household columns that count the members, the most faithful first."""
    found, sizes = [], roster.sizes
    for name, values in roster.households.items():
        numbers = plain_numbers(values)
        named = bool(_SIZE_NAME.fullmatch(words(name)))
        if values.dtype.kind == "b" or not (numbers > 1).any():
            continue
        top, equal = np.nanmax(numbers), np.mean(numbers == sizes)
        # Surveys miss members, so a size may exceed the rows. A count of adults falls short.
        short = np.mean((numbers < sizes) & (numbers < top) & (numbers > 0))
        if top < sizes.max() and (numbers == np.minimum(sizes, top)).all():
            found.append((1.0, SizeColumn(name, int(top))))
        elif short <= (0.02 if named else 0) and equal >= (0.6 if named else 0.8):
            found.append((-equal, SizeColumn(name, None)))
    found.sort(key=lambda item: item[0])
    # Beside an exact count, a column that only comes close counts something else.
    return [size for score, size in found if size.top or score == found[0][0]]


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
    return column.ordered or np.mean([_band(x)[0] >= 0 for x in column.labels] or [0]) >= 0.75


def in_rising_order(column: Column) -> Column:
    if column.kind != "category" or column.ordered:
        return column
    return dataclasses.replace(column, labels=tuple(sorted(column.labels, key=_band)))


def _band(label: object) -> tuple[float, bool]:
    """Sorts "unknown", "under 5", "5-9", "10+"."""
    number = re.search(r"\d+", str(label))
    below = re.match(r"\s*(<|-|under|below|less)", str(label), re.IGNORECASE)
    return (float(number[0]) if number and not str(label).startswith("-") else -1.0, not below)
