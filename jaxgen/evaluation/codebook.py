"""One column's values as the integer codes by which tables are compared.

The test table decides how a column is read and binned. A value then has the same code in every
table, whatever its dtype or spelling there, and a value that is new gets the next free code.
"""

import contextlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.tables.calendar import DAY
from jaxgen.tables.columns import Column
from jaxgen.tables.distinct import Distinct, holds_text
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.inference.date_text import dates_in_text
from jaxgen.tables.inference.kinds import warn_of_twins
from jaxgen.tables.inference.number_text import numbers_in_text
from jaxgen.tables.limits import MAX_CATEGORIES
from jaxgen.tables.markers import without_markers
from jaxgen.tables.names import folded
from jaxgen.tables.reading import Reading
from jaxgen.tables.spelling import date_numbers
from jaxgen.tables.storage import as_written, numpy_dtype, plain_values
from jaxgen.tables.to_numbers import decimal_mark, encode

EQUAL_MASS_BINS = 20
MISSING = "(missing)"
_TRUTH = {"false": 0.0, "true": 1.0}
_UNMEASURED = ("boolean", "interval", "period", "bytes")


@dataclass(frozen=True, eq=False)
class Codebook:
    """`keys` has an entry for each code: a bin's number, a number, a category, or None."""

    name: Any
    reading: Reading
    measure: Column | None = None  # how to read numbers or dates; None for categories
    ordered: bool = False
    width: float | None = None
    edges: np.ndarray | None = None  # the highest value of each equal-mass bin but the last
    keys: tuple[Any, ...] = ()

    @property
    def binning(self) -> str | None:
        """How the column is binned, in words; None if it is not."""
        if self.edges is not None:
            return f"{len(self.edges) + 1} equal-mass bins"
        if self.width is not None:
            return f"width {self.width:g}" + (" days" if self._dated else "")
        return None

    @property
    def labels(self) -> list[str]:
        """What each code stands for."""
        return [MISSING if key is None else self._label(key) for key in self.keys]

    @property
    def order(self) -> list[int]:
        """The codes in the order to show them: numbers rising, then words, then missing."""

        def place(code: int) -> tuple[bool, bool, Any]:
            key = self.keys[code]
            number = isinstance(key, int | float)
            return key is None, not number, key if number else str(key)

        return sorted(range(len(self.keys)), key=place)

    def code(self, distinct: Distinct) -> tuple["Codebook", np.ndarray]:
        """The codebook with this column's new values added, and the code of each row."""
        positions, keys = self._keys(distinct)
        if distinct.codes.min() < 0:
            positions, keys = np.append(positions, len(keys)), [*keys, None]
        known = {key: code for code, key in enumerate(self.keys)}
        codes = [known.setdefault(key, len(known)) for key in keys]
        if len(self.keys) < len(known) <= MAX_CATEGORIES:
            warn_of_twins(self.name, known)
        lookup = np.array(codes, np.uint8 if len(known) <= 256 else np.int32)[positions]
        return replace(self, keys=tuple(known)), lookup.take(distinct.codes)

    def numbers(self, distinct: Distinct) -> tuple[np.ndarray, np.ndarray]:
        """Each distinct value of a measured column as a number, and whether it is unreadable."""
        assert self.measure is not None
        column, values = self.measure, pd.Series(as_written(distinct.values), name=self.name)
        values.attrs["decimal"] = decimal_mark(column, distinct)
        numbers, unreadable = encode(column, values)
        if self._dated and unreadable.any() and holds_text(distinct.values):
            own = dates_in_text(column, distinct, self.reading)  # perhaps in another order
            column = replace(column, date_order=own.date_order) if own else column
            numbers, unreadable = encode(column, values)
        if self.binning and unreadable.any():
            column.to_numbers(distinct.series)  # refuses, naming the place
        return numbers, unreadable

    def _keys(self, distinct: Distinct) -> tuple[np.ndarray, list[Any]]:
        """A list of keys, and the position in it of each distinct value."""
        if self.measure is None:
            return np.arange(len(distinct.values)), self._categories(distinct)
        numbers, unreadable = self.numbers(distinct)
        if self.width is not None:
            ratios = (numbers + self.measure.offset) / self._stride
            nearest = np.rint(ratios)  # 0.3 / 0.1 falls just short of 3
            numbers = np.where(np.isclose(ratios, nearest, 1e-15, 0), nearest, np.floor(ratios))
        elif self.edges is not None:
            numbers = np.where(np.isnan(numbers), np.nan, np.searchsorted(self.edges, numbers))
        positions, found = pd.factorize(numbers, use_na_sentinel=False)
        keys = [None if math.isnan(number) else number for number in found.tolist()]
        if not unreadable.any():
            return positions, keys
        positions[unreadable] = len(keys) + np.arange(unreadable.sum())
        keys += [_TRUTH.get(folded(word), str(word)) for word in distinct.values[unreadable]]
        used, positions = np.unique(positions, return_inverse=True)
        return positions, [keys[position] for position in used]

    def _categories(self, distinct: Distinct) -> list[Any]:
        """Each value or, if it is another spelling of a known one, that one."""
        values = [None if value == "" else value for value in plain_values(distinct.values)]
        # Two values that one table tells apart, such as "01" and "1", are never merged.
        own, known = set(values), set(self.keys)
        spare = tuple(key for key in self.keys if key is not None and key not in own)
        new = [value for value in values if value is not None and value not in known]
        if not spare or not new:
            return values
        matcher = Column(self.name, "category", spare)
        found = matcher.to_numbers(pd.Series(new, dtype=object), unseen="missing")
        alias = {v: spare[int(code)] for v, code in zip(new, found, strict=True) if code >= 0}
        return [alias.get(value, value) for value in values]

    @property
    def _dated(self) -> bool:
        return self.measure is not None and self.measure.kind == "date"

    @property
    def _stride(self) -> float:
        return (self.width or 1.0) * (DAY if self._dated else 1)

    def _label(self, key: Any) -> str:
        if self.measure is None or isinstance(key, str):
            return str(key)
        if self.width is not None:
            low, high = (
                self._shown(k * self._stride - self.measure.offset) for k in (key, key + 1)
            )
            return f"[{low}, {high})"
        if self.edges is None:
            return self._shown(key)
        around = [self._shown(edge) for edge in self.edges[max(int(key) - 1, 0) : int(key) + 1]]
        if len(around) == 2:
            return f"({around[0]}, {around[1]}]"
        return f"{'>' if key else '<='} {around[0]}"

    def _shown(self, number: float) -> str:
        assert self.measure is not None
        if self._dated:
            moment = str(pd.Timestamp(number, unit="s").round("us"))
            return moment[11:] if self.measure.is_time_of_day else moment.removesuffix(" 00:00:00")
        offset = self.measure.offset
        return str(int(number) + offset) if offset else f"{number:.12g}"


