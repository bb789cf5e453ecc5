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
from jaxgen.nets.anchors import AnchoredDenoiser, Anchoring
from jaxgen.nets.coding import Coding, to_normal
from jaxgen.nets.denoiser import Denoiser
from jaxgen.nets.heads import open_uniform
from jaxgen.training.batches import take

Denoise = Callable[[Array, Array], Array]  # (noisy, sigma) -> the estimate of y

_ACTIVATIONS = {"relu": nn.relu, "silu": nn.silu}
_WIDEST_FOR_SIZE = 512  # layers grow to twice the size of y, up to this
_SIGMA_MAX, _SIGMA_MIN, _RHO = 80.0, 0.002, 7
_DRAWS_PER_NODE, _FEWEST_NODES = 8, 32
_BLOCK = 4096  # draws whose activations stay in the cache from one step to the next


class Process(NamedTuple):
    noise_level: Callable[[Array], Array]  # from a uniform draw to the sigma to train on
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
        lambda uniform: jnp.asarray(steps[:, 0])[(uniform * len(steps)).astype(int)],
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
        lambda uniform: jnp.exp(1.2 * to_normal(uniform) - 1.2),
        lambda sigma: 1 / sigma**2 + 1 / config.sigma_data**2,
        generate,
    )


def tabulated(denoise: Denoise, nodes: int) -> Denoise:
    """A cheaper denoiser for many draws [rows, draws, 1] of one number.

    For each row the network is a curve, which is run at a few nodes and interpolated between them.
    """

    def interpolate(noisy: Array, sigma: Array) -> Array:
        least = noisy.min(axis=1, keepdims=True)
        spacing = (noisy.max(axis=1, keepdims=True) - least) / (nodes - 1) + 1e-20
        curve = denoise(least + spacing * np.arange(nodes)[:, None], sigma)
        place = (noisy - least) / spacing
        below = jnp.minimum(place.astype(int), nodes - 2)
        left, right = (jnp.take_along_axis(curve, below + up, 1, mode="clip") for up in (0, 1))
        return left + (place - below) * (right - left)

    return interpolate


def build(config: ConfigDict, spec: Spec, anchoring: Anchoring | None = None) -> Model:
    """With `anchoring`, an earlier stage must leave the fitted anchors in the params."""
    deep.require(config, "widths", "frequencies", "sigma_data")
    given, coding = Coding(spec.conditions), Coding(spec.targets)
    process = settings.choice(config, "process", {"ddpm": markov_chain, "edm": probability_flow})
    noise_level, weight, generate = process(config)
    size = coding.width
    shape = (
        size,
        [max(width, min(2 * size, _WIDEST_FOR_SIZE)) for width in config.widths],
        config.condition_widths,
        config.frequencies,
        settings.choice(config, "activation", _ACTIVATIONS),
        config.sigma_data,
    )
    net = AnchoredDenoiser(*shape, anchoring) if anchoring else Denoiser(*shape)

    def known(params: Params, conditions: Rows) -> Array:
        return params["anchors"] if anchoring else given.encode(conditions)

    def init(key: Array, params: Params, data: Data) -> Params:
        x = known(params, take(data.train.conditions, slice(1)))
        examples = x, jnp.ones((1, size)), jnp.ones((1, 1))
        weights = deep.initial_weights(key, lambda key: net.init(key, *examples)["params"])
        if anchoring:  # starts from the anchors alone
            weights["layers"][f"Dense_{len(net.widths)}"]["kernel"] *= 0
        return weights

    def noise(key: Array, rows: int) -> tuple[Array, Array]:
        uniforms = open_uniform(key, (rows, 1 + size))
        return noise_level(uniforms[:, :1]), to_normal(uniforms[:, 1:])

    def loss(weights: Params, params: Params, batch: Batch, draws: tuple[Array, Array]) -> Array:
        (sigma, normal), x = draws, known(params, batch.conditions)
        y = coding.encode(batch.targets)
        estimate = net.apply({"params": weights}, x, y + sigma * normal, sigma)
        return jnp.mean(weight(sigma) * (estimate - y) ** 2, axis=1)

    def sample(params: Params, key: Array, conditions: Rows, draws: int) -> Rows:
        weights, rows = {"params": params["diffusion"]}, len(conditions.codes)
        x = known(params, take(conditions, (slice(None), None)))
        context = net.apply(weights, x, method=net.context)

        def denoise(noisy: Array, sigma: Array) -> Array:
            return net.apply(weights, context, noisy, jnp.reshape(sigma, 1), method=net.denoise)

        nodes = draws // _DRAWS_PER_NODE
        tabulate = config.tabulate and size == 1 and nodes >= _FEWEST_NODES
        vectors = generate(
            tabulated(denoise, nodes) if tabulate else denoise, key, (rows, draws, size)
        )
        drawn = coding.decode(*coding.split(vectors.reshape(-1, size)))
        return jax.tree.map(lambda leaf: leaf.reshape(rows, draws, -1), drawn)

    widest = given.width + size + (anchoring.coding.width if anchoring else 0)
    stage = deep.descent(
        "diffusion", config, spec, init=init, loss=loss, noise=noise, width=size, activations=widest
    )
    return Model((stage,), sample, block=min(_BLOCK, deep.rows_at_once(widest)))
