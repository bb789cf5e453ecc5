"""Conditions that mostly tell the time, such as a price index or a year.

Beside a time column they give a model a second clock, on which it can hang whatever happened on
single dates. Later they leave the range that it knows, and take those accidents with them.
"""

import dataclasses
from collections.abc import Collection, Hashable

import numpy as np

from jaxgen.fitting.problem import Problem
from jaxgen.tables.fields import Field, Levels, Scaled

LEAST_TREND = 0.5  # the share of a condition's variance that a straight line in time explains
_MOST_ROWS = 20_000
_MOST_GROUPINGS = 8
_LEAST_GROUP = 16  # rows, on average


def find_stand_ins(problem: Problem, time: Hashable) -> list[Hashable]:
    """The numeric conditions that trend, over all rows or within each series, such as a store."""
    plain = [feature for feature in problem.schema.conditions if feature.part is None]
    numeric = [feature.column for feature in plain if isinstance(feature.field, Scaled)]
    if time not in numeric:
        return []
    rows = np.random.default_rng(0).permutation(len(problem.weights))[:_MOST_ROWS]
    rows = rows[~np.isnan(problem.numbers[time][rows])]
    times = problem.numbers[time][rows]
    groupings = [np.zeros(len(rows), int)]
    for feature in plain:
        if isinstance(feature.field, Levels):
            groups = np.unique(problem.numbers[feature.column][rows], return_inverse=True)[1]
            lasting = _centred(times, groups).var() > 0.9 * times.var()
            if lasting and (groups.max() + 1) * _LEAST_GROUP <= len(rows):
                groupings.append(groups)
    finest = sorted(groupings[1:], key=lambda groups: -groups.max())[:_MOST_GROUPINGS]
    return [
        name
        for name in numeric
        if name != time
        and any(
            _trend(problem.numbers[name][rows], times, groups) > LEAST_TREND
            for groups in (groupings[0], *finest)
        )
    ]


def without(problem: Problem, names: Collection[Hashable]) -> Problem:
    """The model sees a constant for each, so array shapes stay. A date keeps its calendar."""
    conditions = tuple(
        own._replace(field=_constant(own.field)) if own.column in names and not own.part else own
        for own in problem.schema.conditions
    )
    schema = dataclasses.replace(problem.schema, conditions=conditions)
    return dataclasses.replace(problem, schema=schema)


def _constant(field: Field) -> Field:
    if isinstance(field, Levels):
        return dataclasses.replace(field, levels=np.empty(0), spare=field.spare + len(field.levels))
    return Scaled(centre=0.0, scale=1e300, missing=field.missing)


def _trend(values: np.ndarray, times: np.ndarray, groups: np.ndarray) -> float:
    """The share of the variance within groups that a line for each group explains."""
    known = ~np.isnan(values)
    if known.sum() < _LEAST_GROUP:
        return 0.0
    values, groups = values[known] - values[known][0], groups[known]
    within, times = _centred(values, groups), _centred(times[known], groups)
    if within.var() <= 1e-9 * values.var():
        return 0.0
    explained = np.bincount(groups, within * times) ** 2 / (np.bincount(groups, times**2) + 1e-300)
    return float(explained.sum() / np.sum(within**2))


def _centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values - (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]
