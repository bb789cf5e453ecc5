"""A typed column: the way from its values to float64 numbers, and back."""

import contextlib
import datetime as dt
import math
from dataclasses import asdict, dataclass, field, fields
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxgen.errors import InputError, unknown
from jaxgen.tables.calendar import DAY
from jaxgen.tables.distinct import Distinct, about_cell, shown
from jaxgen.tables.from_numbers import decode
from jaxgen.tables.names import folded
from jaxgen.tables.spelling.dates import Stamps
from jaxgen.tables.spelling.numerals import NOT_AVAILABLE, Numerals, common_affixes, marker_numbers
from jaxgen.tables.storage import (
    Storage,
    numpy_dtype,
    plain_values,
    time_zone,
    value_from_json,
    value_to_json,
)
from jaxgen.tables.to_numbers import encode

_EPOCH = dt.datetime(1970, 1, 1)
_NUMBERS = (int, float, np.integer, np.floating)
_REMEMBERED = 10_000


@dataclass(frozen=True)
class Column:
    """What is known of a column. Make them with `inference.infer_columns`.

    As numbers, a category is its index in `labels`, a date is wall-clock seconds since 1970, a
    duration is seconds, and NaN is missing. All of them are multiples of `step`, unless it is 0.
    """

    name: Any
    kind: str  # category, whole, real, date or identifier
    labels: tuple[Any, ...] = ()
    step: float = 0.0
    storage: Storage = field(default_factory=Storage)
    # What the cells of a text or object column are: text, int, float, decimal, date, datetime,
    # time or timedelta.
    cells: str = ""
    offset: int = 0  # taken from integers too large for a float
    missing: tuple[str, ...] = ()  # declared markers
    marker: str | None = None  # a marker found among numbers, which is written back
    numerals: Numerals = field(default_factory=Numerals)
    date_order: str | None = None
    date_pattern: str = ""
    utc_offset: int | None = None  # of dates held as text, in seconds

    @property
    def ordered(self) -> bool:
        """Whether the order of `labels` means something."""
        return self.storage.ordered

    def describe(self) -> str:
        if self.kind == "category":
            count = f"{len(self.labels):,} value{'' if len(self.labels) == 1 else 's'}"
            return f"{'ordered ' if self.ordered else ''}category, {count}"
        if self.kind == "identifier":
            return "identifier, not modelled"
        if self.kind == "date":
            timed = "date and time" if self.step < DAY else "date"
            text = "time of day" if self.is_time_of_day else timed
            return text + (f", {self.date_order}" if self.date_order else "")
        text = "whole number" if self.kind == "whole" else "real number"
        text += f", step {self.step:g}" if self.step not in (0, 1) else ""
        return text + (f", {self.marker!r} is missing" if self.marker else "")

    @property
    def is_time_of_day(self) -> bool:
        """Whether the dates are bare times, counted in seconds since midnight."""
        return self.cells == "time" or self.date_pattern.startswith(("%H", "%-H", "%I", "%-I"))

    def to_numbers(self, series: pd.Series, *, unseen: str = "error") -> np.ndarray:
        """The float64 number of each value. `unseen="missing"` makes unseen categories NaN."""
        # pd.Series would drop the attrs, which hold the file's decimal mark.
        series = (series if isinstance(series, pd.Series) else pd.Series(series)).rename(self.name)
        numbers, bad = self._read(series)
        if bad.any() and not (self.kind == "category" and unseen == "missing"):
            position = int(bad.argmax())
            raise self._refusal(about_cell(series, position), series.iloc[position])
        return numbers

    def to_number(self, value: Any) -> float:
        """`to_numbers` for one value, quick enough to call for every draw of a simulation."""
        try:
            if (number := self._known.get(value)) is not None:
                return number
        except TypeError:
            raise InputError(f"Column {self.name!r} takes one value, not {value!r}.") from None
        if (number := self._quick_number(value)) is not None:
            return number
        numbers, bad = self._read(pd.Series([value], name=self.name))
        if bad[0]:
            raise self._refusal(f"Column {self.name!r} was given {shown(value)}", value)
        if len(self._known) < len(self.labels) + _REMEMBERED:
            self._known[value] = float(numbers[0])
        return float(numbers[0])

    def from_numbers(self, array: Any) -> pd.Series:
        """Values in the column's own dtype and spelling, rounded to its step."""
        self._check_modelled()
        return decode(self, np.asarray(array, np.float64)).rename(self.name)

    def to_json(self) -> dict[str, Any]:
        categories = self.storage.categories
        return {item.name: getattr(self, item.name) for item in fields(self)} | {
            "labels": [value_to_json(label) for label in self.labels],
            "missing": list(self.missing),
            "numerals": asdict(self.numerals),
            "storage": {
                "dtype": self.storage.dtype,
                "categories": None if categories is None else list(map(value_to_json, categories)),
                "ordered": self.ordered,
            },
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Column":
        storage = dict(data["storage"])
        if storage["categories"] is not None:
            storage["categories"] = tuple(map(value_from_json, storage["categories"]))
        restored: dict[str, Any] = {
            "labels": tuple(map(value_from_json, data["labels"])),
            "missing": tuple(data["missing"]),
            "numerals": Numerals(**data["numerals"]),
            "storage": Storage(**storage),
        }
        return cls(**(data | restored))

    def _read(self, series: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, and which rows could not be read."""
        self._check_modelled()
        if self.kind != "category":
            return encode(self, series)
        distinct = Distinct.of(series)
        codes = distinct.spread(np.array([self._code(v) for v in plain_values(distinct.values)]))
        return np.where(codes < 0, np.nan, codes), codes < 0

    def _code(self, value: Any) -> float:
        """A category's index; NaN for a missing value and -1 for one never seen."""
        if (code := self._known.get(value)) is not None:
            return code
        key = _loose_key(value)
        if key in self._missing_keys:
            return math.nan
        return self._loose_codes.get(key, -1.0)

    def _quick_number(self, value: Any) -> float | None:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return math.nan
        if self.kind in ("whole", "real") and isinstance(value, _NUMBERS) and not self.offset:
            usual = not isinstance(value, np.timedelta64) and math.isfinite(value)
            return float(value) if usual and value not in self.missing_numbers else None
        if self.kind == "date" and not self.is_time_of_day:
            return self._quick_date(value)
        return None

    def _quick_date(self, value: Any) -> float | None:
        if isinstance(value, str) and value[4:5] == "-" and value not in self.missing:
            with contextlib.suppress(ValueError):
                value = dt.datetime.fromisoformat(value)
        if type(value) is dt.date:
            return (value - _EPOCH.date()).total_seconds()
        if type(value) not in (dt.datetime, pd.Timestamp):
            return None
        if value.tzinfo is not None:
            if isinstance(self.zone, str):  # Arrow's zones are names
                return None
            value = (value.astimezone(self.zone) if self.zone else value).replace(tzinfo=None)
        return (value - _EPOCH).total_seconds()

    def _refusal(self, start: str, value: Any) -> InputError:
        if self.kind == "category":
            hint = str(unknown("category", str(value), self.labels))
            hint = hint.removeprefix(f"Unknown category {str(value)!r}. ")
            return InputError(f"{start}, a category that the training data does not have. {hint}")
        text = pa.array([str(value).strip()], pa.large_string())
        if self.kind == "date":
            return InputError(f"{start}, {self._date_fault(Stamps.of(text))}")
        unit, own = "".join(common_affixes(text)), self.numerals.prefix + self.numerals.suffix
        if unit and unit != own:
            wanted = f"in {own.strip()!r}" if own else "without a unit"
            return InputError(
                f"{start}, where a number {wanted} is expected. Convert or correct it."
            )
        return InputError(
            f"{start}, which is not a finite number. Correct it, or declare it with --missing."
        )

    def _date_fault(self, stamp: Stamps) -> str:
        example = "08:30:00" if self.is_time_of_day else "2024-01-31"
        orders = [order for order in ("dmy", "mdy") if not np.isnan(stamp.seconds(order)[0])]
        if not orders or not stamp.has_day[0]:
            return f"which is not a date or time. Write it like {example}."
        cause = "and the dates do not settle whether day or month comes first"
        if self.date_order:
            cause = f"which is not a date in {self.date_order} order"
        return f"{cause}. Set --date-order {' or '.join(orders)}, or write it like {example}."

    def _check_modelled(self) -> None:
        if self.kind == "identifier":
            raise InputError(
                f"Column {self.name!r} is an identifier and is not modelled. "
                "To model it, name it in --categorical or --numeric."
            )

    @cached_property
    def missing_numbers(self) -> tuple[float, ...]:
        """The declared markers that are numbers, such as -9."""
        return tuple(marker_numbers(self.missing).tolist()) if self.missing else ()

    @cached_property
    def zone(self) -> Any:
        """The time zone whose wall clock the dates are counted on, if they have one."""
        if self.utc_offset is not None:
            return dt.timezone(dt.timedelta(seconds=self.utc_offset))
        return time_zone(self.storage.dtype)

    @cached_property
    def _known(self) -> dict[Any, float]:
        codes = {label: float(code) for code, label in enumerate(self.labels)}
        if numpy_dtype(self.storage.dtype) == np.float32:  # 0.1 widens to 0.10000000149
            codes |= {float(np.float32(label)): code for label, code in codes.items()}
        return codes

    @cached_property
    def _loose_codes(self) -> dict[Any, float]:
        codes: dict[Any, float] = {}
        for code, key in enumerate(map(_loose_key, self.labels)):
            codes[key] = -1.0 if key in codes else float(code)
        return codes

    @cached_property
    def _missing_keys(self) -> set[Any]:
        worded = any(isinstance(label, str) for label in self.labels)
        markers = (*self.missing, *(("",) if worded else NOT_AVAILABLE))
        return set(map(_loose_key, markers)) - self._loose_codes.keys()


def _loose_key(value: Any) -> Any:
    """The same key for the spellings of one value: 3, 3.0 and " 3"; True and "true"."""
    if isinstance(value, int | float):
        return value
    text = folded(float(value) if isinstance(value, Decimal) else value)
    if "_" not in text and any(map(str.isdigit, text)):
        for number in (int, float):
            with contextlib.suppress(ValueError):
                return number(text)
    return {"true": True, "false": False}.get(text, text.removesuffix(" 00:00:00"))
