"""Forecasts the last fifth of two dated tables, with and without naming the time column.

python benchmarks/drift.py --data ../shared/data --seeds 8

The synthetic cases show what naming it costs where there is nothing to gain.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

import jaxgen
from jaxgen.simulation.drift import fit_check

_DATA = flags.DEFINE_string("data", "../shared/data", "folder that holds inputs/")
_TABLES = flags.DEFINE_list("tables", ["walmart", "bike_hour"], "which to run")
_SEEDS = flags.DEFINE_integer("seeds", 0, "also run this many of each synthetic case")

# The target, the time column and its format, and what to leave out.
CASES = {
    "walmart": ("Weekly_Sales", "Date", "%d-%m-%Y", []),
    "bike_hour": ("cnt", "dteday", "%m/%d/%y", ["instant", "casual", "registered"]),
}
SMALL = {"members": 2, "width": 32, "depth": 2, "epochs": 12}


def synthetic(seed: int) -> dict[str, pd.DataFrame]:
    """Daily rows with a condition that matters and an index that trends."""
    rng, day = np.random.default_rng(seed), np.arange(1250)
    x, index = rng.normal(size=1250), 100 + day / 100 + np.cumsum(rng.normal(0, 0.1, 1250))
    price = 3 * day / 1000 + 0.6 * np.sin(day / 25) + rng.normal(0, 0.1, 1250)
    levels = {
        "no drift": 0,
        "a shift": 3 * (day > 600),
        "a shift within the backtest": 3 * (day > 900),
        "a trend": day / 250,
        "a season": 2 * np.sin(2 * np.pi * day / 365.25),
        "a random walk": np.cumsum(rng.normal(0, 0.12, 1250)),
        "a cause that trends": -2 * price,
    }
    table = pd.DataFrame({"day": pd.date_range("2020", periods=1250), "x": x, "index": index})
    noise = rng.normal(size=1250)
    tables = {name: table.assign(y=x + level + noise) for name, level in levels.items()}
    tables["a cause that trends"]["index"] = price
    return tables


def synthetic_cases() -> None:
    ratios: dict[str, list[float]] = {}
    for seed in range(_SEEDS.value):
        for name, table in synthetic(seed).items():
            plain, timed = (
                jaxgen.fit(table[:1000], target="y", time=time, config=SMALL).score(table[1000:])
                for time in (None, "day")
            )
            ratios.setdefault(name, []).append(timed["quantile_loss"] / plain["quantile_loss"])
    print("\n| case | loss with time, over loss without: least | most |\n|---|---|---|")
    for name, own in ratios.items():
        print(f"| {name} | {min(own):.2f} | {max(own):.2f} |")


def main(_: list[str]) -> None:
    print("| table | time column | quantile loss | 90% coverage | fits | choice |")
    print("|---|---|---|---|---|---|")
    for name in _TABLES.value:
        target, time, pattern, ignore = CASES[name]
        table = pd.read_csv(Path(_DATA.value, "inputs", f"{name}.csv")).drop(columns=ignore)
        table[time] = pd.to_datetime(table[time], format=pattern)
        late = table[time] > table[time].quantile(0.8)
        for named in (None, time):
            model = jaxgen.fit(table[~late], target=target, time=named)
            scores, check = model.score(table[late]), fit_check(model, table[late])
            print(
                f"| {name} | {named or 'not named'} | {scores['quantile_loss']:,.5g} "
                f"| {scores['coverage90']:.0%} | {'yes' if check['fits'] else 'no'} "
                f"| {' '.join(model.notes)} |",
                flush=True,
            )
    if _SEEDS.value:
        synthetic_cases()


if __name__ == "__main__":
    app.run(main)
