"""A target's inverse CDF for one row of conditions, quick both once and a million times.

The function is exact at knots that are evenly spaced in normal scores, and linear between them.
One draw needs only the two knots around it; for many draws all knots are tabulated. Both give the
same value, which is why a stream's values do not depend on what it has remembered.
"""

import math
import weakref
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from jaxgen.fitted.input_model import InputModel
from jaxgen.layout import Rows
from jaxgen.models.mixture.row import MixtureRow
from jaxgen.streams.conditions import Row, as_rows
from jaxgen.streams.values import decoder

CELLS = 8192
_REACH = 5.2  # in normal scores: a level of 1e-7, the finest that 32 bits hold near 1
_LEVELS = special.ndtr(np.linspace(-_REACH, _REACH, CELLS + 1))
_MOST_TABLES = 256


class Table(NamedTuple):
    numbers: np.ndarray  # at each knot
    jumps: np.ndarray  # the cells in which nothing lies between the two knots


def places(uniforms: np.ndarray, mirrored: bool = False) -> np.ndarray:
    """Where uniforms u, or 1 - u if `mirrored`, lie among the knots: a cell, plus a fraction."""
    scores = special.ndtri(uniforms) * (-1 if mirrored else 1)
    return np.clip((scores + _REACH) * (CELLS / (2 * _REACH)), 0, CELLS - 1e-6)


def look_up(table: Table, places: np.ndarray) -> np.ndarray:
    cells = places.astype(np.intp)
    start, end, fractions = table.numbers[cells], table.numbers[cells + 1], places - cells
    nearer = np.where(fractions < 0.5, start, end)
    return np.where(table.jumps[cells], nearer, start + (end - start) * fractions)


class Inverse:
    """The inverse CDF of a model with one target. All streams of the model share it."""

    def __init__(self, model: InputModel) -> None:
        self._schema = model.schema
        self._decode = decoder(model.schema.targets[0].field)
        self._stepped = model.holds_rows  # it resamples, so what lies between its values is not its
        self._solver: MixtureRow | _OnDevice
        if model.name == "mixture":
            spec = model.schema.spec(model.padded_rows)
            self._solver = MixtureRow(model.config, spec, model.params)
        else:
            self._solver = _OnDevice(model)
        self.tables: dict[Row, Table] = {}

    def at(self, row: Row, place: float) -> float:
        """`look_up(self.table(row), place)`, without the table."""
        cell = int(place)
        codes, values = self._solver.pair(row, _LEVELS.item(cell), _LEVELS.item(cell + 1))
        if not math.isfinite(values[0] + values[1]):
            self.table(row)  # which says what went wrong
        start, end = self._decode(codes[0], values[0]), self._decode(codes[1], values[1])
        if self._stepped or codes[0] != codes[1]:
            return start if place - cell < 0.5 else end
        return start + (end - start) * (place - cell)

    def table(self, row: Row) -> Table:
        if row not in self.tables:
            codes, values = self._solver.quantiles(row, _LEVELS)
            found = Rows(codes[:, None], values[:, None])
            (numbers,) = self._schema.decode(found, np.random.default_rng(0)).values()
            if len(self.tables) >= _MOST_TABLES:
                del self.tables[next(iter(self.tables))]
            self.tables[row] = Table(numbers, (np.diff(codes) != 0) | self._stepped)
        return self.tables[row]


_shared: weakref.WeakKeyDictionary[InputModel, Inverse] = weakref.WeakKeyDictionary()


def inverse_of(model: InputModel) -> Inverse:
    return _shared.get(model) or _shared.setdefault(model, Inverse(model))


class _OnDevice:
    """Quantiles from a model's own jitted function."""

    def __init__(self, model: InputModel) -> None:
        self._quantile: Any = model.model.quantile
        self._params = model.device_params

    def quantiles(self, row: Row, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        codes, values = self._quantile(self._params, as_rows(row), levels.astype(np.float32))
        return np.asarray(codes)[0, :, 0], np.asarray(values)[0, :, 0]

    def pair(self, row: Row, low: float, high: float) -> tuple[list[int], list[float]]:
        codes, values = self.quantiles(row, np.array([low, high]))
        return codes.tolist(), values.tolist()
