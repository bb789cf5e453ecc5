"""The Transformer autoencoder of TabSyn: a short token for each field, in and out.

Tokens are laid out as [size, fields, rows]. They are far too short to fill a vector register, so
the rows go last and every operation runs along them.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxgen.layout import Array, Rows
from jaxgen.nets.coding import Coding
from jaxgen.nets.encodings import slot_offsets

_blank = nn.initializers.zeros  # only shapes are set here; see `deep.initial_weights`


class _Linear(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        kernel = self.param("kernel", _blank, (len(tokens), self.outputs))
        bias = self.param("bias", _blank, (self.outputs, 1))
        outputs = kernel.T @ tokens.reshape(len(tokens), -1) + bias
        return outputs.reshape(-1, *tokens.shape[1:])


def _normalised(tokens: Array) -> Array:
    """Layer normalisation. The linear layer that follows supplies the gain and the bias."""
    centred = tokens - tokens.mean(axis=0)
    return centred * jax.lax.rsqrt(jnp.mean(centred**2, axis=0) + 1e-5)


class Transformer(nn.Module):
    """Residual layers of one-headed attention between fields, and of a feed-forward network."""

    depth: int
    width: int

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        size = len(tokens)
        for _ in range(self.depth):
            # With one head, the value and output projections fold into one.
            query, key, value = jnp.split(_Linear(3 * size)(_normalised(tokens)), 3)
            affinity = jnp.sum(query[:, None] * key[:, :, None], axis=0) / size**0.5
            attention = jnp.exp(affinity - jax.lax.stop_gradient(affinity).max(axis=0))
            # XLA rounds a broadcast division differently on one device and on several.
            tokens += jnp.sum(attention * value[:, :, None], axis=1) * (1 / attention.sum(axis=0))
            tokens += _Linear(size)(nn.relu(_Linear(self.width)(_normalised(tokens))))
        return tokens


class Encoder(nn.Module):
    """Rows to the mean and log-variance of their latent tokens."""

    coding: Coding
    size: int
    depth: int
    width: int

    @nn.compact
    def __call__(self, rows: Rows) -> tuple[Array, Array]:
        offsets = slot_offsets(self.coding.fields)
        table = self.param("codes", _blank, (int(offsets[-1]), self.size))
        tokens = table[offsets[:-1] + rows.codes].T
        if self.coding.values:
            slopes = self.param("values", _blank, (self.size, self.coding.values, 1))
            values, _ = self.coding.split(self.coding.encode(rows))
            tokens = tokens.at[:, self.coding.continuous].add(slopes * values.T)
        tokens = Transformer(self.depth, self.width)(tokens)
        # Starting narrow, the posterior does not drown the codes before they have spread out.
        return tokens, _Linear(self.size)(_normalised(tokens)) - 4.0


class Decoder(nn.Module):
    """Latent tokens to the values and logits of the coding, each read from its field's token."""

    coding: Coding
    depth: int
    width: int

    @nn.compact
    def __call__(self, tokens: Array) -> tuple[Array, Array]:
        tokens = Transformer(self.depth, self.width)(tokens)
        entries = self.coding.width
        readers = self.param("readers", _blank, (len(tokens), entries, 1))
        bias = self.param("bias", _blank, (entries, 1))
        outputs = jnp.sum(readers * tokens[:, self.coding.owner], axis=0) + bias
        return self.coding.split(outputs.T)
