"""The twelve attributes of each benchmark population.

It imports nothing heavy, so that it adds nothing to the peak memory that benchmarks report.
"""

from typing import NamedTuple


class Benchmark(NamedTuple):
    file: str
    numeric: tuple[str, ...]  # age first
    categorical: tuple[str, ...]
    bins: dict[str, float]

    @property
    def columns(self) -> list[str]:
        return [*self.numeric, *self.categorical]


_CPS12 = Benchmark(
    "cps.parquet",
    ("age", "weeks_worked", "employer_size"),
    (
        *("sex", "education", "marital_status", "occupation", "class_of_worker"),
        *("employment_status", "household_status", "race", "citizenship"),
    ),
    {"age": 5, "weeks_worked": 5},
)
_NHTS12 = Benchmark(
    "nhts.parquet",
    ("R_AGE", "HHSIZE", "HHVEHCNT"),
    (
        *("R_SEX", "WORKER", "DRIVER", "WRKTRANS", "HHFAMINC"),
        *("HOMETYPE", "LIF_CYC", "HBHUR", "CENSUS_D"),
    ),
    {"R_AGE": 5},
)
BENCHMARKS = {"cps12": _CPS12, "nhts12": _NHTS12, "example": _CPS12}
