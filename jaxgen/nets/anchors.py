"""A denoiser for the Transformer VAE's tokens, which lie in tight clusters.

The plain denoiser corrects the estimate that is exact if y is normal. This one starts from the
estimate that is exact if each token is a mixture of normals, its *anchors*: one for each code of
its field, and for each bin of a number. Untrained, it already draws every field's margin, so the
network is left to learn how the fields depend on each other.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr

from jaxgen.layout import Array, FieldSpec, Params, Rows
from jaxgen.nets.coding import MAX_WIDTH, Coding
from jaxgen.nets.denoiser import Denoiser
from jaxgen.nets.encodings import slot_offsets, slot_weights
from jaxgen.nets.mlp import MLP

_MOST_BINS = 1024  # of all numbers together
_BIN_SPREAD = 1.2  # above 1, the tails of a normal score get more than their share of the bins
_LEAST_VARIANCE = 1e-4
_TOKEN_SPREAD = 0.1  # about its anchor: the scale of the network's last correction


class Anchoring:
    """Which anchors there are. A vector holds all tokens' first entries, then their second."""

    def __init__(self, fields: Sequence[FieldSpec], token_size: int, bins: int) -> None:
        self._continuous = np.array([field.kind == "continuous" for field in fields])
        sizes = np.array([field.size for field in fields])
        room = min(_MOST_BINS, max(MAX_WIDTH - sizes.sum(), 0)) // max(self._continuous.sum(), 1)
        self._bins, self.token_size = max(min(bins, room), 1), token_size
        sizes += self._continuous * (self._bins - 1)
        self.coding = Coding([FieldSpec("nominal", int(size)) for size in sizes])
        entries = np.tile(np.arange(len(fields)), token_size)
        self.covers = np.float32(self.coding.owner[:, None] == entries)  # [anchors, entries]

    def fit(self, rows: Rows, vectors: Array, weights: Array) -> Params:
        """Each anchor's share of the rows, and the mean and variance of their tokens."""
        fields = self.coding.fields
        bins = jnp.minimum(ndtr(rows.values / _BIN_SPREAD) * self._bins, self._bins - 1).astype(int)
        of_numbers = jnp.where(rows.codes == 0, bins, rows.codes + self._bins - 1)
        codes = jnp.where(self._continuous, of_numbers, jnp.maximum(rows.codes, 0))
        totals, anchor = slot_weights(fields, codes, weights), slot_offsets(fields)[:-1] + codes
        shares = (weights[:, None] / jnp.maximum(totals[anchor], 1e-30))[..., None]
        tokens = vectors.reshape(len(vectors), self.token_size, -1).mT
        empty = jnp.zeros((len(totals), self.token_size))
        means = empty.at[anchor].add(shares * tokens)
        variances = empty.at[anchor].add(shares * (tokens - means[anchor]) ** 2).mean(axis=1)
        return {
            "shares": totals / weights.sum(),
            "means": jnp.repeat(means, len(fields), axis=1) * self.covers,
            "variances": variances + _LEAST_VARIANCE,
        }


class AnchoredDenoiser(Denoiser):
    """Its conditions are the fitted anchors. The network shifts the log-odds among them."""

    anchoring: Anchoring

    def setup(self) -> None:
        self.layers = MLP(self.widths, self.anchoring.coding.width + self.size, self.activation)

    def context(self, anchors: Params) -> Params:
        return anchors

    def denoise(self, anchors: Params, noisy: Array, sigma: Array) -> Array:
        covers, coding = self.anchoring.covers, self.anchoring.coding
        shares, means, variances = (anchors[name] for name in ("shares", "means", "variances"))
        x, blurred = noisy.reshape(-1, self.size), variances + sigma**2
        distances = x**2 @ covers.T - 2 * x @ means.T + jnp.sum(means**2, axis=1)
        logits = jnp.where(shares > 0, jnp.log(shares + 1e-30), -1e30)
        logits -= (distances / blurred + self.anchoring.token_size * jnp.log(blurred)) / 2
        spread = jnp.hypot(sigma, self.sigma_data)
        inputs = [
            (coding.softmax(logits)[0] - shares) * (coding.width / len(coding.fields)) ** 0.5,
            x / spread,
            self._waves(sigma) * jnp.ones((len(x), 1)),
        ]
        shifts, residual = jnp.split(self.layers(jnp.concatenate(inputs, 1)), [coding.width], 1)
        # Deep in noise the other tokens say nothing, and training seldom goes there to learn that.
        chances = coding.softmax(logits + shifts * self.sigma_data / spread)[0]
        kept = chances * variances / blurred  # of the noisy token, by each anchor's own estimate
        estimate = (chances - kept) @ means + (kept @ covers) * x
        estimate += residual * sigma * _TOKEN_SPREAD / jnp.hypot(sigma, _TOKEN_SPREAD)
        return estimate.reshape(noisy.shape)
