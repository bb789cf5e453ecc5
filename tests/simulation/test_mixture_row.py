"""The NumPy path of streams must give what the jitted model gives."""

import dataclasses

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from jaxgen.models.mixture.roots import LogisticSum
from jaxgen.models.mixture.row import MixtureRow
from jaxgen.streams.conditions import RowReader, as_rows

LEVELS = (np.arange(256) + 0.5) / 256


def shaken(model, count, **support):
    """The model with noise on its network weights and `count` grids, so that all of them show."""
    rng = np.random.default_rng(0)
    networks = jax.tree.map(
        lambda leaf: np.float32(leaf + rng.normal(0, 0.03, leaf.shape)), model.params["networks"]
    )
    support = {**model.params["support"], **{k: np.float32([v]) for k, v in support.items()}}
    grids = dict(model.params["grids"]["grids"])
    grids["table"] = rng.normal(0, 0.1, grids["table"].shape).astype(np.float32)
    changed = {"networks": networks, "support": support}
    changed["grids"] = {"grids": grids, "count": np.int32([count])}
    return dataclasses.replace(model, params=model.params | changed)


@pytest.mark.parametrize(
    "support", [{}, {"lower": -np.inf}, {"upper": 3.0}, {"masses": [0.0, 2.5]}], ids=str
)
@pytest.mark.parametrize("count", [0, 12])
def test_quantiles_equal_the_jitted_ones(service, jobs, count, support):
    model, reader = shaken(service, count, **support), RowReader(service.schema, {})
    ours = MixtureRow(model.config, model.schema.spec(model.padded_rows), model.params)
    rows = jobs(12, 3).to_dict("records")
    rows += [
        {**rows[0], "load": load, "day": "2031-01-01"}
        for load in (None, -50, -0.002, 1.002, 1.2, 50)
    ]
    for row in (reader.encode(*reader.key(own)) for own in rows):
        codes, values = ours.quantiles(row, LEVELS)
        theirs = model.model.quantile(model.params, as_rows(row), np.float32(LEVELS))
        np.testing.assert_array_equal(codes, theirs.codes[0, :, 0])
        ordinary = codes == 0
        expected = np.asarray(theirs.values)[0, ordinary, 0]
        np.testing.assert_allclose(values[ordinary], expected, rtol=1e-3, atol=1e-3)
        assert ours.pair(row, *LEVELS[200:202]) == (list(codes[200:202]), list(values[200:202]))


@given(st.integers(0, 2**32), st.sampled_from([-np.inf, -3.0]), st.sampled_from([np.inf, 8.0]))
def test_roots_are_found_among_narrow_and_distant_modes(seed, lower, upper):
    rng = np.random.default_rng(seed)
    weights, scales = rng.dirichlet(np.full(6, 0.3)), 10 ** rng.uniform(-4, 1, 6)
    centres = np.clip(rng.normal(0, 20, 6), lower, upper)
    mixture = LogisticSum(weights, centres, scales, lower, upper)
    levels = special.ndtr(np.linspace(-5.2, 5.2, 41))
    start, end = (special.expit((end - centres) / scales) for end in (lower, upper))
    for found in (mixture.solve_all(levels), np.array([mixture.solve(u)[0] for u in levels])):
        reached = (special.expit((found[:, None] - centres) / scales) - start) / (end - start)
        np.testing.assert_allclose(reached @ weights, levels, atol=1e-8)
