"""The output head for numbers: a mixture of logistic distributions, cut off at two bounds."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import logit

from jaxgen.layout import Array

FAR = 1e6  # stands in for an infinite bound
_REACH = 5.0  # scales by which a centre may lie beyond a bound; further out, no shape is new
_BISECTIONS = 28


class Logistics(NamedTuple):
    """Arrays [..., components]. `lower` and `upper` have a last axis of length 1."""

    log_weights: Array
    centres: Array
    scales: Array
    lower: Array
    upper: Array

    def standardise(self, value: Array) -> Array:
        return (value - self.centres) / self.scales

    def ends(self) -> tuple[Array, Array]:
        """Each component's untruncated CDF at the two bounds."""
        start, end = self.standardise(self.lower), self.standardise(self.upper)
        return jax.nn.sigmoid(start), jax.nn.sigmoid(end)


def truncated(
    logits: Array, centres: Array, scales: Array, lower: Array, upper: Array
) -> Logistics:
    lower, upper = (
        jnp.broadcast_to(jnp.clip(end, -FAR, FAR), centres.shape[:-1])[..., None]
        for end in (lower, upper)
    )
    centres = jnp.clip(centres, lower - _REACH * scales, upper + _REACH * scales)
    return Logistics(jax.nn.log_softmax(logits), centres, scales, lower, upper)


def log_mass(mixture: Logistics, middle: Array, width: Array) -> Array:
    """The log-probability of an interval, accurate however narrow or far out it is."""

    def between(start: Array, end: Array, length: Array) -> Array:
        return (
            jax.nn.log_sigmoid(mixture.standardise(end))
            + jax.nn.log_sigmoid(-mixture.standardise(start))
            + jnp.log(-jnp.expm1(-length / mixture.scales))
        )

    middle, width = middle[..., None], width[..., None]
    inside = between(middle - width / 2, middle + width / 2, width)
    whole = between(mixture.lower, mixture.upper, mixture.upper - mixture.lower)
    return jax.nn.logsumexp(mixture.log_weights + inside - whole, axis=-1)


def cdf(mixture: Logistics, value: Array) -> Array:
    start, end = mixture.ends()
    reached = (jax.nn.sigmoid(mixture.standardise(value[..., None])) - start) / (end - start)
    return jnp.sum(jnp.exp(mixture.log_weights) * jnp.clip(reached, 0.0, 1.0), axis=-1)


def component_quantiles(mixture: Logistics, level: Array) -> Array:
    start, end = mixture.ends()
    share = jnp.clip(start + (end - start) * level[..., None], 1e-30, 1 - 2.0**-24)
    return jnp.clip(mixture.centres + mixture.scales * logit(share), mixture.lower, mixture.upper)


def quantile(mixture: Logistics, level: Array) -> Array:
    """By bisection between the components' own quantiles. Leading axes broadcast."""
    start, end = mixture.ends()
    gains = jnp.exp(mixture.log_weights) / (end - start)
    goal = level + jnp.sum(gains * start, axis=-1)
    sharpness = 1 / mixture.scales

    def halve(_: Array, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bracket
        middle = (low + high) / 2
        climbed = jax.nn.sigmoid((middle[..., None] - mixture.centres) * sharpness)
        short = jnp.sum(gains * climbed, axis=-1) < goal
        return jnp.where(short, middle, low), jnp.where(short, high, middle)

    each = component_quantiles(mixture, level)
    low, high = jax.lax.fori_loop(0, _BISECTIONS, halve, (each.min(-1), each.max(-1)))
    return (low + high) / 2
