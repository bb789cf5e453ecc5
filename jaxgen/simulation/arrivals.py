"""Arrivals whose rate follows the time of day and the weekday.

The model is a doubly stochastic Poisson process. Its rate is a weekly profile times a random
factor, which makes some days busier than others and brings surges within a day.
"""

import dataclasses
import itertools
import logging
from collections.abc import Hashable, Iterator
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.fitted.base import Chunks, Sampler, checked_count
from jaxgen.fitted.checkpoint import Record
from jaxgen.simulation import logs, rates
from jaxgen.tables.calendar import DAY
from jaxgen.tables.columns import Column
from jaxgen.tables.files import Source, read_table
from jaxgen.tables.given import read_given
from jaxgen.tables.limits import check_output_rows
from jaxgen.tables.names import Names
from jaxgen.tables.reading import Reading, reading_from

_log = logging.getLogger(__name__)

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
UNITS = {"seconds": 1.0, "minutes": 60.0, "hours": 3600.0, "days": DAY}
MAX_DAYS = 100_000
MAX_DAILY_ARRIVALS = 50_000_000
_CHUNK_ROWS = 1 << 18


def fit_arrivals(
    data: Source, *, time: Names = None, count: Hashable | None = None, **reading: Any
) -> "ArrivalModel":
    """Learn arrivals from a log with a row for each, or from counts for each interval.

    Args:
        data: A DataFrame or the path of a table.
        time: The column of dates and times, or a date column and a column of the time of day or
            the hour. It can be left out if the table has no other dates.
        count: The column of the arrivals in the interval that begins at that time.
        **reading: How to read a file, as for `jaxgen.fit`.
    """
    how = reading_from(reading, fit_arrivals)
    notes: list[str] = []
    frame = read_table(data, how)
    column, seconds = logs.read_moments(frame, time, how)
    grid = logs.to_grid(seconds, logs.read_counts(frame, count, seconds, how), notes)
    if grid.counts.sum(axis=1).max() > MAX_DAILY_ARRIVALS:
        raise InputError(f"A day has more than {MAX_DAILY_ARRIVALS:,} arrivals, the limit.")
    if grid.interval == DAY:
        notes.append("The times are whole days, so arrivals are spread evenly over each day.")
    if len(grid.counts) < 12:
        notes.append(
            "The data cover less than two weeks, too little to tell weekdays from chance. "
            "Weekdays outside them are taken to be like the average day."
        )
    for note in notes:
        _log.warning(note)
    means = rates.weekly_means(grid.counts, grid.seen, grid.weekdays)
    surges = rates.fit_surges(grid.counts, means[grid.weekdays] * grid.seen, grid.interval)
    return ArrivalModel(
        time=column,
        offset=grid.offset,
        next_day=grid.first_day + len(grid.counts),
        arrivals=int(grid.counts.sum()),
        notes=tuple(notes),
        means=means,
        surges=surges,
    )


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ArrivalModel(Sampler):
    """Generates arrival times. They begin at `start`, by default the midnight after the data."""

    kind = "arrivals"

    time: Column
    offset: float  # of a day's first interval from midnight, in seconds
    next_day: int  # after the data, counted from 1970
    arrivals: int  # that it was fitted on
    notes: tuple[str, ...]
    means: np.ndarray  # [weekdays, intervals]
    surges: rates.Surges

    @property
    def interval(self) -> float:
        """The seconds for which the rate is constant."""
        return DAY / self.means.shape[1]

    @property
    def title(self) -> str:
        daily = zip(WEEKDAYS, self.means.sum(axis=1), strict=True)
        days = ", ".join(f"{name[:3]} {mean:,.{0 if mean >= 10 else 1}f}" for name, mean in daily)
        return f"Arrival model fitted on {self.arrivals:,} arrivals; in a day: {days}"

    @property
    def columns(self) -> pd.DataFrame:
        described = {"role": ["arrival time"], "type": [self.time.describe()]}
        return pd.DataFrame(described, pd.Index([self.time.name], name="column"))

    def profile(self) -> pd.DataFrame:
        """The mean arrivals in each interval of the day, with a column for each weekday."""
        starts = pd.to_timedelta(self._within_day, unit="s").rename("time_of_day")
        return pd.DataFrame(self.means.T, starts, list(WEEKDAYS), copy=True)

    def times(self, days: float = 1, *, start: Any = None, seed: int = 0) -> pd.DataFrame:
        """The arrival times of `days` days."""
        chunks = self.time_chunks(days, start=start, seed=seed)
        self._check_memory(int(days * self._daily), "time_chunks")
        return pd.concat(chunks, ignore_index=True)

    def time_chunks(
        self, days: float = 1, *, start: Any = None, seed: int = 0
    ) -> Iterator[pd.DataFrame]:
        """The rows of `times`, in pieces of bounded size."""
        begin, end = self._period(start, days)
        check_output_rows(int(days * self._daily))
        daily = self._arrivals(begin, checked_count("seed", seed), 0)
        daily = itertools.islice(daily, self._days_between(begin, end))
        return self._frames(seconds[seconds < end] for seconds in daily)

    def counts(self, days: float = 1, *, start: Any = None, seed: int = 0) -> pd.DataFrame:
        """The arrivals of `times` with the same seed, counted in each interval of opening hours."""
        begin, end = self._period(start, days)
        daily = self._days(begin, checked_count("seed", seed), 0)
        starts, counts = [np.empty(0)], [np.empty(0, np.int64)]
        for day, drawn, _ in itertools.islice(daily, self._days_between(begin, end)):
            own = day * DAY + self._within_day
            kept = (self.means[logs.weekday(day)] > 0) & (own >= begin) & (own < end)
            starts.append(own[kept])
            counts.append(drawn[kept])
        frame = self._frame(np.concatenate(starts))
        return frame.assign(**{"count" + "_" * ("count" in frame): np.concatenate(counts)})

    def counted_chunks(self, n: int, given: Source | None, seed: int) -> Chunks:
        """The next `n` arrivals; with `given`, `n` after each of the times in it."""
        n, seed = checked_count("n", n), checked_count("seed", seed)
        begins = [self._start(None)]
        if given is not None:
            seconds = read_given(given, [self.time], Reading()).numbers[self.time.name]
            begins = [_checked_start(own) for own in seconds]
        check_output_rows(total := n * len(begins))
        if n > MAX_DAYS * self._daily:
            raise InputError(f"{n:,} arrivals would take more than the limit of {MAX_DAYS:,} days.")
        days = (
            seconds
            for substream, begin in enumerate(begins)
            for seconds in _first(n, self._arrivals(begin, seed, substream))
        )
        return Chunks(total, self._frames(days))

    def stream(
        self, *, unit: str = "minutes", start: Any = None, seed: int = 0, substream: int = 0
    ) -> "ArrivalStream":
        """A callable that gives the time to the next arrival, in `unit`; time 0 is `start`."""
        if unit not in UNITS:
            raise unknown("unit", unit, UNITS)
        path = checked_count("seed", seed), checked_count("substream", substream)
        return ArrivalStream(self, self._start(start), unit, *path)

    def record(self) -> Record:
        facts = {name: getattr(self, name) for name in ("offset", "next_day", "arrivals", "notes")}
        arrays = {"means": self.means, "surges": self.surges._asdict()}
        return Record({"time": self.time.to_json(), **facts}, arrays)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        facts, arrays = record
        facts = facts | {"time": Column.from_json(facts["time"]), "notes": tuple(facts["notes"])}
        surges = rates.Surges(**arrays["surges"])
        return cls(**facts, means=arrays["means"], surges=surges)

    @property
    def _daily(self) -> float:
        """The mean arrivals in a day."""
        return self.means.sum() / 7

    @property
    def _within_day(self) -> np.ndarray:
        return self.offset + self.interval * np.arange(self.means.shape[1])

    def _start(self, start: Any) -> float:
        return self.next_day * DAY if start is None else _checked_start(self.time.to_number(start))

    def _period(self, start: Any, days: float) -> tuple[float, float]:
        if not isinstance(days, int | float | np.number) or not 0 <= days <= MAX_DAYS:
            raise InputError(f"days must be a number from 0 to {MAX_DAYS:,}, not {days!r}.")
        return (begin := self._start(start)), begin + float(days) * DAY

    def _days_between(self, begin: float, end: float) -> int:
        return int(np.ceil((end - self.offset) / DAY) - (begin - self.offset) // DAY)

    def _days(
        self, begin: float, seed: int, substream: int
    ) -> Iterator[tuple[int, np.ndarray, np.random.Generator]]:
        """Each day from that of `begin`: its number, its counts, and a generator of its own."""
        level, kept = 0.0, 0.0
        for step, day in enumerate(itertools.count(int((begin - self.offset) // DAY))):
            rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(substream, step)))
            level = kept * level + np.sqrt(1 - kept**2) * rng.standard_normal()
            kept, means = float(self.surges.day_to_day), self.means[logs.weekday(day)]
            yield day, rng.poisson(means * rates.factors(self.surges, len(means), level, rng)), rng

    def _arrivals(self, begin: float, seed: int, substream: int) -> Iterator[np.ndarray]:
        """Each day's arrival times from `begin` on, in seconds since 1970."""
        for day, counts, rng in self._days(begin, seed, substream):
            within = np.repeat(self._within_day, counts) + self.interval * rng.random(counts.sum())
            seconds = day * DAY + np.sort(within)
            yield seconds[seconds >= begin]

    def _frames(self, days: Iterator[np.ndarray]) -> Iterator[pd.DataFrame]:
        waiting, rows = [np.empty(0)], 0
        for day in days:
            if rows >= _CHUNK_ROWS:
                yield self._on_the_clock(waiting)
                waiting, rows = [], 0
            waiting.append(day)
            rows += len(day)
        yield self._on_the_clock(waiting)

    def _on_the_clock(self, days: list[np.ndarray]) -> pd.DataFrame:
        """Each day's arrivals in order: those of the hour that spring skips join the next's."""
        frame = self._frame(np.concatenate(days))
        if self.time.zone is None:
            return frame
        day = np.repeat(np.arange(len(days)), [len(own) for own in days])
        order = np.lexsort((frame.iloc[:, 0].astype("int64"), day))
        return frame.take(order).reset_index(drop=True)

    def _frame(self, seconds: np.ndarray) -> pd.DataFrame:
        times = pd.DatetimeIndex(np.floor(seconds * 1e6).astype(np.int64).astype("M8[us]"))
        if self.time.zone is not None:
            summer, hour = np.ones(len(times), bool), pd.Timedelta(hours=1)
            times = times.tz_localize(self.time.zone, ambiguous=summer, nonexistent=hour)
        return pd.DataFrame({self.time.name: times})


class ArrivalStream:
    """Gives the gap before each arrival in turn; the gaps add up to the times of `times`."""

    def __init__(
        self, model: ArrivalModel, begin: float, unit: str, seed: int, substream: int, done: int = 0
    ) -> None:
        self.model, self._settings = model, (begin, unit, seed)
        self._substream, self._done = substream, done
        self._gaps = itertools.islice(self._generate(substream), done, None)

    def __call__(self) -> float:
        self._done += 1
        return next(self._gaps)

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrivalStream, (self.model, *self._settings, self._substream, self._done)

    def substream(self, number: int) -> "ArrivalStream":
        """An independent stream from the same start."""
        return ArrivalStream(self.model, *self._settings, checked_count("substream", number))

    def _generate(self, substream: int) -> Iterator[float]:
        last, unit, seed = self._settings
        for seconds in self.model._arrivals(last, seed, substream):
            yield from (np.diff(seconds, prepend=last) / UNITS[unit]).tolist()
            last = seconds[-1] if len(seconds) else last


def _checked_start(seconds: float) -> float:
    if np.isnan(seconds):
        raise InputError("The start must be a date or time, such as 2024-01-31 08:30.")
    return seconds


def _first(n: int, pieces: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    while n > 0:
        yield (piece := next(pieces)[:n])
        n -= len(piece)
