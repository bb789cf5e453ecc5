"""`nnkde`: nearest-neighbour kernel density estimation (Chen, 2017).

Given some conditions, the targets are those of one of the k nearest training rows, picked by its
weight, plus Gaussian noise of bandwidth h; a category is copied as it is. Distances are Euclidean
on standardised numbers and one-hot categories, and rows that tie with the k-th count too. The pair
(k, h) with the lowest held-out CRPS is used.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from ml_collections import ConfigDict

from jaxgen.errors import InputError
from jaxgen.layout import Array, Batch, Data, Params, Rows, Spec
from jaxgen.models.batch_sizes import power_of_two_within
from jaxgen.models.protocol import Model
from jaxgen.models.resampling import real_rows
from jaxgen.nets.heads import open_uniform
from jaxgen.training import stages
from jaxgen.training.batches import take

_DISTANCES_AT_ONCE = 1 << 18
_TUNING_DRAWS = 64


def build(config: ConfigDict, spec: Spec) -> Model:
    if min(config.neighbours, default=0) < 1 or min(config.bandwidths, default=0) <= 0:
        raise InputError("Settings neighbours and bandwidths must each hold positive numbers.")
    numeric = np.array([field.kind == "continuous" for field in spec.targets])

    def fit(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        train = real_rows(data, config.max_rows)
        params = {
            "conditions": {name: part.T for name, part in train.conditions._asdict().items()},
            "targets": train.targets._asdict(),
            "weights": train.weights,
        }
        neighbours, bandwidth = _tune(config, spec, params, train, data.valid, numeric)
        return {**params, "neighbours": np.int32(neighbours), "bandwidth": bandwidth}, data

    def near_weights(params: Params, row: Rows) -> Array:
        closeness = _closeness(spec, params, row)
        nearest, _ = jax.lax.top_k(closeness, min(max(config.neighbours), len(closeness)))
        return jnp.where(closeness >= nearest[params["neighbours"] - 1], params["weights"], 0.0)

    def sample(params: Params, key: Array, conditions: Rows, draws: int) -> Rows:
        def pick(row: Rows, uniforms: Array) -> Array:
            running = jnp.cumsum(near_weights(params, row))
            return jnp.searchsorted(running, uniforms * running[-1])

        row_key, noise_key = jax.random.split(key)
        uniforms = open_uniform(row_key, (len(conditions.codes), draws))
        picked = take(Rows(**params["targets"]), _by_row(pick, params, conditions, uniforms))
        noise = params["bandwidth"] * jax.random.normal(noise_key, picked.values.shape)
        return picked._replace(values=picked.values + noise * numeric)

    def log_prob(params: Params, conditions: Rows, targets: Rows) -> Array:
        held = Rows(**params["targets"])

        def density(row: Rows, target: Rows) -> Array:
            kernels = jax.scipy.stats.norm.logpdf(target.values, held.values, params["bandwidth"])
            kernels = jnp.where(held.codes == target.codes, kernels * numeric, -jnp.inf)
            weights = near_weights(params, row)
            return jax.nn.logsumexp(kernels.sum(axis=1) + jnp.log(weights / weights.sum()))

        return _by_row(density, params, conditions, targets)

    stage = stages.closed_form(fit, traced=False)
    return Model((stage,), sample, log_prob=log_prob, block=1 << 16)


def _closeness(spec: Spec, params: Params, row: Rows) -> Array:
    """Minus the squared distance from one row of conditions to every training row."""
    held = Rows(**params["conditions"])
    coded = np.flatnonzero([f.size > 1 and f.kind != "ordinal" for f in spec.conditions])
    mismatches = jnp.sum(held.codes[coded] != row.codes[coded, None], axis=0)
    return -jnp.sum(jnp.square(held.values - row.values[:, None]), axis=0) - 2 * mismatches


def _by_row(function: Callable[..., Array], params: Params, *rows: Any) -> Array:
    """`function` of each row, for so few at a time that their distances stay small in memory."""
    at_once = power_of_two_within(_DISTANCES_AT_ONCE // len(params["weights"]))
    return jax.lax.map(lambda own: function(*own), rows, batch_size=at_once)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _nearest(spec: Spec, count: int, params: Params, queries: Rows, skipped: Array) -> Array:
    def rank(row: Rows, own: Array) -> Array:
        closeness = _closeness(spec, params, row)
        others = jnp.where(jnp.arange(len(closeness)) == own, -jnp.inf, closeness)
        return jax.lax.top_k(others, count)[1]

    return _by_row(rank, params, queries, skipped)


def _tune(
    config: ConfigDict, spec: Spec, params: Params, train: Batch, valid: Batch, numeric: np.ndarray
) -> tuple[int, np.float32]:
    """The k and h of the lowest CRPS, summed over the targets; for a category, the Brier score."""
    held_out = np.any(valid.weights)
    queries = take(jax.device_get(valid) if held_out else train, slice(config.tuning_rows))
    count = len(queries.weights)
    most = min(max(config.neighbours), max(len(train.weights) - (not held_out), 1))
    skipped = np.full(count, -1) if held_out else np.arange(count)
    nearest = np.asarray(_nearest(spec, most, params, queries.conditions, skipped))
    running = np.cumsum(train.weights[nearest], axis=1, dtype=float)
    running /= running[:, -1:]

    # Every candidate gets the same evenly spread draws, so that their noise cancels.
    rng, rows = np.random.default_rng(0), np.arange(count)[:, None]
    levels = (np.arange(_TUNING_DRAWS) + rng.random((count, 1))) / _TUNING_DRAWS
    noise = rng.permuted(scipy.special.ndtri(levels), axis=1).astype(np.float32)[..., None]
    scores = {}
    for k in sorted({min(k, most) for k in config.neighbours}):
        place = np.searchsorted((running + rows).ravel(), levels * running[:, k - 1 : k] + rows)
        drawn = take(train.targets, nearest.ravel()[place])
        brier = _brier(drawn.codes[..., ~numeric], queries.targets.codes[:, None, ~numeric])
        for h in config.bandwidths:
            errors = (drawn.values - queries.targets.values[:, None])[..., numeric] + h * noise
            scores[k, np.float32(h)] = queries.weights @ (_crps(errors) + brier)
    return min(scores, key=scores.__getitem__)


def _crps(errors: np.ndarray) -> np.ndarray:
    """From the draws' errors [rows, draws, targets], a score for each row."""
    ordered = np.sort(errors, axis=1)
    levels = (np.arange(_TUNING_DRAWS)[:, None] + 0.5) / _TUNING_DRAWS
    return 2 * np.sum(ordered * ((ordered > 0) - levels), axis=(1, 2)) / _TUNING_DRAWS


def _brier(drawn: np.ndarray, observed: np.ndarray) -> np.ndarray:
    apart = np.mean(drawn[:, None] != drawn[:, :, None], axis=(1, 2))
    return np.sum(np.mean(drawn != observed, axis=1) - apart / 2, axis=1)