def fit_codebook(
    test: Distinct,
    reading: Reading,
    weights: np.ndarray | None = None,
    *,
    width: float | None = None,
    categorical: bool = False,
    learned: Column | None = None,
) -> Codebook:
    """Decide from a column of the test table how to read and bin it. It has no codes yet.

    `learned` is the column as a model has it. Such a category is binned only if given a width.
    """
    categorical |= learned is not None and learned.kind == "category"
    name = test.series.name
    if width is None and (categorical or isinstance(test.series.dtype, pd.CategoricalDtype)):
        with contextlib.suppress(InputError):  # categories that only resemble dates
            measure = _measure_as(learned, test, reading, forced=False)
            if measure is not None and measure.kind == "date":
                return Codebook(name, reading, measure)
        return Codebook(name, reading)
    measure = _measure_as(learned, test, reading, forced=width is not None)
    book = Codebook(name, reading, measure, ordered=measure is not None, width=width)
    if measure is None or width is not None or len(test.values) <= EQUAL_MASS_BINS:
        return book
    mass = np.bincount(test.codes + 1, weights, len(test.values) + 1)[1:]
    return replace(book, edges=_equal_mass_edges(book.numbers(test)[0], mass))


def _equal_mass_edges(numbers: np.ndarray, mass: np.ndarray) -> np.ndarray | None:
    present = ~np.isnan(numbers)
    values, where = np.unique(numbers[present], return_inverse=True)
    if len(values) <= EQUAL_MASS_BINS:
        return None
    running = np.cumsum(np.bincount(where, mass[present]))
    targets = running[-1] * np.arange(1, EQUAL_MASS_BINS) / EQUAL_MASS_BINS
    # Capped, so that a common highest value gets a bin of its own as a common lowest one does.
    return values[np.unique(np.minimum(np.searchsorted(running, targets), len(values) - 2))]


def _measure_as(
    learned: Column | None, test: Distinct, reading: Reading, forced: bool
) -> Column | None:
    """`_measure` with a model's marker and date order, which few test rows may not show."""
    if learned is None or learned.kind == "category":
        return _measure(test, reading, forced)
    if learned.marker:
        reading = replace(reading, missing=(*reading.missing, learned.marker))
        test = Distinct.of(without_markers(test.series, reading.missing))
    try:
        found = _measure(test, reading, forced or learned.kind != "date")
    except InputError:
        if reading.date_order or not learned.date_order:
            raise
        found = _measure(test, replace(reading, date_order=learned.date_order), forced)
    return found and replace(found, date_order=found.date_order or learned.date_order)


def _measure(test: Distinct, reading: Reading, forced: bool) -> Column | None:
    """How to read the column as numbers or dates; None if it holds neither."""
    name, values = test.series.name, test.values
    if holds_text(values):
        blank = Column(name, "real", cells="text", missing=reading.missing)
        if dated := dates_in_text(blank, test, reading):
            return dated
        found = numbers_in_text(blank, test, reading, forced)
        if found is None:
            return None
        return replace(found[0], offset=_infer(pd.Index(found[1], name=name), reading).offset)
    if not forced and (not len(values) or pd.api.types.infer_dtype(values) in _UNMEASURED):
        return None
    numeric = not forced and numpy_dtype(values.dtype).kind in "iuf"
    if numeric and (form := date_numbers.find_form(name, values.to_numpy(np.float64))):
        return Column(name, "date", missing=reading.missing, date_pattern=form)
    return _infer(values.rename(name), reading)


def _infer(values: pd.Index, reading: Reading) -> Column:
    if numpy_dtype(values.dtype).kind == "f":  # nothing to learn, and there may be millions
        return Column(values.name, "real", missing=reading.missing)
    return infer_columns(values.to_frame(index=False), reading, numeric=[values.name])[0]
