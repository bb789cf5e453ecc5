"""What a model is: `build(config, spec) -> Model`, a tuple of pure functions.

Arrays follow `jaxgen.layout`. A population model has no condition fields; the row axis of its
empty conditions still says how many rows to draw.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxgen import programs
from jaxgen.layout import Array, Params, Rows

if TYPE_CHECKING:  # it imports optax, which drawing from a saved model can do without
    from jaxgen.training.stages import Stage


class Model(NamedTuple):
    stages: Sequence["Stage"]

    # (params, key, conditions [n], draws) -> targets [n, draws]. Draws are independent.
    sample: Callable[[Params, Array, Rows, int], Rows]

    # (params, conditions [n], levels [k]) -> each target's own quantiles [n, k].
    # This and `cdf` are estimated from draws where a model lacks them.
    quantile: Callable[[Params, Rows, Array], Rows] | None = None

    # (params, conditions [n], bounds [n]) -> P(target <= bound) [n, targets]. A bound is a value
    # for a continuous field and a code for an ordinal one.
    cdf: Callable[[Params, Rows, Rows], Array] | None = None

    # (params, conditions [n], targets [n]) -> the joint log-probability [n]: a mass for each
    # code, times a density in the units of `Rows.values` for each ordinary continuous value.
    log_prob: Callable[[Params, Rows, Rows], Array] | None = None

    # (params, key, conditions [n], targets [n], count) -> targets [n] with every UNKNOWN code
    # drawn. The same fields are unknown in all rows, and rows from `count` on are padding. Runs of
    # equal rows may be drawn jointly, to lower the variance, so the caller shuffles them.
    complete: Callable[[Params, Array, Rows, Rows, Array], Rows] | None = None

    # (params, factor) -> params under which each numeric target is that much more spread out.
    widen: Callable[[Params, float], Params] | None = None

    block: int = 8192  # the most rows, or rows times draws, to ask for in one call

    # (params, key, unknown [targets]) -> the params to replace for `complete` of those fields.
    adapt: Callable[[Params, Array, Array], Params] | None = None

    origin: str = ""  # set by jaxgen: tells it from all other models, for `programs.kept`


# The functions that are jitted. Those that draw are fully optimised, since a draw may be large.
PROGRAMS = ("sample", "complete", "quantile", "cdf", "log_prob", "adapt")


def jitted(name: str, function: Callable[..., Any], origin: str = "") -> Callable[..., Any]:
    """One of `PROGRAMS`; `origin` is that of `programs.kept`."""
    if name in ("sample", "complete"):
        return programs.kept(function, origin, static=3 if name == "sample" else None)
    return programs.quickly_compiled(function, origin)


def draw_by_row(
    draw: Callable[[Params, Array, Rows], Rows],
) -> Callable[[Params, Array, Rows, int], Rows]:
    """Make `Model.sample` from a function that gives one draw for each row of conditions."""

    def sample(params: Params, key: Array, conditions: Rows, draws: int) -> Rows:
        repeated = jax.tree.map(lambda leaf: jnp.repeat(leaf, draws, axis=0), conditions)
        shape = (len(conditions.codes), draws, -1)
        return jax.tree.map(lambda leaf: leaf.reshape(shape), draw(params, key, repeated))

    return sample
