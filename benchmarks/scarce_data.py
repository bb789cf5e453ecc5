"""The default input model on 30 to 300 rows, beside three simple baselines.

python benchmarks/scarce_data.py --data DIR
"""

from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

from jaxgen.fitted.input_model import InputModel
from jaxgen.fitting.fits import fit_problems
from jaxgen.fitting.problem import define_problem
from jaxgen.metrics.forecasts import LEVELS, quantile_loss
from jaxgen.simulation.calibration import randomised_pit

# For each file: its target (the last column if None), and the columns to leave out.
TABLES = {
    "uci_concrete": (None, []),
    "uci_power": (None, []),
    "flights": ("air_time", ["dep_delay", "arr_delay"]),
    "claims_severity_fr": ("ClaimAmount", ["IDpol"]),
}
MODELS = ("mixture", "parametric", "empirical", "quantile_regression")
TEST_ROWS = 700

DATA = flags.DEFINE_string("data", None, "The folder that holds inputs/.", required=True)
NAMES = flags.DEFINE_list("tables", list(TABLES), "Which tables.")
SIZES = flags.DEFINE_list("rows", "30,100,300", "Training rows.")
SEEDS = flags.DEFINE_integer("seeds", 20, "Random splits.")
FIRST_SEED = flags.DEFINE_integer("first_seed", 0, "The first split's seed.")


def loss(model: InputModel, test: pd.DataFrame, target: str) -> float:
    conditions = model.encode_conditions(model.read_rows(test, unseen="missing"))
    quantiles = model.quantile_numbers(conditions, LEVELS)[target]
    return float(quantile_loss(test[target].to_numpy(), quantiles, LEVELS))


def compare(table: pd.DataFrame, target: str, rows: int) -> list[str]:
    seeds = range(FIRST_SEED.value, FIRST_SEED.value + SEEDS.value)
    drawn = [table.sample(rows + TEST_ROWS, random_state=seed) for seed in seeds]
    losses, coverage = {}, np.nan
    for name in MODELS:
        problems = [define_problem(own[:rows], target=target, model=name) for own in drawn]
        pairs = list(zip(fit_problems(problems, seeds), [own[rows:] for own in drawn], strict=True))
        losses[name] = np.mean([loss(model, test, target) for model, test in pairs])
        if name == "mixture":
            levels = np.concatenate([randomised_pit(model, test) for model, test in pairs])
            coverage = np.mean((levels > 0.05) & (levels < 0.95))
    ratio = losses["mixture"] / min(losses[name] for name in MODELS[1:])
    return [*(f"{value:.4g}" for value in losses.values()), f"{ratio:.3f}", f"{coverage:.1%}"]


def main(_: list[str]) -> None:
    header = ["data", "rows", *MODELS, "mixture / best other", "90% coverage"]
    print(f"| {' | '.join(header)} |\n" + "|---" * len(header) + "|")
    for name in NAMES.value:
        target, dropped = TABLES[name]
        table = pd.read_csv(Path(DATA.value, "inputs", f"{name}.csv")).drop(columns=dropped)
        target = target or table.columns[-1]
        for rows in SIZES.value:
            cells = compare(table.dropna(subset=target), target, int(rows))
            print(f"| {' | '.join([name, rows, *cells])} |", flush=True)


if __name__ == "__main__":
    app.run(main)
