"""A target's codes and numbers as the Python values that a stream returns."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxgen.tables.columns import Column
from jaxgen.tables.fields import Field, Levels, Scaled
from jaxgen.tables.lattice import round_to_step


def decoder(field: Field) -> Callable[[int, float], float]:
    """`field.decode` for one code and value."""

    def general(code: int, value: float) -> float:
        return float(field.decode(np.array([code]), np.array([value]), np.random.default_rng(0))[0])

    of_code = functools.cache(lambda code: general(code, 0.0))
    if isinstance(field, Levels):
        return lambda code, value: of_code(code)
    if not isinstance(field, Scaled):
        return general
    centre, scale, lowest, highest = map(
        float, (field.centre, field.scale, field.lowest, field.highest)
    )

    def scaled(code: int, value: float) -> float:
        if code:
            return of_code(code)
        number = centre + scale * value
        return lowest if number < lowest else highest if number > highest else number

    return scaled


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
