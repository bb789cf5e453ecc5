"""The mixture as a `Model`: its stages, and the pooled forecasts of its networks."""

import functools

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


def _ensemble(
    parts: Parts, params: Params, conditions: Rows, targets: Rows, link: Array
) -> Forecast:
    mean = additive.predict(parts.design, params["additive"], conditions)
    local = parts.local_effects(params, conditions) if parts.grids else 0.0
    extra = {"mean": mean, "local": local, "left_out": mean + local}
    batch, links = Batch(conditions, targets, None, extra), jnp.full(len(mean), link)
    members = jax.lax.map(
        lambda own: member_forecast(parts, own, params, batch, links)[0], params["networks"]
    )
    return forecast.pool(members)


def _blank(parts: Parts, rows: int) -> Rows:
    shape = (rows, len(parts.spec.targets))
    return Rows(jnp.zeros(shape, jnp.int32), jnp.zeros(shape))


def _margins(parts: Parts, params: Params, conditions: Rows) -> Forecast:
    return _ensemble(parts, params, conditions, _blank(parts, len(conditions.codes)), 0)


def _sample(parts: Parts, params: Params, key: Array, conditions: Rows, draws: int) -> Rows:
    rows, count = len(conditions.codes), len(parts.spec.targets)
    row = jnp.repeat(jnp.arange(rows), draws)

    def add(targets: Rows, predicted: Forecast, link: Array, source: Array) -> Rows:
        own, outcomes = take(predicted, (slice(None), link)), take(parts.outcomes(params), link)
        drawn = forecast.draw(jax.random.fold_in(key, link), own, outcomes, source)
        return jax.tree.map(lambda old, new: old.at[:, link].set(new), targets, drawn)

    def extend(link: Array, targets: Rows) -> Rows:
        predicted = _ensemble(parts, params, take(conditions, row), targets, link)
        return add(targets, predicted, link, jnp.arange(len(row)))

    targets = add(_blank(parts, len(row)), _margins(parts, params, conditions), 0, row)
    if count > 1:
        targets = jax.lax.fori_loop(1, count, extend, targets)
    return jax.tree.map(lambda leaf: leaf.reshape(rows, draws, count), targets)


def _quantile(parts: Parts, params: Params, conditions: Rows, levels: Array) -> Rows:
    predicted = take(_margins(parts, params, conditions), (slice(None), None))
    return forecast.quantile(predicted, parts.outcomes(params), levels[:, None])


def _cdf(parts: Parts, params: Params, conditions: Rows, bounds: Rows) -> Array:
    return forecast.cdf(_margins(parts, params, conditions), parts.outcomes(params), bounds)


def _log_prob(parts: Parts, params: Params, conditions: Rows, targets: Rows) -> Array:
    def of_link(link: Array) -> Array:
        predicted = _ensemble(parts, params, conditions, targets, link)
        return forecast.log_prob(predicted, parts.outcomes(params), targets)[:, link]

    return jax.lax.map(of_link, jnp.arange(len(parts.spec.targets))).sum(axis=0)
