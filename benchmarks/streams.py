"""How quickly the default model draws, in bulk and one call at a time.

python benchmarks/streams.py --data ../shared/data
"""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags
from scipy import stats

import jaxgen

_DATA = flags.DEFINE_string("data", "../shared/data", "folder that holds inputs/")
_MODEL = flags.DEFINE_string("model", None, "a saved model of Walmart's sales, to skip the fit")
_CPU = flags.DEFINE_bool("cpu_time", False, "count CPU time, for a machine that is not idle")


def seconds(work: Callable[[int], object]) -> float:
    """The median of three runs, after one that compiles."""
    clock, lengths = time.process_time if _CPU.value else time.perf_counter, []
    for run in range(4):
        start = clock()
        work(run)
        lengths.append(clock() - start)
    return float(np.median(lengths[1:]))


def each_call(function: Callable[..., object], calls: Callable[[int], list[dict]]) -> float:
    """Microseconds, the loop included."""
    runs = [calls(run) for run in range(4)]

    def work(run: int) -> None:
        for conditions in runs[run]:
            function(**conditions)

    return 1e6 * seconds(work) / len(runs[0])


def main(_: list[str]) -> None:
    path = Path(_DATA.value, "inputs", "walmart.csv")
    model = jaxgen.load(_MODEL.value) if _MODEL.value else jaxgen.fit(path, target="Weekly_Sales")
    weeks = pd.read_csv(path).drop(columns="Weekly_Sales")
    weeks["Date"] = pd.to_datetime(weeks.Date, dayfirst=True).dt.strftime("%Y-%m-%d")

    def new_rows(count: int, seed: int) -> pd.DataFrame:
        rows = weeks.sample(count, replace=True, random_state=seed)
        return rows.assign(Temperature=np.random.default_rng(seed).uniform(20, 90, count))

    one, many = weeks.iloc[0].to_dict(), new_rows(1_000_000, 0)
    fifty = weeks.head(50).to_dict("records")
    bulk = {
        "fixed conditions": 4e6 / seconds(lambda run: model.sample(4_000_000, given=one, seed=run)),
        "new conditions in each row": 1e6 / seconds(lambda run: model.sample(given=many, seed=run)),
    }
    scipy_call = each_call(lambda: stats.lognorm.rvs(1.0), lambda _: [{}] * 2000)
    single = {
        "conditions fixed beforehand": each_call(model.stream(given=one), lambda _: [{}] * 200_000),
        "the same conditions in each call": each_call(model.stream(), lambda _: [one] * 200_000),
        "fifty sets of conditions in turn": each_call(model.stream(), lambda _: fifty * 1000),
        "new conditions in each call": each_call(
            model.stream(), lambda run: new_rows(2000, run).to_dict("records")
        ),
        "scipy.stats.lognorm.rvs(1.0)": scipy_call,
    }
    print("| sample | draws a second |\n|---|---|")
    for name, rate in bulk.items():
        print(f"| {name} | {rate:,.0f} |")
    print("\n| one call of a stream | µs | times SciPy's |\n|---|---|---|")
    for name, length in single.items():
        print(f"| {name} | {length:.2f} | {length / scipy_call:.3f} |")


if __name__ == "__main__":
    app.run(main)
