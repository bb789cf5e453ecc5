"""Given the exact denoiser of a known distribution, the samplers must give that distribution."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxgen.models import ddpm
from jaxgen.models.building import model_config

MODE, SPREAD = 0.8, 0.2


def exact(noisy, sigma):
    """E[y | noisy] for an equal mixture of normals at -MODE and MODE."""
    variance = SPREAD**2 + sigma**2
    centre = MODE * jnp.tanh(MODE * noisy / variance)
    return centre + SPREAD**2 / variance * (noisy - centre)


def draw(process, denoise):
    generate = jax.jit(lambda key: process.generate(denoise, key, (32, 256, 1)))
    return np.ravel(generate(jax.random.key(0)))


def distance(draws):
    def cdf(y):
        return (stats.norm.cdf(y, -MODE, SPREAD) + stats.norm.cdf(y, MODE, SPREAD)) / 2

    return stats.kstest(draws, cdf).statistic


def test_the_markov_chain_gives_the_distribution_and_tabulating_keeps_its_draws():
    process = ddpm.markov_chain(model_config("ddpm", True, None))
    direct, interpolated = draw(process, exact), draw(process, ddpm.tabulated(exact, 32))
    assert distance(direct) < 0.025
    assert distance(interpolated) < 0.025
    assert np.median(abs(interpolated - direct)) < SPREAD / 20


def test_the_probability_flow_gives_the_distribution():
    assert distance(draw(ddpm.probability_flow(model_config("tabsyn", False, None)), exact)) < 0.025


def test_the_schedule_runs_from_pure_noise_to_nearly_none():
    process = ddpm.markov_chain(model_config("ddpm", True, None))
    sigmas = np.asarray(process.noise_level((np.arange(100) + 0.5) / 100))
    assert (np.diff(sigmas) < 0).all()
    assert 1 / (1 + sigmas[0] ** 2) < 1e-5
    assert sigmas[-1] == pytest.approx(0.025, abs=0.005)
