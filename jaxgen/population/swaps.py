"""The jitted repair kernel: exchange households of a zone for candidates until its totals fit.

Zones are visited one after another, since they share the totals of the areas above them. A visit
sees a fixed number of the zone's households and of candidates, and tries every pair at each step.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

RESIDENTS = 64
CANDIDATES = 256
MAX_SWAPS = 150
BAN = 8  # steps for which a signature that left may not return


class Visits(NamedTuple):
    """A batch of visits. Signatures are row numbers of the incidence table; -1 is an empty slot."""

    cells: jax.Array  # [visits, controls] the totals that the zone counts towards
    error: jax.Array  # [visits, controls] added to their misses as the visit starts
    residents: jax.Array  # [visits, RESIDENTS]
    candidates: jax.Array  # [visits, CANDIDATES]


class Effort(NamedTuple):
    """How a round of visits searches."""

    weight: jax.Array  # [controls]
    reach: float  # a miss costs its square up to here, and grows linearly beyond
    patience: int  # swaps without a new best state before the visit ends


class _State(NamedTuple):
    residents: jax.Array
    candidates: jax.Array
    banned_until: jax.Array
    miss: jax.Array
    best_residents: jax.Array
    best_miss: jax.Array
    step: jax.Array
    best_step: jax.Array


@jax.jit
def visit_zones(
    misses: jax.Array, visits: Visits, incidence: jax.Array, effort: Effort
) -> tuple[jax.Array, jax.Array]:
    """The misses of all totals after the visits, and each visit's new residents."""

    def visit(misses: jax.Array, one: Visits) -> tuple[jax.Array, jax.Array]:
        miss, residents = _search(misses[one.cells] + one.error, one, incidence, effort)
        return misses.at[one.cells].set(miss), residents

    return jax.lax.scan(visit, misses, visits)


def _search(
    miss: jax.Array, visit: Visits, incidence: jax.Array, effort: Effort
) -> tuple[jax.Array, jax.Array]:
    def unfinished(state: _State) -> jax.Array:
        hopeful = (state.step - state.best_step < effort.patience) & (state.step < MAX_SWAPS)
        return hopeful & (visit.residents[0] >= 0) & jnp.any(jnp.abs(state.best_miss) > 0.51)

    def swap(state: _State) -> _State:
        slot, pick = _best_pair(state, incidence, effort)
        leaving, coming = state.residents[slot], state.candidates[pick]
        residents = state.residents.at[slot].set(coming)
        candidates = state.candidates.at[pick].set(leaving)
        miss = state.miss + incidence[coming] - incidence[leaving]
        step = state.step + 1
        better = (_cost(miss, effort) - _cost(state.best_miss, effort)).sum() < -0.01
        return _State(
            residents,
            candidates,
            jnp.where(candidates == leaving, step + BAN, state.banned_until),
            miss,
            jnp.where(better, residents, state.best_residents),
            jnp.where(better, miss, state.best_miss),
            step,
            jnp.where(better, step, state.best_step),
        )

    zero, free = jnp.int32(0), jnp.zeros(CANDIDATES, jnp.int32)
    start = _State(visit.residents, visit.candidates, free, miss, visit.residents, miss, zero, zero)
    end = jax.lax.while_loop(unfinished, swap, start)
    return end.best_miss, end.best_residents


def _cost(miss: jax.Array, effort: Effort) -> jax.Array:
    near = jnp.minimum(jnp.abs(miss), effort.reach)
    return effort.weight * (near**2 + (jnp.abs(miss) - near) * (2 * effort.reach - 1))


def _best_pair(state: _State, incidence: jax.Array, effort: Effort) -> tuple[jax.Array, jax.Array]:
    """The resident and the candidate whose exchange leaves the least weighted squared miss.

    The best exchange is made even if it is for the worse: that is the way out of a local minimum.
    """
    wanted = incidence[state.residents] - jnp.clip(state.miss, -effort.reach, effort.reach)
    offered = incidence[state.candidates]
    rows = jnp.where(state.residents >= 0, (effort.weight * wanted**2).sum(axis=1), jnp.inf)
    columns = (effort.weight * offered**2).sum(axis=1) + 1e9 * (state.banned_until > state.step)
    shared = jnp.matmul(wanted * effort.weight, offered.T, precision="highest")
    same = state.residents[:, None] == state.candidates
    cost = rows[:, None] + jnp.where(same, 2e9, columns - 2 * shared)
    slot = jnp.argmin(cost.min(axis=1))
    return slot, jnp.argmin(cost[slot])
