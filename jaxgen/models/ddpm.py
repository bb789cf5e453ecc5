"""Diffusion models: one denoiser D(y + sigma e, sigma, x), trained and run in one of two ways.

Training minimises w(sigma) |D - y|^2 over noise levels sigma and normal noise e.

ddpm (Ho, Jain and Abbeel, 2020): sigma^2 = (1 - a) / a at one of T steps of a cosine schedule for
    a, and w = 1 / sigma^2, which makes the loss the squared error of the predicted noise. Draws
    come from the reverse Markov chain.
edm (Karras, Aittala, Aila and Laine, 2022), the score-based model of TabSyn: ln sigma is normal,
    and w evens out the loss over levels. Draws follow the probability flow by Heun's method.

A categorical target is diffused as its one-hot slots, and decoded to the largest.
"""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.layout import Array, Batch, Data, Params, Rows, Spec
from jaxgen.models import deep
from jaxgen.models.protocol import Model
from jaxgen.nets.coding import Coding
from jaxgen.nets.denoiser import Denoiser

Denoise = Callable[[Array, Array], Array]  # (noisy, sigma) -> the estimate of y

_ACTIVATIONS = {"relu": nn.relu, "silu": nn.silu}
_WIDEST_FOR_SIZE = 512  # layers grow to twice the size of y, up to this
_SIGMA_MAX, _SIGMA_MIN, _RHO = 80.0, 0.002, 7
_BLOCK = 4096  # draws whose activations stay in the cache from one step to the next


class Process(NamedTuple):
    draw_sigma: Callable[[Array, int], Array]  # (key, rows) -> [rows, 1]
    weight: Callable[[Array], Array]
    generate: Callable[[Denoise, Array, tuple[int, ...]], Array]  # (denoise, key, shape) -> y


def markov_chain(config: ConfigDict) -> Process:
    times = np.linspace(0, 1, config.diffusion_steps + 1)
    signal = np.cos((times + 0.008) / 1.008 * np.pi / 2) ** 2
    betas = np.minimum(1 - signal[1:] / signal[:-1], 0.999)
    kept = np.cumprod(np.r_[1.0, 1 - betas])
    sigmas = np.sqrt(1 / kept - 1)
    # Each step adds noise of variance beta, here in units of the signal; the last adds none.
    spreads = np.sqrt(betas / kept[:-1]) * (sigmas[:-1] > 0)
    steps = np.c_[sigmas[1:], (sigmas[:-1] / sigmas[1:]) ** 2, spreads][::-1].astype(np.float32)

    def generate(denoise: Denoise, key: Array, shape: tuple[int, ...]) -> Array:
        def step(noisy: Array, inputs: tuple[Array, Array]) -> tuple[Array, None]:
            (sigma, share, spread), key = inputs
            clean = denoise(noisy, sigma)
            return clean + share * (noisy - clean) + spread * jax.random.normal(key, shape), None

        keys = jax.random.split(key, len(steps) + 1)
        start = steps[0, 0] * jax.random.normal(keys[0], shape)
        return jax.lax.scan(step, start, (steps, keys[1:]))[0]

    return Process(
        lambda key, rows: jax.random.choice(key, steps[:, 0], (rows, 1)),
        lambda sigma: 1 / sigma**2,
        generate,
    )


def probability_flow(config: ConfigDict) -> Process:
    roots = np.linspace(_SIGMA_MAX ** (1 / _RHO), _SIGMA_MIN ** (1 / _RHO), config.diffusion_steps)
    sigmas = (roots**_RHO).astype(np.float32)

    def generate(denoise: Denoise, key: Array, shape: tuple[int, ...]) -> Array:
        def heun(noisy: Array, levels: tuple[Array, Array]) -> tuple[Array, None]:
            now, then = levels
            slope = (noisy - denoise(noisy, now)) / now
            guess = noisy + (then - now) * slope
            slope += (guess - denoise(guess, then)) / then
            return noisy + (then - now) * slope / 2, None

        start = sigmas[0] * jax.random.normal(key, shape)
        return denoise(jax.lax.scan(heun, start, (sigmas[:-1], sigmas[1:]))[0], sigmas[-1])

    return Process(
        lambda key, rows: jnp.exp(1.2 * jax.random.normal(key, (rows, 1)) - 1.2),
        lambda sigma: 1 / sigma**2 + 1 / config.sigma_data**2,
        generate,
    )


def build(config: ConfigDict, spec: Spec) -> Model:
    given, coding = Coding(spec.conditions), Coding(spec.targets)
    process = settings.choice(config, "process", {"ddpm": markov_chain, "edm": probability_flow})
    draw_sigma, weight, generate = process(config)
    size = max(coding.width, 1)
    net = Denoiser(
        size,
        [max(width, min(2 * size, _WIDEST_FOR_SIZE)) for width in config.widths],
        config.condition_widths,
        config.frequencies,
        settings.choice(config, "activation", _ACTIVATIONS),
        config.sigma_data,
    )

    def init(key: Array, params: Params, data: Data) -> Params:
        return net.init(key, *(jnp.ones((1, width)) for width in (given.width, size, 1)))["params"]

    def noise(key: Array, rows: int) -> tuple[Array, Array]:
        sigma_key, normal_key = jax.random.split(key)
        return draw_sigma(sigma_key, rows), jax.random.normal(normal_key, (rows, size))

    def loss(weights: Params, params: Params, batch: Batch, draws: tuple[Array, Array]) -> Array:
        (sigma, normal), x = draws, given.encode(batch.conditions)
        y = coding.encode(batch.targets) if coding.width else 0.0
        estimate = net.apply({"params": weights}, x, y + sigma * normal, sigma)
        return jnp.mean(weight(sigma) * (estimate - y) ** 2, axis=1)

    def sample(params: Params, key: Array, conditions: Rows, draws: int) -> Rows:
        bound = net.bind({"params": params["diffusion"]})
        context, rows = bound.context(given.encode(conditions)[:, None]), len(conditions.codes)

        def denoise(noisy: Array, sigma: Array) -> Array:
            weights = {"params": params["diffusion"]}
            return net.apply(weights, context, noisy, jnp.reshape(sigma, 1), method=net.denoise)

        vectors = generate(denoise, key, (rows, draws, size)).reshape(-1, size)
        drawn = coding.decode(*coding.split(vectors))
        return jax.tree.map(lambda leaf: leaf.reshape(rows, draws, -1), drawn)

    widest = given.width + size
    stage = deep.descent(
        "diffusion", config, spec, init=init, loss=loss, noise=noise, width=size, activations=widest
    )
    return Model((stage,), sample, block=min(_BLOCK, deep.rows_at_once(widest)))
