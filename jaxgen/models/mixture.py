"""`mixture`, the default input model: an ensemble of mixture-density networks.

A target is a point mass, a category or an ordinary number, and an ordinary number follows a
mixture of logistics after a warp. Training maximises the likelihood in two stages. An additive
model gives each row's mean, and its leave-one-out residuals give the mixture's shape. Networks then
learn what that missed; each stops on a fold of its own, so that few rows add little or nothing.

Several targets form a chain: the networks also see the first k targets, for a random k. Target k
given those before it is a link of the joint distribution, and k = 0 gives every target's margin.
"""

import functools
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict

from jaxgen.layout import UNKNOWN, Array, Batch, Data, FieldSpec, Params, Rows, Spec, Support
from jaxgen.models import additive, forecast
from jaxgen.models.forecast import Forecast, Outcomes
from jaxgen.models.protocol import Model
from jaxgen.nets import logistic
from jaxgen.nets.encodings import ramps, slot_trust, slot_weights
from jaxgen.nets.heads import field_slots
from jaxgen.nets.residual import ResidualNet
from jaxgen.nets.warp import Warp
from jaxgen.training import stages
from jaxgen.training.batches import hold_out_fold, take

_TAIL_ROWS = 50


class _Parts(NamedTuple):
    """What is fixed when the model is built."""

    config: ConfigDict
    spec: Spec
    design: additive.Design
    coded: np.ndarray  # the conditions whose codes the network reads
    net: ResidualNet

    @property
    def continuous(self) -> np.ndarray:
        return np.array([field.kind == "continuous" for field in self.spec.targets])


def build(config: ConfigDict, spec: Spec) -> Model:
    coded = np.flatnonzero([field.size > 1 for field in spec.conditions])
    seen: tuple[FieldSpec, ...] = tuple(spec.conditions[index] for index in coded)
    seen += spec.targets[:-1]
    net = ResidualNet(seen, spec.targets, config.width, config.depth, 3 * config.components + 2)
    parts = _Parts(config, spec, additive.design(spec.conditions), coded, net)
    return Model(
        stages=(stages.closed_form(functools.partial(_start, parts)), _network_stage(parts)),
        sample=functools.partial(_sample, parts),
        quantile=functools.partial(_quantile, parts),
        cdf=functools.partial(_cdf, parts),
        log_prob=functools.partial(_log_prob, parts),
        widen=functools.partial(_widen, parts),
        block=65_536,
    )


def _start(parts: _Parts, key: Array, params: Params, data: Data) -> tuple[Params, Data]:
    """Fit the additive model, and give each training row the mean predicted without that row."""
    train, head = data.train, take(data.train, slice(additive.MAX_ROWS))
    weights = head.weights[:, None] * (~parts.continuous | (head.targets.codes == 0))
    fitted, changes = additive.fit(parts.design, head, weights, data.support)
    means = jax.lax.map(
        lambda row: additive.predict(parts.design, fitted, take(row, None))[0],
        train.conditions,
        batch_size=min(additive.MAX_ROWS, parts.spec.rows),
    )
    left_out = means.at[: len(changes)].add(changes)
    residuals = Warp(**fitted["warp"]).forward(head.targets.values) - left_out[: len(changes)]
    residuals = jnp.where(parts.continuous & (weights > 0), residuals, 0.0)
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
    params = {
        "additive": fitted,
        "support": data.support._asdict(),
        "shape": jax.vmap(functools.partial(_initial_shape, parts), 1)(widened, weights),
        "chain": _chain_factor(residuals, head.weights),
        "mean_centre": means.mean(axis=0),
        "mean_scale": means.std(axis=0) + 1.0,
        "log_totals": jnp.log(totals + 1e-3),
        "input_trust": slot_trust(seen_totals, parts.config.trust),
        "output_trust": slot_trust(totals, parts.config.trust),
    }
    extra = {"mean": means, "left_out": left_out}
    return params, data._replace(train=train._replace(extra=extra))


def _initial_shape(parts: _Parts, residuals: Array, weights: Array) -> Params:
    """Equal components at the residuals' quantiles, each as wide as its neighbours are far."""
    count = parts.config.components
    centres = additive.quantiles(residuals, weights, (jnp.arange(count) + 0.5) / count)
    spacing = jnp.gradient(centres) if count > 1 else jnp.ones(1)
    doubt = (centres[-1] - centres[0] + 0.1) / 3 / jnp.sqrt(weights.sum() + 1)
    scales = jnp.hypot(0.42 * jnp.asarray(spacing), 1.2 * doubt)
    # A heavy tail holds too few rows to move the likelihood much, yet it decides the mean. So an
    # outer component starts as wide as the rows beyond it are far, if there are enough to tell.
    for end, beyond in ((0, centres[0] - residuals), (-1, residuals - centres[-1])):
        tail = weights * (beyond > 0)
        excess = jnp.sum(tail * beyond) / jnp.maximum(tail.sum(), 1.0)
        tied = jnp.sum(weights * (jnp.abs(beyond) < 1e-4))  # among ties, the excess is only a step
        telling = (tail.sum() >= _TAIL_ROWS) & (tied < 0.1 * tail.sum())
        scales = scales.at[end].max(excess / jnp.log(4) * telling)
    return {"centres": centres, "log_scales": jnp.log(scales)}


