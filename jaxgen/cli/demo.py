"""usage: jaxgen demo

Run both jobs on small bundled extracts of real data, and print their scores beside a baseline's.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from absl import flags

import jaxgen
from jaxgen.cli import options

SURVEY_ROWS = 3000
GENERATED_ROWS = 50_000
HELD_OUT_FLIGHTS = 1000


def define(values: flags.FlagValues) -> None:
    options.define_seed(values)


def run(arguments: Sequence[str], values: flags.FlagValues) -> None:
    options.positional(arguments)
    _population(values.seed)
    _input_model(values.seed)
    print(
        "On your own table:\n"
        "  jaxgen fit survey.csv --weight w --out people.model\n"
        "  jaxgen fit log.csv --target minutes --out minutes.model\n"
        "  jaxgen sample people.model --n 100000 --out people.csv"
    )


def _population(seed: int) -> None:
    survey = jaxgen.example("cps")
    train, test = survey[:SURVEY_ROWS], survey[SURVEY_ROWS:]
    print(
        f"1. A population from {len(train):,} persons of the US Current Population Survey\n",
        flush=True,
    )
    generated = {
        name: jaxgen.fit(train, weight="weight", model=name, seed=seed).sample(
            GENERATED_ROWS, seed=seed
        )
        for name in ("masked", "clone")
    }
    shown = ["age", "sex", "education", "marital_status", "weeks_worked"]
    print(generated["masked"][shown].head().to_string(index=False))
    bins = {"age": 5, "weeks_worked": 5}
    scores = {
        name: jaxgen.evaluate(rows, test=test, train=train, bins=bins, weight="weight")
        for name, rows in generated.items()
    }
    print(
        f"\n{GENERATED_ROWS:,} generated persons against {len(test):,} held out; lower is better:"
    )
    _print_scores(
        {"masked": scores["masked"], "copying the survey": scores["clone"]},
        {
            "srmse3": ("error of three-way tables (SRMSE3)", ".3f"),
            "ssciot": ("rows with an impossible pair (SSCIOT)", ".1%"),
            "copies": ("rows that are also in the survey", ".1%"),
        },
    )


def _input_model(seed: int) -> None:
    flights = jaxgen.example("flights").drop(columns=["dep_delay", "arr_delay"]).dropna()
    train, test = flights[HELD_OUT_FLIGHTS:], flights[:HELD_OUT_FLIGHTS]
    print(
        f"2. An input model of air time from {len(train):,} flights out of New York\n", flush=True
    )
    models = {
        name: jaxgen.fit(train, target="air_time", model=name, seed=seed)
        for name in ("mixture", "quantile_regression")
    }
    first = test.head()
    quantiles = models["mixture"].quantile([0.05, 0.5, 0.95], given=first)
    shown = first[["month", "origin", "dest", "air_time"]].join(quantiles.add_prefix("q"))
    print(shown.to_string(index=False))
    print(f"\nOn {len(test):,} held-out flights:")
    _print_scores(
        {name.replace("_", " "): model.score(test) for name, model in models.items()},
        {
            "quantile_loss": ("quantile loss, minutes (lower is better)", ".2f"),
            "coverage90": ("flights inside the 90% interval", ".1%"),
        },
    )


def _print_scores(scores: Mapping[str, Any], lines: Mapping[str, tuple[str, str]]) -> None:
    print(f"{'':<42}" + "".join(f"{name:>21}" for name in scores))
    for key, (label, form) in lines.items():
        print(f"{label:<42}" + "".join(f"{own[key]:>21{form}}" for own in scores.values()))
    print(flush=True)
