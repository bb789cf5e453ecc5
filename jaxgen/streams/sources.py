"""Where a stream's values come from: inverted uniforms, or the model's own sampler."""

import collections
import dataclasses
import functools
import zlib
from typing import Any

import numpy as np

from jaxgen.fitted.base import checked_count
from jaxgen.fitted.input_model import InputModel
from jaxgen.layout import Rows
from jaxgen.streams import inversion
from jaxgen.streams.conditions import Row, as_rows
from jaxgen.streams.values import python_values, to_python
from jaxgen.training.devices import seed_key


@dataclasses.dataclass(slots=True)
class Case:
    """What a stream remembers of one row of conditions."""

    row: Row
    calls: int = 0
    table: inversion.Table | None = None
    block: int = -1
    values: list[Any] | None = None  # all the draws of that block, under these conditions


class Inverted:
    """Draws as the inverse CDF of uniforms, which come in blocks."""

    size = 1024
    _TABLE_COST = 48  # after this many single draws, a table is likely to repay its cost

    def __init__(self, model: InputModel, path: tuple[int, ...], antithetic: bool) -> None:
        self._inverse = inversion.inverse_of(model)
        self._column = model.schema.target_columns[0]
        self._to_python = to_python(self._column)
        self._places = functools.lru_cache(maxsize=1)(
            lambda block: inversion.places(uniforms(path, block, self.size), antithetic)
        )

    def is_worth_a_table(self, case: Case) -> bool:
        return case.calls > self._TABLE_COST or (
            case.calls > 1 and case.row in self._inverse.tables
        )

    def one(self, row: Row, block: int, offset: int) -> Any:
        return self._to_python(self._inverse.at(row, self._places(block).item(offset)))

    def all(self, case: Case, block: int) -> list[Any]:
        case.table = case.table or self._inverse.table(case.row)
        numbers = inversion.look_up(case.table, self._places(block))
        return python_values(self._column, numbers)


class Sampled:
    """Draws from the model's own sampler, with a key for each block."""

    size = 64

    def __init__(self, model: InputModel, path: tuple[int, ...]) -> None:
        self._model, self._path = model, path
        self._key = functools.lru_cache(maxsize=1)(lambda block: seed_key(*path, block))
        self._tuple = _draw_type(tuple(str(c.name) for c in model.schema.target_columns))

    def all(self, case: Case, block: int) -> list[Any]:
        model, conditions = self._model, as_rows(case.row)
        drawn = model.model.sample(model.device_params, self._key(block), conditions, self.size)
        rng = np.random.default_rng((*self._path, block))
        numbers = model.schema.decode(Rows(*(np.asarray(part)[0] for part in drawn)), rng)
        each = [python_values(c, numbers[c.name]) for c in model.schema.target_columns]
        return each[0] if len(each) == 1 else list(map(self._tuple, *each))


def seed_path(targets: list[Any], seed: int, substream: int) -> tuple[int, ...]:
    """The names count too, or a simulation's inputs would be correlated when left at one seed."""
    names = zlib.crc32("\n".join(map(str, targets)).encode(errors="replace"))
    return checked_count("seed", seed), checked_count("substream", substream), names


def uniforms(path: tuple[int, ...], block: int, size: int) -> np.ndarray:
    """One block of a stream's uniforms."""
    generator = np.random.PCG64DXSM(np.random.SeedSequence(path[0], spawn_key=path[1:]))
    return np.random.Generator(generator.advance(block * size)).random(size)


@functools.cache
def _draw_type(names: tuple[str, ...]) -> Any:
    kind: Any = collections.namedtuple("Draw", names, rename=True)  # type: ignore[misc]
    # No other process can import this class, so it is pickled as a plain tuple.
    plain = {"__slots__": (), "__reduce__": lambda draw: (tuple, (tuple(draw),))}
    return type("Draw", (kind,), plain)
