"""The jitted repair kernel: exchange households of a zone for candidates until its totals fit.

Zones are visited one after another, since they share the totals of the areas above them. A visit
sees a fixed number of the zone's households and of candidates, and tries every pair at each step.
"""

from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp

Table: TypeAlias = Any  # NumPy on the way in, traced inside the kernel

RESIDENTS = 64
CANDIDATES = 256
MAX_SWAPS = 150
TOLERANCE = 0.51  # whole households come no nearer to a fractional target
BAN = 8  # steps for which a signature that left may not return


class Visits(NamedTuple):
    """A batch of visits. Signatures are row numbers of the incidence table; -1 is an empty slot."""

    cells: Table  # [visits, controls] the totals that the zone counts towards
    error: Table  # [visits, controls] added to their misses as the visit starts
    residents: Table  # [visits, RESIDENTS]
    candidates: Table  # [visits, CANDIDATES]


class Effort(NamedTuple):
    """How a round of visits searches."""

    weight: Table  # [controls] a visit keeps its state of least weighted absolute miss
    metric: Table  # [controls, controls] a swap is chosen by the length of miss @ metric
    reach: float  # the choice treats larger misses as this large
    patience: int  # swaps without progress before the visit ends


class _Sides(NamedTuple):
    """The residents and the candidates, also as points in the metric, kept up swap by swap."""

    residents: jax.Array
    candidates: jax.Array
    here: jax.Array  # [controls, RESIDENTS]
    there: jax.Array  # [controls, CANDIDATES]
    apart: jax.Array  # [RESIDENTS, CANDIDATES] squared distances


class _State(NamedTuple):
    sides: _Sides
    banned_until: jax.Array
    miss: jax.Array
    best_residents: jax.Array
    best_miss: jax.Array
    shortest: jax.Array
    step: jax.Array
    progress_step: jax.Array


@jax.jit
def visit_zones(
    misses: jax.Array, visits: Visits, incidence: jax.Array, effort: Effort
) -> tuple[jax.Array, jax.Array]:
    """The misses of all totals after the visits, and each visit's new residents."""

    def visit(misses: jax.Array, one: Visits) -> tuple[jax.Array, jax.Array]:
        miss = misses[one.cells] + one.error
        miss, residents = jax.lax.cond(
            (one.residents[0] >= 0) & _is_off(miss),
            lambda: _search(miss, one, incidence, effort),
            lambda: (miss, one.residents),
        )
        return misses.at[one.cells].set(miss), residents

    return jax.lax.scan(visit, misses, visits)


def _is_off(miss: jax.Array) -> jax.Array:
    return jnp.any(jnp.abs(miss) > TOLERANCE)


def _search(
    miss: jax.Array, visit: Visits, incidence: jax.Array, effort: Effort
) -> tuple[jax.Array, jax.Array]:
    def unfinished(state: _State) -> jax.Array:
        hopeful = (state.step - state.progress_step < effort.patience) & (state.step < MAX_SWAPS)
        return hopeful & _is_off(state.best_miss)

    def swap(state: _State) -> _State:
        slot, pick = _best_pair(state, effort)
        leaving, coming = state.sides.residents[slot], state.sides.candidates[pick]
        sides, step = _exchanged(state.sides, slot, pick), state.step + 1
        miss = state.miss + incidence[coming] - incidence[leaving]
        better = (effort.weight * (jnp.abs(miss) - jnp.abs(state.best_miss))).sum() < -0.01
        length = jnp.square(_point(miss, effort)).sum()
        return _State(
            sides,
            jnp.where(sides.candidates == leaving, step + BAN, state.banned_until),
            miss,
            jnp.where(better, sides.residents, state.best_residents),
            jnp.where(better, miss, state.best_miss),
            jnp.minimum(length, state.shortest),
            step,
            jnp.where(better | (length < 0.99 * state.shortest), step, state.progress_step),
        )

    residents, candidates, zero = visit.residents, visit.candidates, jnp.int32(0)
    with jax.default_matmul_precision("highest"):
        here, there = (effort.metric.T @ incidence[side].T for side in (residents, candidates))
        apart = jnp.square(here).sum(0)[:, None] + jnp.square(there).sum(0) - 2 * here.T @ there
    sides = _Sides(residents, candidates, here, there, apart)
    free, length = jnp.zeros_like(candidates), jnp.square(_point(miss, effort)).sum()
    start = _State(sides, free, miss, residents, miss, length, zero, zero)
    end = jax.lax.while_loop(unfinished, swap, start)
    return end.best_miss, end.best_residents


def _point(miss: jax.Array, effort: Effort) -> jax.Array:
    # Sums of products inside the loop: on a CPU, so small a matmul costs more to start than to do.
    return (miss[:, None] * effort.metric).sum(axis=0)


def _best_pair(state: _State, effort: Effort) -> tuple[jax.Array, jax.Array]:
    """The resident and the candidate whose exchange leaves the shortest miss.

    The best exchange is made even if it is for the worse: that is the way out of a local minimum.
    """
    residents, candidates, here, there, apart = state.sides
    pull = 2 * _point(jnp.clip(state.miss, -effort.reach, effort.reach), effort)[:, None]
    rows = jnp.where(residents >= 0, -(pull * here).sum(axis=0), jnp.inf)
    columns = (pull * there).sum(axis=0) + 1e9 * (state.banned_until > state.step)
    cost = jnp.where(residents[:, None] == candidates, 2e9, apart + columns)
    slot = jnp.argmin(rows + cost.min(axis=1))
    return slot, jnp.argmin(cost[slot])


def _exchanged(sides: _Sides, slot: jax.Array, pick: jax.Array) -> _Sides:
    residents, candidates, here, there, apart = sides
    leaving, coming = here[:, slot], there[:, pick]
    here, there = here.at[:, slot].set(coming), there.at[:, pick].set(leaving)
    apart = apart.at[slot].set(jnp.square(there - coming[:, None]).sum(axis=0))
    apart = apart.at[:, pick].set(jnp.square(here - leaving[:, None]).sum(axis=0))
    return _Sides(
        residents.at[slot].set(candidates[pick]),
        candidates.at[pick].set(residents[slot]),
        here,
        there,
        apart,
    )
