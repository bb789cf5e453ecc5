"""Targets that depend on their own past: fitted one step at a time, generated as whole paths."""

import dataclasses
import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Self

import jax
import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.fitted.base import Chunks, Sampler, checked_count
from jaxgen.fitted.checkpoint import Record
from jaxgen.fitted.input_model import InputModel
from jaxgen.fitting.fits import fit_problems
from jaxgen.fitting.options import read_with_options, training_options
from jaxgen.fitting.problem import define_problem
from jaxgen.simulation import lagging
from jaxgen.simulation.memory import Memory, State
from jaxgen.simulation.paths import Walker
from jaxgen.simulation.sequence_stream import SequenceStream
from jaxgen.simulation.timing import read_times
from jaxgen.tables.columns import Column
from jaxgen.tables.files import Source
from jaxgen.tables.given import Given, read_given
from jaxgen.tables.limits import check_output_rows
from jaxgen.tables.names import Names, as_list, find_columns
from jaxgen.tables.schema import Schema, encode
from jaxgen.training.batches import take

MAX_STEPS = 10_000_000
_CHUNK_CELLS = 1 << 21


def fit_sequence(
    data: Source,
    *,
    target: Names,
    lags: int | Sequence[int],
    time: Hashable | None = None,
    series: Names = None,
    seed: int = 0,
    **options: Any,
) -> "SequenceModel":
    """Learn the target given its own past and the other columns.

    Rows follow the column `time`, or else the table's order, within each `series`. A lag counts
    rows, whatever time lies between them. `options` are those of `jaxgen.fit`.
    """
    seed, how = checked_count("seed", seed), training_options(options)
    chosen = lagging.checked_lags(lags, len(as_list(target)))
    frame, reading = read_with_options(data, options)
    clock = None if time is None else read_times(frame, time, reading)[0]
    names = tuple(find_columns(frame, series))
    arranged = lagging.arrange(frame, names, clock)
    if clock and clock.kind != "date" and not names:  # a step number, which is no identifier
        options["numeric"] = [*as_list(options.get("numeric")), clock.name]
    problem = define_problem(frame, target=target, **options)
    if clock:
        problem = lagging.without_trend(problem, clock)
    memory = lagging.fit_memory(problem, chosen)
    problems = lagging.with_memory(problem, memory, frame, arranged, seed)
    first_step, one_step = fit_problems(problems, [seed, seed], **how)
    if first_step is None or one_step is None:
        raise InputError(f"Training of {problem.model!r} diverged. Lower its learning rate.")
    return SequenceModel(first_step, one_step, memory, clock, names)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SequenceModel(Sampler):
    """Generates paths. `one_step` is the input model of a row, given what `with_past` adds."""

    kind = "sequence"

    first_step: InputModel  # of a path that has no past; only its params differ
    one_step: InputModel
    memory: Memory
    time: Column | None
    series: tuple[Hashable, ...]

    @functools.cached_property
    def schema(self) -> Schema:
        """The user's columns, without those of the past."""
        whole, own = self.one_step.schema, slice(-len(self.memory.owners) - 1)
        return Schema(whole.columns[own], whole.conditions[own], whole.targets)

    @property
    def past_columns(self) -> tuple[Column, ...]:
        return self.one_step.schema.columns[len(self.schema.columns) :]

    @property
    def title(self) -> str:
        lags, model = ", ".join(map(str, self.memory.lags)), self.one_step
        return f"Sequence model {model.name!r} with lags {lags}, fitted on {model.rows:,} rows"

    @property
    def columns(self) -> pd.DataFrame:
        return self.one_step.columns.iloc[: len(self.schema.columns)]

    @property
    def notes(self) -> tuple[str, ...]:
        return self.one_step.notes

    @property
    def holds_rows(self) -> bool:
        return self.one_step.holds_rows

    def counted_chunks(self, n: int, given: Source | None, seed: int) -> Chunks:
        """`n` paths over the rows of `given`; without it, one path of `n` steps."""
        if given is None:
            return self._chunks(1, checked_count("n", n), None, None, seed)
        return self._chunks(n, None, given, None, seed)

    def paths(
        self,
        n: int = 1,
        *,
        steps: int | None = None,
        given: Source | None = None,
        history: Source | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """`n` paths, one after another, numbered in the column `path`.

        Each runs over the rows of `given`, or for `steps` steps under one row of conditions. It
        continues from the rows of `history`, or else starts at a typical point.
        """
        if steps is None and given is None:
            raise InputError("Say how long the paths are, with steps or with the rows of given.")
        return self._whole(self._chunks(n, steps, given, history, seed))

    def with_past(self, rows: Source, history: Source | None = None) -> pd.DataFrame:
        """Those rows that have a past, here or in `history`, with the columns of `one_step`."""
        frame = self._observed(rows)
        before = [] if history is None else [self._observed(history)]
        joined = pd.concat([*before, frame]) if before else frame
        order, steps = lagging.arrange(joined, self.series, self.time)
        past = self.memory.in_units(self.memory.of_rows(self._values(joined)[order], steps))
        past = past[np.argsort(order)[len(joined) - len(frame) :]]
        added = {c.name: c.from_numbers(past[:, i]).array for i, c in enumerate(self.past_columns)}
        return frame.assign(**added)[~np.isnan(past[:, :-1]).all(axis=1)]

    def score(self, test: Source, *, history: Source | None = None, **options: Any) -> Any:
        """The scores of forecasts one step ahead, for the rows that have a past."""
        return self.one_step.score(self.with_past(test, history), **options)

    def stream(self, *, history: Source | None = None, **options: Any) -> SequenceStream:
        """A callable that gives the next step of one path. `options` are those of `Stream`."""
        starts = self._starts(history)
        if len(starts) > 1:
            raise InputError("A stream is one path: give it the history of one series.")
        state = next(iter(starts.values()), self.memory.blank(1))
        return SequenceStream(self, state, options)

    def record(self) -> Record:
        inner = self.one_step.record()
        facts = {
            "one_step": inner.facts,
            "memory": self.memory._asdict(),
            "time": self.time and self.time.to_json(),
            "series": self.series,
        }
        return Record(
            facts, {"first_step": self.first_step.record().arrays, "one_step": inner.arrays}
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        facts, arrays = record
        return cls(
            InputModel.from_record(Record(facts["one_step"], arrays["first_step"])),
            InputModel.from_record(Record(facts["one_step"], arrays["one_step"])),
            Memory(**{name: tuple(values) for name, values in facts["memory"].items()}),
            facts["time"] and Column.from_json(facts["time"]),
            tuple(facts["series"]),
        )

    @functools.cached_property
    def _walker(self) -> Walker:
        return Walker(self.first_step, self.one_step, self.memory)

    def _chunks(
        self, n: int, steps: int | None, given: Source | None, history: Source | None, seed: int
    ) -> Chunks:
        n, seed = checked_count("n", n), checked_count("seed", seed)
        rows = dataclasses.replace(self.one_step, schema=self.schema).read_rows(given)
        if steps is None:
            order, before = lagging.arrange(rows.frame, self.series, self.time)
        elif (steps := checked_count("steps", steps)) > MAX_STEPS or len(rows.frame) != 1:
            raise InputError(f"steps takes one row of conditions, and is at most {MAX_STEPS:,}.")
        else:
            order, before = np.zeros(steps, int), np.arange(steps)
        check_output_rows(total := n * len(order))
        if not total:
            return Chunks(0, iter([self._numbered(self.schema.empty_frame(), np.empty(0, int))]))
        starts = np.flatnonzero(before == 0)
        states = self._states(rows.frame.iloc[order[starts]], history)
        return Chunks(total, self._generate(n, rows, order, starts, states, seed))

    def _generate(
        self, n: int, rows: Given, order: np.ndarray, starts: np.ndarray, states: State, seed: int
    ) -> Iterator[pd.DataFrame]:
        conditions = take(encode(self.schema.conditions, rows.numbers, len(rows.frame)), order)
        lengths, as_given = np.diff(starts, append=len(order)), np.argsort(order, kind="stable")
        echoed, rng = rows.echo(), np.random.default_rng(seed)
        labels = [name for name in self._ordering if name in rows.frame and name not in echoed]
        at_once = max(_CHUNK_CELLS // (len(order) + len(starts) * self.memory.lags[-1]), 1)
        for first in range(0, n, at_once):
            paths = np.arange(min(at_once, n - first))
            lanes = np.tile(np.arange(len(starts)), len(paths))
            own = starts[lanes], lengths[lanes], take(states, lanes)
            drawn = self._walker.walk(conditions, *own, seed, first)
            drawn = take(drawn, (paths[:, None] * len(order) + as_given).ravel())
            source = np.tile(order[as_given], len(paths))
            frame = self.schema.frame(self.schema.decode(drawn, rng), echoed, source)
            for name in reversed([name for name in labels if name not in frame]):
                frame.insert(0, name, rows.frame[name].array.take(source))
            yield self._numbered(frame, np.repeat(first + paths, len(order)))

    def _numbered(self, frame: pd.DataFrame, paths: np.ndarray) -> pd.DataFrame:
        frame.insert(0, "path_number" if "path" in frame else "path", paths)
        return frame

    @property
    def _ordering(self) -> list[Hashable]:
        return [*self.series, *([self.time.name] if self.time else [])]

    def _observed(self, source: Source) -> pd.DataFrame:
        return read_given(source, self.schema.target_columns, self.one_step.reading).frame

    def _values(self, frame: pd.DataFrame) -> np.ndarray:
        return self.memory.standardise(lagging.target_numbers(self.schema.target_columns, frame))

    def _series_keys(self, frame: pd.DataFrame) -> list[tuple]:
        names = [name for name in self.series if name in frame]
        return [tuple(map(str, row)) for row in frame[names].to_numpy(object)]

    def _starts(self, history: Source | None) -> dict[tuple, State]:
        """The state at the end of each series in `history`."""
        if history is None:
            return {}
        frame = self._observed(history)
        order, before = lagging.arrange(frame, self.series, self.time)
        firsts = np.flatnonzero(before == 0)
        states = map(self.memory.after, np.split(self._values(frame)[order], firsts[1:]))
        return dict(zip(self._series_keys(frame.iloc[order[firsts]]), states, strict=False))

    def _states(self, firsts: pd.DataFrame, history: Source | None) -> State:
        """The state in which each series begins, given its first row."""
        if not (starts := self._starts(history)):
            return self.memory.blank(len(firsts))
        keys = self._series_keys(firsts)
        if len(starts) == 1 and (() in starts or () in keys):
            keys = list(starts) * len(keys)
        if lacking := [key for key in keys if key not in starts]:
            raise InputError(
                f"history has no rows for the series {', '.join(lacking[0])!r}. Both it and given "
                f"need the columns {', '.join(map(str, self.series))}."
            )
        return jax.tree.map(lambda *parts: np.concatenate(parts), *(starts[key] for key in keys))
