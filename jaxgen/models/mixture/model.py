"""The mixture as a `Model`: its stages, and the pooled forecasts of its networks."""

import functools
import math

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from jaxgen.layout import Array, Batch, Params, Rows, Spec
from jaxgen.models.mixture import additive, forecast
from jaxgen.models.mixture.forecast import Forecast
from jaxgen.models.mixture.networks import member_forecast, network_stage, widen
from jaxgen.models.mixture.parts import Parts, make_parts
from jaxgen.models.mixture.start import start
from jaxgen.models.protocol import Model
from jaxgen.training import stages
from jaxgen.training.batches import take

_ROWS_WORTH_DEALING = 1024


def build(config: ConfigDict, spec: Spec) -> Model:
    parts = make_parts(config, spec)
    return Model(
        stages=(stages.closed_form(functools.partial(start, parts)), network_stage(parts)),
        sample=functools.partial(_sample, parts),
        quantile=functools.partial(_quantile, parts),
        cdf=functools.partial(_cdf, parts),
        log_prob=functools.partial(_log_prob, parts),
        widen=functools.partial(widen, parts),
        block=65_536,
    )


def _batch(parts: Parts, params: Params, conditions: Rows, targets: Rows) -> Batch:
    mean = additive.predict(parts.design, params["additive"], conditions)
    extra = parts.surroundings(params, conditions) if parts.grids else {}
    extra |= {"mean": mean, "left_out": mean + extra.get("local", 0.0)}
    extra["warped"] = parts.outcomes(params).warp.forward(targets.values)
    return Batch(conditions, targets, None, extra)


def _ensemble(
    parts: Parts, params: Params, conditions: Rows, targets: Rows, link: Array
) -> Forecast:
    batch, links = _batch(parts, params, conditions, targets), jnp.full(len(targets.codes), link)
    members = jax.lax.map(
        lambda own: member_forecast(parts, own, params, batch, links)[0], params["networks"]
    )
    return forecast.pool(members)


def _dealt(
    parts: Parts, params: Params, conditions: Rows, targets: Rows, link: Array, key: Array
) -> Forecast:
    """Each row's forecast by one random member. For a single draw that is as good as the pool."""
    rows, members = len(targets.codes), parts.config.members
    batch = _batch(parts, params, conditions, targets)
    chosen = jax.random.randint(key, (rows,), 0, members)
    seat = jnp.cumsum(chosen[:, None] == jnp.arange(members), axis=0)[jnp.arange(rows), chosen] - 1
    # With 2.75 standard deviations to spare, a second sitting is seldom needed.
    room = math.ceil((rows + 2.75 * math.sqrt(rows * (members - 1))) / members)
    links = jnp.full(room, link)

    @jax.jit  # so that it is traced once
    def sitting(number: Array) -> Forecast:
        place = jnp.where(seat // room == number, seat % room, room)
        seated = (
            jnp.zeros((members, room), int).at[chosen, place].set(jnp.arange(rows), mode="drop")
        )
        each = jax.lax.map(
            lambda own: member_forecast(parts, own[0], params, take(batch, own[1]), links)[0],
            (params["networks"], seated),
        )
        return take(each, (chosen, seat % room))

    def serve(number: Array, found: Forecast) -> Forecast:
        served = seat // room == number
        return jax.tree.map(
            lambda new, old: jnp.where(served, new.T, old.T).T, sitting(number), found
        )

    unserved = jax.tree.map(jnp.zeros_like, jax.eval_shape(sitting, jnp.int32(0)))
    return jax.lax.fori_loop(jnp.int32(0), seat.max() // room + 1, serve, unserved)


def _blank(parts: Parts, rows: int) -> Rows:
    shape = (rows, len(parts.spec.targets))
    return Rows(jnp.zeros(shape, jnp.int32), jnp.zeros(shape))


def _margins(parts: Parts, params: Params, conditions: Rows) -> Forecast:
    return _ensemble(parts, params, conditions, _blank(parts, len(conditions.codes)), 0)


def _sample(parts: Parts, params: Params, key: Array, conditions: Rows, draws: int) -> Rows:
    rows, count = len(conditions.codes), len(parts.spec.targets)
    row = jnp.repeat(jnp.arange(rows), draws)

    def add(link: Array, targets: Rows, given: Rows, known: Rows, source: Array) -> Rows:
        if len(known.codes) == len(source) >= _ROWS_WORTH_DEALING:
            dealer = jax.random.fold_in(key, count + link)
            predicted = _dealt(parts, params, given, known, link, dealer)
        else:
            predicted = _ensemble(parts, params, given, known, link)
        own, outcomes = take(predicted, (slice(None), link)), take(parts.outcomes(params), link)
        drawn = forecast.draw(jax.random.fold_in(key, link), own, outcomes, source)
        return jax.tree.map(lambda old, new: old.at[:, link].set(new), targets, drawn)

    def extend(link: Array, targets: Rows) -> Rows:
        return add(link, targets, take(conditions, row), targets, jnp.arange(len(row)))

    targets = add(0, _blank(parts, len(row)), conditions, _blank(parts, rows), row)
    if count > 1:
        targets = jax.lax.fori_loop(1, count, extend, targets)
    return jax.tree.map(lambda leaf: leaf.reshape(rows, draws, count), targets)


def _quantile(parts: Parts, params: Params, conditions: Rows, levels: Array) -> Rows:
    predicted = take(_margins(parts, params, conditions), (slice(None), None))
    return forecast.quantile(predicted, parts.outcomes(params), levels[:, None])


def _cdf(parts: Parts, params: Params, conditions: Rows, bounds: Rows) -> Array:
    return forecast.cdf(_margins(parts, params, conditions), parts.outcomes(params), bounds)


def _log_prob(parts: Parts, params: Params, conditions: Rows, targets: Rows) -> Array:
    outcomes = parts.outcomes(params)
    interval = forecast.intervals(outcomes, targets)

    def of_link(link: Array) -> Array:
        predicted = _ensemble(parts, params, conditions, targets, link)
        return forecast.log_prob(predicted, outcomes, targets, interval)[:, link]

    return jax.lax.map(of_link, jnp.arange(len(parts.spec.targets))).sum(axis=0)
