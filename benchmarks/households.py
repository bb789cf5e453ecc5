"""Generated households against cloned ones, on held-out households of the 2001 travel survey.

python benchmarks/households.py --data DATA --results households.jsonl
"""

import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags
from scipy.stats import wasserstein_distance

import jaxgen

DATA = flags.DEFINE_string("data", None, "the data folder", required=True)
SPLITS = flags.DEFINE_integer("splits", 5, "random splits, each fitted with and without weights")
DRAWN = flags.DEFINE_integer("drawn", 50_000, "households to generate")
RESULTS = flags.DEFINE_string("results", None, "file that keeps finished runs, to resume from")

ID, WEIGHT, AGE = "HOUSEID", "EXPFLLHH", "R_AGE"
HOME = ["HHSIZE", "HHVEHCNT", "HHFAMINC", "HOMETYPE", "LIF_CYC", "HBHUR", "CENSUS_D"]
PERSON = [AGE, "R_SEX", "WORKER", "DRIVER", "WRKTRANS"]
TRAINING_HOUSEHOLDS = 3000
ADULT = 18
FORMATS = {
    "SRMSE3, households": ".3f",
    "SRMSE3, persons": ".3f",
    "age gap": ".3f",
    "age mixing": ".3f",
    "copies": ".2%",
    "children alone": ".3%",
    "seconds": ".0f",
}


def complete_households(folder: str) -> pd.DataFrame:
    persons = pd.read_parquet(Path(folder, "populations", "nhts.parquet"))
    complete = persons.groupby(ID)[ID].transform("size") == persons["HHSIZE"]
    return persons.loc[complete & persons[WEIGHT].notna(), [ID, WEIGHT, *HOME, *PERSON]]


def split(persons: pd.DataFrame, number: int, weighted: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    ids = np.random.default_rng(number).permutation(persons[ID].unique())
    persons = persons if weighted else persons.assign(**{WEIGHT: 1.0})
    training = persons[ID].isin(ids[:TRAINING_HOUSEHOLDS])
    return persons[training], persons[~training]


def age_gaps(persons: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The age gap and the weight of each household with exactly two adults."""
    adults = persons[persons[AGE] >= ADULT].groupby(ID)
    two = adults.size() == 2
    return (adults[AGE].max() - adults[AGE].min())[two], adults[WEIGHT].first()[two]


def age_mixing(persons: pd.DataFrame) -> pd.Series:
    """The share of each pair of five-year bands among pairs of persons who live together."""
    bands = persons[[ID, WEIGHT]].assign(band=persons[AGE] // 5, row=np.arange(len(persons)))
    pairs = bands.merge(bands.drop(columns=WEIGHT), on=ID).query("row_x != row_y")
    return pairs.groupby(["band_x", "band_y"])[WEIGHT].sum() / pairs[WEIGHT].sum()


def fingerprints(persons: pd.DataFrame) -> pd.Series:
    """A hash of each household that ignores the order of its members."""
    rows = persons[HOME + PERSON]
    return pd.util.hash_pandas_object(rows, index=False).groupby(persons[ID].to_numpy()).sum()


def scores(drawn: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    homes = drawn.drop_duplicates(ID)[HOME]
    of_homes = jaxgen.evaluate(homes, test=test.drop_duplicates(ID), weight=WEIGHT)
    of_persons = jaxgen.evaluate(drawn[HOME + PERSON], test=test, weight=WEIGHT, bins={AGE: 5})
    drawn = drawn.assign(**{WEIGHT: 1.0})
    (gaps, _), (real_gaps, weights) = age_gaps(drawn), age_gaps(test)
    return {
        "SRMSE3, households": of_homes["srmse3"],
        "SRMSE3, persons": of_persons["srmse3"],
        "age gap": wasserstein_distance(gaps, real_gaps, v_weights=weights),
        "age mixing": age_mixing(drawn).sub(age_mixing(test), fill_value=0).abs().sum() / 2,
        "copies": fingerprints(drawn).isin(fingerprints(train)).mean(),
        "children alone": (drawn.groupby(ID)[AGE].max() < ADULT).mean(),
    }


def run(persons: pd.DataFrame, number: int, weighted: bool, model: str) -> dict[str, float]:
    train, test = split(persons, number, weighted)
    began = time.perf_counter()
    fitted = jaxgen.fit(train, household=ID, weight=WEIGHT, model=model, seed=number)
    drawn = fitted.sample(DRAWN.value, seed=number)
    return {"seconds": time.perf_counter() - began} | scores(drawn, train, test)


def main(_: list[str]) -> None:
    persons, kept = complete_households(DATA.value), RESULTS.value and Path(RESULTS.value)
    done = list(map(json.loads, kept.read_text().splitlines())) if kept and kept.exists() else []
    for weighted in (False, True):
        for number in range(SPLITS.value):
            for model in ("clone", "masked"):
                case = {"split": number, "weighted": weighted, "model": model}
                if not any(case.items() <= result.items() for result in done):
                    done.append(case | run(persons, number, weighted, model))
                    if kept:
                        kept.write_text("".join(json.dumps(result) + "\n" for result in done))
    means = pd.DataFrame(done).groupby(["weighted", "model"]).mean()
    print("| weights | model |", " | ".join(FORMATS), "|\n" + "|---" * (len(FORMATS) + 2) + "|")
    for (weighted, model), row in means.iterrows():
        cells = [format(row[name], form) for name, form in FORMATS.items()]
        print(f"| {'yes' if weighted else 'no'} | {model} |", " | ".join(cells), "|")


if __name__ == "__main__":
    app.run(main)
