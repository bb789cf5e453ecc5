import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.models.building import quick_overrides


@pytest.fixture(scope="session")
def people():
    """Draws rows in which only adults work and earn, and income follows age."""

    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        age = rng.integers(0, 80, rows)
        job = np.where(age < 20, "school", rng.choice(["shop", "farm", "office"], rows))
        income = np.where(age < 20, 0, rng.gamma(4, 100 * age + 1)).round()
        region = rng.choice(list("abcd"), rows, p=[0.4, 0.3, 0.2, 0.1])
        return pd.DataFrame({"age": age, "job": job, "income": income, "region": region})

    return draw


@pytest.fixture(scope="session")
def services():
    """Draws rows with minutes ~ Normal(20 + 10 load + shift, spread)."""

    def draw(rows, seed, shift=0.0, spread=2.0):
        rng = np.random.default_rng(seed)
        load, noise = rng.uniform(-1, 1, (2, rows)).round(3)
        minutes = (20 + 10 * load + shift + rng.normal(0, spread, rows)).round(2)
        return pd.DataFrame({"noise": noise, "load": load, "minutes": minutes})

    return draw


@pytest.fixture(scope="session")
def regression(services):
    name = "quantile_regression"
    config = quick_overrides(name, True)
    return jaxgen.fit(services(1000, 0), target="minutes", model=name, config=config)
