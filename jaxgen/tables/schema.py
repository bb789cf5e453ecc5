"""A table's schema: its columns, and the fields through which a model sees them."""

import functools
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from jaxgen.errors import InputError, unknown
from jaxgen.layout import Rows, Spec, Support, padded_size
from jaxgen.tables import calendar, fields
from jaxgen.tables.cells import Tally, fit_cells, fit_normalised, tally
from jaxgen.tables.columns import Column
from jaxgen.tables.fields import Field, Levels, Scaled
from jaxgen.tables.support import fit_standard, fit_target

Numbers = Mapping[Hashable, np.ndarray]  # a float64 array for each column name
_ROWS_IN_CACHE = 16_384


class Feature(NamedTuple):
    """A field, and where its numbers come from."""

    column: Hashable
    field: Field
    part: str | None = None  # of the calendar

    def numbers(self, numbers: Numbers) -> np.ndarray:
        own = numbers[self.column]
        return calendar.PARTS[self.part](own) if self.part else own


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]  # those that are modelled, in the input's order
    conditions: tuple[Feature, ...]
    targets: tuple[Feature, ...]  # one for each target column

    @functools.cached_property
    def by_name(self) -> dict[Hashable, Column]:
        return {column.name: column for column in self.columns}

    @functools.cached_property
    def target_columns(self) -> list[Column]:
        return [self.by_name[feature.column] for feature in self.targets]

    @functools.cached_property
    def condition_columns(self) -> list[Column]:
        targets = {feature.column for feature in self.targets}
        return [column for column in self.columns if column.name not in targets]

    def spec(self, rows: int) -> Spec:
        return Spec(
            tuple(feature.field.spec for feature in self.conditions),
            tuple(feature.field.spec for feature in self.targets),
            rows,
        )

    def support(self) -> Support:
        count, most = len(self.targets), max(feature.field.spec.size for feature in self.targets)
        step, lower, upper = np.zeros(count), np.full(count, -np.inf), np.full(count, np.inf)
        masses = np.zeros((count, min(most, 64)))
        for index, (_, field, _) in enumerate(self.targets):
            if isinstance(field, Scaled):
                step[index] = field.step / field.scale
                lower[index] = field.rescale(field.lowest - field.step / 2)
                upper[index] = field.rescale(field.highest + field.step / 2)
                masses[index, 1 : 1 + len(field.masses)] = field.rescale(field.masses)
        return Support(*(part.astype(np.float32) for part in (step, lower, upper, masses)))

    def decode(self, targets: Rows, rng: np.random.Generator) -> dict[Hashable, np.ndarray]:
        """Each target's numbers, in the shape of the rows' leading axes."""
        codes, values = np.asarray(targets.codes), np.asarray(targets.values)
        if not np.isfinite(values).all():
            raise InputError(
                "The model gave values that are not finite: its training diverged, or these "
                "conditions are far from any that it saw. Refit with a lower learning rate."
            )
        return {
            feature.column: feature.field.decode(codes[..., index], values[..., index], rng)
            for index, feature in enumerate(self.targets)
        }

    def frame(
        self, drawn: Numbers, given: Mapping[Hashable, pd.Series], source: np.ndarray
    ) -> pd.DataFrame:
        """Output rows: the `given` columns at positions `source`, and the rest from `drawn`."""
        parts = {
            column.name: _taken(given[column.name], source)
            if column.name in given
            else column.from_numbers(drawn[column.name])
            for column in self.columns
        }
        return pd.DataFrame(parts, copy=False)

    def empty_frame(self) -> pd.DataFrame:
        return self.frame(dict.fromkeys(self.by_name, np.empty(0)), {}, np.empty(0, int))

    def to_json(self) -> dict[str, Any]:
        def stored(features: Sequence[Feature]) -> list[dict[str, Any]]:
            return [{**item._asdict(), "field": fields.to_json(item.field)} for item in features]

        return {
            "columns": [column.to_json() for column in self.columns],
            "conditions": stored(self.conditions),
            "targets": stored(self.targets),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Schema":
        def features(role: str) -> tuple[Feature, ...]:
            return tuple(
                Feature(item["column"], fields.from_json(item["field"]), item["part"])
                for item in stored[role]
            )

        columns = tuple(map(Column.from_json, stored["columns"]))
        return cls(columns, features("conditions"), features("targets"))


def _taken(series: pd.Series, positions: np.ndarray) -> pd.Series:
    """`Series.take` would take the index too, which doubles its time."""
    return pd.Series(series.array.take(positions), dtype=series.dtype, copy=False)


def encode(
    features: Sequence[Feature], numbers: Numbers, rows: int, *, as_bounds: bool = False
) -> Rows:
    shape = (rows, len(features))
    encoded = Rows(np.empty(shape, np.int32), np.empty(shape, np.float32))
    for first in range(0, rows, _ROWS_IN_CACHE):
        part = slice(first, first + _ROWS_IN_CACHE)
        own = {feature.column: numbers[feature.column][part] for feature in features}
        for index, feature in enumerate(features):
            field: Any = feature.field
            to_arrays = field.encode_bound if as_bounds else field.encode
            encoded.codes[part, index], encoded.values[part, index] = to_arrays(
                feature.numbers(own)
            )
    return encoded


def fit_schema(
    columns: Sequence[Column],
    targets: Sequence[Hashable],
    numbers: Numbers,
    weights: np.ndarray,
    encoding: ConfigDict,
) -> Schema:
    """Fit a field to each column in the way that `encoding` (see configs/base.py) asks."""
    by_name = {column.name: column for column in columns}
    _check_names("encoding of conditions", [encoding.conditions], ("standard", "rich", "cells"))
    _check_names(
        "encoding of targets", [encoding.targets], ("standard", "masses", "normal", "cells")
    )
    _check_names("continuous column", encoding.continuous, [str(name) for name in targets])
    conditions: list[Feature] = []
    for column in columns:
        if column.name in targets:
            continue
        if encoding.conditions == "rich":
            conditions += _rich_features(column, numbers[column.name], weights)
        else:
            seen = tally(numbers[column.name], weights)
            conditions.append(
                Feature(column.name, _fit(column, seen, encoding.conditions, encoding))
            )
    target_features = []
    for name in targets:
        style = "normal" if str(name) in encoding.continuous else encoding.targets
        field = _fit(by_name[name], tally(numbers[name], weights), style, encoding)
        target_features.append(Feature(name, field))
    return Schema(tuple(columns), tuple(conditions), tuple(target_features))


def _check_names(what: str, names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(what, name, known)


def _fit(column: Column, seen: Tally, style: str, encoding: ConfigDict) -> Field:
    if column.kind == "category" or not len(seen.numbers):
        return Levels(seen.numbers, ordered=False, missing=seen.missing)
    if style == "standard":
        return fit_standard(seen, column.step)
    if style == "masses":
        return fit_target(seen, column.step)
    if style == "normal":
        return fit_normalised(seen)
    return fit_cells(
        seen,
        whole=column.kind != "real",
        max_levels=encoding.max_levels,
        max_cells=encoding.max_cells,
        observed=encoding.observed,
    )


def _rich_features(column: Column, numbers: np.ndarray, weights: np.ndarray) -> list[Feature]:
    """A condition as a number, as a category if its values repeat, and by calendar part."""
    seen = tally(numbers, weights)
    if column.kind == "category" or not len(seen.numbers):
        return [Feature(column.name, _padded_levels(seen))]
    features = _number_and_code(column, seen, None)
    if column.kind == "date" and not column.is_time_of_day:
        for part in calendar.useful_parts(np.ptp(seen.numbers)):
            seen = tally(calendar.PARTS[part](numbers), weights)
            if len(seen.numbers) > 1:
                features += _number_and_code(column, seen, part)
    return features


def _number_and_code(column: Column, seen: Tally, part: str | None) -> list[Feature]:
    features = [Feature(column.name, fit_standard(seen), part)]
    distinct, rows = len(seen.numbers), seen.counts.sum()
    could_be_code = distinct <= 64 or (column.kind != "real" and distinct <= 2048)
    if distinct > 2 and could_be_code and rows >= (2 if part else 8) * distinct:
        features.append(Feature(column.name, _padded_levels(seen), part))
    return features


def _padded_levels(seen: Tally) -> Levels:
    size = len(seen.numbers) + seen.missing
    spare = max(padded_size(size, bits=1 if size <= 64 else 3), 4) - size
    return Levels(seen.numbers, ordered=False, missing=seen.missing, spare=spare)
