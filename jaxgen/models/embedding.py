"""The Transformer VAE that turns mixed rows into continuous vectors (Zhang et al., 2023).

It minimises the mean over fields of the reconstruction loss, plus beta times the mean KL
divergence of the latent entries. Beta falls whenever reconstruction stops improving, so that the
latent space ends up as regular as nearly exact decoding allows.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from jaxgen.layout import Array, Batch, Data, Params, Rows, Spec
from jaxgen.models import deep
from jaxgen.nets.coding import Coding
from jaxgen.nets.transformer import Decoder, Encoder
from jaxgen.training import stages
from jaxgen.training.batches import weighted_mean

NAME = "embedding"


class _State(NamedTuple):
    descent: stages.Descent
    plateau: Any


class Embedding:
    """The stage that trains it, and the maps between rows and vectors [n, size]."""

    def __init__(self, config: ConfigDict, spec: Spec) -> None:
        self._config, self._spec, fields = config, spec, len(spec.targets)
        self.coding, self.size = Coding(spec.targets), fields * config.token_size
        self._encoder = Encoder(self.coding, config.token_size, config.depth, config.width)
        self._decoder = Decoder(self.coding, config.depth, config.width)
        widest = max(fields * config.width, config.token_size * max(fields**2, self.coding.width))
        self.rows_at_once = deep.rows_at_once(4 * widest)

    def encode(self, params: Params, rows: Rows) -> Array:
        """The posterior means."""

        def encode_row(row: Rows) -> Array:
            means, _ = self._posterior(params[NAME], jax.tree.map(lambda leaf: leaf[None], row))
            return means.ravel()

        return jax.lax.map(encode_row, rows, batch_size=self.rows_at_once)

    def decode(self, params: Params, vectors: Array) -> tuple[Array, Array]:
        """Values and logits."""
        tokens = vectors.T.reshape(self._config.token_size, -1, len(vectors))
        return self._decoder.apply({"params": params[NAME]["decoder"]}, tokens)

    def stage(self) -> stages.Iterated:
        config = self._config.copy_and_resolve_references()
        config.batch_size = min(config.batch_size, max(self.rows_at_once, 16))
        plan = deep.schedule(config, self._spec, self.size)
        descent = stages.gradient(
            NAME,
            init=self._init,
            loss=self._loss,
            noise=self._noise,
            # Updating its many tiny arrays as one makes it quicker to compile.
            optimizer=optax.flatten(deep.optimizer(config, plan.epochs * plan.steps)),
            schedule=plan._replace(patience=0),
        )
        plateau = optax.contrib.reduce_on_plateau(
            factor=0.7, patience=config.patience, min_scale=config.min_beta / (config.beta or 1.0)
        )

        def start(key: Array, params: Params, data: Data) -> _State:
            beta = {"beta": jnp.float32(config.beta)}
            return _State(descent.init(key, beta, data), plateau.init(beta))

        def epoch(key: Array, state: _State, data: Data) -> tuple[_State, Array]:
            trained, loss = descent.step(key, state.descent, data)
            valid = deep.validation_rows(data, self.rows_at_once)
            noise = self._noise(jax.random.key(0), len(valid.weights))
            misfit = self._loss(descent.weights(trained), {"beta": 0.0}, valid, noise)
            beta, flat = plateau.update(
                {"beta": jnp.float32(config.beta)},
                state.plateau,
                value=weighted_mean(misfit, valid.weights),
            )
            return _State(trained._replace(params=beta), flat), loss

        return descent._replace(
            init=start, step=epoch, weights=lambda state: descent.weights(state.descent)
        )

    def _init(self, key: Array, params: Params, data: Data) -> Params:
        def init(key: Array) -> Params:
            (tokens, _), encoder = self._encoder.init_with_output(key, data.valid.targets)
            return {
                "encoder": encoder["params"],
                "decoder": self._decoder.init(key, tokens)["params"],
            }

        weights = deep.initial_weights(key, init)
        weights["decoder"]["bias"] = self.coding.marginal_outputs(data.train)[:, None]
        return weights

    def _noise(self, key: Array, rows: int) -> Array:
        return jax.random.normal(key, (rows, self.size))

    def _posterior(self, weights: Params, rows: Rows) -> tuple[Array, Array]:
        return self._encoder.apply({"params": weights["encoder"]}, rows)

    def _loss(self, weights: Params, params: Params, batch: Batch, noise: Array) -> Array:
        coding, rows = self.coding, batch.targets
        mean, log_variance = self._posterior(weights, rows)
        tokens = mean + jnp.exp(log_variance / 2) * noise.T.reshape(mean.shape)
        values, logits = self._decoder.apply({"params": weights["decoder"]}, tokens)
        errors = (values - rows.values[:, coding.continuous]) ** 2 * coding.ordinary(rows)
        misfit = (errors.sum(axis=1) + coding.cross_entropy(logits, rows)) / len(coding.fields)
        return misfit + params["beta"] * deep.gaussian_kl(mean, log_variance).mean(axis=(0, 1))
