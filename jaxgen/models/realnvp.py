"""A conditional Real NVP flow (Dinh, Sohl-Dickstein and Bengio, 2016; Winkler et al., 2019).

Each target has a coupling layer, whose network reads the conditions and the earlier targets:

    z = spline((y - shift) / scale),      log p(y) = log N(z; 0, 1) + log dz/dy.

Training maximises this exact likelihood. Affine couplings alone could only give a single target a
normal distribution, hence the monotone spline. A categorical target's layer is a softmax.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr, ndtr, ndtri
from ml_collections import ConfigDict

from jaxgen.layout import Array, Batch, Data, Params, Rows, Spec
from jaxgen.models import deep
from jaxgen.models.protocol import Model
from jaxgen.nets import spline
from jaxgen.nets.coding import Coding, to_gumbel, to_normal
from jaxgen.nets.heads import open_uniform
from jaxgen.nets.mlp import MLP
from jaxgen.training import stages
from jaxgen.training.batches import take

_SUMMARY = 4  # numbers through which a network sets its layer: shift, scale and two for the shape
_LEAST_SCALE = 1e-3
_NARROW = 1e-2  # an interval of z below this is better measured by its density


class _Layer(NamedTuple):
    shift: Array
    scale: Array
    shape: Array
    logits: Array

    def forward(self, values: Array) -> tuple[Array, Array]:
        """z, and the log-density of the values."""
        z, log_slope = spline.forward(self.shape, (values - self.shift) / self.scale)
        return z, log_slope - jnp.log(self.scale) - (z**2 + np.log(2 * np.pi)) / 2

    def inverse(self, z: Array) -> Array:
        return self.shift + self.scale * spline.inverse(self.shape, z)


class _Coupling(nn.Module):
    widths: Sequence[int]
    bins: int
    codes: int

    @nn.compact
    def __call__(self, inputs: Array) -> _Layer:
        hidden = MLP(self.widths)(inputs)
        summary = nn.Dense(_SUMMARY)(hidden)
        shape = nn.Dense(spline.shape_size(self.bins), name="shape")(nn.soft_sign(summary))
        logits = nn.Dense(self.codes)(hidden) if self.codes > 1 else jnp.zeros((len(inputs), 1))
        return _Layer(summary[:, 0], _LEAST_SCALE + jax.nn.squareplus(summary[:, 1]), shape, logits)


class _Flow:
    """The layers of all targets. Their weights and their outputs have a leading target axis."""

    def __init__(self, config: ConfigDict, spec: Spec) -> None:
        self.given, self.earlier = Coding(spec.conditions), Coding(spec.targets[:-1])
        self.sizes = np.array([field.size for field in spec.targets])
        self.continuous = np.array([field.kind == "continuous" for field in spec.targets])
        self.net = _Coupling(config.widths, config.bins, int(self.sizes.max()))
        self.inputs = max(self.given.width + self.earlier.width, 1)

    def init(self, key: Array, params: Params, data: Data) -> Params:
        examples = jnp.zeros((len(self.sizes), 1, self.inputs))
        each = jax.vmap(self.net.init, in_axes=(None, 0))
        weights = deep.initial_weights(key, lambda key: each(key, examples)["params"])
        return weights | {"shape": jax.tree.map(jnp.zeros_like, weights["shape"])}  # the identity

    def layer(self, weights: Params, index: Array, x: Array, targets: Rows) -> _Layer:
        """The layer of target `index`, from its own weights."""
        earlier = self.earlier.encode(take(targets, np.s_[:, :-1])) * (self.earlier.owner < index)
        inputs = jnp.concatenate([x, earlier], axis=1)
        layer: Any = self.net.apply(
            {"params": weights}, inputs if inputs.size else jnp.ones((len(x), 1))
        )
        real = np.arange(self.sizes.max()) < jnp.asarray(self.sizes)[index]
        return layer._replace(logits=jnp.where(real, layer.logits, -jnp.inf))

    def layers(self, weights: Params, conditions: Rows, targets: Rows) -> _Layer:
        each = jax.vmap(self.layer, in_axes=(0, 0, None, None))
        return each(weights, np.arange(len(self.sizes)), self.given.encode(conditions), targets)

    def total(self, layers: _Layer, codes: Array, log_densities: Array) -> Array:
        """The joint log-probability [n] of codes [n, targets] and of the values that count."""
        if self.sizes.max() == 1 and self.continuous.all():
            return log_densities.sum(axis=0)
        chosen = jnp.maximum(codes.T, 0)[..., None]
        of_code = jnp.take_along_axis(jax.nn.log_softmax(layers.logits), chosen, axis=-1)[..., 0]
        return jnp.sum(of_code + jnp.where((self.continuous & (codes == 0)).T, log_densities, 0), 0)


def build(config: ConfigDict, spec: Spec) -> Model:
    deep.require(config, "bins")
    flow, count = _Flow(config, spec), len(spec.targets)

    def keep_support(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        return {**params, "step": data.support.step, "lower": data.support.lower}, data

    def jitter(key: Array, rows: int) -> Array:
        return jax.random.uniform(key, (rows, count)) - 0.5

    def loss(weights: Params, params: Params, batch: Batch, noise: Array) -> Array:
        # Spread over its rounding interval, a whole number cannot draw the density into a spike.
        targets = batch.targets._replace(values=batch.targets.values + noise * params["step"])
        layers = flow.layers(weights, batch.conditions, targets)
        return -flow.total(layers, targets.codes, layers.forward(targets.values.T)[1])

    def log_prob(params: Params, conditions: Rows, targets: Rows) -> Array:
        layers = flow.layers(params["flow"], conditions, targets)
        step, lower = params["step"][:, None], params["lower"][:, None]
        return flow.total(
            layers, targets.codes, _mean_density(layers, targets.values.T, step, lower)
        )

    def sample(params: Params, key: Array, conditions: Rows, draws: int) -> Rows:
        x = jnp.repeat(flow.given.encode(conditions), draws, axis=0)

        def draw_target(index: Array, drawn: Rows) -> Rows:
            uniforms = open_uniform(jax.random.fold_in(key, index), (len(x), 1 + flow.sizes.max()))
            layer = flow.layer(take(params["flow"], index), index, x, drawn)
            codes = jnp.argmax(layer.logits + to_gumbel(uniforms[:, 1:]), axis=1)
            values = layer.inverse(to_normal(uniforms[:, 0]))
            return Rows(drawn.codes.at[:, index].set(codes), drawn.values.at[:, index].set(values))

        blank = Rows(jnp.zeros((len(x), count), jnp.int32), jnp.zeros((len(x), count)))
        drawn = jax.lax.fori_loop(0, count, draw_target, blank)
        return jax.tree.map(lambda leaf: leaf.reshape(-1, draws, count), drawn)

    def quantile(params: Params, conditions: Rows, levels: Array) -> Rows:
        layer = flow.layers(params["flow"], conditions, take(conditions, np.s_[:, :0]))
        values = take(layer, np.s_[0, :, None]).inverse(ndtri(levels))[..., None]
        return Rows(jnp.zeros(values.shape, jnp.int32), values)

    def cdf(params: Params, conditions: Rows, bounds: Rows) -> Array:
        z, _ = flow.layers(params["flow"], conditions, bounds).forward(bounds.values.T)
        return jnp.where(bounds.values < params["lower"], 0.0, ndtr(z.T))

    widest = count * max(flow.inputs, *config.widths, int(flow.sizes.max()))
    stage = deep.descent(
        "flow",
        config,
        spec,
        init=flow.init,
        loss=loss,
        noise=jitter,
        width=count,
        activations=widest,
    )
    # Binned or quantile-normalised values have no density in the column's own units.
    in_units = config.encoding.targets in ("standard", "masses") and not config.encoding.continuous
    one_number = count == 1 and flow.continuous[0] and flow.sizes[0] == 1
    return Model(
        (stages.closed_form(keep_support, traced=False), stage),
        sample,
        quantile=quantile if one_number else None,
        cdf=cdf if one_number and in_units else None,
        log_prob=log_prob if in_units else None,
        block=deep.rows_at_once(widest // count),
    )


def _mean_density(layers: _Layer, values: Array, step: Array, lower: Array) -> Array:
    """The log of the mean density over all that rounds to each value, so masses sum to 1."""
    low, high = layers.forward(values - step / 2)[0], layers.forward(values + step / 2)[0]
    low = jnp.where((step > 0) & (values - step < lower), -jnp.inf, low)
    near, far = jnp.where(low > 0, -low, high), jnp.where(low > 0, -high, low)
    log_mass = log_ndtr(near) + jnp.log1p(-jnp.exp(log_ndtr(far) - log_ndtr(near)))
    return jnp.where(high - low > _NARROW, log_mass - jnp.log(step), layers.forward(values)[1])
