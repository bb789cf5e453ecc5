"""One path of a sequence model, a step for each call."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxgen.simulation.memory import State
from jaxgen.streams.conditions import one_row

if TYPE_CHECKING:
    from jaxgen.simulation.sequences import SequenceModel


class SequenceStream:
    """A `Stream` whose draws become the past of the next ones."""

    def __init__(self, model: "SequenceModel", start: State, options: dict[str, Any]) -> None:
        self.model, self._start, self._state, self._options = model, start, start, options
        self._later = model.one_step.stream(**options)
        self._first = None if start.steps[0] else model.first_step.stream(**options)

    def __call__(self, row: Any = None, /, **conditions: Any) -> Any:
        memory, targets = self.model.memory, self.model.schema.target_columns
        numbers = memory.in_units(memory.conditions(self._state)[0]).tolist()
        past = {
            column.name: column.labels[int(number)] if column.labels and number >= 0 else number
            for column, number in zip(self.model.past_columns, numbers, strict=True)
        }
        drawn = (self._first or self._later)({**one_row(row), **conditions, **past})
        if self._first:
            self._first = None
            self._later.reset(1)
        values = drawn if len(targets) > 1 else [drawn]
        own = np.array([[c.to_number(value) for c, value in zip(targets, values, strict=True)]])
        self._state = memory.advance(self._state, memory.standardise(own))
        return drawn

    def substream(self, number: int) -> "SequenceStream":
        """An independent path from the same start."""
        return SequenceStream(self.model, self._start, {**self._options, "substream": number})

    def antithetic(self) -> "SequenceStream":
        """The path from the same start with every uniform mirrored."""
        mirrored = not self._options.get("antithetic")
        return SequenceStream(self.model, self._start, {**self._options, "antithetic": mirrored})
