"""One row at a time in plain Python, where NumPy's and pandas' overhead would be all the cost.

These are quick paths through `tables`, and fall back on it for whatever is unusual.
"""

import difflib
import functools
import math
import operator
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from jaxgen.errors import InputError, unknown
from jaxgen.layout import UNKNOWN
from jaxgen.tables import calendar
from jaxgen.tables.columns import Column
from jaxgen.tables.fields import Field, Levels, Scaled
from jaxgen.tables.lattice import round_to_step
from jaxgen.tables.names import folded
from jaxgen.tables.schema import Feature, Schema

Row = tuple[tuple[int, float], ...]  # the code and value of each condition field

_SAFE = 1e18


class RowReader:
    """Encodes conditions, of which some may be `fixed` beforehand."""

    def __init__(self, schema: Schema, fixed: Mapping[Any, Any]) -> None:
        self._columns = schema.condition_columns
        places = {column.name: place for place, column in enumerate(self._columns)}
        self._encoders = [(places[item.column], _encoder(item)) for item in schema.conditions]
        self._fixed: list[float | None] = [None] * len(self._columns)
        for place, name in self._match(tuple(fixed)).items():
            self._fixed[place] = self._columns[place].to_number(fixed[name])
        self._plans: dict[tuple, tuple[tuple[int, ...], Callable[[Any], tuple]]] = {}

    def key(self, conditions: Mapping[Any, Any]) -> tuple[tuple[int, ...], tuple]:
        """Which columns the conditions set, and to what. Names of no use to the model drop out."""
        names = tuple(conditions)
        places, pick = self._plans.get(names) or self._plans.setdefault(names, self._plan(names))
        return places, pick(conditions)

    def encode(self, places: tuple[int, ...], values: tuple) -> Row:
        numbers: list[Any] = self._fixed.copy()
        for place, value in zip(places, values, strict=True):
            numbers[place] = self._columns[place].to_number(value)
        return tuple([encode(numbers[place]) for place, encode in self._encoders])

    def _plan(self, names: tuple) -> tuple[tuple[int, ...], Callable[[Any], tuple]]:
        found = self._match(names)
        lacking = [
            str(column.name)
            for place, column in enumerate(self._columns)
            if place not in found and self._fixed[place] is None
        ]
        if lacking:
            raise InputError(
                f"This draw lacks the conditions {', '.join(lacking)}. Pass them in the call, "
                "or fix them with stream(given=...). None stands for a missing value."
            )
        if len(found) > 1:
            return tuple(found), operator.itemgetter(*found.values())
        return tuple(found), lambda conditions: tuple([conditions[n] for n in found.values()])

    def _match(self, names: tuple) -> dict[int, Hashable]:
        """The name that was typed for each column."""
        typed = {folded(name): name for name in names}
        found, absent = {}, {}
        for place, column in enumerate(self._columns):
            if column.name in names or folded(column.name) in typed:
                found[place] = column.name if column.name in names else typed[folded(column.name)]
            elif self._fixed[place] is not None:
                absent[folded(column.name)] = column.name
        # Ignoring a mistyped name would silently leave a fixed condition in force.
        for text, name in typed.items():
            if name not in found.values() and difflib.get_close_matches(text, absent, 1, 0.8):
                raise unknown("condition", name, absent.values())
        return found


def _encoder(feature: Feature) -> Callable[[float], tuple[int, float]]:
    encode = _field_encoder(feature.field)
    if feature.part is None:
        return encode
    part: Any = calendar.PARTS[feature.part]
    if feature.part in ("time_of_day", "hour"):
        return lambda seconds: encode(part(seconds))
    of_day = functools.lru_cache(maxsize=4096)(lambda day: encode(float(part(day * calendar.DAY))))
    return lambda seconds: of_day(seconds // calendar.DAY)


def _field_encoder(field: Field) -> Callable[[float], tuple[int, float]]:
    def general(number: float) -> tuple[int, float]:
        codes, values = field.encode(np.array([number]))
        return int(codes[0]), float(values[0])

    missing = general(np.nan)
    if isinstance(field, Levels) and not field.ordered:
        known = {level: (code, 0.0) for code, level in enumerate(field.levels.tolist())}
        return lambda number: known.get(number, (UNKNOWN, 0.0)) if number == number else missing
    if not isinstance(field, Scaled) or len(field.masses):
        return general
    centre, scale = field.centre, field.scale

    def scaled(number: float) -> tuple[int, float]:
        value = (number - centre) / scale
        return (0, value) if -_SAFE < value < _SAFE else general(number)

    return scaled


def decoder(field: Field) -> Callable[[int, float], float]:
    """`field.decode` for one code and value."""

    def general(code: int, value: float) -> float:
        return float(field.decode(np.array([code]), np.array([value]), np.random.default_rng(0))[0])

    of_code = functools.cache(lambda code: general(code, 0.0))
    if isinstance(field, Levels):
        return lambda code, value: of_code(code)
    if not isinstance(field, Scaled):
        return general
    centre, scale, lowest, highest = field.centre, field.scale, field.lowest, field.highest
    return lambda code, value: (
        of_code(code) if code else float(min(max(centre + scale * value, lowest), highest))
    )


def python_values(column: Column, numbers: np.ndarray) -> list[Any]:
    """Floats, ints, categories or dates. A duration is a number of seconds."""
    if column.kind == "category":
        return [column.labels[int(code)] for code in numbers.tolist()]
    if column.kind == "date":
        return column.from_numbers(numbers).tolist()
    rounded = round_to_step(numbers, column.step).tolist()
    if column.kind == "real":
        return rounded
    return [int(n) + column.offset for n in rounded] if column.offset else list(map(int, rounded))


def to_python(column: Column) -> Callable[[float], Any]:
    """`python_values` for one number."""
    step, decimals = column.step, round(-math.log10(column.step or 1))
    if column.kind == "whole" and step == 1:
        return lambda number: round(number) + column.offset
    if column.kind == "real" and not step:
        return float
    if column.kind == "real" and 0 <= decimals <= 12 and step == 1 / (parts := 10**decimals):
        return lambda number: round(number / step) / parts
    return lambda number: python_values(column, np.array([number]))[0]
