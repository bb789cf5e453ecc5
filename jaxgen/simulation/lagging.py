"""From a table of sequences to the problem of drawing each row given the rows before it."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.fitted.base import checked_count
from jaxgen.fitting.problem import Problem
from jaxgen.simulation.memory import Memory
from jaxgen.tables.cells import tally
from jaxgen.tables.columns import Column
from jaxgen.tables.names import as_list, place
from jaxgen.tables.schema import Schema
from jaxgen.tables.support import fit_standard

MAX_LAG = 4096
MAX_LAG_COLUMNS = 256
_CUT_SHARE = 0.1  # of the training rows see only part of their past, as a young path does


def checked_lags(lags: int | Sequence[int], targets: int) -> tuple[int, ...]:
    """3 means 1, 2 and 3; a list means just those."""
    listed = [checked_count("lags", lag) for lag in as_list(lags)]
    if not listed or not 1 <= min(listed) <= max(listed) <= MAX_LAG:
        raise InputError(f"lags must be from 1 to {MAX_LAG:,}, such as 3 or [1, 24], not {lags!r}.")
    chosen = sorted(set(listed)) if np.iterable(lags) else range(1, listed[0] + 1)
    if len(chosen) * targets > MAX_LAG_COLUMNS:
        raise InputError(
            f"That makes {len(chosen) * targets:,} lagged columns; the limit is "
            f"{MAX_LAG_COLUMNS}. List the lags that matter, such as 1,2,24,168."
        )
    return tuple(chosen)


def arrange(
    frame: pd.DataFrame, series: Sequence[Hashable], time: Column | None
) -> tuple[np.ndarray, np.ndarray]:
    """`_in_order` for a table, by those of the series and time columns that it has."""
    names = [name for name in series if name in frame]
    codes = np.zeros(len(frame), int)
    if names:
        codes = frame.groupby(names, sort=False, dropna=False).ngroup().to_numpy()
    if time is None or time.name not in frame:
        return _in_order(codes, None)
    times = time.to_numbers(frame[time.name])
    if np.isnan(times).any():
        where = place(frame.index, int(np.isnan(times).argmax()))
        raise InputError(f"Column {time.name!r} has no value in {where}; each row needs its time.")
    order, steps = _in_order(codes, times)
    tied = (np.diff(times[order]) == 0) & (steps[1:] > 0)
    if tied.sum() >= max(0.4 * len(frame), 4):
        raise InputError(
            f"Many rows share their {time.name}. Name the columns that tell separate sequences "
            "apart in series (--series), or leave out time to take the rows in the table's order."
        )
    return order, steps


def _in_order(series: np.ndarray, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows by series and then by time, and how many of its series come before each of them."""
    order = np.lexsort((series,) if times is None else (times, series))
    return order, pd.Series(series[order]).groupby(series[order]).cumcount().to_numpy()


def target_numbers(targets: Sequence[Column], frame: pd.DataFrame) -> np.ndarray:
    return np.column_stack([c.to_numbers(frame[c.name], unseen="missing") for c in targets])


def fit_memory(problem: Problem, lags: tuple[int, ...]) -> Memory:
    targets, units = problem.schema.target_columns, []
    for column in targets:
        field = fit_standard(tally(problem.numbers[column.name], problem.weights))
        units.append((0.0, 1.0) if column.kind == "category" else (field.centre, field.scale))
    quick = max(len(lags), 8)
    numeric = tuple(column.kind != "category" for column in targets)
    return Memory(lags, (quick, 8 * quick), numeric, *zip(*units, strict=True))


def with_memory(
    problem: Problem, memory: Memory, frame: pd.DataFrame, arranged: Any, seed: int
) -> tuple[Problem, Problem]:
    """The problems of a path's first step and of any later one; `arranged` is from `arrange`.

    One model for both would learn the past's effect wrongly. They share a layout, and so train
    as one computation.
    """
    order, steps = arranged
    if steps.max() < memory.lags[-1]:
        raise InputError(
            f"The longest sequence has {steps.max() + 1:,} rows, too few for a lag of "
            f"{memory.lags[-1]:,}. Choose fewer lags, or check the series columns."
        )
    rng, schema = np.random.default_rng(seed), problem.schema
    seen = np.floor((memory.reach + 1) ** rng.random(len(steps))).astype(int)
    steps = np.where(rng.random(len(steps)) < _CUT_SHARE, np.minimum(seen, steps), steps)
    values = memory.standardise(target_numbers(schema.target_columns, frame))
    kept = np.argsort(order)[problem.kept]
    past = memory.in_units(memory.of_rows(values[order], steps))[kept]
    columns, features = zip(*memory.columns(schema.target_columns), strict=True)
    if clash := [column.name for column in columns if column.name in schema.by_name]:
        raise InputError(f"Column {clash[0]!r} has a name that the lags need. Rename or ignore it.")
    whole = Schema(schema.columns + columns, schema.conditions + features, schema.targets)

    def given(past: np.ndarray, weights: np.ndarray) -> Problem:
        numbers = {**problem.numbers, **{c.name: past[:, i] for i, c in enumerate(columns)}}
        return dataclasses.replace(problem, schema=whole, numbers=numbers, weights=weights)

    blank = np.broadcast_to(memory.in_units(memory.conditions(memory.blank(1))), past.shape)
    later = np.where(steps[kept] > 0, 1.0, 1e-3)  # not 0, which could change the layout
    return given(blank, problem.weights), given(past, problem.weights * later)


def without_trend(problem: Problem, time: Column) -> Problem:
    """Keep a date's calendar parts, and a number that restarts in each series, but no trend.

    A model would use a running time to remember the level at each moment, and not learn how the
    past carries it.
    """
    schema = problem.schema
    if time.name not in {column.name for column in schema.condition_columns}:
        return problem
    times = problem.numbers[time.name]
    running = not time.is_time_of_day if time.kind == "date" else _mostly_distinct(times)
    features = tuple(f for f in schema.conditions if f.column != time.name or f.part or not running)
    used = {feature.column for feature in features + schema.targets}
    columns = tuple(column for column in schema.columns if column.name in used)
    return dataclasses.replace(problem, schema=Schema(columns, features, schema.targets))


def _mostly_distinct(times: np.ndarray) -> bool:
    return 4 * len(np.unique(times)) > len(times)
