"""`quantile_regression`: each quantile of a target is linear in the conditions.

The pinball loss is minimised at a grid of levels (Koenker and Bassett, 1978). A row's quantiles are
sorted, so that they never cross, and joined by lines on the normal scale, which gives a whole
distribution to draw from. A category gets a multinomial logit, and a Gaussian copula joins
several targets.
"""

import functools
import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jax.scipy.special import ndtr, ndtri
from ml_collections import ConfigDict

from jaxgen.errors import InputError
from jaxgen.layout import Array, Batch, Data, FieldSpec, Params, Rows, Spec
from jaxgen.models import linear_fits
from jaxgen.models.protocol import Model
from jaxgen.models.resampling import real_rows
from jaxgen.nets.encodings import look_up, slot_offsets
from jaxgen.training import stages

_LAST_SCORE = 8.0  # the normal score up to which the tails are extended
_COPULA_ROWS = 8192


def build(config: ConfigDict, spec: Spec) -> Model:
    grid = np.unique(config.grid)
    if len(grid) < 2 or grid[0] <= 0 or grid[-1] >= 1:
        raise InputError("Setting grid must hold at least two levels between 0 and 1.")
    if any(f.kind == "ordinal" or (f.kind == "continuous" and f.size > 1) for f in spec.targets):
        raise InputError("Model 'quantile_regression' needs encoding.targets 'standard'.")

    def fit(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        train = real_rows(data, config.max_rows)
        params = {"linear": _fit_targets(config, spec, grid, train)}
        return {**params, "copula": _fit_copula(spec, grid, params, train)}, data

    def sample(params: Params, key: Array, conditions: Rows, draws: int) -> Rows:
        noise = jax.random.normal(key, (len(conditions.codes), draws, len(spec.targets)))
        return _at_scores(spec, grid, params, conditions, noise @ params["copula"].T)

    def quantile(params: Params, conditions: Rows, levels: Array) -> Rows:
        shape = (len(conditions.codes), len(levels), len(spec.targets))
        scores = jnp.broadcast_to(ndtri(levels)[:, None], shape)
        return _at_scores(spec, grid, params, conditions, scores)

    def cdf(params: Params, conditions: Rows, bounds: Rows) -> Array:
        return ndtr(_scores_of(spec, grid, params, conditions, bounds))

    stage = stages.closed_form(fit, traced=False)
    return Model((stage,), sample, quantile, cdf, block=1 << 16)


def _fit_targets(config: ConfigDict, spec: Spec, grid: np.ndarray, train: Batch) -> Params:
    """For each target, a row of coefficients for the intercept, each value and each slot."""
    design, places = _design(spec.conditions, train.conditions, config.max_indicators)
    weights = train.weights.astype(float) / train.weights.mean()
    terms = design.shape[1]
    crowded = terms > 1 and len(weights) < config.shrink_below * terms
    height = 1 + len(spec.conditions) + slot_offsets(spec.conditions)[-1]
    linear = {}
    for index, field in enumerate(spec.targets):
        if field.kind == "nominal":
            codes = train.targets.codes[:, index]
            fitted = linear_fits.fit_logit(design, codes, weights, field.size)
        else:
            arrays = (design, train.targets.values[:, index].astype(float), weights)
            ridge = linear_fits.tune_ridge(*arrays) if crowded else 0.0
            fitted = np.stack([linear_fits.fit_quantile(*arrays, q, ridge) for q in grid], axis=1)
        linear[str(index)] = np.zeros((height, fitted.shape[1]), np.float32)
        linear[str(index)][places] = fitted
    return linear


def _design(
    fields: Sequence[FieldSpec], rows: Rows, max_indicators: int
) -> tuple[linear_fits.Design, np.ndarray]:
    """The design matrix, and each of its columns' row in the table of coefficients."""
    offsets, count = slot_offsets(fields), len(rows.codes)
    slots = (offsets[:-1] + np.maximum(rows.codes, 0)).ravel()
    totals = np.bincount(slots, minlength=offsets[-1])
    for first, end in itertools.pairwise(offsets):
        totals[first + totals[first:end].argmax()] = 0  # the commonest code is the baseline
    shown = np.argsort(-totals, stable=True)[: min(max_indicators, np.count_nonzero(totals))]
    holders = np.repeat(np.arange(count), len(fields))
    indicators = scipy.sparse.csc_array(
        (np.ones(len(slots)), (holders, slots)), shape=(count, offsets[-1])
    )[:, shown]
    varying = np.flatnonzero(np.ptp(rows.values, axis=0) > 0)
    numbers = np.c_[np.ones(count), rows.values[:, varying]]
    design = scipy.sparse.hstack([scipy.sparse.csc_array(numbers), indicators], format="csr")
    places = np.r_[0, 1 + varying, 1 + len(fields) + shown]
    return design if design.nnz < 0.1 * count * len(places) else design.toarray(), places


def _fit_copula(spec: Spec, grid: np.ndarray, params: Params, train: Batch) -> np.ndarray:
    """The Cholesky factor of the correlation between the targets' normal scores."""
    count = len(spec.targets)
    if count == 1:
        return np.ones((1, 1), np.float32)
    part = jax.tree.map(lambda leaf: leaf[:_COPULA_ROWS], train)
    scores = jax.jit(functools.partial(_scores_of, spec, grid))(params, *part[:2])
    covariance = np.cov(np.clip(scores, -3.5, 3.5).T, aweights=part.weights, bias=True)
    covariance += 1e-6 * np.eye(count)
    spread = np.sqrt(covariance.diagonal())
    return np.linalg.cholesky(covariance / np.outer(spread, spread)).astype(np.float32)


def _predict(spec: Spec, table: Array, conditions: Rows) -> Array:
    count = len(spec.conditions)
    found = table[0] + jnp.matmul(conditions.values, table[1 : 1 + count], precision="highest")
    if count:
        found += look_up(table[1 + count :], slot_offsets(spec.conditions)[:-1], conditions.codes)
    return found


def _knots(grid: np.ndarray, predicted: Array) -> tuple[Array, Array]:
    """Normal scores [k] and each row's quantiles [n, k], with tails at the overall slope."""
    scores, inner = ndtri(jnp.asarray(grid)), jnp.sort(predicted, axis=1)
    slope = (inner[:, -1:] - inner[:, :1]) / (scores[-1] - scores[0])
    lowest = inner[:, :1] - slope * (_LAST_SCORE + scores[0])
    highest = inner[:, -1:] + slope * (_LAST_SCORE - scores[-1])
    return jnp.r_[-_LAST_SCORE, scores, _LAST_SCORE], jnp.concatenate([lowest, inner, highest], 1)


def _at_scores(
    spec: Spec, grid: np.ndarray, params: Params, conditions: Rows, scores: Array
) -> Rows:
    """The targets [n, k, targets] that lie at these normal scores of their distributions."""
    codes, values = jnp.zeros(scores.shape, jnp.int32), jnp.zeros(scores.shape)
    for index, field in enumerate(spec.targets):
        predicted = _predict(spec, params["linear"][str(index)], conditions)
        own = scores[..., index]
        if field.kind == "nominal":
            running = jnp.cumsum(jax.nn.softmax(predicted), axis=1)
            found = jax.vmap(jnp.searchsorted)(running, ndtr(own))
            codes = codes.at[..., index].set(jnp.minimum(found, field.size - 1))
        else:
            found = jax.vmap(jnp.interp, (0, None, 0))(own, *_knots(grid, predicted))
            values = values.at[..., index].set(found)
    return Rows(codes, values)


def _scores_of(
    spec: Spec, grid: np.ndarray, params: Params, conditions: Rows, targets: Rows
) -> Array:
    """The normal score [n, targets] of each value, and of the middle of each category's share."""
    found = []
    for index, field in enumerate(spec.targets):
        predicted = _predict(spec, params["linear"][str(index)], conditions)
        if field.kind == "nominal":
            passed = (jnp.sign(targets.codes[:, index, None] - jnp.arange(field.size)) + 1) / 2
            share = jnp.sum(jax.nn.softmax(predicted) * passed, axis=1)
            found.append(ndtri(jnp.clip(share, 0.0, 1.0)))
        else:
            scores, quantiles = _knots(grid, predicted)
            locate = jax.vmap(jnp.interp, (0, 0, None))
            found.append(locate(targets.values[:, index], quantiles, scores))
    return jnp.stack(found, axis=1)
