"""Dates and times written as text: reading them in a given order, and writing them back."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxgen.tables.calendar import DAY
from jaxgen.tables.distinct import as_mask, joined, matches, sample

_MONTHS = pa.array(
    "January February March April May June July August September October November December".split()  # noqa: SIM905
)
_NAME = "(?i:sept|" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.to_pylist()) + ")"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|\d{4}-\d\d"
    rf"|\d\d?[-/. ]*{_NAME}[-/., ]*(?:\d{{4}}|\d\d)|{_NAME}[-/. ]+(?:\d\d?[-/, ]+)?\d{{4}}"
)
_STAMP = (
    rf"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>{_DAY})?"
    r"(?:(?P<gap>^|T|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?P<fraction>\.\d+)?)?(?P<half> ?[AaPp][Mm])?"
    r"(?P<zone> ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?)?"
)
# Formats of the day, once its parts are joined by hyphens.
_UNAMBIGUOUS = ("%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%d-%b-%y", "%b-%Y", "%Y-%m")
_ORDERED = {
    "dmy": ("%d-%m-%Y", "%d-%m-%y"),
    "mdy": ("%m-%d-%Y", "%m-%d-%y"),
    "ymd": ("%y-%m-%d",),
    None: (),
}


@dataclass(frozen=True)
class Stamps:
    """Date text taken apart. `clock` is NaN where a cell is no date, `offset` where it has none."""

    days: pa.DictionaryArray
    clock: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, text: pa.Array) -> "Stamps":
        parts = pc.extract_regex(text, f"^{_STAMP}$")
        day, hour, minute, second, fraction, half, zone = (
            pc.struct_field(parts, name).fill_null("")
            for name in ("day", "hour", "minute", "second", "fraction", "half", "zone")
        )
        hours = _digits(hour)
        valid = as_mask(pc.not_equal(joined(day, hour), "")) & (hours < 24)
        hours = np.where(matches(half, ".+"), hours % 12 + 12 * matches(half, " ?[Pp]."), hours)
        clock = hours * 3600 + _digits(minute) * 60 + _digits(second) + _digits(fraction)
        zones = zone.dictionary_encode()
        offsets = np.array([_offset(name) for name in zones.dictionary.to_pylist()], float)
        return cls(day.dictionary_encode(), np.where(valid, clock, np.nan), offsets[zones.indices])

    @property
    def has_day(self) -> np.ndarray:
        return matches(self.days.dictionary, ".+")[self.days.indices]

    def seconds(self, order: str | None) -> np.ndarray:
        """Wall-clock seconds since 1970 as written, or since midnight for a bare time of day."""
        text = pc.replace_substring_regex(self.days.dictionary, r"([A-Za-z]{3})[A-Za-z]*", r"-\1-")
        text = pc.utf8_trim(pc.replace_substring_regex(text, r"[-/., ]+", "-"), "-")
        days = np.where(matches(text, ""), 0.0, np.nan)
        for form in (*_UNAMBIGUOUS, *_ORDERED[order]):
            if (unread := np.isnan(days)).any():
                read = pd.to_datetime(text.filter(unread).to_pandas(), format=form, errors="coerce")
                days[unread] = to_seconds(read.to_numpy())
        return days[self.days.indices] + self.clock


def looks_dated(text: pa.Array) -> np.ndarray:
    return matches(text, _STAMP) & matches(text, ".+")


def to_seconds(moments: np.ndarray) -> np.ndarray:
    """datetime64 or timedelta64 values as float seconds, with NaN for NaT."""
    per_second = ticks_per_second(moments.dtype)
    whole, rest = np.divmod(moments.view(np.int64), per_second)
    return np.where(np.isnat(moments), np.nan, whole + rest / per_second)


def from_seconds(seconds: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Float seconds as datetime64 or timedelta64 values, clipped to the range that prints."""
    per_second = ticks_per_second(dtype)
    reach = 2**63 // per_second - 2 * DAY
    known = np.clip(
        np.nan_to_num(seconds), max(-reach, -62_135_510_400), min(reach, 253_402_214_400)
    )
    whole = np.floor(known)
    # A float of today's seconds since 1970 resolves microseconds and no finer.
    fraction = np.round(known - whole, 6 if dtype.kind == "M" else 9)
    ticks = whole.astype(np.int64) * per_second + np.rint(fraction * per_second).astype(np.int64)
    return np.where(np.isnan(seconds), np.iinfo(np.int64).min, ticks).view(dtype)


