"""The distribution that the mixture predicts for a target: a code, then a number if the code is 0.

Arrays share any leading axes, which end in a target axis where they cover all targets at once.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxgen.layout import Array, Rows, Support
from jaxgen.nets import logistic
from jaxgen.nets.heads import invert_cumulative, open_uniform
from jaxgen.nets.logistic import Logistics
from jaxgen.nets.warp import Warp

_FINEST_STEP = 1e-6  # an interval this narrow stands in for a density


class Forecast(NamedTuple):
    code_log_probs: Array  # [..., codes]
    numbers: Logistics  # of the warped value


class Outcomes(NamedTuple):
    """What each target can be, whatever the conditions."""

    continuous: Array
    sizes: Array
    warp: Warp
    support: Support


def pool(members: Forecast) -> Forecast:
    """The equal mixture of the forecasts along the first axis."""

    def side_by_side(array: Array) -> Array:
        return jnp.moveaxis(array, 0, -2).reshape(*array.shape[1:-1], -1)

    codes, numbers = members
    return Forecast(
        jax.nn.logsumexp(codes, axis=0) - jnp.log(len(codes)),
        Logistics(
            jax.nn.log_softmax(side_by_side(numbers.log_weights + codes[..., :1])),
            side_by_side(numbers.centres),
            side_by_side(numbers.scales),
            numbers.lower[0],
            numbers.upper[0],
        ),
    )


def intervals(outcomes: Outcomes, targets: Rows) -> tuple[Array, Array]:
    """The middle and width, once warped, of all that would be rounded to each value."""
    return outcomes.warp.interval(targets.values, jnp.maximum(outcomes.support.step, _FINEST_STEP))


def log_prob(
    forecast: Forecast, outcomes: Outcomes, targets: Rows, interval: tuple[Array, Array]
) -> Array:
    """A value's density is the mean over its interval."""
    codes = jnp.maximum(targets.codes, 0)[..., None]
    of_code = jnp.take_along_axis(forecast.code_log_probs, codes, axis=-1)[..., 0]
    step = jnp.maximum(outcomes.support.step, _FINEST_STEP)
    mass = logistic.log_mass(forecast.numbers, *interval)
    as_ordinary = forecast.code_log_probs[..., 0] + mass
    # An ordinary value may also be rounded to a point mass that lies within its bounds.
    inside = (targets.values > outcomes.support.lower) & (targets.values < outcomes.support.upper)
    as_mass = jnp.where(outcomes.continuous & inside, jnp.logaddexp(of_code, as_ordinary), of_code)
    return jnp.where(
        outcomes.continuous & (targets.codes == 0), as_ordinary - jnp.log(step), as_mass
    )


def cdf(forecast: Forecast, outcomes: Outcomes, bounds: Rows) -> Array:
    probs, places = _masses(forecast, outcomes)
    bound = jnp.where(outcomes.continuous, bounds.values, bounds.codes)
    below = jnp.sum(probs * (places <= bound[..., None]), axis=-1)
    spread = logistic.cdf(forecast.numbers, outcomes.warp.forward(bounds.values))
    return jnp.clip(below + _ordinary_share(forecast, outcomes) * spread, 0.0, 1.0)


def quantile(forecast: Forecast, outcomes: Outcomes, level: Array) -> Rows:
    """The point mass whose jump in the CDF spans the level, or else an ordinary value."""
    probs, places = _masses(forecast, outcomes)
    ordinary = _ordinary_share(forecast, outcomes)
    spread = jax.vmap(
        lambda place: logistic.cdf(forecast.numbers, outcomes.warp.forward(place)), -1, -1
    )(places)
    jump_ends = jnp.cumsum(probs, axis=-1) + ordinary[..., None] * spread
    passed = jump_ends < level[..., None]
    hit = (probs > 0) & ~passed & (jump_ends - probs < level[..., None])
    rest = (level - jnp.sum(probs * passed, axis=-1)) / jnp.maximum(ordinary, 1e-30)
    value = outcomes.warp.inverse(logistic.quantile(forecast.numbers, jnp.clip(rest, 0.0, 1.0)))
    level_code = jnp.minimum(jnp.sum(passed, axis=-1), outcomes.sizes - 1)
    return Rows(jnp.where(outcomes.continuous, jnp.argmax(hit, axis=-1), level_code), value)


def draw(key: Array, forecast: Forecast, outcomes: Outcomes, row: Array) -> Rows:
    """One target's draws from forecasts [n]; `row` says which forecast each draw is from."""
    for_code, for_component, for_value = open_uniform(key, (3, *row.shape))
    numbers = forecast.numbers
    codes = invert_cumulative(jnp.cumsum(jnp.exp(forecast.code_log_probs), -1), row, for_code)
    component = invert_cumulative(jnp.cumsum(jnp.exp(numbers.log_weights), -1), row, for_component)
    chosen = Logistics(
        None,
        numbers.centres[row, component][..., None],
        numbers.scales[row, component][..., None],
        numbers.lower[0],
        numbers.upper[0],
    )
    value = outcomes.warp.inverse(logistic.component_quantiles(chosen, for_value)[..., 0])
    return Rows(jnp.minimum(codes, outcomes.sizes - 1), value)


def _ordinary_share(forecast: Forecast, outcomes: Outcomes) -> Array:
    return jnp.where(outcomes.continuous, jnp.exp(forecast.code_log_probs[..., 0]), 0.0)


def _masses(forecast: Forecast, outcomes: Outcomes) -> tuple[Array, Array]:
    """The probability and place of each point mass; an ordinal level's place is its code."""
    codes = jnp.arange(outcomes.support.masses.shape[-1])
    continuous = outcomes.continuous[..., None]
    probs = jnp.exp(forecast.code_log_probs[..., : len(codes)]) * ~(continuous & (codes == 0))
    return probs, jnp.where(continuous, outcomes.support.masses, codes)
