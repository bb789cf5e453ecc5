"""Streams: an input model as a callable that gives a simulation one draw for each call."""

import collections
from typing import Any, Self

import numpy as np

from jaxgen.errors import InputError
from jaxgen.fitted.base import checked_count
from jaxgen.fitted.input_model import InputModel
from jaxgen.streams.conditions import RowReader, one_row
from jaxgen.streams.sources import Case, Inverted, Sampled, seed_path
from jaxgen.tables.files import Source

_MOST_CASES = 1024


class Stream:
    """Gives one Python value for each call: `draw = model.stream(seed=0); draw(load=0.7)`.

    With one target and a quantile function, draw number k is the inverse CDF of uniform number k,
    which depends only on the seed, the substream and the target's name. Streams that share these
    are common random numbers, even if their conditions or models differ; any others are
    independent. Several targets come as a named tuple.

    Args:
        seed: The same seed gives the same uniforms.
        given: Conditions that hold unless a call sets them: a dict, or a table of one row.
        substream: Each number gives an independent stream, as for one replication.
        antithetic: Use 1 - u wherever the plain stream uses u.
    """

    def __init__(
        self,
        model: InputModel,
        *,
        seed: int = 0,
        given: Source | None = None,
        substream: int = 0,
        antithetic: bool = False,
    ) -> None:
        path = seed_path([c.name for c in model.schema.target_columns], seed, substream)
        fixed = one_row(given)
        self.model = model
        self._options: dict[str, Any] = {"seed": seed, "given": fixed}
        self._options |= {"substream": substream, "antithetic": antithetic}
        self._reader = RowReader(model.schema, fixed)
        first, *others = model.schema.target_columns
        self._source: Inverted | Sampled
        if model.model.quantile and not others and first.kind != "category":
            self._source = Inverted(model, path, antithetic)
        elif antithetic:
            raise InputError(
                "Antithetic draws need one numeric target and a model with a quantile function, "
                "such as 'mixture'."
            )
        else:
            self._source = Sampled(model, path)
        self._cases: collections.OrderedDict[Any, Case] = collections.OrderedDict()
        self._offset: int
        self.reset()

    def __call__(self, row: Any = None, /, **conditions: Any) -> Any:
        """The next draw. Conditions come as keywords, as a dict or Series `row`, or both."""
        if row is not None:
            conditions = {**(row if type(row) is dict else one_row(row)), **conditions}
        offset = self._offset
        try:
            if offset < self._ready and conditions == self._repeated:
                self._offset = offset + 1
                return self._values[offset]
        except (TypeError, ValueError):  # values such as pd.NA, which are neither equal nor unequal
            pass
        return self._draw(conditions)

    def take(self, n: int, row: Any = None, /, **conditions: Any) -> np.ndarray:
        """What the next `n` calls with these conditions would give."""
        n, conditions = checked_count("n", n), {**one_row(row), **conditions}
        values: list[Any] = []
        while len(values) < n:
            values.append(self._draw(conditions, many=True))
            end = min(self._ready, self._offset + n - len(values))
            values += self._values[self._offset : end]
            self._offset = end
        mixed = any(c.kind in ("category", "date") for c in self.model.schema.target_columns)
        return np.array(values, object if mixed else None)

    @property
    def position(self) -> int:
        """How many draws have been made."""
        return self._block * self._source.size + self._offset

    def reset(self, position: int = 0) -> Self:
        """Go back to the start, or to any other position."""
        self._block, self._offset = divmod(checked_count("position", position), self._source.size)
        self._ready, self._repeated, self._values = 0, {}, []  # type: int, dict, list
        return self

    def substream(self, number: int) -> "Stream":
        """This stream's settings on an independent substream, from its start."""
        return Stream(self.model, **{**self._options, "substream": number})

    def antithetic(self) -> "Stream":
        """The other half of this stream's antithetic pair, from its start."""
        mirrored = not self._options["antithetic"]
        return Stream(self.model, **{**self._options, "antithetic": mirrored})

    def _draw(self, conditions: dict[Any, Any], many: bool = False) -> Any:
        case, source = self._case(conditions), self._source
        if self._offset == source.size:
            self._block, self._offset = self._block + 1, 0
        case.calls += 1
        self._ready = 0
        if case.block != self._block:
            if isinstance(source, Inverted) and not (many or source.is_worth_a_table(case)):
                value = source.one(case.row, self._block, self._offset)
                self._offset += 1
                return value
            case.values, case.block = source.all(case, self._block), self._block
        self._ready, self._repeated, self._values = source.size, conditions, case.values or []
        self._offset += 1
        return self._values[self._offset - 1]

    def _case(self, conditions: dict[Any, Any]) -> Case:
        key = self._reader.key(conditions)
        try:
            case = self._cases.get(key)
        except TypeError:  # a list or an array, which the reader refuses by name
            case = None
        if case is None:
            case = self._cases[key] = Case(self._reader.encode(*key))
            if len(self._cases) > _MOST_CASES:
                self._cases.popitem(last=False)
        return case

    def __copy__(self) -> "Stream":
        return Stream(self.model, **self._options).reset(self.position)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Stream":
        return self.__copy__()  # a model never changes, so copies share it

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.model, self._options, self.position)

    def __repr__(self) -> str:
        targets = ", ".join(str(column.name) for column in self.model.schema.target_columns)
        options = ", ".join(f"{name}={value!r}" for name, value in self._options.items())
        return f"<Stream of {targets}: {options}; {self.position:,} drawn>"


def _restored(model: InputModel, options: dict[str, Any], position: int) -> Stream:
    return Stream(model, **options).reset(position)
