"""Speed of the SRMSE3 kernel and of `evaluate` against a NumPy bincount loop.

    python benchmarks/srmse.py --data DIR

The large table is the twelve census attributes, resampled to 2.8 million rows.
"""

import itertools
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

from jaxgen.evaluation.reference import Reference, evaluate
from jaxgen.metrics.srmse import srmse
from jaxgen.studies.benchmark_tables import BENCHMARKS

DATA = flags.DEFINE_string("data", None, "The folder that holds populations/.", required=True)
ROWS = flags.DEFINE_integer("rows", 2_800_000, "Rows of the large table.")
REPEATS = flags.DEFINE_integer("repeats", 3, "Timed runs after the first; the best is shown.")

COLUMNS, BINS = BENCHMARKS["cps12"].columns, BENCHMARKS["cps12"].bins


def bincount_loop(generated: np.ndarray, test: np.ndarray, sizes: list[int]) -> float:
    """SRMSE3 from int32 columns, `[d, n]`, in which the test table has every value."""
    errors = []
    for i, j, k in itertools.combinations(range(len(sizes)), 3):
        cells = sizes[i] * sizes[j] * sizes[k]
        ours, theirs = (
            np.bincount((c[i] * sizes[j] + c[j]) * sizes[k] + c[k], minlength=cells) / c.shape[1]
            for c in (generated, test)
        )
        errors.append(np.sqrt(cells * np.square(ours - theirs).sum()))
    return float(np.mean(errors))


def timed(job: Callable[[], float]) -> tuple[float, float, float, float]:
    """The result, the first run's seconds, and the best later run's seconds and CPU seconds."""
    runs = []
    for _ in range(1 + REPEATS.value):
        wall, cpu = time.perf_counter(), time.process_time()
        result = job()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return result, runs[0][0], *min(runs[1:] or runs)


def main(_: list[str]) -> None:
    census = pd.read_parquet(Path(DATA.value, "populations", "cps.parquet"), columns=COLUMNS)
    train, rest = census[:3677], census[3677:]
    large, small = rest.sample(ROWS.value, replace=True, random_state=0), rest[:102_400]
    coded = Reference(large, bins=BINS).evaluate(small)
    columns = [sample.codes.T.astype(np.int32) for sample in (coded.generated, coded.test)]

    def score(generated: pd.DataFrame, test: pd.DataFrame) -> float:
        return evaluate(generated, test=test, train=train, bins=BINS)["srmse3"]

    jobs: dict[str, Callable[[], float]] = {
        "NumPy bincount loop": lambda: bincount_loop(columns[0], columns[1], coded.sizes),
        "kernel": lambda: srmse(coded.generated, coded.test, coded.sizes, [3])[3].mean,
        "evaluate, large test table": lambda: score(small, large),
        "evaluate, large generated table": lambda: score(large, small),
    }
    results = {name: timed(job) for name, job in jobs.items()}
    loop = results["NumPy bincount loop"][2]
    print("| | SRMSE3 | first run, s | later, s | CPU, s | times as fast |\n" + "|---" * 6 + "|")
    for name, (value, first, wall, cpu) in results.items():
        print(
            f"| {name} | {value:.6f} | {first:.2f} | {wall:.2f} | {cpu:.2f} | {loop / wall:.1f} |"
        )


if __name__ == "__main__":
    app.run(main)
