"""What `fit` returns. `Sampler` is what all results share; `Fitted` is one model of one table."""

import abc
import dataclasses
import functools
import html
import logging
import numbers
import os
from collections.abc import Hashable, Iterator
from typing import Any, ClassVar, NamedTuple, Self

import jax
import pandas as pd
from ml_collections import ConfigDict

from jaxgen import runtime, settings
from jaxgen.errors import InputError
from jaxgen.fitted import checkpoint
from jaxgen.fitted.checkpoint import Record
from jaxgen.layout import Array, Params
from jaxgen.models.building import build
from jaxgen.models.protocol import Model
from jaxgen.models.table import BUILT_IN, ENTRIES
from jaxgen.tables.files import Source
from jaxgen.tables.reading import Reading
from jaxgen.tables.schema import Schema

_log = logging.getLogger(__name__)

MAX_CELLS_IN_MEMORY = 1_000_000_000


class Chunks(NamedTuple):
    """Rows that are drawn as they are asked for."""

    rows: int  # in all; the expected number, where it is random
    frames: Iterator[pd.DataFrame]


class Sampler(abc.ABC):
    """Something fitted that can be sampled, shown and saved."""

    kind: ClassVar[str]  # its name in a saved model; `api.load` maps it back to the class

    @abc.abstractmethod
    def counted_chunks(self, n: int, given: Source | None, seed: int) -> Chunks:
        """Check the request and read `given`, but draw nothing yet."""

    @property
    @abc.abstractmethod
    def title(self) -> str:
        """One line that says what this is."""

    @property
    @abc.abstractmethod
    def columns(self) -> pd.DataFrame:
        """The role and inferred type of each modelled column."""

    @abc.abstractmethod
    def record(self) -> Record:
        """All that `from_record` needs."""

    @classmethod
    @abc.abstractmethod
    def from_record(cls, record: Record) -> Self: ...

    @property
    def holds_rows(self) -> bool:
        """Whether the saved form contains training rows."""
        return False

    def sample(self, n: int = 1, *, given: Source | None = None, seed: int = 0) -> pd.DataFrame:
        """`n` rows; with `given`, `n` consecutive rows for each of its rows."""
        return self._whole(self.counted_chunks(n, given, seed))

    def chunks(
        self, n: int = 1, *, given: Source | None = None, seed: int = 0
    ) -> Iterator[pd.DataFrame]:
        """The rows of `sample`, in one or more pieces of bounded size."""
        return self.counted_chunks(n, given, seed).frames

    def _whole(self, chunks: Chunks) -> pd.DataFrame:
        self._check_memory(chunks.rows)
        return pd.concat(chunks.frames, ignore_index=True)

    def _check_memory(self, rows: int, instead: str = "chunks") -> None:
        if rows * len(self.columns) > MAX_CELLS_IN_MEMORY:
            raise InputError(
                f"{rows:,} rows are too many to hold at once. Iterate over `{instead}`, "
                "or write them to a file with `jaxgen sample`."
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model folder. An earlier model there is replaced, anything else is refused."""
        checkpoint.save(path, self.kind, self.record())
        if self.holds_rows:
            _log.warning("%s contains training rows: share it only as you would the data.", path)

    def __reduce__(self) -> tuple[Any, ...]:
        """For other processes: what is saved, without the compiled functions."""
        return type(self).from_record, (self.record(),)

    def __repr__(self) -> str:
        return f"{self.title}\n{self.columns.to_string(index_names=False)}"

    def _repr_html_(self) -> str:
        return f"<p><b>{html.escape(self.title)}</b></p>{self.columns.to_html(index_names=False)}"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fitted(Sampler):
    """A schema, a model and its params."""

    has_target: ClassVar[bool]

    name: str  # of the model
    config: ConfigDict
    schema: Schema
    reading: Reading
    rows: int  # that it was fitted on
    padded_rows: int
    notes: tuple[str, ...]  # on what was left out
    params: Params
    history: dict[str, Array]  # for each stage: [members, epochs + 1, (loss, validation score)]
    weight: Hashable | None = None  # the name of the training table's weight column

    def __post_init__(self) -> None:
        if self.name not in ENTRIES:
            raise InputError(
                f"This model is a {self.name!r}, which is neither built in nor registered. In "
                f"Python, call jaxgen.register({self.name!r}, ...) as for fitting it, then load it."
            )
        if self.name not in BUILT_IN:
            _ = self.model  # built now, so that registering the name again does not change it

    @functools.cached_property
    def model(self) -> Model:
        runtime.prepare()
        return build(self.name, self.has_target, self.config, self.schema.spec(self.padded_rows))

    @functools.cached_property
    def device_params(self) -> Params:
        runtime.prepare()
        return jax.device_put(self.params)

    @property
    def title(self) -> str:
        return f"{self.kind.capitalize()} model {self.name!r}, fitted on {self.rows:,} rows"

    @property
    def columns(self) -> pd.DataFrame:
        conditions = {column.name for column in self.schema.condition_columns}
        drawn = "target" if self.has_target else "attribute"
        described = [
            (column.name, "condition" if column.name in conditions else drawn, column.describe())
            for column in self.schema.columns
        ]
        return pd.DataFrame(described, columns=["column", "role", "type"]).set_index("column")

    @property
    def holds_rows(self) -> bool:
        return ENTRIES[self.name].holds_rows

    def record(self) -> Record:
        facts = {
            "name": self.name,
            "config": self.config.to_dict(),
            "schema": self.schema.to_json(),
            "missing": self.reading.missing,
            "rows": self.rows,
            "padded_rows": self.padded_rows,
            "notes": self.notes,
            "weight": self.weight,
        }
        return Record(facts, {"params": self.params, "history": self.history})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        facts = record.facts
        return cls(
            name=facts["name"],
            config=settings.from_json(facts["config"]),
            schema=Schema.from_json(facts["schema"]),
            reading=Reading(missing=facts["missing"]),
            rows=facts["rows"],
            padded_rows=facts["padded_rows"],
            notes=tuple(facts["notes"]),
            weight=facts["weight"],
            **record.arrays,
        )


def checked_count(name: str, value: Any) -> int:
    """`value` as a whole number that is not negative; 1e6 counts as one."""
    if not isinstance(value, numbers.Real) or value < 0 or value % 1 != 0:
        raise InputError(f"{name} must be a whole number of at least 0, not {value!r}.")
    return int(value)  # type: ignore[call-overload]