def _chain_factor(residuals: Array, weights: Array) -> Array:
    """The Cholesky factor of the residuals' correlation, shrunk a little where rows are few."""
    moments = jnp.matmul(residuals.T * weights, residuals, precision="highest")
    rows, identity = weights.sum(), jnp.eye(len(moments))
    return jnp.linalg.cholesky((moments + (1 + 1e-4 * rows) * identity) / rows)


def _outcomes(parts: _Parts, params: Params) -> Outcomes:
    return Outcomes(
        jnp.asarray(parts.continuous),
        jnp.array([field.size for field in parts.spec.targets]),
        Warp(**params["additive"]["warp"]),
        Support(**params["support"]),
    )


def _inputs(
    parts: _Parts, params: Params, batch: Batch, known: Array
) -> tuple[tuple[Array, ...], Array]:
    """The network's arguments, and the surprise in each known target given those before it."""
    knots, targets = params["additive"]["knots"], batch.targets
    values = additive.bounded_values(parts.design, knots, batch.conditions)
    steps = (ramps(values, knots) - 0.5) * parts.config.ramp_gain
    mean = (batch.extra["mean"] - params["mean_centre"]) / params["mean_scale"]
    residuals = Warp(**params["additive"]["warp"]).forward(targets.values) - batch.extra["left_out"]
    residuals = jnp.where(known & parts.continuous & (targets.codes == 0), residuals, 0.0)
    surprises = (
        known * jax.scipy.linalg.solve_triangular(params["chain"], residuals.T, lower=True).T
    )
    numbers = [
        4 * jnp.tanh(values / 4),
        steps.reshape(len(mean), -1),
        mean,
        jnp.arcsinh(surprises[:, :-1]),
    ]
    codes = [
        batch.conditions.codes[:, parts.coded],
        jnp.where(known, targets.codes, UNKNOWN)[:, :-1],
    ]
    trust = params["input_trust"], params["output_trust"]
    return (jnp.concatenate(numbers, axis=1), jnp.concatenate(codes, axis=1), *trust), surprises


def _member(parts: _Parts, weights: Params, params: Params, batch: Batch, link: Array) -> Forecast:
    """One network's forecast [n, targets], given the first `link` [n] targets."""
    fields = parts.spec.targets
    known = jnp.arange(len(fields)) < link[:, None]
    arguments, surprises = _inputs(parts, params, batch, known)
    logits, outputs = cast(Array, parts.net.apply({"params": weights}, *arguments))
    slots, real = field_slots(fields, jnp.arange(len(fields)), max(field.size for field in fields))
    code_logits = jnp.where(real, (logits + params["log_totals"])[:, slots], -jnp.inf)

    chain = params["chain"]
    centre = batch.extra["left_out"] + jnp.sum(surprises[:, None] * chain, axis=-1)
    unexplained = jnp.sum(~known[:, None] * chain**2, axis=-1) / jnp.sum(chain**2, axis=-1)
    spread = jnp.sqrt(jnp.where(known, 1.0, unexplained))[..., None]
    shift, zoom, mix, moves, widen = jnp.split(
        outputs, np.cumsum([1, 1] + 2 * [parts.config.components]), -1
    )
    gain = parts.config.shape_gain
    zoomed = spread * jnp.exp(jnp.clip(zoom, -8.0, 4.0))
    centres = (
        centre[..., None] + spread * shift + zoomed * (params["shape"]["centres"] + gain * moves)
    )
    scales = zoomed * jnp.exp(jnp.clip(params["shape"]["log_scales"] + gain * widen, -7.0, 4.0))
    _, _, warp, support = _outcomes(parts, params)
    ends = (warp.forward(end) for end in (support.lower, support.upper))
    numbers = logistic.truncated(gain * mix, centres, scales + 1e-4, *ends)
    return Forecast(jax.nn.log_softmax(code_logits), numbers)


