"""What the deep generative models share: how their settings become a training protocol."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.errors import InputError
from jaxgen.layout import Array, Batch, Data, Params, Spec
from jaxgen.models.batch_sizes import power_of_two_within
from jaxgen.nets.mlp import MLP
from jaxgen.training import stages
from jaxgen.training.batches import steps_per_pass, take, weighted_mean

# Both bound the memory of wide tables, in numbers held by one array.
_MOST_NOISE = 1 << 25  # drawn for an epoch
_MOST_ACTIVATIONS = 1 << 23  # of one layer, in validation and in sampling

_OPTIMIZERS = {
    "adam": optax.adam,
    "adam_short": lambda rate: optax.adam(rate, b1=0.5, b2=0.9),
    # Inside the root, the constant would swamp the tiny gradients of a clipped critic.
    "rmsprop": lambda rate: optax.rmsprop(rate, decay=0.99, eps_in_sqrt=False),
}


def schedule(config: ConfigDict, spec: Spec, noise_width: int) -> stages.Schedule:
    """An epoch is one pass over the rows, within the bounds that the settings put on its steps."""
    steps = max(steps_per_pass(spec.rows, config.batch_size), config.min_steps)
    affordable = max(_MOST_NOISE // (config.batch_size * max(noise_width, 1)), 1)
    steps = min(steps, config.max_steps, affordable)
    return stages.Schedule(config.epochs, steps, config.batch_size, config.patience)


def optimizer(config: ConfigDict, updates: int) -> optax.GradientTransformation:
    rate = config.learning_rate
    if config.cosine_decay:
        rate = optax.warmup_cosine_decay_schedule(0.0, rate, updates // 50 + 1, updates + 2)
    return settings.choice(config, "optimizer", _OPTIMIZERS)(rate)


def descent(
    name: str,
    config: ConfigDict,
    spec: Spec,
    *,
    init: stages.Init,
    loss: stages.Loss,
    noise: stages.Noise,
    width: int,
    activations: int = 0,
) -> stages.Iterated:
    """The gradient stage. A row takes `width` random numbers, and `activations` if that is more."""
    plan = schedule(config, spec, width)

    def score(key: Array, weights: Params, params: Params, data: Data) -> Array:
        valid = validation_rows(data, rows_at_once(max(width, activations)))
        losses = loss(weights, params, valid, noise(key, len(valid.weights)))
        return weighted_mean(losses, valid.weights)

    return stages.gradient(
        name,
        init=init,
        loss=loss,
        noise=noise,
        score=score,
        optimizer=optimizer(config, plan.epochs * plan.steps),
        schedule=plan,
        averaging=config.averaging,
    )


def validation_rows(data: Data, most: int) -> Batch:
    """Training rows stand in where none were set aside, or no epoch could beat the first."""
    valid = take(data.valid, slice(most))
    return take(data.train, slice(most)) if len(valid.weights) == 1 else valid


def rows_at_once(width: int) -> int:
    """A power of two of rows whose activations of this width fit in memory."""
    return min(power_of_two_within(_MOST_ACTIVATIONS // max(width, 1)), 8192)


def require(config: ConfigDict, *keys: str) -> None:
    for key in keys:
        if not config[key]:
            raise InputError(f"Setting {key} cannot be {config[key]!r}; give it a positive value.")


def draws_codes(config: ConfigDict) -> bool:
    """Whether outputs are drawn from a decoder's distribution, or are its mode."""
    return settings.choice(config, "decoding", {"sample": True, "argmax": False})


def initial_weights(key: Array, init: Callable[[Array], Params]) -> Params:
    """Uniform weights in the shapes that `init` gives; kernels keep the variance, biases are 0.

    One draw serves them all, because a draw for each array takes seconds to compile.
    """
    leaves, tree = jax.tree.flatten_with_path(jax.eval_shape(init, key))
    count = sum(leaf.size for _, leaf in leaves)
    drawn, weights = jax.random.uniform(key, (count,), minval=-1.0), []
    for path, leaf in leaves:
        own, drawn = drawn[: leaf.size].reshape(leaf.shape), drawn[leaf.size :]
        if path[-1].key == "kernel":
            own *= (3 / leaf.shape[-2]) ** 0.5
        weights.append(jnp.zeros(leaf.shape) if path[-1].key == "bias" else own)
    return jax.tree.unflatten(tree, weights)


def init_mlps(key: Array, **nets: tuple[MLP, int]) -> Params:
    """The initial weights of each named network, given with its number of inputs."""

    def init(key: Array) -> Params:
        return {
            name: net.init(key, jnp.zeros((1, inputs)))["params"]
            for name, (net, inputs) in nets.items()
        }

    return initial_weights(key, init)


def with_bias(net: MLP, weights: Params, bias: Array) -> Params:
    """The weights with `bias` on the first outputs."""
    last = f"Dense_{len(net.widths)}"
    return weights | {
        last: weights[last] | {"bias": weights[last]["bias"].at[: len(bias)].set(bias)}
    }


def run_mlp(net: MLP, weights: Params, inputs: Sequence[Array]) -> Array:
    """The outputs for these inputs side by side."""
    return net.apply({"params": weights}, jnp.concatenate(inputs, axis=-1))


def gaussian_kl(mean: Array, log_variance: Array) -> Array:
    """KL(N(mean, variance) || N(0, 1)), entry by entry."""
    return 0.5 * (mean**2 + jnp.exp(log_variance) - 1 - log_variance)
