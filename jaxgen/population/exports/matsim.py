"""MATSim's population (population_v6.dtd) and households (households_v1.0.xsd) as XML."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.population.exports.residents import Residents, first_named, standard_persons
from jaxgen.population.roster import owners

ROWS_AT_ONCE = 20_000
_DEFINITIONS = "http://www.matsim.org/files/dtd"
_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'
_POPULATION = f'<!DOCTYPE population SYSTEM "{_DEFINITIONS}/population_v6.dtd">\n<population>\n'
_HOUSEHOLDS = (
    f'<households xmlns="{_DEFINITIONS}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    f'xsi:schemaLocation="{_DEFINITIONS} {_DEFINITIONS}/households_v1.0.xsd">\n'
)
_INCOMES = {f"income_per_{period}": period for period in ("year", "month", "week", "day")}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_YES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def writers(residents: Residents) -> dict[str, Callable[[Path], Any]]:
    persons = _with_matsim_types(standard_persons(residents.persons, female="f", male="m"))
    residents = residents._replace(persons=persons)
    return {
        "population.xml": functools.partial(_write, _population(residents)),
        "households.xml": functools.partial(_write, _households(residents)),
    }


def _write(pieces: Iterator[str], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(pieces)


def _with_matsim_types(persons: pd.DataFrame) -> pd.DataFrame:
    """MATSim's PersonUtils casts these attributes to fixed Java types."""
    if "age" in persons:
        persons["age"] = np.floor(persons["age"]).astype("Int64")
    if "income" in persons:
        persons["income"] = _numbers(persons["income"])
    if "employed" in persons:
        persons["employed"] = _yes_or_no(persons["employed"])
    if "hasLicense" in persons:
        persons["hasLicense"] = _yes_or_no(persons["hasLicense"]).map({True: "yes", False: "no"})
    if "carAvail" in persons:
        persons["carAvail"] = persons["carAvail"].astype("str")
    return persons


def _yes_or_no(column: pd.Series) -> pd.Series:
    words = {value: str(value).lower().removesuffix(".0") for value in column.dropna().unique()}
    if other := [value for value, word in words.items() if word not in _YES]:
        raise InputError(
            f"MATSim's {column.name} is yes or no, not '{other[0]}'. Recode it: --map."
        )
    meanings = {value: _YES[word] for value, word in words.items()}
    return column.astype(object).map(meanings).astype("boolean")


def _numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype("float64")
    if (wrong := column.notna() & ~np.isfinite(numbers)).any():
        raise InputError(
            f"MATSim's {column.name} is a number, not '{column[wrong].iloc[0]}'. "
            "Recode or rename it with --map."
        )
    return numbers


def _population(residents: Residents) -> Iterator[str]:
    yield _DECLARATION + _POPULATION
    owner = owners(residents.sizes)
    persons = residents.persons.assign(householdId=residents.ids.array.take(owner))
    classes, plans = _java_classes(persons), _home_plans(residents.households)
    for start in range(0, len(persons), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        rows = zip(_attributes(persons.iloc[part], classes), plans[owner[part]], strict=True)
        for number, (attributes, plan) in enumerate(rows, start + 1):
            yield f'\t<person id="{number}">\n{attributes}{plan}\t</person>\n'
    yield "</population>\n"


def _home_plans(households: pd.DataFrame) -> np.ndarray:
    """A day at home, for households with the coordinates x and y."""
    names = [first_named(households, [axis]) for axis in "xy"]
    if not all(names):
        return np.full(len(households), "", object)
    start = '\t\t<plan selected="yes">\n\t\t\t<activity type="home"'
    x, y = (_numbers(households[name]) for name in names)
    if (x + y).isna().any():
        raise InputError("Some households lack x or y. Give every household both, or neither.")
    return _texts(x, f'{start} x="', '"') + _texts(y, ' y="', '"/>\n\t\t</plan>\n')


def _households(residents: Residents) -> Iterator[str]:
    yield _DECLARATION + _HOUSEHOLDS
    income = next((name for name in _INCOMES if name in residents.households), None)
    households = residents.households.drop(columns=[income] if income else [])
    classes, ends = _java_classes(households), np.cumsum(residents.sizes)
    for start in range(0, len(households), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        openings = _texts(residents.ids.iloc[part], '\t<household id="', '">\n')
        rest = _attributes(households.iloc[part], classes)
        if income:
            amounts = _numbers(residents.households[income].iloc[part])
            opening = f'\t\t<income period="{_INCOMES[income]}">'
            rest = _texts(amounts, opening, "</income>\n") + rest
        rows = zip(openings, ends[part].tolist(), residents.sizes[part].tolist(), rest, strict=True)
        for opening, end, size, details in rows:
            yield f"{opening}{_members(range(end - size + 1, end + 1))}{details}\t</household>\n"
    yield "</households>\n"


def _members(persons: range) -> str:
    references = "".join(f'\t\t\t<personId refId="{person}"/>\n' for person in persons)
    return references and f"\t\t<members>\n{references}\t\t</members>\n"


def _java_classes(frame: pd.DataFrame) -> dict[str, str]:
    def java_class(column: pd.Series) -> str:
        if column.dtype.kind in "iu":
            return "Integer" if column.dropna().between(-(2**31), 2**31 - 1).all() else "Long"
        return {"b": "Boolean", "f": "Double"}.get(column.dtype.kind, "String")

    return {name: java_class(frame[name]) for name in frame}


def _attributes(frame: pd.DataFrame, classes: dict[str, str]) -> np.ndarray:
    """Each row's attributes element, without those that are missing."""
    columns = [
        _texts(
            frame[name],
            f'\t\t\t<attribute name="{_text(name)}" class="java.lang.{kind}">',
            "</attribute>\n",
        )
        for name, kind in classes.items()
    ]
    opening, closing = (
        np.full(len(frame), f"\t\t<{end}attributes>\n", object) for end in ("", "/")
    )
    return np.array(list(map("".join, zip(opening, *columns, closing, strict=True))), object)


def _texts(column: pd.Series, before: str, after: str) -> np.ndarray:
    """Each value as XML text between `before` and `after`; nothing at all for a missing one."""
    codes, values = column.factorize()
    return np.array([*(before + _text(value) + after for value in values), ""], object)[codes]


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):  # an xs:decimal has no exponent
        return np.format_float_positional(value, trim="0").replace("inf", "Infinity")
    if _NOT_IN_XML.search(text := str(value)):
        raise InputError(f"XML cannot hold the control character in {text!r}. Remove it.")
    return escape(text, {'"': "&quot;", "\r": "&#13;", "\n": "&#10;", "\t": "&#9;"})
