"""Forecasts the last fifth of two dated tables, with and without naming the time column.

python benchmarks/drift.py --data ../shared/data
"""

from pathlib import Path

import pandas as pd
from absl import app, flags

import jaxgen
from jaxgen.simulation.drift import fit_check

_DATA = flags.DEFINE_string("data", "../shared/data", "folder that holds inputs/")
_TABLES = flags.DEFINE_list("tables", ["walmart", "bike_hour"], "which to run")

# The target, the time column and its format, and what to leave out.
CASES = {
    "walmart": ("Weekly_Sales", "Date", "%d-%m-%Y", []),
    "bike_hour": ("cnt", "dteday", "%m/%d/%y", ["instant", "casual", "registered"]),
}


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


if __name__ == "__main__":
    app.run(main)
