"""Reads rows that are put to a fitted model: conditions, fixed attributes or held-out data."""

import dataclasses
import logging
import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.tables.columns import Column
from jaxgen.tables.files import Source, read_table
from jaxgen.tables.names import folded, name_key
from jaxgen.tables.reading import Reading

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Told(os.PathLike):
    """The path of a file, with how to read it where that cannot be told from the file."""

    path: str
    reading: Reading

    def __fspath__(self) -> str:
        return self.path


class ToldValues(dict):
    """The same for values by column, as they are typed on a command line."""

    def __init__(self, values: Mapping[Any, Any], reading: Reading) -> None:
        super().__init__(values)
        self.reading = reading


def told(source: Source, reading: Reading) -> Source:
    """A file or a dict together with how to read it; a DataFrame as it is."""
    if isinstance(source, Mapping):
        return ToldValues(source, reading)
    return Told(os.fspath(source), reading) if isinstance(source, str | os.PathLike) else source


class Given(NamedTuple):
    frame: pd.DataFrame  # with the model's spelling of the column names
    columns: list[Column]  # those of the model that it has
    numbers: dict[Hashable, np.ndarray]

    def echo(self) -> dict[Hashable, pd.Series]:
        """The given columns for the output: in the model's dtypes, where that changes no value."""
        echoed = {}
        for column in self.columns:
            series, numbers = self.frame[column.name], self.numbers[column.name]
            respelled = column.kind == "date" and column.date_pattern
            if not respelled and not np.isnan(numbers).any():
                typed = column.from_numbers(numbers)
                series = typed if np.array_equal(column.to_numbers(typed), numbers) else series
            echoed[column.name] = series.reset_index(drop=True)
        return echoed


def read_given(
    source: Source,
    columns: Sequence[Column],
    reading: Reading,
    *,
    optional: bool = False,
    unseen: str = "error",
) -> Given:
    """The numbers of `columns` in `source`, which must have them all unless they are `optional`."""
    reading = Reading(missing=reading.missing)  # the training file's layout need not be this one's
    if isinstance(source, Told | ToldValues):
        markers = reading.missing + source.reading.missing
        reading = dataclasses.replace(source.reading, missing=markers)
    frame = _with_model_names(read_table(source, reading, text=worded(columns)), columns)
    if lacking := [column.name for column in columns if column.name not in frame and not optional]:
        raise InputError(
            f"The rows lack {', '.join(map(repr, lacking))}, which the model needs. "
            f"They have: {', '.join(map(str, frame.columns[:24])) or 'no columns'}."
        )
    found = [column for column in columns if column.name in frame]
    if reading.date_order:
        found = [dataclasses.replace(c, date_order=reading.date_order) for c in found]
    numbers = {c.name: c.to_numbers(frame[c.name], unseen=unseen) for c in found}
    if unseen != "error":
        _warn_of_unseen(frame, {c.name: numbers[c.name] for c in found if c.kind == "category"})
    return Given(frame, found, numbers)


def worded(columns: Sequence[Column]) -> list[Hashable]:
    """The columns whose categories are text, however much they look like numbers in a file."""
    return [c.name for c in columns if c.labels and all(isinstance(v, str) for v in c.labels)]


def _warn_of_unseen(frame: pd.DataFrame, numbers: dict[Hashable, np.ndarray]) -> None:
    for name, own in numbers.items():
        if count := int((np.isnan(own) & frame[name].notna().to_numpy()).sum()):
            _log.warning("Values of %r unseen in training, taken as unknown: %s.", name, count)


def _with_model_names(frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    exact = {column.name for column in columns}
    for key in (folded, name_key):  # the closer spelling wins
        absent = {key(column.name): column.name for column in columns if column.name not in frame}
        others = [name for name in frame if name not in exact]
        frame = frame.rename(columns={name: absent.pop(key(name), name) for name in others})
    return frame
