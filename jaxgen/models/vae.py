"""The conditional variational autoencoder (Kingma and Welling, 2013; Sohn, Lee and Yan, 2015).

An encoder q(z | x, y) and a decoder p(y | x, z) minimise

    E_q[-log p(y | x, z)] + beta KL(q(z | x, y) || N(0, I)),

the negative evidence lower bound when beta is 1. The decoder gives a softmax for each categorical
target and a normal for each continuous one. Without `learned_scale`, a continuous target costs
its squared error instead and is decoded to its mean. A population has no x.
"""

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from jaxgen.layout import Array, Batch, Data, Params, Rows, Spec
from jaxgen.models import deep
from jaxgen.models.protocol import Model, draw_by_row
from jaxgen.nets.coding import Coding, to_gumbel, to_normal
from jaxgen.nets.heads import open_uniform
from jaxgen.nets.mlp import MLP

_MAX_LOG_VARIANCE = 8.0  # of the encoder, which an outlying row could otherwise overflow


def build(config: ConfigDict, spec: Spec) -> Model:
    given, coding = Coding(spec.conditions), Coding(spec.targets)
    latent, sampled = config.latent_size, deep.draws_codes(config)
    encoder = MLP(config.encoder_widths, 2 * latent)
    decoder = MLP(config.decoder_widths, coding.width + coding.values * config.learned_scale)

    def init(key: Array, params: Params, data: Data) -> Params:
        weights = deep.init_mlps(
            key,
            encoder=(encoder, given.width + coding.width),
            decoder=(decoder, given.width + latent),
        )
        start = coding.marginal_outputs(data.train)
        return weights | {"decoder": deep.with_bias(decoder, weights["decoder"], start)}

    def decode(weights: Params, x: Array, z: Array) -> tuple[Array, Array, Array]:
        outputs = deep.run_mlp(decoder, weights["decoder"], [x, z])
        means, logits = coding.split(outputs)
        return means, config.min_scale + jax.nn.squareplus(outputs[:, coding.width :]), logits

    def prior(key: Array, rows: int) -> Array:
        return jax.random.normal(key, (rows, latent))

    def loss(weights: Params, params: Params, batch: Batch, noise: Array) -> Array:
        x, y = given.encode(batch.conditions), coding.encode(batch.targets)
        posterior = deep.run_mlp(encoder, weights["encoder"], [x, y])
        mean, log_variance = jnp.split(posterior, 2, axis=1)
        log_variance = jnp.minimum(log_variance, _MAX_LOG_VARIANCE)
        means, scales, logits = decode(weights, x, mean + jnp.exp(log_variance / 2) * noise)
        misfit = (coding.split(y)[0] - means) ** 2
        if config.learned_scale:
            misfit = misfit / (2 * scales**2) + jnp.log(scales)
        return (
            jnp.sum(misfit * coding.ordinary(batch.targets), axis=1)
            + coding.cross_entropy(logits, batch.targets)
            + config.beta * deep.gaussian_kl(mean, log_variance).sum(axis=1)
        )

    def draw(params: Params, key: Array, conditions: Rows) -> Rows:
        x = given.encode(conditions)
        uniforms = open_uniform(key, (len(x), latent + coding.width))
        values, scales, logits = decode(params["vae"], x, to_normal(uniforms[:, :latent]))
        for_values, for_codes = coding.split(uniforms[:, latent:])
        if config.learned_scale:
            values += scales * to_normal(for_values)
        return coding.decode(values, logits + to_gumbel(for_codes) * sampled)

    widest = given.width + coding.width
    stage = deep.descent(
        "vae", config, spec, init=init, loss=loss, noise=prior, width=latent, activations=widest
    )
    return Model((stage,), draw_by_row(draw), block=deep.rows_at_once(widest))
