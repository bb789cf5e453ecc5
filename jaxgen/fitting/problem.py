"""From a user's table and choices to a problem: a schema, and the arrays that a model trains on."""

import logging
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from jaxgen.errors import InputError
from jaxgen.layout import Batch, Data, padded_size
from jaxgen.models.building import model_config
from jaxgen.models.table import default_model
from jaxgen.tables.columns import Column
from jaxgen.tables.files import Source, read_table
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.names import Names, as_list, find_columns
from jaxgen.tables.reading import Reading, reading_from
from jaxgen.tables.schema import Numbers, Schema, encode, fit_schema
from jaxgen.tables.smoothing import smoothed_weights
from jaxgen.tables.weights import read_weights

_log = logging.getLogger(__name__)

MIN_ROWS = 2
MAX_TARGETS = 32
MAX_VALIDATION_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Problem:
    """Variants, such as other weights or a chosen holdout, come from `dataclasses.replace`."""

    model: str
    config: ConfigDict
    schema: Schema
    has_target: bool
    reading: Reading
    numbers: Numbers  # of the rows that were kept
    weights: np.ndarray
    kept: np.ndarray  # those rows' positions in the table
    notes: tuple[str, ...] = ()  # on what was left out
    weight: Hashable | None = None  # the name of the weight column
    holdout: np.ndarray | None = None  # which rows validate; by default a random share
    padded_rows: int = 0  # at least, so as to share the compiled programs of a larger problem

    def data(self, seed: int) -> Data:
        """The rows with weight, shuffled and split."""
        order = _shuffled(len(self.weights), self.config.run_rows, seed)
        order = order[self.weights[order] > 0][: self.config.max_rows]
        if self.holdout is None:
            wanted = int(np.ceil(self.config.validation * len(order)))
            held = np.arange(len(order)) < min(wanted, MAX_VALIDATION_ROWS, len(order) - 1)
        else:
            held = self.holdout[order]
        train, valid = order[~held], order[held]
        batch = self._batch(train, train, max(self.padded_rows, 1))
        if self.config.get("smooth_margins"):
            fields = [feature.field for feature in self.schema.targets]
            weights = smoothed_weights(fields, batch.targets.codes, batch.weights)
            batch = batch._replace(weights=weights)
        support = self.schema.support()
        return Data(batch, self._batch(valid, train, 1), np.int32(len(train)), support)

    def _batch(self, rows: np.ndarray, filler: np.ndarray, least: int) -> Batch:
        length = max(padded_size(len(rows)) if self.config.padding else len(rows), least)
        index = np.resize(rows if len(rows) else filler, length)
        weights = np.zeros(length, np.float32)
        if len(rows):
            weights[: len(rows)] = self.weights[rows] / self.weights[rows].mean()
        numbers = _Picked(self.numbers, index)
        roles = (self.schema.conditions, self.schema.targets)
        conditions, targets = (encode(features, numbers, length) for features in roles)
        return Batch(conditions, targets, weights)


def _shuffled(rows: int, run_rows: int, seed: int) -> np.ndarray:
    """A random order of runs of neighbouring rows, of which there are at least a few hundred."""
    run = max(min(run_rows, rows // 200), 1)
    starts = run * np.random.default_rng(seed).permutation(-(-rows // run))
    order = (starts[:, None] + np.arange(run)).ravel()
    return order[order < rows]


class _Picked(dict):
    """Some rows of every column, gathered only when asked for so that one copy lives at a time."""

    def __init__(self, numbers: Numbers, index: np.ndarray) -> None:
        self._numbers, self._index = numbers, index

    def __missing__(self, name: Hashable) -> np.ndarray:
        return self._numbers[name][self._index]


def define_problem(
    data: Source,
    *,
    target: Names = None,
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    numeric: Names = None,
    weight: Hashable | None = None,
    model: str | None = None,
    config: Mapping[str, Any] | None = None,
    **reading: Any,
) -> Problem:
    """Read the table and settle what is modelled. The arguments are those of `jaxgen.fit`."""
    has_target = bool(as_list(target))
    name = model or default_model(has_target)
    settings, how = model_config(name, has_target, config), reading_from(reading, define_problem)
    categorical = as_list(categorical)
    frame = read_table(data, how, codes=categorical)
    targets, chosen, ignored, as_category, as_number, weight_name = (
        list(dict.fromkeys(find_columns(frame, as_list(names))))
        for names in (target, columns, ignore, categorical, numeric, weight)
    )
    _check_roles(targets, ignored, weight_name)
    wanted = frame.columns if columns is None else {*chosen, *targets}
    in_play = [c for c in frame.columns if c in wanted and c not in (*ignored, *weight_name)]
    if len(frame) < MIN_ROWS:
        raise InputError(f"The table has {len(frame)} rows; a model needs at least {MIN_ROWS}.")

    notes: list[str] = []
    weights = read_weights(frame[weight_name[0]]) if weight_name else np.ones(len(frame))
    kept = np.flatnonzero(weights > 0)
    if len(kept) < len(frame):
        notes.append(f"Left out {len(frame) - len(kept):,} rows of weight zero.")
        frame = frame.iloc[kept]
    typed = _modelled_columns(frame[in_play], how, targets, as_category, as_number, notes)
    numbers = {column.name: column.to_numbers(frame[column.name]) for column in typed}
    if (lacking := np.any([np.isnan(numbers[name]) for name in targets], axis=0)).any():
        notes.append(f"Left out {lacking.sum():,} rows with a missing target.")
        kept, numbers = kept[~lacking], {name: own[~lacking] for name, own in numbers.items()}
    if len(kept) < MIN_ROWS:
        raise InputError(f"{' '.join(notes)} That leaves {len(kept)}; a model needs {MIN_ROWS}.")
    for note in notes:
        _log.warning(note)

    weights = weights[kept] / weights.max()
    modelled = [column.name for column in typed if column.name in targets or not has_target]
    schema = fit_schema(typed, modelled, numbers, weights, settings.encoding)
    return Problem(
        name, settings, schema, has_target, how, numbers, weights, kept, tuple(notes), *weight_name
    )


def _check_roles(targets: list[Hashable], ignored: list[Hashable], weight: list[Hashable]) -> None:
    if len(targets) > MAX_TARGETS:
        raise InputError(f"Cannot model {len(targets)} targets; the limit is {MAX_TARGETS}.")
    if len(weight) > 1:
        raise InputError("Name one weight column.")
    for name in targets:
        if name in (*ignored, *weight):
            other = "ignored" if name in ignored else "the weight"
            raise InputError(f"Column {name!r} cannot be both a target and {other}.")


def _modelled_columns(
    frame: pd.DataFrame,
    reading: Reading,
    targets: list[Hashable],
    categorical: list[Hashable],
    numeric: list[Hashable],
    notes: list[str],
) -> list[Column]:
    # A numeric target is a measurement, however much its values look like ids.
    measured = [t for t in targets if frame[t].dtype.kind in "iuf" and t not in categorical]
    typed = infer_columns(
        frame,
        reading,
        categorical=[name for name in categorical if name in frame],
        numeric=[name for name in dict.fromkeys(numeric + measured) if name in frame],
    )
    for name in [column.name for column in typed if column.kind == "identifier"]:
        problem = (
            f"Column {name!r} looks like an identifier, nearly all distinct, so it is not modelled."
        )
        advice = " To model it, name it in --categorical or --numeric."
        if name in targets:
            raise InputError(problem + advice)
        notes.append(problem + advice)
    modelled = [column for column in typed if column.kind != "identifier"]
    if not modelled:
        raise InputError(" ".join([*notes, "No column is left to model."]))
    return modelled
