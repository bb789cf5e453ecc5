"""The two default models at their default settings: scores, and seconds once compiled.

python benchmarks/defaults.py --data DIR [--parts populations,inputs]
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import app, flags

import jaxgen
from jaxgen.studies import input_data, population_data

DATA = flags.DEFINE_string("data", None, "The folder that holds the data.", required=True)
PARTS = flags.DEFINE_list("parts", "populations,inputs", "Which tables to print.")
SPLITS = flags.DEFINE_integer("splits", 3, "Random splits of each input table.")

GENERATED = 102_400
PAPER_SIZES = (11_583, 1_287, 5_791)
QUANTILES = np.arange(1, 20) / 20


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def line(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def population(name: str, rows: int) -> None:
    data = population_data.benchmark(name, DATA.value)
    train, reference = data.table[:rows], data.reference(rows)
    for model in ("masked", "clone"):

        def run(model: str = model) -> pd.DataFrame:
            return jaxgen.fit(train, model=model).sample(GENERATED)

        run()
        generated, seconds = timed(run)
        scores = reference.evaluate(generated).scores
        shares = (f"{scores[key]:.2%}" for key in ("ssciot", "copies"))
        line(name, f"{rows:,}", model, f"{scores['srmse3']:.3f}", *shares, f"{seconds:.1f}")


def input_model(name: str, target: str, splits: list[tuple[pd.DataFrame, pd.DataFrame]]) -> None:
    results = []
    for train, test in splits:
        model, fitting = timed(lambda train=train: jaxgen.fit(train, target=target))
        _, asking = timed(lambda model=model, test=test: model.quantile(QUANTILES, given=test))
        results.append({**model.score(test), "seconds": fitting + asking})
    table = pd.DataFrame(results)
    losses = ", ".join(f"{value:,.5g}" for value in table.quantile_loss)
    line(name, losses, f"{table.coverage90.mean():.1%}", f"{table.seconds.min():.1f}")


def inputs() -> None:
    seeds = range(SPLITS.value)
    sales = pd.read_csv(Path(DATA.value, "inputs", "walmart.csv"))
    tenths = [sales.sample(frac=0.1, random_state=seed) for seed in seeds]
    input_model("Walmart", "Weekly_Sales", [(sales.drop(own.index), own) for own in tenths])
    drawn = [input_data.synthetic("nonlinear", 25, PAPER_SIZES, seed) for seed in seeds]
    input_model("nonlinear, d = 25", "y", [(own.seen, own.test) for own in drawn])
    oracle = [input_data.oracle_scores(own, 0)["quantile_loss"] for own in drawn]
    line("its true distribution", ", ".join(f"{value:.5g}" for value in oracle), "", "")


def main(_: list[str]) -> None:
    if "populations" in PARTS.value:
        line("data", "training rows", "model", "SRMSE3", "SSCIOT", "copies", "seconds")
        line(*["---"] * 7)
        for name, rows in (("cps12", 3677), ("nhts12", 3677), ("cps12", 122_600)):
            population(name, rows)
    if "inputs" in PARTS.value:
        line("data", "quantile loss of each split", "90% coverage", "seconds")
        line(*["---"] * 4)
        inputs()


if __name__ == "__main__":
    app.run(main)
