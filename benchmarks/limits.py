"""Time and peak memory of whole commands, beside that of importing JAX.

python benchmarks/limits.py --data DIR [--cases commands|models|large] [--only 1,2]

A cold run starts from an empty cache of programs, and a warm one from what the cold run left.
"""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from absl import app, flags

from jaxgen.models.table import ENTRIES
from jaxgen.studies.benchmark_tables import BENCHMARKS

DATA = flags.DEFINE_string("data", None, "The folder that holds the data.", required=True)
WORKDIR = flags.DEFINE_string("workdir", "build/limits", "For tables, models and a cache.")
CASES = flags.DEFINE_enum(
    "cases",
    "commands",
    ["commands", "models", "large"],
    "Every command, every model's fit and draw, or tables of up to 12 million rows (cold only).",
)
ONLY = flags.DEFINE_list("only", [], "Numbers of the cases to run, from 1; all by default.")

TWELVE = ",".join(BENCHMARKS["cps12"].columns)
EXAMPLE = Path(__file__).resolve().parents[1] / "jaxgen" / "examples" / "cps.csv.gz"
SHORT_SECONDS, SHORT_RUNS = 4, 3  # a short warm command is the median of several runs

# Each list is in an order in which a case finds the files that it needs.
Cases = list[tuple[str, str]]
SALES = "fit data/inputs/walmart.csv --target Weekly_Sales"
PEOPLE = f"fit cps.csv.gz --columns {TWELVE} --weight weight"
TINY = "--configs data/controls/tiny/configs --data data/controls/tiny/data"

COMMANDS: Cases = [
    ('`python -c "import jax"`', "-c 'import jax'"),
    ("`--help`", "--help"),
    ("`models`", "models"),
    ("`fit` Walmart, 6,435 rows", f"{SALES} --out sales"),
    ("`sample` 1,000 sales of one week", "sample sales --given week.csv --n 1000 --out x.csv"),
    ("`quantile` of 1,000 weeks", "quantile sales --given weeks.csv --out x.csv"),
    ("`evaluate` on those weeks", "evaluate sales --test weeks.csv"),
    ("`fit` 10,000 persons, 12 columns", f"{PEOPLE} --out people"),
    ("`sample` 1,000 persons", "sample people --n 1000 --out x.csv"),
    ("`evaluate` on those 10,000", "evaluate people --test cps.csv.gz --bins age=5"),
    ("`arrivals` of a week", "arrivals data/inputs/bank_calls.csv --count Calls --out x.csv"),
    ("`synthesize` a tiny region", f"synthesize {TINY} --model clone --out region"),
    ("`export` it", "export region --format matsim --out matsim"),
    ("`compare --quick` on those weeks", "compare weeks.csv --target Weekly_Sales --quick"),
    ("`demo`", "demo"),
    ("`study input_models_quick`", "study input_models_quick --workdir study"),
]

_SURVEY = "fit data/populations/cps.parquet"
_WEEKS = "sample sales --given data/inputs/walmart.csv --out sales.csv"
LARGE: Cases = [
    ("fit Walmart, 6,435 rows", f"{SALES} --out sales"),
    ("sample ten weeks' sales for each row", f"{_WEEKS} --n 10"),
    ("fit those 64,350 rows", "fit sales.csv --target Weekly_Sales --out more"),
    ("fit 299,285 persons, 12 columns", f"{_SURVEY} --columns {TWELVE} --out people"),
    ("sample 1.2 million persons to CSV", "sample people --n 1.2e6 --out people.csv"),
    ("sample 12 million persons to CSV", "sample people --n 12e6 --out people.csv"),
    ("fit those 12 million", "fit people.csv --out census"),
    ("fit 299,285 persons, all 42 columns", f"{_SURVEY} --weight weight --out wide"),
]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gib: float


def model_cases() -> Cases:
    cases = []
    for name, entry in ENTRIES.items():
        jobs = [(entry.inputs, "Walmart", SALES, "--given week.csv")]
        jobs += [(entry.population, "10,000 persons", PEOPLE, "")]
        for _, table, fit, given in (job for job in jobs if job[0]):
            cases += [
                (f"`{name}`: fit {table}", f"{fit} --model {name} --out model"),
                (f"`{name}`: sample 1,000", f"sample model {given} --n 1000 --out x.csv"),
            ]
    return cases


def lay_out(data: Path, workdir: Path) -> None:
    workdir.mkdir(parents=True, exist_ok=True)
    (workdir / "data").unlink(missing_ok=True)
    (workdir / "data").symlink_to(data)
    shutil.copy(EXAMPLE, workdir)
    lines = (data / "inputs" / "walmart.csv").read_text().splitlines(keepends=True)
    (workdir / "week.csv").write_text("".join(lines[:2]))
    (workdir / "weeks.csv").write_text("".join(lines[:1001]))


def measure(command: str, workdir: Path) -> Cost:
    words = shlex.split(command)
    shutil.rmtree(workdir / "study", ignore_errors=True)  # or a study would resume
    # An installed package has its bytecode, and no cache but the one under test may help.
    unwanted = ("PYTHONDONTWRITEBYTECODE", "JAX_COMPILATION_CACHE_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    with (workdir / "stderr.txt").open("w") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *([] if words[0] == "-c" else ["-m", "jaxgen"]), *words],
            cwd=workdir,
            env=environment | {"XDG_CACHE_HOME": str(workdir / "cache")},
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise ChildProcessError((workdir / "stderr.txt").read_text())
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - start, cpu_seconds, usage.ru_maxrss / 2**20)


def costs(command: str, workdir: Path, with_warm: bool) -> list[Cost]:
    shutil.rmtree(workdir / "cache", ignore_errors=True)
    cold = measure(command, workdir)
    if not with_warm:
        return [cold]
    warm = [measure(command, workdir)]
    if warm[0].seconds < SHORT_SECONDS:
        warm += [measure(command, workdir) for _ in range(SHORT_RUNS - 1)]
    return [cold, Cost(*map(statistics.median, zip(*warm, strict=True)))]


def main(_: list[str]) -> None:
    workdir = Path(WORKDIR.value).resolve()
    lay_out(Path(DATA.value).resolve(), workdir)
    cases = {"commands": COMMANDS, "models": model_cases(), "large": LARGE}[CASES.value]
    states = ["cold"] if cases is LARGE else ["cold", "warm"]
    header = [f"{state} {unit}" for state in states for unit in ("s", "CPU s", "peak GiB")]
    print("| command |", " | ".join(header), "|\n|" + "---|" * (len(header) + 1))
    for number, (name, command) in enumerate(cases, start=1):
        if ONLY.value and str(number) not in ONLY.value:
            continue
        try:
            found = costs(command, workdir, with_warm="warm" in states)
        except ChildProcessError as error:
            print(f"{name} failed: {error}", file=sys.stderr)
        else:
            cells = " | ".join(f"{figure:.2f}" for cost in found for figure in cost)
            print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    app.run(main)
