"""Time and peak memory of writing, reading and typing a large table of persons.

python benchmarks/tables.py --data DATA --rows 1000000,10000000
"""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

from jaxgen.studies.benchmark_tables import BENCHMARKS
from jaxgen.tables.files import read_table
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.writing import write_table

DATA = flags.DEFINE_string("data", None, "the data folder", required=True)
ROWS = flags.DEFINE_list("rows", ["1000000", "10000000"], "sizes of the table")
FORMATS = flags.DEFINE_list("formats", ["csv", "parquet"], "file extensions")

COLUMNS = BENCHMARKS["cps12"].columns
CHUNK = 250_000


def write(survey: Path, path: Path, rows: int) -> None:
    """Resample the survey as a model would: numbers in chunks, turned into values."""
    frame = pd.read_parquet(survey, columns=COLUMNS)
    numbers = {column: column.to_numbers(frame[column.name]) for column in infer_columns(frame)}

    def chunks() -> Iterator[pd.DataFrame]:
        for start in range(0, rows, CHUNK):
            drawn = np.random.default_rng(start).integers(len(frame), size=min(CHUNK, rows - start))
            yield pd.DataFrame({c.name: c.from_numbers(x[drawn]) for c, x in numbers.items()})

    write_table(chunks(), path, rows=rows)


def read(survey: Path, path: Path, rows: int) -> None:
    frame = read_table(path)
    for column in infer_columns(frame):
        assert len(column.to_numbers(frame[column.name])) == rows


def measure(job: str, survey: Path, path: Path, rows: int) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    {"write": write, "read and type": read}[job](survey, path, rows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{time.perf_counter() - wall:.1f} | {time.process_time() - cpu:.1f} | {peak:.2f}"


def main(_: list[str]) -> None:
    survey = Path(DATA.value, "populations", "cps.parquet")
    print("| job | format | rows | seconds | CPU seconds | peak GiB |\n|---|---|---|---|---|---|")
    for form in FORMATS.value:
        for rows in map(int, ROWS.value):
            with tempfile.TemporaryDirectory() as folder:
                for job in ("write", "read and type"):
                    # A process for each job, so that the peak is its own.
                    with multiprocessing.get_context("spawn").Pool(1) as pool:
                        result = pool.apply(measure, (job, survey, Path(folder, f"t.{form}"), rows))
                    print(f"| {job} | {form} | {rows:,} | {result} |", flush=True)


if __name__ == "__main__":
    app.run(main)
