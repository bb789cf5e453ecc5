"""Time and peak memory of whole commands, at usual sizes and at ten times those or more.

python benchmarks/limits.py --data DIR --workdir DIR
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from absl import app, flags

from jaxgen.studies.benchmark_tables import BENCHMARKS

DATA = flags.DEFINE_string("data", None, "The folder that holds the data.", required=True)
WORKDIR = flags.DEFINE_string("workdir", "build/limits", "For tables, models and a cache.")
ONLY = flags.DEFINE_list("only", [], "Numbers of the cases to run, from 1; all by default.")

TWELVE = ",".join(BENCHMARKS["cps12"].columns)


def cases(data: Path) -> list[tuple[str, str]]:
    """In an order in which each finds the files that it needs."""
    survey, inputs = data / "populations" / "cps.parquet", data / "inputs"
    sales = f"fit {inputs / 'walmart.csv'} --target Weekly_Sales --out sales"
    weeks = f"sample sales --given {inputs / 'walmart.csv'} --out sales.csv"
    return [
        ("`--help`", "--help"),
        ("fit Walmart, 6,435 rows, first time", sales),
        ("the same again", sales),
        ("sample one week's sales for each row, first time", weeks),
        ("the same again", weeks),
        ("sample ten for each row", f"{weeks} --n 10"),
        ("fit those 64,350 rows", "fit sales.csv --target Weekly_Sales --out more"),
        ("fit 299,285 persons, 12 columns", f"fit {survey} --columns {TWELVE} --out people"),
        ("sample 1.2 million persons to CSV", "sample people --n 1.2e6 --out people.csv"),
        ("sample 12 million persons to CSV", "sample people --n 12e6 --out people.csv"),
        ("fit those 12 million", "fit people.csv --out census"),
        ("fit 299,285 persons, all 42 columns", f"fit {survey} --weight weight --out wide"),
    ]


def measure(command: str, workdir: Path) -> str:
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "jaxgen", *command.split()],
        cwd=workdir,
        env=os.environ | {"XDG_CACHE_HOME": str(workdir / "cache")},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        return "failed | "
    return f"{time.perf_counter() - start:.1f} | {usage.ru_maxrss / 2**20:.2f}"


def main(_: list[str]) -> None:
    workdir = Path(WORKDIR.value).resolve()
    workdir.mkdir(parents=True, exist_ok=True)
    print("| command | seconds | peak GiB |\n|---|---|---|")
    for number, (name, command) in enumerate(cases(Path(DATA.value).resolve()), start=1):
        if not ONLY.value or str(number) in ONLY.value:
            print(f"| {name} | {measure(command, workdir)} |", flush=True)


if __name__ == "__main__":
    app.run(main)
