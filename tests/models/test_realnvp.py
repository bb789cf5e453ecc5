import dataclasses
import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import jaxgen
from jaxgen.fitting.problem import define_problem
from jaxgen.models.building import build

GRID = pd.DataFrame({"x": 0.5, "y": np.linspace(-12, 12, 4001)})


@pytest.fixture(scope="module")
def flow():
    """y = x - 3 or x + 3, plus normal noise of 0.5."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 2048)
    y = x + rng.choice([-3, 3], len(x)) + rng.normal(0, 0.5, len(x))
    config = {"epochs": 60, "widths": 32, "learning_rate": 5e-3, "cosine_decay": True}
    return jaxgen.fit(pd.DataFrame({"x": x, "y": y}), target="y", model="realnvp", config=config)


def test_the_density_integrates_to_one_and_to_the_cdf(flow):
    area = integrate.cumulative_trapezoid(np.exp(flow.log_prob(GRID)), GRID.y, initial=0)
    assert area[-1] == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(flow.cdf(GRID), area, atol=1e-3)


def test_it_fits_two_modes(flow):
    truth = (stats.norm.pdf(GRID.y, -2.5, 0.5) + stats.norm.pdf(GRID.y, 3.5, 0.5)) / 2
    total_variation = integrate.trapezoid(abs(np.exp(flow.log_prob(GRID)) - truth), GRID.y) / 2
    assert total_variation < 0.15  # the best normal is 0.6 away


def test_quantiles_and_draws_follow_the_cdf(flow):
    levels = [0.05, 0.3, 0.8]
    quantiles = flow.quantile(levels, given={"x": 0.5}).iloc[0].to_numpy()
    np.testing.assert_allclose(np.interp(quantiles, GRID.y, flow.cdf(GRID)), levels, atol=1e-3)
    assert stats.kstest(flow.cdf(flow.sample(4000, given={"x": 0.5})), "uniform").pvalue > 0.001


def test_the_masses_of_mixed_targets_sum_to_one_and_match_the_draws(flow):
    """This holds for any weights, so random ones will do."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kind": rng.choice(list("abc"), 200), "count": rng.poisson(2, 200)})
    problem = define_problem(table, target=list(table), model="realnvp", config={"widths": 8})
    data = problem.data(0)
    model = build("realnvp", True, problem.config, problem.schema.spec(flow.padded_rows))
    params, _ = model.stages[0].run(None, {}, data)
    shapes = jax.eval_shape(model.stages[1].init, jax.random.key(0), params, data).weights
    params["flow"] = jax.tree.map(lambda leaf: rng.normal(0, 0.4, leaf.shape).astype("f"), shapes)
    mixed = dataclasses.replace(flow, config=problem.config, schema=problem.schema, params=params)

    cells = pd.DataFrame(itertools.product("abc", range(40)), columns=list(table))
    masses = np.exp(mixed.log_prob(cells))
    assert masses.sum() == pytest.approx(1, abs=1e-4)
    shares = mixed.sample(32_768).value_counts(normalize=True)
    shares = shares.reindex(pd.MultiIndex.from_frame(cells), fill_value=0)
    np.testing.assert_allclose(shares, masses, atol=0.01)
