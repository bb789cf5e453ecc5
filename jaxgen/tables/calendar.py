"""The calendar parts of a date, which is given as wall-clock seconds since 1970."""

from collections.abc import Callable

import numpy as np

DAY = 86_400.0
YEAR = 365.2425 * DAY


def _week_of_year(seconds: np.ndarray) -> np.ndarray:
    days = np.floor(np.nan_to_num(seconds) / DAY).astype(np.int64).astype("datetime64[D]")
    week = (days - days.astype("datetime64[Y]")).astype(np.int64) // 7
    return np.where(np.isnan(seconds), np.nan, np.minimum(week, 51))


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
