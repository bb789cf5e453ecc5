import numpy as np
import pytest
from scipy import optimize, special

from jaxgen.population.totals import balancing, multipliers, rounding
from jaxgen.population.totals.balancing import Signatures, Zones
from jaxgen.population.totals.multipliers import Level

RNG = np.random.default_rng(0)
INCIDENCE = RNG.integers(0, 3, (300, 4)).astype(np.float32)
LOG_PRIOR = RNG.normal(size=300).astype(np.float32)
SIGNATURES = Signatures(INCIDENCE, LOG_PRIOR, np.array([0, 300]))
HOUSEHOLDS = np.array([500, 900, 300, 700])
AREAS = [np.zeros(4, int), np.array([0, 0, 1, 1]), np.arange(4)]
COLUMNS = [slice(0, 1), slice(1, 2), slice(2, 4)]


def sums(at):
    return HOUSEHOLDS[:, None] * (special.softmax(LOG_PRIOR + at @ INCIDENCE.T, axis=1) @ INCIDENCE)


@pytest.fixture(scope="module")
def nested():
    """Totals at three levels that known multipliers meet."""
    known = np.hstack(
        [RNG.normal(size=(4, 4))[a][:, c] for a, c in zip(AREAS, COLUMNS, strict=True)]
    )
    levels = [
        Level(area, multipliers.sum_by(area, sums(known)[:, columns]))
        for area, columns in zip(AREAS, COLUMNS, strict=True)
    ]
    return Zones(HOUSEHOLDS, np.zeros(4, int), levels, np.ones(4)), known


def test_balancing_recovers_known_multipliers(nested):
    zones, known = nested
    np.testing.assert_allclose(balancing.balance_zones(SIGNATURES, zones), known, atol=0.002)


def test_whole_households_are_within_one_of_every_total(nested):
    zones, known = nested
    placed = rounding.whole_households(SIGNATURES, zones, known, np.random.default_rng(1))
    found = multipliers.sum_by(np.repeat(np.arange(4), HOUSEHOLDS), INCIDENCE[placed])
    for level, columns in zip(zones.levels, COLUMNS, strict=True):
        assert np.abs(multipliers.sum_by(level.area, found[:, columns]) - level.target).max() < 1


@pytest.mark.parametrize("seed", range(5))
def test_systematic_draws_are_within_one_of_their_expectation(seed):
    rng = np.random.default_rng(seed)
    weights = rng.exponential(size=50) * (rng.random(50) < 0.8)
    counts = np.bincount(rounding.systematic(weights, 400, rng), minlength=50)
    assert np.abs(counts - 400 * weights / weights.sum()).max() < 1


def test_bounded_weights_equal_a_general_solver_s():
    incidence = np.c_[INCIDENCE[:30, :2], np.ones(30)].astype(float)
    prior = np.linspace(50, 150, 30)
    target = prior * np.clip(np.exp(incidence @ [0.2, -0.1, -0.1]), 0.8, 1.2) @ incidence
    areas = Zones(
        target[2:], np.zeros(30, int), [Level(np.zeros(1, int), target[None])], np.ones(2)
    )
    found = balancing.balance_weights(incidence, prior, 0.8 * prior, 1.2 * prior, areas)
    exact = optimize.minimize(
        lambda w: special.rel_entr(w, prior).sum(),
        prior,
        bounds=optimize.Bounds(0.8 * prior, 1.2 * prior),
        constraints=optimize.LinearConstraint(incidence.T, target, target),
        tol=1e-10,
    )
    assert np.isclose(found, 1.2 * prior).any()
    np.testing.assert_allclose(found, exact.x, rtol=1e-3)
