"""The benchmark's data sets and their splits. `data` is the folder of inputs/ and populations/."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.special

from jaxgen.metrics.forecasts import LEVELS
from jaxgen.studies import input_data, population_data

LARGE = 5000  # rows, from which a set has three splits and not ten
TEST_ROWS = 500  # at most, since Treeffuser draws only some hundred values a second
_NONLINEAR_SIZES = (11_583, 1_287, TEST_ROWS)


class InputSet(NamedTuple):
    file: str
    targets: tuple[str, ...]
    leave_out: tuple[str, ...] = ()
    date: tuple[str, str] | None = None  # a column and its format
    codes: tuple[str, ...] = ()  # numbers that stand for categories


class InputSplit(NamedTuple):
    train: pd.DataFrame
    test: pd.DataFrame
    targets: tuple[str, ...]
    codes: tuple[str, ...] = ()
    true_quantiles: np.ndarray | None = None  # [test rows, levels], where they are known


_BIKE_DATE = ("dteday", "%m/%d/%y")
MAIN_SETS = {
    "walmart": InputSet("walmart", ("Weekly_Sales",), (), ("Date", "%d-%m-%Y"), ("Store",)),
    "bike_hour": InputSet("bike_hour", ("cnt",), ("instant", "casual", "registered"), _BIKE_DATE),
    "flights": InputSet("flights", ("air_time",), ("dep_delay", "arr_delay")),
    "uci_concrete": InputSet("uci_concrete", ("strength",)),
    "uci_kin8nm": InputSet("uci_kin8nm", ("y",)),
    "uci_power": InputSet("uci_power", ("PE",)),
}
OTHER_SETS = {
    "bank_calls": InputSet("bank_calls", ("Calls",), (), ("DateTime", "%Y-%m-%dT%H:%M:%SZ")),
    "bike_riders": InputSet("bike_hour", ("casual", "registered"), ("instant", "cnt"), _BIKE_DATE),
    "claims_auto_aus": InputSet("claims_auto_aus", ("ClaimAmount",), ("ClaimOcc", "ClaimNb")),
    "claims_severity_fr": InputSet("claims_severity_fr", ("ClaimAmount",), ("IDpol",)),
    "danish_fire": InputSet(
        "danish_fire", ("Building", "Contents", "Profits"), ("Total",), ("Date", "%Y-%m-%d")
    ),
    "energy_2targets": InputSet("energy_2targets", ("heating_load", "cooling_load")),
    "faithful": InputSet("faithful", ("eruptions", "waiting")),
    "flight_delays": InputSet("flights", ("dep_delay", "arr_delay"), ("air_time",)),
    "uci_energy": InputSet("uci_energy", ("heating_load",)),
    "uci_naval": InputSet("uci_naval", ("compressor_decay",), ("turbine_decay",)),
    "uci_protein": InputSet("uci_protein", ("RMSD",)),
    "uci_wine": InputSet("uci_wine", ("quality",)),
    "uci_yacht": InputSet("uci_yacht", ("resistance",)),
}
REAL_SETS = MAIN_SETS | OTHER_SETS
NONLINEAR = {f"nonlinear{d}": d for d in (5, 10, 15, 20, 25)}
INPUTS = (*NONLINEAR, *REAL_SETS)


class PopulationSet(NamedTuple):
    table: str
    train_rows: int
    splits: int


POPULATIONS = {
    "cps12": PopulationSet("cps12", 3677, 5),
    "nhts12": PopulationSet("nhts12", 3677, 5),
    "acs": PopulationSet("acs", 3677, 5),
    "cps_full": PopulationSet("cps_full", 3677, 5),
    "cps12_large": PopulationSet("cps12", 122_600, 3),
}
_ACS_NUMBERS = ("AGEP", "NOC", "NPF", "DENSITY", "PINCP", "POVPIP")
_CPS_NUMBERS = (
    *("age", "weeks_worked", "employer_size"),
    *("wage_per_hour", "capital_gains", "capital_losses", "dividends"),
)
# The file, its weights (left out), its numeric columns, and the bins for scoring.
_WIDE = {
    "acs": ("acs", ["PWGTP", "WGTP"], _ACS_NUMBERS, {"AGEP": 5}),
    "cps_full": ("cps", ["weight"], _CPS_NUMBERS, {"age": 5, "weeks_worked": 5}),
}


def split_count(name: str, data: str) -> int:
    if name in POPULATIONS:
        return POPULATIONS[name].splits
    return 10 if name in REAL_SETS and len(_input_table(name, data)) < LARGE else 3


def input_split(name: str, number: int, data: str) -> InputSplit:
    """Nine tenths to train. The test rows of a real set's splits do not overlap."""
    if name in NONLINEAR:
        drawn = input_data.synthetic("nonlinear", NONLINEAR[name], _NONLINEAR_SIZES, number)
        truth = np.add.outer(drawn.true_means, scipy.special.ndtri(LEVELS))
        return InputSplit(drawn.seen, drawn.test, ("y",), true_quantiles=truth)
    fold = input_data.fold(_input_table(name, data), number, seed=0)
    train, test = fold.seen, fold.test
    for column in train.select_dtypes("str"):  # no model is asked about a category it never saw
        test = test[test[column].isin(train[column])]
    return InputSplit(train, test[:TEST_ROWS], REAL_SETS[name].targets, REAL_SETS[name].codes)


@functools.cache
def _input_table(name: str, data: str) -> pd.DataFrame:
    own = REAL_SETS[name]
    table = pd.read_csv(Path(data, "inputs", f"{own.file}.csv")).drop(columns=list(own.leave_out))
    if own.date:
        column, pattern = own.date
        table[column] = pd.to_datetime(table[column], format=pattern)
    return table.dropna(subset=list(own.targets))


def population_split(name: str, number: int, data: str) -> population_data.Population:
    """The first `train_rows` train. The files are shuffled by household, so a split rotates one."""
    own = POPULATIONS[name]
    whole = _population(own.table, data)
    rows = len(whole.table)
    order = np.roll(np.arange(rows), -number * (rows // own.splits))
    return whole._replace(table=whole.table.iloc[order])


@functools.cache
def _population(name: str, data: str) -> population_data.Population:
    if name not in _WIDE:
        return population_data.benchmark(name, data)
    file, weights, numeric, bins = _WIDE[name]
    table = pd.read_parquet(Path(data, "populations", f"{file}.parquet")).drop(columns=weights)
    for column in table[list(numeric)].select_dtypes("str"):
        table[column] = pd.to_numeric(table[column].mask(table[column] == "N"))  # not applicable
    roles = {"numeric": numeric, "categorical": tuple(table.columns.drop(list(numeric)))}
    return population_data.Population(table, roles, [], bins, {})
