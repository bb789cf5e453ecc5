"""Adds a saved model, and rows drawn from it, for each kind that has none yet.

    python tests/saved_models/make.py

Those that exist are never made again: they stand for the models that users have saved. A change
to what is saved adds a maker under a new name.
"""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

import jaxgen
from jaxgen.configs import households
from jaxgen.fitted.migrations import FORMAT
from jaxgen.models.building import quick_overrides
from jaxgen.models.table import ENTRIES

ROWS = 256


def table():
    rng = np.random.default_rng(0)
    home, age = np.sort(rng.integers(0, 100, ROWS)), rng.integers(0, 20, ROWS) * 4
    return pd.DataFrame(
        {
            "home": home,
            "area": np.array(["town", "country"])[home % 2],
            "day": pd.date_range("2024-01-01", periods=ROWS, freq="6h"),
            "age": age,
            "minutes": ((age > 16) * rng.gamma(4, 5, ROWS)).round(1),
        }
    )


def fit(name, target=None, columns=("area", "age", "minutes"), **options):
    config = quick_overrides(name, bool(target))
    return jaxgen.fit(table(), model=name, target=target, columns=columns, config=config, **options)


MAKERS = {
    **{f"input-{n}": functools.partial(fit, n, "minutes") for n, e in ENTRIES.items() if e.inputs},
    **{f"population-{n}": functools.partial(fit, n) for n, e in ENTRIES.items() if e.population},
    "input-mixture-grids": lambda: jaxgen.fit(
        table().eval("wait = minutes / 20 + 9 * ((age % 32 < 16) == (area == 'town'))"),
        target="wait",
        columns=["area", "age"],
        config=quick_overrides("mixture", True),
    ),
    "population-tabsyn-anchors": functools.partial(fit, "tabsyn"),
    "population-masked-pool": functools.partial(fit, "masked"),
    "input-mixture-neighbours": lambda: jaxgen.fit(
        table()
        .eval("x = sin(minutes + home)")
        .eval("y = x + cos(home + age) / 9")
        .eval("wait = minutes / 20 + 9 * ((x > 0) == (y > x))"),
        target="wait",
        columns=["x", "y"],
        config=quick_overrides("mixture", True),
    ),
    "ruled": lambda: fit("masked", rules="age <= 16 implies minutes == 0"),
    "households": lambda: jaxgen.fit(
        table(), household="home", ignore="day", config=households.QUICK
    ),
    "households-clone": lambda: jaxgen.fit(table(), household="home", model="clone"),
    "sequence": lambda: fit("mixture", "minutes", columns=[], lags=1),
    "arrivals": lambda: jaxgen.fit_arrivals(table()[["day", "age"]], count="age"),
}


def draw(model):
    given = {"area": "town", "age": 40, "x": 0.5, "y": 0.55}
    return model.sample(50, given=given if model.kind == "input" else None)


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT}")
    for name, make in MAKERS.items():
        if not any(folder.parent.glob(f"format-*/{name}")):
            model = make()
            model.save(folder / name)
            draw(model).to_json(folder / f"{name}.json", orient="table", index=False)
