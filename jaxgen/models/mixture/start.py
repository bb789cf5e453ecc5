"""The mixture before its networks: an additive mean, boosted grids, and the residuals' shape."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxgen.layout import Array, Data, Params, Rows
from jaxgen.models.mixture import additive, forecast, grids, neighbours
from jaxgen.models.mixture.parts import Parts, rows_first
from jaxgen.nets.encodings import slot_trust, slot_weights
from jaxgen.training.batches import take

_FAR_ROWS, _FEWEST_FAR_ROWS = 200, 50  # from which a tail is judged


def start(parts: Parts, key: Array, params: Params, data: Data) -> tuple[Params, Data]:
    """Also gives each training row the mean that is predicted without that row."""
    train, head = data.train, take(data.train, slice(additive.MAX_ROWS))
    weights = head.weights[:, None] * (~parts.continuous | (head.targets.codes == 0))
    fitted, changes = additive.fit(parts.design, head, weights, data.support)
    params = {"additive": fitted, "support": data.support._asdict()}
    means = _in_blocks(functools.partial(additive.predict, parts.design, fitted), train.conditions)
    extra = {"mean": means, "left_out": means.at[: len(changes)].add(changes)}
    outcomes = parts.outcomes(params)
    extra["warped"] = outcomes.warp.forward(train.targets.values)
    extra["interval"] = forecast.intervals(outcomes, train.targets)
    if parts.rotated:
        values = additive.bounded_values(parts.design, fitted["knots"], head.conditions)
        params["rotation"] = grids.rotation(additive.softened(values), head.weights)
    if parts.grids:
        known = data._replace(train=train._replace(extra=extra))
        params["grids"], around = _fit_grids(parts, parts.grids, key, params, known)
        extra |= around | {"left_out": extra["left_out"] + around["local"]}
    if parts.neighbours:
        count = params["grids"]["neighbours"]["count"]
        params["neighbours"] = neighbours.scaling(extra["neighbours"], train.weights, count)
    errors = extra["warped"] - extra["left_out"]
    residuals = jnp.where(parts.continuous & (weights > 0), errors[: len(changes)], 0.0)
    # Priors and warp were chosen on these rows too, so their errors are a little too small.
    optimism = jnp.sum(weights * jnp.abs(changes), 0) / (
        jnp.sum(weights * jnp.abs(residuals), 0) + 1e-9
    )
    widened = residuals * (1 + jnp.minimum(optimism, 0.3))
    seen_codes = jnp.concatenate(
        [train.conditions.codes[:, parts.coded], train.targets.codes[:, :-1]], axis=1
    )
    totals = slot_weights(parts.spec.targets, train.targets.codes, train.weights)
    seen_totals = slot_weights(parts.net.coded, seen_codes, train.weights)
    params |= {
        "shape": jax.vmap(functools.partial(_initial_shape, parts), 1)(widened, weights),
        "chain": _chain_factor(residuals, head.weights),
        "mean_centre": means.mean(axis=0),
        "mean_scale": means.std(axis=0) + 1.0,
        "log_totals": jnp.log(totals + 1e-3),
        "input_trust": slot_trust(seen_totals, parts.config.trust),
        "output_trust": slot_trust(totals, parts.config.trust),
    }
    return params, data._replace(train=train._replace(extra=extra))


def _fit_grids(
    parts: Parts, plan: grids.Layout, key: Array, params: Params, data: Data
) -> tuple[Params, dict[str, Array]]:
    """Each target's grids, and each row's `Parts.surroundings` if they are fitted without it."""
    head = take(data.train, slice(grids.MAX_ROWS))
    weights = head.weights[:, None] * (parts.continuous & (head.targets.codes == 0))
    points, rows = parts.points(params, head.conditions), jnp.minimum(data.rows, grids.MAX_ROWS)
    errors = jnp.where(weights > 0, head.extra["warped"] - head.extra["left_out"], 0.0)

    def of_target(target: tuple[Array, Array, Array]) -> tuple[Params, dict[str, Array]]:
        warped, errors, weights = target
        fitted, local = grids.fit(plan, key, points, errors, weights, rows)
        if not parts.neighbours:
            return fitted, {"local": local}
        fitted["neighbours"], sums = neighbours.fit(fitted, points, warped, errors - local, weights)
        return fitted, {"local": local, "neighbours": neighbours.describe(sums, local)}

    fitted, around = jax.lax.map(of_target, (head.extra["warped"].T, errors.T, weights.T))
    if parts.spec.rows <= grids.MAX_ROWS:
        return fitted, rows_first(around)
    others = take(data.train.conditions, slice(grids.MAX_ROWS, None))
    rest = _in_blocks(functools.partial(parts.surroundings, params | {"grids": fitted}), others)
    return fitted, jax.tree.map(lambda *both: jnp.concatenate(both), rows_first(around), rest)


def _in_blocks(function: Callable[[Rows], Any], rows: Rows) -> Any:
    size = min(additive.MAX_ROWS, len(rows.codes))
    return jax.lax.map(lambda row: take(function(take(row, None)), 0), rows, batch_size=size)


def _initial_shape(parts: Parts, residuals: Array, weights: Array) -> Params:
    """Equal components at the residuals' quantiles, each as wide as its neighbours are far."""
    count, rows = parts.config.components, weights.sum()
    far = jnp.minimum(_FAR_ROWS / jnp.maximum(rows, 1.0), 0.5 / count)
    levels = jnp.concatenate([(jnp.arange(count) + 0.5) / count, jnp.array([far, 1 - far])])
    centres, (low, high) = jnp.split(additive.quantiles(residuals, weights, levels), [count])
    spacing = jnp.gradient(centres) if count > 1 else jnp.ones(1)
    doubt = (centres[-1] - centres[0] + 0.1) / 3 / jnp.sqrt(rows + 1)
    scales = jnp.hypot(0.42 * jnp.asarray(spacing), 1.2 * doubt)
    # A heavy tail holds too few rows to move the likelihood much, yet it decides the mean. So an
    # outer component starts with the weight and the mean excess of the farthest rows.
    odds = 1 / (far * count) - 1  # against one of that component's rows being among them
    for end, start, outward in ((0, low, -1), (-1, high, 1)):
        excess = _mean_excess(outward * (residuals - start), weights)
        scale = excess / ((odds + 1) * jnp.log1p(1 / odds))
        centre = start - outward * scale * jnp.log(odds)
        centres = centres.at[end].set(jnp.where(scale > scales[end], centre, centres[end]))
        scales = scales.at[end].max(scale)
    return {"centres": centres, "log_scales": jnp.log(scales)}


def _mean_excess(beyond: Array, weights: Array) -> Array:
    """Of the positive values, or 0 if there are too few to tell."""
    tail = weights * (beyond > 0)
    tied = jnp.sum(weights * (jnp.abs(beyond) < 1e-4))  # among ties, the excess is only a step
    telling = (tail.sum() >= _FEWEST_FAR_ROWS) & (tied < 0.1 * tail.sum())
    return telling * jnp.sum(tail * beyond) / jnp.maximum(tail.sum(), 1.0)


def _chain_factor(residuals: Array, weights: Array) -> Array:
    """The Cholesky factor of the residuals' correlation, shrunk a little where rows are few."""
    moments = jnp.matmul(residuals.T * weights, residuals, precision="highest")
    rows, identity = weights.sum(), jnp.eye(len(moments))
    return jnp.linalg.cholesky((moments + (1 + 1e-4 * rows) * identity) / rows)
