"""What the targets around a row look like, as inputs for the mixture's networks.

The grids' tables give the mean of a row's neighbours, but not whether they agree, or fall in two
groups. So each cell also sums a few cosines of its targets' ranks, which outline their distribution
much as the leaves of a quantile forest do (Meinshausen, 2006). Small cells count for more.
"""

import jax
import jax.numpy as jnp

from jaxgen.layout import Array, Params
from jaxgen.models.mixture import additive, grids
from jaxgen.training.batches import take, weighted_mean

WAVES = 5  # the first is constant, and counts the rows
INPUTS = WAVES + 1  # and the grids' own effect
LEAST_WEIGHT = 30.0  # in the tables' units; added to that of a row's neighbours
_UNIT = 1 / 290  # of a table's bytes: no entry passes 0.43
_PRIOR_ROWS = 0.8
_RANKS = 64
# Where less of the target's spread than this is left, neighbours only repeat the mean. A network
# then leans on them, and learns less of its own.
_UNEXPLAINED = 0.08


def fit(
    fitted: Params, points: Array, warped: Array, errors: Array, weights: Array
) -> tuple[Params, Array]:
    """One target's tables, and each row's sums [n, waves] without that row."""
    knots = additive.quantiles(warped, weights, (jnp.arange(_RANKS) + 0.5) / _RANKS)
    ranks = (1 + jnp.sign(warped[:, None] - knots).mean(axis=1)) / 2
    own = weights[:, None] * jnp.cos(jnp.pi * ranks[:, None] * jnp.arange(WAVES))
    left, spread = (
        weighted_mean(abs(gap), weights) for gap in (errors, warped - knots[_RANKS // 2])
    )
    count = fitted["count"] * (left > _UNEXPLAINED * spread)
    rounds, cells = fitted["grids"]["table"].shape

    def add(turn: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        tables, sums = state
        place = grids.hash_cells(points, take(fitted["grids"], turn), cells)
        totals = jax.ops.segment_sum(own, place, cells, mode="promise_in_bounds")
        table = jnp.round(_entries(totals)).astype(jnp.int8)
        return tables.at[turn].set(table), sums + _entries(totals[place] - own)

    empty = jnp.zeros((rounds, cells, WAVES), jnp.int8), jnp.zeros_like(own)
    tables, sums = jax.lax.fori_loop(0, count, add, empty)
    return {"table": tables, "count": count}, sums


def _entries(totals: Array) -> Array:
    held = totals[:, :1] + _PRIOR_ROWS
    return totals * jax.lax.rsqrt(held) / held / _UNIT


def describe(sums: Array, local: Array) -> Array:
    """[..., inputs]: how many neighbours there are, their mean cosines, and the grids' effect."""
    weight = sums[..., :1] + LEAST_WEIGHT
    return jnp.concatenate([jnp.log(weight), sums[..., 1:] / weight, local[..., None]], axis=-1)


def scaling(described: Array, weights: Array, count: Array) -> Params:
    """For each target, what standardises its inputs; they are 0 if it has no tables."""
    shares = weights[:, None, None] / weights.sum()
    centre = jnp.sum(shares * described, axis=0)
    spread = jnp.sqrt(jnp.sum(shares * (described - centre) ** 2, axis=0))
    return {"centre": centre, "gain": (count > 0)[:, None] / (spread + 0.02)}
