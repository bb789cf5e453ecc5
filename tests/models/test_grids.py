"""The mixture's boosted grids, on functions that are known."""

import functools

import jax
import numpy as np
import pytest

from jaxgen.models.mixture import grids

ROWS, NOISE = 2000, 0.3
PLAN = grids.layout(np.array([0, 0, 0, 5]), rounds=64, rows=ROWS, targets=1)
fit, predict = jax.jit(functools.partial(grids.fit, PLAN)), jax.jit(grids.predict)


def observe(seed):
    """A checkerboard of two numbers that a category turns over; the third number is idle."""
    rng = np.random.default_rng(seed)
    points = np.vstack([rng.random((3, ROWS)), rng.integers(0, 5, ROWS)]).astype(np.float32)
    truth = (-1.0) ** ((points[0] > 0.4) * 1 + (points[1] > 0.5) + (points[3] == 2))
    return points, truth, rng.normal(0, NOISE, ROWS)


def boosted(points, values, weights=1.0):
    weights = np.broadcast_to(np.float32(weights), ROWS)
    return fit(jax.random.key(0), points, np.float32(values), weights, ROWS)


def test_an_interaction_is_found_and_rows_left_out_tell_its_error():
    points, truth, noise = observe(0)
    fitted, left_out = boosted(points, truth + noise)
    new_points, new_truth, new_noise = observe(1)
    new_error = np.abs(predict(fitted, new_points) - new_truth - new_noise).mean()
    assert new_error < 1.5 * np.abs(new_noise).mean()
    assert np.abs(left_out - truth - noise).mean() == pytest.approx(new_error, rel=0.1)


def test_noise_seldom_gets_any_grid():
    fits = [boosted(points, noise) for points, _, noise in map(observe, range(20))]
    empty = [not (np.any(own["grids"]["table"]) or np.any(left_out)) for own, left_out in fits]
    assert sum(empty) >= 17


def test_rows_without_weight_change_nothing():
    points, truth, noise = observe(0)
    weights = np.arange(ROWS) % 3 > 0
    clean, _ = boosted(points, truth + noise, weights)
    spoiled, _ = boosted(points, np.where(weights, truth + noise, 50), weights)
    np.testing.assert_array_equal(predict(clean, points), predict(spoiled, points))


def test_points_share_a_place_if_they_share_a_cell_and_seldom_otherwise():
    points = observe(0)[0]
    grid = jax.tree.map(lambda leaf: np.asarray(leaf[0]), boosted(*observe(0)[:2])[0]["grids"])
    cells = np.floor(points.T * grid["steps"] + grid["offsets"])
    places = np.asarray(grids.hash_cells(points, grid, PLAN.cells))
    distinct = len(np.unique(cells, axis=0))
    assert len(np.unique(np.c_[cells, places], axis=0)) == distinct
    assert len(set(places)) > 0.8 * distinct
