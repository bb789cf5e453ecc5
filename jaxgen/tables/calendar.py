"""The calendar parts of a date, which is given as wall-clock seconds since 1970."""

import functools
from collections.abc import Callable

import numpy as np

DAY = 86_400
YEAR = 365.2425 * DAY
_CYCLE = 146_097  # days, after which the calendar repeats


@functools.cache
def _weeks_of_cycle() -> np.ndarray:
    days = np.arange(_CYCLE).astype("datetime64[D]")
    return np.minimum((days - days.astype("datetime64[Y]")).astype(np.int64) // 7, 51)


def _week_of_year(seconds: np.ndarray) -> np.ndarray:
    days = np.floor(np.nan_to_num(seconds) / DAY).astype(np.int64)
    week = _weeks_of_cycle()[days % _CYCLE]
    return np.where(np.isnan(seconds), np.nan, week)


PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "time_of_day": lambda seconds: seconds % DAY,
    "hour": lambda seconds: seconds % DAY // 3600,
    "weekday": lambda seconds: (seconds // DAY + 3) % 7,  # 1970 began on a Thursday
    "week_of_year": _week_of_year,
}


def useful_parts(span: float) -> list[str]:
    """The parts whose cycle repeats within `span` seconds; in a shorter one they are only trend."""
    cycles = {"time_of_day": DAY, "hour": DAY, "weekday": 7 * DAY, "week_of_year": 0.9 * YEAR}
    return [part for part, cycle in cycles.items() if span >= cycle]
