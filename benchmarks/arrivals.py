"""Compares generated days of a bank's calls with the real ones.

python benchmarks/arrivals.py --data ../shared/data
"""

from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

import jaxgen

_DATA = flags.DEFINE_string("data", "../shared/data", "folder that holds inputs/")
_MODELS = flags.DEFINE_list("models", ["arrivals", "lags"], "which to run")
_COPIES = flags.DEFINE_integer("copies", 4, "generated days for each real one")

INTERVALS = 169  # of five minutes, from 07:00
LAGS = (1, 12, 48)


def row(name: str, days: np.ndarray, real: np.ndarray) -> str:
    """Autocorrelations are of what is left after the mean profile."""
    profile, left = days.mean(axis=0), days - days.mean(axis=0)
    error = np.abs(profile - real.mean(axis=0)).mean() / real.mean()
    totals = days.sum(axis=1)
    correlations = [np.mean(left[:, lag:] * left[:, :-lag]) / left.var() for lag in LAGS]
    cells = [f"{error:.1%}", f"{totals.mean():,.0f}", f"{totals.std():,.0f}"]
    return "| " + " | ".join([name, *cells, *(f"{own:.2f}" for own in correlations)]) + " |"


def generate(name: str, path: Path, calls: pd.DataFrame) -> pd.Series:
    if name == "arrivals":
        model = jaxgen.fit_arrivals(path, time="DateTime", count="Calls")
        return model.counts(7 * (_COPIES.value * len(calls) // INTERVALS // 5))["count"]
    model = jaxgen.fit(path, target="Calls", time="DateTime", lags=6)
    return model.sample(_COPIES.value, given=calls[["DateTime"]]).Calls


def main(_: list[str]) -> None:
    path = Path(_DATA.value, "inputs", "bank_calls.csv")
    calls = pd.read_csv(path)
    real = calls.Calls.to_numpy().reshape(-1, INTERVALS)
    lags = " | ".join(f"autocorrelation, {5 * lag} min" for lag in LAGS)
    print(f"| days | error of mean profile | daily total | its standard deviation | {lags} |")
    print("|---" * 7 + "|")
    print(row("real", real, real))
    poisson = np.random.default_rng(0).poisson(real.mean(axis=0), (1000, INTERVALS))
    print(row("Poisson with the real profile", poisson, real))
    for name in _MODELS.value:
        days = generate(name, path, calls).to_numpy().reshape(-1, INTERVALS)
        print(row(name, days, real), flush=True)


if __name__ == "__main__":
    app.run(main)
