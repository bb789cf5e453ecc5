"""`masked`, the default population model: an any-order autoregressive network.

Training hides a random subset of the fields and minimises the cross-entropy of predicting each
from the rest (Uria, Murray and Larochelle, ICML 2014). Rows are then drawn one field at a time,
starting from whichever are given. A last stage rules out pairs of values whose absence from the
survey is no accident, and rakes the sampler towards the survey's two-way tables.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict

from jaxgen.errors import InputError
from jaxgen.layout import UNKNOWN, Array, Batch, Data, Params, Rows, Spec, padded_size
from jaxgen.models import raking
from jaxgen.models.batch_sizes import power_of_two_within
from jaxgen.models.protocol import Model, draw_by_row
from jaxgen.models.sweep import Groups, for_groups, group_starts, padded_length, sweep
from jaxgen.nets.any_order import AnyOrderNet
from jaxgen.nets.encodings import slot_trust, slot_weights
from jaxgen.nets.heads import code_log_probs, field_slots
from jaxgen.training import stages
from jaxgen.training.batches import hold_out_fold, take

_MAX_TABLE_ENTRIES = 1 << 24  # rows of a chunk times the codes of its largest field
_FULL_DECAY_ROWS, _BRIEF_ROWS = 4096, 16_384

_Probabilities = Callable[[Array, Array], Array]  # of groups' codes and sums


class _Parts(NamedTuple):
    """What is fixed when the model is built. Conditions are fields that are always known."""

    config: ConfigDict
    spec: Spec
    net: AnyOrderNet
    pairing: raking.Pairing
    order: np.ndarray  # in which the targets are drawn
    block: int


def build(config: ConfigDict, spec: Spec) -> Model:
    fields = spec.conditions + spec.targets
    if any(field.kind == "continuous" for field in fields):
        raise InputError("Model 'masked' bins numbers itself: leave its encoding at 'cells'.")
    sizes = np.array([field.size for field in spec.targets])
    order = len(spec.conditions) + np.argsort(-sizes, stable=True)
    widest = max(padded_length(sizes.max()), len(fields), config.members * config.width // 2)
    block = min(1 << 17, power_of_two_within(_MAX_TABLE_ENTRIES // int(widest)))
    net = AnyOrderNet(fields, config.width, config.depth)
    parts = _Parts(config, spec, net, raking.pairing(fields), order, block)

    def draw(params: Params, key: Array, conditions: Rows) -> Rows:
        codes = _with_unknown_targets(parts, conditions.codes)
        return _fill(parts, params, key, codes, jnp.ones(len(codes), bool), balanced=False)

    def complete(params: Params, key: Array, conditions: Rows, targets: Rows, count: Array) -> Rows:
        codes = jnp.concatenate([conditions.codes, targets.codes], axis=1)
        starts = group_starts(codes, count)
        if not config.stratified:
            starts |= jnp.arange(len(codes)) < count
        return _fill(parts, params, key, codes, starts, balanced=config.stratified)

    return Model(
        stages=(
            stages.closed_form(functools.partial(_count, parts)),
            _network_stage(parts),
            stages.closed_form(functools.partial(_rake, parts)),
        ),
        sample=draw_by_row(draw),
        complete=complete,
        adapt=functools.partial(_adapt, parts) if _keeps_pool(parts) else None,
        block=block,
    )


def _codes(batch: Batch) -> Array:
    return jnp.concatenate([batch.conditions.codes, batch.targets.codes], axis=1)


def _with_unknown_targets(parts: _Parts, conditions: Array) -> Array:
    return jnp.pad(conditions, ((0, 0), (0, len(parts.spec.targets))), constant_values=UNKNOWN)


def _count(parts: _Parts, key: Array, params: Params, data: Data) -> tuple[Params, Data]:
    survey = parts.net.fields, _codes(data.train), data.train.weights
    totals = slot_weights(*survey)
    # Values that a household repeats are what a network would memorise first.
    trust = slot_trust(totals / raking.cluster_effects(*survey) ** 2, parts.config.trust)
    return {"log_totals": jnp.log(totals / data.rows + 1e-12), "trust": trust}, data


def _network_stage(parts: _Parts) -> stages.Iterated:
    config, spec, fields = parts.config, parts.spec, parts.net.fields
    batch_size = int(np.clip(padded_size(spec.rows // 16, bits=1), 32, config.batch_size))
    steps = int(np.clip(config.passes * spec.rows / batch_size / config.epochs, 16, config.steps))
    rate = optax.warmup_cosine_decay_schedule(
        0.0, config.learning_rate, steps, (config.epochs + 1) * steps
    )
    decay = config.weight_decay * min(_FULL_DECAY_ROWS / spec.rows, 1) ** (2 / 3)
    turn = np.full(len(fields), -1)
    turn[parts.order] = np.arange(len(parts.order))

    def init(key: Array, params: Params, data: Data) -> Params:
        return parts.net.init(key, _codes(data.train)[:1], params["trust"])["params"]

    def hide(key: Array, rows: int) -> Array:
        """The targets from a random turn on: in drawing order for some rows, else in any."""
        uniforms = jax.random.uniform(key, (rows, len(fields) + 2))
        style, progress, ranks = uniforms[:, :1], uniforms[:, 1:2], uniforms[:, 2:]
        in_order = turn >= jnp.floor(progress * len(parts.order))
        return jnp.where(style < config.ordered_share, in_order, (turn >= 0) & (ranks >= progress))

    def loss(weights: Params, params: Params, batch: Batch, hidden: Array) -> Array:
        codes = _codes(batch)
        shown = jnp.where(hidden, UNKNOWN, codes)
        logits = parts.net.apply({"params": weights}, shown, params["trust"])
        log_probs = code_log_probs(fields, logits + params["log_totals"], codes)
        return -jnp.sum(log_probs * hidden, axis=1) / jnp.maximum(hidden.sum(axis=1), 1)

    return stages.gradient(
        "networks",
        init=init,
        loss=loss,
        noise=hide,
        optimizer=optax.adamw(rate, b2=0.99, weight_decay=decay),
        schedule=stages.Schedule(config.epochs, steps, batch_size, config.patience),
        averaging=1 - 1 / (2 * steps),
        members=config.members,
        view=hold_out_fold(config.fold) if config.patience else None,
    )._replace(brief=spec.rows <= _BRIEF_ROWS)


def _predictor(parts: _Parts, params: Params) -> tuple[Array, Callable[..., _Probabilities]]:
    """All members' input vectors, and `(tilts, field, length) -> ` their mean logits' softmax."""
    net = parts.net
    members = [{"params": take(params["networks"], m)} for m in range(parts.config.members)]
    tables: list[Array] = [
        net.apply(member, params["trust"], method=net.tables) for member in members
    ]

    def for_field(tilts: Params, field: Array, length: int) -> _Probabilities:
        slots, real = field_slots(net.fields, field, length)
        heads = [(weights[slots].T, biases[slots]) for _, weights, biases in tables]

        def probabilities(codes: Array, sums: Array) -> Array:
            known = jnp.split(sums, len(members), axis=1)
            logits = sum(
                net.apply(member, own, method=net.hidden) @ weights + biases
                for member, own, (weights, biases) in zip(members, known, heads, strict=True)
            )
            logits = logits / len(members) + params["log_totals"][slots]
            logits += raking.tilt(parts.pairing, tilts, field, length, codes)
            return jax.nn.softmax(jnp.where(real, logits, -jnp.inf))

        return probabilities

    return jnp.concatenate([table[0] for table in tables], axis=1), for_field


def _fill(
    parts: _Parts, params: Params, key: Array, codes: Array, starts: Array, *, balanced: bool
) -> Rows:
    inputs, predictor = _predictor(parts, params)

    def predict(state: None, groups: Groups, field: Array, length: int) -> tuple[None, Array]:
        probabilities = predictor(params["tilts"], field, length)
        return None, for_groups(lambda *known: jnp.cumsum(probabilities(*known), 1), groups, length)

    codes, _ = sweep(
        key, parts.net.fields, parts.order, inputs, codes, starts, predict, balanced=balanced
    )
    targets = codes[:, len(parts.spec.conditions) :]
    return Rows(targets, jnp.zeros(targets.shape))


def _rake(parts: _Parts, key: Array, params: Params, data: Data) -> tuple[Params, Data]:
    """Draw a pool of rows whose tables are raked towards the survey's."""
    config, train, weights = parts.config, data.train, data.train.weights
    totals = raking.survey_totals(parts.pairing, _codes(train), weights)
    params = params | {"tilts": raking.initial_tilts(totals, config.forbid_above)}
    size = min(config.pool_rows, parts.block, max(8 * parts.spec.rows, 4096))
    picked = jnp.searchsorted(jnp.cumsum(weights), (jnp.arange(size) + 0.5) / size * weights.sum())
    codes = _with_unknown_targets(parts, train.conditions.codes[picked])
    pool, params["tilts"] = _raked(parts, params, key, codes, totals)
    return params | ({"pool": pool.astype(jnp.int16)} if _keeps_pool(parts) else {}), data


