"""The mixture's starting point: a warp of each target, and a Bayesian additive model of its mean.

A continuous condition enters as a straight line plus smooth and rough curves, a category as one
effect for each code. Every such group of coefficients has a Gaussian prior whose variance is set by
MacKay's evidence updates (Neural Computation 4(3), 1992), so conditions that do not matter fade
out. Of a few warps, the one under which this model predicts the target best is kept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_factor, cho_solve
from jax.scipy.special import ndtr, ndtri

from jaxgen.layout import Array, Batch, FieldSpec, Params, Rows, Support, effective_rows
from jaxgen.nets.encodings import look_up, one_hot, ramp_sums, ramps, slot_offsets
from jaxgen.nets.warp import Warp

MAX_ROWS = 32_768
MAX_RAMPS = 20
MAX_FEATURES = 512  # for curves, and again for categories
_LINE, _SMOOTH, _ROUGH, _CATEGORY = range(4)
_EVIDENCE_UPDATES = 6
_POOLING = 1.0  # a group's prior variance leans this many coefficients' worth on its kind's


class Design(NamedTuple):
    """Which conditions enter the additive model, and the prior group of each feature."""

    continuous: np.ndarray
    coded: np.ndarray
    coded_fields: tuple[FieldSpec, ...]
    ramps: int
    groups: np.ndarray  # [features]
    kinds: np.ndarray  # [groups]


def design(conditions: Sequence[FieldSpec]) -> Design:
    continuous = np.flatnonzero([field.kind == "continuous" for field in conditions])
    sizes = np.array([field.size for field in conditions], int)
    by_size = np.array([index for index in np.argsort(sizes, stable=True) if sizes[index] > 1], int)
    coded = by_size[np.cumsum(sizes[by_size]) <= MAX_FEATURES]
    count = int(np.clip(MAX_FEATURES // max(len(continuous), 1) - 1, 2, MAX_RAMPS))
    smooth = max(count // 4, 1)
    bands = [(_LINE, 1), (_SMOOTH, smooth), (_ROUGH, count - smooth)] * len(continuous)
    bands += [(_CATEGORY, size) for size in sizes[coded]] + [(_LINE, 1)]  # never empty: a zero
    kinds, lengths = np.array(bands).T
    fields = tuple(FieldSpec("nominal", int(size)) for size in sizes[coded])
    return Design(
        continuous, coded, fields, count, np.repeat(np.arange(len(kinds)), lengths), kinds
    )


def bounded_values(layout: Design, knots: Array, conditions: Rows) -> Array:
    """The continuous conditions, kept within half their range of what training showed."""
    margin = (knots[:, -1] - knots[:, 0]) / 2
    values = conditions.values[:, layout.continuous]
    return jnp.clip(values, knots[:, 0] - margin, knots[:, -1] + margin)


def softened(values: Array) -> Array:
    """Standardised values, with their outliers drawn in."""
    return 4 * jnp.tanh(values / 4)


def waves(count: int) -> np.ndarray:
    """[ramps, curves]: cosines over the ramps, which order the curves from smooth to rough."""
    return np.cos(np.pi * np.outer(np.arange(count) + 0.5, np.arange(count)) / count) * 4 / count


def features(layout: Design, knots: Array, conditions: Rows) -> Array:
    values = bounded_values(layout, knots, conditions)
    curves = jnp.matmul(ramps(values, knots) - 0.5, waves(layout.ramps), precision="highest")
    numeric = jnp.concatenate([values[..., None], curves], axis=-1)
    coded = Rows(conditions.codes[:, layout.coded], conditions.values[:, layout.coded])
    rows = len(values)
    parts = [numeric.reshape(rows, -1), one_hot(layout.coded_fields, coded), jnp.zeros((rows, 1))]
    return jnp.concatenate(parts, axis=1)


def predict(layout: Design, fitted: Params, conditions: Rows) -> Array:
    """The mean [n, targets] of the warped targets, whose residuals have variance 1.

    It is `features` times the coefficients, without the cost of forming the features.
    """
    count, targets = len(layout.continuous), len(fitted["intercept"])
    of_numbers, of_codes = jnp.split(fitted["coefficients"], [count * (1 + layout.ramps)], 1)
    slopes, curves = jnp.split(of_numbers.reshape(targets, count, 1 + layout.ramps), [1], -1)
    heights = jnp.matmul(curves, waves(layout.ramps).T, precision="highest")
    values = bounded_values(layout, fitted["knots"], conditions)
    effects = slopes * values.T + ramp_sums(values, fitted["knots"], heights)
    mean = fitted["intercept"] - heights.sum(axis=(1, 2)) / 2 + effects.sum(axis=1).T
    offsets = slot_offsets(layout.coded_fields)[:-1]
    return mean + look_up(of_codes.T, offsets, conditions.codes[:, layout.coded])


def fit(layout: Design, batch: Batch, weights: Array, support: Support) -> tuple[Params, Array]:
    """Fit each target on the rows where `weights` [n, targets] is positive.

    Also gives, for each row and target, how the prediction changes if that row is left out.
    """
    rows = jnp.sum(batch.weights > 0)
    reach = jnp.clip(-ndtri(jnp.minimum(5 / rows, 0.5)), 1.0, 3.5)
    levels = jnp.concatenate(
        [jnp.zeros(1), ndtr(reach * jnp.linspace(-1, 1, layout.ramps - 1)), jnp.ones(1)]
    )
    present = batch.conditions.codes[:, layout.continuous] == 0
    knots = jax.vmap(quantiles, (1, 1, None))(
        batch.conditions.values[:, layout.continuous], present * batch.weights[:, None], levels
    )
    inputs = features(layout, knots, batch.conditions)
    fitted, changes = jax.lax.map(
        lambda target: _fit_target(layout, inputs, *target),
        (batch.targets.values.T, weights.T, support.step, support.lower),
    )
    return {"knots": knots, **fitted}, changes.T


def quantiles(values: Array, weights: Array, levels: Array) -> Array:
    """Weighted quantiles, each of which is a value with weight."""
    values, weights = jax.lax.sort((values, weights), num_keys=1)
    reached = jnp.cumsum(weights)
    goals = jnp.maximum(levels * reached[-1], 1e-30)
    return values[jnp.sum(reached[:-1] < goals[:, None], axis=1)]


def _candidate_warps(values: Array, weights: Array, step: Array, lower: Array) -> Warp:
    """From straight, through damped on both sides, to logarithmic above the least value."""
    least, low, median, high, most = quantiles(values, weights, jnp.linspace(0, 1, 5))
    floor = jnp.maximum(step, 1e-4)
    spread = jnp.maximum(high - low, floor)
    anchor = jnp.where(lower > least - 4 * (median - least + floor), lower, least)
    above = median - anchor
    centres = jnp.stack([median] * 3 + [anchor] * 3)
    scales = jnp.stack([30 * (most - least), 3 * spread, spread / 2, above, above / 4, above / 32])
    same = jnp.ones(len(scales))
    return Warp(centres, jnp.maximum(scales, floor), least * same, most * same, same)


def _fit_target(
    layout: Design, inputs: Array, values: Array, weights: Array, step: Array, lower: Array
) -> tuple[Params, Array]:
    weights = weights * effective_rows(weights) / jnp.maximum(weights.sum(), 1e-30)
    rows = jnp.maximum(weights.sum(), 1.0)
    input_means = jnp.matmul(weights, inputs, precision="highest") / rows
    centred = inputs - input_means
    weighted = centred * weights[:, None]
    gram = jnp.matmul(weighted.T, centred, precision="highest")

    def try_warp(warp: Warp) -> tuple[Array, Warp, Array, Array, Array]:
        warped = warp.forward(values)
        mean = jnp.sum(weights * warped) / rows
        spread = jnp.sqrt(jnp.sum(weights * (warped - mean) ** 2) / rows)
        spread = jnp.where(spread > 1e-12, spread, 1.0)
        moments = jnp.matmul((warped - mean) / spread, weighted, precision="highest")
        coefficients, inverse, error = _maximise_evidence(layout, gram, moments, rows)
        warp = warp._replace(gain=1 / (spread * error))
        fit = jnp.sum(weights * jnp.log(warp.slope(values)))
        return fit, warp, mean * warp.gain, coefficients / error, inverse

    tried = jax.lax.map(try_warp, _candidate_warps(values, weights, step, lower))
    best = jnp.nanargmax(tried[0])
    _, warp, mean, coefficients, inverse = jax.tree.map(lambda leaf: leaf[best], tried)
    residuals = warp.forward(values) - mean - jnp.matmul(centred, coefficients, precision="highest")
    influence = jnp.sum(jnp.matmul(centred, inverse, precision="highest") * weighted, axis=1)
    leverage = jnp.clip(influence + weights / rows, 0.0, 0.9)
    fitted = {
        "warp": warp._asdict(),
        "coefficients": coefficients,
        "intercept": mean - jnp.sum(input_means * coefficients),
    }
    return fitted, -residuals * leverage / (1 - leverage)


def _maximise_evidence(
    layout: Design, gram: Array, moments: Array, rows: Array
) -> tuple[Array, Array, Array]:
    """For a target of variance 1: coefficients, the inverse behind them, and the expected error."""
    identity = jnp.eye(len(moments))

    def by_group(values: Array) -> Array:
        return jax.ops.segment_sum(values, layout.groups, len(layout.kinds))

    def by_kind(values: Array) -> Array:
        return jax.ops.segment_sum(values, layout.kinds, 4)[layout.kinds]

    def update(state: tuple[Array, ...], _: None) -> tuple[tuple[Array, ...], None]:
        # The floor keeps the system solvable in 32 bits.
        penalty = jnp.maximum(state[0][layout.groups], 1e-4 * jnp.diag(gram) + 1e-4)
        inverse = cho_solve(cho_factor(gram + jnp.diag(penalty)), identity)
        coefficients = jnp.matmul(inverse, moments, precision="highest")
        used = by_group(jnp.clip(1 - penalty * jnp.diag(inverse), 0.0, 1.0))
        squares = by_group(coefficients**2)
        unexplained = rows - jnp.sum(coefficients * (moments + penalty * coefficients))
        free = jnp.maximum(rows - 1 - used.sum(), 1.0)
        noise = jnp.maximum(unexplained / free, 1e-5)
        pooled = (by_kind(squares) + 1e-12) / (by_kind(used) + 1e-3)
        variance = (squares + _POOLING * pooled) / (used + _POOLING)
        error = jnp.sqrt(noise * rows / free)  # generalised cross-validation
        return (jnp.minimum(noise / variance, 1e12), coefficients, inverse, error), None

    start = (jnp.where(layout.kinds == _LINE, 3.0, 10.0), moments, identity, jnp.float32(1))
    return jax.lax.scan(update, start, length=_EVIDENCE_UPDATES)[0][1:]
