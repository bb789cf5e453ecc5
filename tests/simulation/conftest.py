import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.models.building import quick_overrides


def _jobs(rows, seed):
    """A fifth of the jobs take no time; the rest take a lognormal time that follows the load."""
    rng = np.random.default_rng(seed)
    load, kind = rng.uniform(0, 1, rows).round(3), rng.choice(["fast", "slow"], rows)
    minutes = rng.lognormal(1 + load + 0.5 * (kind == "slow"), 0.3) * (rng.random(rows) > 0.2)
    day = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 400, rows), "D")
    return pd.DataFrame({"load": load, "kind": kind, "day": day, "minutes": minutes})


@pytest.fixture(scope="session")
def jobs():
    return _jobs


@pytest.fixture(scope="session")
def service():
    table = _jobs(2048, 0)
    table.loc[:20, "load"] = np.nan
    return jaxgen.fit(table, target="minutes", config=quick_overrides("mixture", True))


@pytest.fixture(scope="session")
def classic():
    """Fits `parametric`, which takes no time, to the columns named."""

    def fit(**columns):
        return jaxgen.fit(pd.DataFrame(columns), target=list(columns), model="parametric")

    return fit


@pytest.fixture
def job():
    return {"load": 0.5, "kind": "slow", "day": "2023-05-04"}