def _keeps_pool(parts: _Parts) -> bool:
    """With conditions it would hold the survey's own."""
    return parts.config.rake_given and not parts.spec.conditions


def _adapt(parts: _Parts, params: Params, key: Array, unknown: Array) -> Params:
    """Rake again, so that from the pool's given fields the others get the pool's tables.

    Alone, the networks' answer is too rough when fields come in another order than the raking's.
    """
    pool = params["pool"].astype(int)
    # In its own order, the pool would pass for a survey of households.
    mixed = pool[np.random.default_rng(0).permutation(len(pool))]
    totals = raking.survey_totals(parts.pairing, mixed, jnp.ones(len(pool)))
    return {"tilts": _raked(parts, params, key, jnp.where(unknown, UNKNOWN, pool), totals)[1]}


def _raked(
    parts: _Parts, params: Params, key: Array, codes: Array, totals: Params
) -> tuple[Array, Params]:
    """Fill in `codes`, fitting each field's tilts just before that field is drawn."""
    inputs, predictor = _predictor(parts, params)
    settings = {"prior": parts.config.raking_prior, "rounds": parts.config.raking_rounds}

    def predict(tilts: Params, groups: Groups, field: Array, length: int) -> tuple[Params, Array]:
        probs = for_groups(predictor(tilts, field, length), groups, length)
        tilts, counts = raking.rake(parts.pairing, tilts, totals, groups, probs, field, **settings)
        return tilts, jnp.cumsum(counts, axis=1)

    fields, starts, tilts = parts.net.fields, group_starts(codes, len(codes)), params["tilts"]
    return sweep(key, fields, parts.order, inputs, codes, starts, predict, tilts, balanced=True)
