"""clone, empirical and nnkde: the models that draw from their training rows."""

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.stats

import jaxgen
from jaxgen.models import resampling


def test_clone_gives_back_exact_rows_by_weight():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "income": np.r_[rng.lognormal(10, 1, 599), np.nan],
            "region": rng.choice(["north", "south", None], 600),
            "weight": np.repeat([1.0, 4.0, 0.0], 200),
        }
    )
    table.loc[0, "income"] = np.nan
    rows = jaxgen.fit(table, weight="weight", model="clone").sample(4000)
    found = rows.merge(table[:400], on=["income", "region"])
    assert len(found) == 4000
    assert np.mean(found.weight == 4) == pytest.approx(0.8, abs=0.02)


def test_rows_are_picked_evenly_whatever_the_total():
    # With this total, 32 random bits modulo it would favour the first rows by a quarter.
    running = np.arange(1, 10, dtype=np.int32) * 110_000_000
    picked = resampling.pick_rows(jax.random.key(0), running, 90_000)
    assert scipy.stats.chisquare(np.bincount(picked)).pvalue > 1e-3


def test_empirical_quantiles_and_cdf_are_numpys():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.normal(size=400), "weight": rng.integers(1, 5, 400)})
    model = jaxgen.fit(table, target="y", weight="weight", model="empirical")
    levels = [0.001, 0.1, 0.5, 0.9, 0.999]
    expected = np.quantile(table.y, levels, weights=table.weight, method="inverted_cdf")
    np.testing.assert_array_equal(model.quantile(levels).to_numpy()[0], expected)
    bounds = np.array([-9, table.y[0], 0.3, 9])
    shares = [np.average(table.y <= bound, weights=table.weight) for bound in bounds]
    np.testing.assert_allclose(model.cdf(pd.DataFrame({"y": bounds})), shares, atol=1e-6)


def test_nnkde_density_is_that_of_a_brute_force_loop():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "y"])
    config = {"neighbours": [7], "bandwidths": [0.3]}
    model = jaxgen.fit(table, target="y", model="nnkde", config=config)
    queries = pd.DataFrame(rng.normal(size=(4, 3)), columns=table.columns)
    spread = table.std(ddof=0)
    for row, found in zip(queries.to_numpy(), model.log_prob(queries), strict=True):
        nearest = (((table - row) / spread)[["a", "b"]] ** 2).sum(axis=1).nsmallest(7).index
        density = scipy.stats.norm.pdf(row[2], table.y[nearest], 0.3 * spread.y).mean()
        assert found == pytest.approx(np.log(density), abs=0.02)


def test_nnkde_takes_few_neighbours_only_where_conditions_matter():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "y"])
    steep = table.assign(y=np.sin(3 * table.a) + 0.05 * table.y)
    few, many = (
        jaxgen.fit(t, target="y", model="nnkde").params["neighbours"] for t in (steep, table)
    )
    assert few <= 8 and many >= 32


def test_nnkde_uses_every_row_that_ties():
    table = pd.DataFrame({"kind": ["a", "b"] * 100, "y": np.arange(200.0) + [0, 1000] * 100})
    config = {"neighbours": [2], "bandwidths": [1e-5]}
    rows = jaxgen.fit(table, target="y", model="nnkde", config=config).sample(
        2000, given={"kind": "a"}
    )
    assert set(rows.y.round()) == set(table.y[::2])
