"""Dates held as numbers: 20240131, or a spreadsheet's count of days (45322)."""

import re

import numpy as np
import pandas as pd

from jaxgen.tables.calendar import DAY
from jaxgen.tables.names import words
from jaxgen.tables.spelling.dates import from_seconds, to_seconds

COMPACT, SERIAL = "yyyymmdd", "spreadsheet"
FORMS = (COMPACT, SERIAL)
_SERIAL_OF_1970 = 25_569
_DATE_NAME = re.compile(r"(?:.* )?(?:date|datetime|datum|fecha)|date of .*")


def find_form(name: object, values: np.ndarray) -> str | None:
    """The form of these numbers as dates, if the column is named as a date and all fit one."""
    if not len(values) or not _DATE_NAME.fullmatch(words(name)):
        return None
    low, high = values.min(), values.max()
    if low >= 20_000 and high < 60_000:  # 1954 to 2064
        return SERIAL
    if low > 18_000_000 and high < 22_000_000 and not np.isnan(read(values, COMPACT)).any():
        return COMPACT
    return None


def read(values: np.ndarray, form: str) -> np.ndarray:
    """Seconds since 1970, with NaN where a number is no date."""
    values = np.where(np.isfinite(values), values.astype(np.float64), np.nan)
    if form == SERIAL:
        return np.rint((values - _SERIAL_OF_1970) * DAY)
    text = [f"{value:.0f}" if value.is_integer() and value >= 1e7 else "" for value in values]
    return to_seconds(pd.to_datetime(text, format="%Y%m%d", errors="coerce").to_numpy())


def write(seconds: np.ndarray, form: str) -> np.ndarray:
    if form == SERIAL:
        return seconds / DAY + _SERIAL_OF_1970
    days = pd.DatetimeIndex(from_seconds(seconds, np.dtype("datetime64[s]")))
    return np.asarray(days.year * 10_000 + days.month * 100 + days.day, np.float64)
