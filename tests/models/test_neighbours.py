"""The mixture's view of a row's neighbours, and the rotated axes along which it finds them."""

import jax
import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.models.building import quick_overrides
from jaxgen.models.mixture import grids, neighbours
from jaxgen.models.mixture.row import MixtureRow
from jaxgen.streams.conditions import RowReader, as_rows


def test_a_rows_sums_are_those_of_the_other_rows_in_its_cell():
    rng = np.random.default_rng(0)
    points, values = rng.random((1, 64), np.float32), np.float32(rng.permutation(64))
    grid = {"steps": [[8.0]], "offsets": [[0.0]], "multipliers": [[1 << 28]], "table": [[0.0] * 16]}
    fitted = {"grids": {name: np.array(own) for name, own in grid.items()}, "count": 1}
    found, sums = jax.jit(neighbours.fit)(fitted, points, values, values, np.ones(64, np.float32))
    waves = np.cos(np.pi * np.outer(values + 0.5, np.arange(neighbours.WAVES)) / 64)
    together = np.floor(8 * points) == np.floor(8 * points.T)
    tabled = jax.jit(grids.summed)(fitted["grids"], found["table"], 1, points)
    for ours, counted in ((sums, together & ~np.eye(64, dtype=bool)), (tabled, together)):
        expected = 290 * counted @ waves / (counted.sum(1, keepdims=True) + 0.8) ** 1.5
        np.testing.assert_allclose(ours, expected, atol=0.51)


def test_rotated_numbers_are_uncorrelated():
    values = np.random.default_rng(0).normal(size=(20_000, 2)) @ [[1.0, 0.9], [0.0, 0.3]]
    rotated = values @ grids.rotation(values, np.ones(len(values)))
    np.testing.assert_allclose(np.cov(rotated.T), np.eye(2) / 16, atol=0.003)


def patches(rows, seed):
    """Small patches along a diagonal, in which the mean is 0 and the spread is wide or narrow."""
    rng, centres = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(150, 3))
    patch = rng.integers(150, size=rows)
    a, b, c = (centres[patch] + rng.normal(0, 0.003, (rows, 3))).T
    split = patch % 3 == 2
    y = np.where(split, rng.choice([-1, 1], rows), patch % 3 * 2 - 1) + rng.normal(0, 0.1, rows)
    return pd.DataFrame({"a": a, "b": a + b / 9, "c": c, "y": y}), split


@pytest.fixture(scope="module")
def model():
    return jaxgen.fit(patches(3000, 0)[0], target="y", config=quick_overrides("mixture", True))


def test_forecasts_are_narrow_where_neighbours_agree_and_wide_where_they_do_not(model):
    rows, split = patches(256, 1)
    low, high = model.quantile([0.2, 0.8], given=rows).to_numpy().T
    assert np.median((high - low)[~split]) < 0.4
    assert np.median((high - low)[split]) > 1.4


def test_a_stream_sees_the_same_neighbours(model):
    ours = MixtureRow(model.config, model.schema.spec(model.padded_rows), model.params)
    reader, levels = RowReader(model.schema, {}), np.linspace(0.03, 0.97, 8, dtype=np.float32)
    for own in [*patches(12, 2)[0].drop(columns="y").to_dict("records"), {"a": 9, "b": -9, "c": 0}]:
        row = reader.encode(*reader.key(own))
        theirs = model.model.quantile(model.params, as_rows(row), levels).values[0, :, 0]
        np.testing.assert_allclose(ours.quantiles(row, levels)[1], theirs, atol=5e-3)