def _network_stage(parts: _Parts) -> stages.Iterated:
    config, spec = parts.config, parts.spec
    count = len(spec.targets)
    batch_size = int(np.clip(2 ** round(np.log2(np.sqrt(2 * spec.rows))), 16, config.batch_size))
    steps = int(np.clip(spec.rows // batch_size, 4, config.steps))
    fold = max(config.fold, min(2 * config.fold, 100 / spec.rows))
    # The best of many epochs on a handful of rows is mostly luck, unless it wins clearly.
    head_start = config.evidence / max(fold * spec.rows, 1)
    schedule = stages.Schedule(config.epochs, steps, batch_size, config.patience, head_start)
    rate = optax.warmup_cosine_decay_schedule(
        0.0, config.learning_rate, steps, (config.epochs + 1) * steps
    )

    def init(key: Array, params: Params, data: Data) -> Params:
        arguments, _ = _inputs(
            parts, params, take(data.train, slice(1)), jnp.zeros((1, count), bool)
        )
        return parts.net.init(key, *arguments)["params"]

    def links(key: Array, rows: int) -> Array:
        return jax.random.randint(key, (rows,), 0, count) if count > 1 else jnp.zeros(rows, int)

    def loss(weights: Params, params: Params, batch: Batch, link: Array) -> Array:
        predicted = _member(parts, weights, params, batch, link)
        log_probs = forecast.log_prob(predicted, _outcomes(parts, params), batch.targets)
        wanted = (link[:, None] == 0) | (link[:, None] == jnp.arange(count))
        return -jnp.sum(jnp.where(wanted, log_probs, 0.0), axis=1)

    optimizer = optax.chain(
        optax.clip_by_global_norm(2.0),
        optax.adamw(rate, b2=0.99, weight_decay=config.weight_decay),
    )
    return stages.gradient(
        "networks",
        init=init,
        loss=loss,
        noise=links,
        optimizer=optimizer,
        schedule=schedule,
        averaging=1 - 1 / (2 * steps),
        members=config.members,
        view=hold_out_fold(fold),
    )


def _widen(parts: _Parts, params: Params, factor: float) -> Params:
    """Raise the bias of each target's zoom, which is the second of its outputs."""
    last = params["networks"]["Dense_1"]
    bias = np.array(last["bias"])
    bias[:, 1 :: parts.net.outputs] += np.log(factor)
    return params | {"networks": params["networks"] | {"Dense_1": last | {"bias": bias}}}


def _ensemble(
    parts: _Parts, params: Params, conditions: Rows, targets: Rows, link: Array
) -> Forecast:
    mean = additive.predict(parts.design, params["additive"], conditions)
    batch = Batch(conditions, targets, None, {"mean": mean, "left_out": mean})
    links = jnp.full(len(mean), link)
    members = jax.lax.map(lambda own: _member(parts, own, params, batch, links), params["networks"])
    return forecast.pool(members)


def _blank(parts: _Parts, rows: int) -> Rows:
    shape = (rows, len(parts.spec.targets))
    return Rows(jnp.zeros(shape, jnp.int32), jnp.zeros(shape))


def _margins(parts: _Parts, params: Params, conditions: Rows) -> Forecast:
    return _ensemble(parts, params, conditions, _blank(parts, len(conditions.codes)), 0)


def _sample(parts: _Parts, params: Params, key: Array, conditions: Rows, draws: int) -> Rows:
    rows, count = len(conditions.codes), len(parts.spec.targets)
    row = jnp.repeat(jnp.arange(rows), draws)

    def add(targets: Rows, predicted: Forecast, link: Array, source: Array) -> Rows:
        own, outcomes = take(predicted, (slice(None), link)), take(_outcomes(parts, params), link)
        drawn = forecast.draw(jax.random.fold_in(key, link), own, outcomes, source)
        return jax.tree.map(lambda old, new: old.at[:, link].set(new), targets, drawn)

    def extend(link: Array, targets: Rows) -> Rows:
        predicted = _ensemble(parts, params, take(conditions, row), targets, link)
        return add(targets, predicted, link, jnp.arange(len(row)))

    targets = add(_blank(parts, len(row)), _margins(parts, params, conditions), 0, row)
    if count > 1:
        targets = jax.lax.fori_loop(1, count, extend, targets)
    return jax.tree.map(lambda leaf: leaf.reshape(rows, draws, count), targets)


def _quantile(parts: _Parts, params: Params, conditions: Rows, levels: Array) -> Rows:
    predicted = take(_margins(parts, params, conditions), (slice(None), None))
    return forecast.quantile(predicted, _outcomes(parts, params), levels[:, None])


def _cdf(parts: _Parts, params: Params, conditions: Rows, bounds: Rows) -> Array:
    return forecast.cdf(_margins(parts, params, conditions), _outcomes(parts, params), bounds)


def _log_prob(parts: _Parts, params: Params, conditions: Rows, targets: Rows) -> Array:
    def of_link(link: Array) -> Array:
        predicted = _ensemble(parts, params, conditions, targets, link)
        return forecast.log_prob(predicted, _outcomes(parts, params), targets)[:, link]

    return jax.lax.map(of_link, jnp.arange(len(parts.spec.targets))).sum(axis=0)