def ticks_per_second(dtype: np.dtype) -> int:
    return {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[np.datetime_data(dtype)[0]]


def find_pattern(text: pa.Array, order: str | None) -> str:
    """The spelling of these dates as a strftime pattern; %-d is unpadded, %3f has three digits."""
    longest = text[int(np.argmax(pc.utf8_length(text)))].as_py()
    parts = re.fullmatch(_STAMP, longest).groupdict("")  # type: ignore[union-attr]
    pattern = _day_pattern(parts["day"], order)
    text = sample(text)
    dated = text.filter(matches(text, r"\d+[-/. ].*|[A-Za-z]+[-/. ]+\d.*"))
    if pattern and matches(dated, r"(?:[^:]*[-/., ])?\d[-/., ].*|[^:]*[-/.]\d(?:[ T].*)?").any():
        pattern = pattern.replace("%d", "%-d").replace("%m", "%-m")
    if "%b" in pattern and matches(text, r".*(?i:uary|rch|ril|une|uly|ust|ber).*").any():
        pattern = pattern.replace("%b", "%B")
    if not parts["hour"]:
        return pattern
    unpadded = "-" if matches(text, r"(?:.*[ T])?\d:.*").any() else ""
    pattern += f"{parts['gap']}%{unpadded}{'I' if parts['half'] else 'H'}:%M"
    pattern += ":%S" if parts["second"] else ""
    pattern += f".%{min(len(parts['fraction']) - 1, 9)}f" if parts["fraction"] else ""
    return pattern + (parts["half"][:-2] + "%p" if parts["half"] else "") + parts["zone"]


def write_dates(seconds: np.ndarray, pattern: str) -> pa.Array:
    """Wall-clock seconds in a pattern from `find_pattern`, whatever the locale."""
    moments = pa.array(from_seconds(seconds, np.dtype("datetime64[us]")))
    pieces = re.split(r"(%[-\d]?[A-Za-z])", pattern)
    return joined(*(_part(moments, piece) if piece[:1] == "%" else piece for piece in pieces))


def _day_pattern(day: str, order: str | None) -> str:
    pieces = re.split(r"(\d+|[A-Za-z]+)", day)
    parts = pieces[1::2]
    if any(part.isalpha() for part in parts):
        roles = "dmy" if parts[0].isdigit() else "mdy" if len(parts) == 3 else "my"
    else:
        roles = "ymd" if not parts or len(parts[0]) == 4 else order or "ymd"
    pieces[1::2] = [
        "%b" if part.isalpha() else "%Y" if len(part) == 4 else f"%{role}"
        for part, role in zip(parts, roles, strict=False)
    ]
    return "".join(pieces)


def _part(moments: pa.Array, directive: str) -> pa.Array:
    letter = directive[-1]
    if letter in "bB":
        names = _MONTHS if letter == "B" else pc.utf8_slice_codeunits(_MONTHS, 0, 3)
        return names.take(pc.subtract(pc.month(moments), 1))
    if letter == "p":
        return pc.if_else(pc.less(pc.hour(moments), 12), "AM", "PM")
    if letter == "f":
        nanoseconds = np.rint(np.asarray(pc.subsecond(moments)) * 1e9).astype(np.int64)
        return pc.utf8_slice_codeunits(_padded(nanoseconds, 9), 0, int(directive[1]))
    fields = {"Y": "year", "y": "year", "m": "month", "d": "day", "M": "minute", "S": "second"}
    numbers = np.asarray(pc.call_function(fields.get(letter, "hour"), [moments]))
    if letter in "yI":
        numbers = numbers % 100 if letter == "y" else (numbers + 11) % 12 + 1
    return _padded(numbers, 4 if letter == "Y" else 1 if "-" in directive else 2)


def _padded(numbers: np.ndarray, width: int) -> pa.Array:
    return pc.ascii_lpad(pc.cast(numbers, pa.string()), width, "0")


def _digits(text: pa.Array) -> np.ndarray:
    return np.asarray(pc.cast(pc.ascii_lpad(text, 1, "0"), pa.float64()))


def _offset(zone: str) -> float:
    if not zone:
        return np.nan
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (-1 if "-" in zone else 1) * (int(digits[:2]) * 3600 + int(digits[2:]) * 60)
