"""One row of conditions in plain Python, where NumPy's overhead would be all the cost.

This is a quick path through `tables`, and falls back on it for whatever is unusual.
"""

import difflib
import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.layout import UNKNOWN, Rows
from jaxgen.tables import calendar
from jaxgen.tables.columns import Column
from jaxgen.tables.fields import Field, Levels, Scaled
from jaxgen.tables.files import read_table
from jaxgen.tables.names import folded
from jaxgen.tables.schema import Feature, Schema

Row = tuple[tuple[int, float], ...]  # the code and value of each condition field

_SAFE = 1e18
_REMEMBERED = 4096


class RowReader:
    """Encodes conditions, of which some may be `fixed` beforehand."""

    def __init__(self, schema: Schema, fixed: Mapping[Any, Any]) -> None:
        self._columns = schema.condition_columns
        self._encoders = [_column_encoder(column, schema) for column in self._columns]
        self._fixed: list[Any] = [None] * len(self._columns)
        for place, name in self._match(tuple(fixed)).items():
            self._fixed[place] = self._encoders[place](fixed[name])
        self._plans: dict[tuple, tuple[tuple[int, ...], Callable[[Any], tuple]]] = {}

    def key(self, conditions: Mapping[Any, Any]) -> tuple[tuple[int, ...], tuple]:
        """Which columns the conditions set, and to what. Names of no use to the model drop out."""
        names = tuple(conditions)
        places, pick = self._plans.get(names) or self._plans.setdefault(names, self._plan(names))
        return places, pick(conditions)

    def encode(self, places: tuple[int, ...], values: tuple) -> Row:
        fields, encoders = self._fixed.copy(), self._encoders
        for place, value in zip(places, values, strict=True):
            fields[place] = encoders[place](value)
        return tuple(itertools.chain(*fields))  # a schema's fields are in the order of its columns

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


def one_row(given: Any) -> dict[Any, Any]:
    """The conditions in a dict, a Series, a named tuple or a table of one row."""
    if given is None:
        return {}
    if hasattr(given, "_asdict"):
        return given._asdict()
    if isinstance(given, Mapping | pd.Series):
        return dict(given.items())
    if isinstance(given, int | float):
        raise InputError("Pass conditions by name, as in draw(load=0.7); take(n) gives n draws.")
    frame = read_table(given)
    if len(frame) != 1:
        raise InputError(f"Expected one row of conditions, not {len(frame):,}.")
    return {name: series.iloc[0] for name, series in frame.items()}


def as_rows(row: Row) -> Rows:
    """One row of conditions, as a model takes it."""
    codes, values = np.reshape(row, (-1, 2)).T
    return Rows(codes[None].astype(np.int32), values[None].astype(np.float32))


def _column_encoder(column: Column, schema: Schema) -> Callable[[Any], Row]:
    """From a value as the user gives it to all the fields of its column."""
    encoders = [_encoder(item) for item in schema.conditions if item.column == column.name]

    @functools.lru_cache(maxsize=_REMEMBERED, typed=True)
    def remembered(value: Any) -> Row:
        number = column.to_number(value)
        return tuple([encode(number) for encode in encoders])

    measured = len(encoders) == 1 and column.kind == "real" and not column.missing_numbers

    def fields(value: Any) -> Row:
        if measured and type(value) is float and -_SAFE < value < _SAFE:  # seldom seen twice
            return (encoders[0](value),)
        try:
            return remembered(value)
        except TypeError:  # a list or an array, which the column refuses by name
            return remembered.__wrapped__(value)

    return fields


def _encoder(feature: Feature) -> Callable[[float], tuple[int, float]]:
    encode = _field_encoder(feature.field)
    if feature.part is None:
        return encode
    part: Any = calendar.PARTS[feature.part]
    if feature.part in ("time_of_day", "hour"):
        return lambda seconds: encode(part(seconds))
    of_day = functools.lru_cache(maxsize=_REMEMBERED)(
        lambda day: encode(float(part(day * calendar.DAY)))
    )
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
