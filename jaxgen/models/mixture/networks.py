"""The mixture's networks: what each one sees, the forecast that it makes, and how they train."""

from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxgen.layout import UNKNOWN, Array, Batch, Data, Params
from jaxgen.models.mixture import additive, forecast
from jaxgen.models.mixture.forecast import Forecast
from jaxgen.models.mixture.parts import Parts
from jaxgen.nets import logistic
from jaxgen.nets.encodings import ramps
from jaxgen.nets.heads import field_slots
from jaxgen.training import stages
from jaxgen.training.batches import hold_out_fold, take, weighted_mean

GATE_START, GATE_GAIN = 2.5, 3.0  # of the logit of the grids' share in a centre
_BRIEF_ROWS = 4096


def _inputs(
    parts: Parts, params: Params, batch: Batch, known: Array
) -> tuple[tuple[Array, ...], Array]:
    """The network's arguments, and the surprise in each known target given those before it."""
    knots, targets = params["additive"]["knots"], batch.targets
    values = additive.bounded_values(parts.design, knots, batch.conditions)
    steps = (ramps(values, knots) - 0.5) * parts.config.ramp_gain
    mean = (batch.extra["mean"] - params["mean_centre"]) / params["mean_scale"]
    residuals = batch.extra["warped"] - batch.extra["left_out"]
    residuals = jnp.where(known & parts.continuous & (targets.codes == 0), residuals, 0.0)
    surprises = jnp.zeros_like(residuals)
    if len(parts.spec.targets) > 1:
        solved = jax.scipy.linalg.solve_triangular(params["chain"], residuals.T, lower=True)
        surprises = known * solved.T
    numbers = [
        additive.softened(values),
        steps.reshape(len(mean), -1),
        mean,
        jnp.arcsinh(surprises[:, :-1]),
    ]
    if parts.neighbours:
        centre, gain = params["neighbours"]["centre"], params["neighbours"]["gain"]
        around = additive.softened((batch.extra["neighbours"] - centre) * gain)
        numbers.append(around.reshape(len(mean), -1))
    codes = [
        batch.conditions.codes[:, parts.coded],
        jnp.where(known, targets.codes, UNKNOWN)[:, :-1],
    ]
    trust = params["input_trust"], params["output_trust"]
    return (jnp.concatenate(numbers, axis=1), jnp.concatenate(codes, axis=1), *trust), surprises


def member_forecast(
    parts: Parts, weights: Params, params: Params, batch: Batch, link: Array
) -> tuple[Forecast, Array]:
    """One network's forecast [n, targets] given the first `link` [n] targets, and its lone loss."""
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
    shift, zoom, mix, moves, stretch, of_blend = jnp.split(
        outputs, np.cumsum([1, 1] + 3 * [parts.config.components]), -1
    )
    shift, lone_loss = (spread * shift)[..., 0], 0.0
    if parts.grids:
        centre, lone_loss = _blend(parts, params, batch, centre, shift, of_blend)
    else:
        centre += shift
    gain = parts.config.shape_gain
    zoomed = spread * jnp.exp(jnp.clip(zoom, -8.0, 4.0))
    centres = centre[..., None] + zoomed * (params["shape"]["centres"] + gain * moves)
    scales = zoomed * jnp.exp(jnp.clip(params["shape"]["log_scales"] + gain * stretch, -7.0, 4.0))
    _, _, warp, support = parts.outcomes(params)
    ends = (warp.forward(end) for end in (support.lower, support.upper))
    numbers = logistic.truncated(gain * mix, centres, scales + 1e-4, *ends)
    return Forecast(jax.nn.log_softmax(code_logits), numbers), lone_loss


def _blend(
    parts: Parts, params: Params, batch: Batch, centre: Array, shift: Array, outputs: Array
) -> tuple[Array, Array]:
    """A centre between the grids' and the network's own, and the loss of the network's alone.

    Without that loss a network leans on the grids, and never finds what it could do better.
    """
    local, used = batch.extra["local"], params["grids"]["count"] > 0
    alone = centre - local + shift
    share = used * jax.nn.sigmoid(GATE_START + GATE_GAIN * outputs[..., 0])
    log_scale = jnp.clip(outputs[..., 1] - 0.5, -7.0, 4.0)
    errors = batch.extra["warped"] - alone
    loss = log_scale - jax.scipy.stats.logistic.logpdf(errors * jnp.exp(-log_scale))
    return alone + share * (local - shift), jnp.where(used & (batch.targets.codes == 0), loss, 0.0)


def network_stage(parts: Parts) -> stages.Iterated:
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

    def losses(weights: Params, params: Params, batch: Batch, link: Array) -> list[Array]:
        predicted, lone_loss = member_forecast(parts, weights, params, batch, link)
        outcomes, interval = parts.outcomes(params), batch.extra["interval"]
        log_probs = forecast.log_prob(predicted, outcomes, batch.targets, interval)
        wanted = (link[:, None] == 0) | (link[:, None] == jnp.arange(count))
        return [jnp.sum(jnp.where(wanted, own, 0.0), axis=1) for own in (-log_probs, lone_loss)]

    def score(key: Array, weights: Params, params: Params, data: Data) -> Array:
        rows = data.valid
        loss, _ = losses(weights, params, rows, links(key, len(rows.weights)))
        return weighted_mean(loss, rows.weights)

    optimizer = optax.chain(
        optax.clip_by_global_norm(2.0),
        optax.adamw(rate, b2=0.99, weight_decay=config.weight_decay),
    )
    stage = stages.gradient(
        "networks",
        init=init,
        loss=lambda *arguments: jnp.add(*losses(*arguments)),
        score=score,
        noise=links,
        optimizer=optax.flatten(optimizer),  # one array is quicker to compile than a dozen
        schedule=schedule,
        averaging=1 - 1 / (2 * steps),
        members=config.members,
        view=hold_out_fold(fold),
    )

    def start(key: Array, params: Params, data: Data) -> stages.Descent:
        """Each lane carries a copy of `params`, and none needs the grids' large tables."""
        counted = {"grids": {"count": params["grids"]["count"]}} if parts.grids else {}
        return stage.init(key, params | counted, data)

    return stage._replace(init=start, brief=spec.rows <= _BRIEF_ROWS)


def widen(parts: Parts, params: Params, factor: float) -> Params:
    """Raise the bias of each target's zoom, which is the second of its outputs."""
    last = params["networks"]["Dense_1"]
    bias = np.array(last["bias"])
    bias[:, 1 :: parts.net.outputs] += np.log(factor)
    return params | {"networks": params["networks"] | {"Dense_1": last | {"bias": bias}}}
