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

    weight: jax.Array  # [controls] a visit keeps its state of least weighted absolute miss
    metric: jax.Array  # [controls, controls] a swap is chosen by the length of miss @ metric
    reach: float  # the choice treats larger misses as this large
    patience: int  # swaps without progress before the visit ends


class _State(NamedTuple):
    residents: jax.Array
    candidates: jax.Array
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
        miss, residents = _search(misses[one.cells] + one.error, one, incidence, effort)
        return misses.at[one.cells].set(miss), residents

    with jax.default_matmul_precision("highest"):
        return jax.lax.scan(visit, misses, visits)


def _search(
    miss: jax.Array, visit: Visits, incidence: jax.Array, effort: Effort
) -> tuple[jax.Array, jax.Array]:
    def unfinished(state: _State) -> jax.Array:
        hopeful = (state.step - state.progress_step < effort.patience) & (state.step < MAX_SWAPS)
        return hopeful & (visit.residents[0] >= 0) & jnp.any(jnp.abs(state.best_miss) > 0.51)

    def swap(state: _State) -> _State:
        slot, pick = _best_pair(state, incidence, effort)
        leaving, coming = state.residents[slot], state.candidates[pick]
        residents = state.residents.at[slot].set(coming)
        candidates = state.candidates.at[pick].set(leaving)
        miss = state.miss + incidence[coming] - incidence[leaving]
        step = state.step + 1
        better = (effort.weight * (jnp.abs(miss) - jnp.abs(state.best_miss))).sum() < -0.01
        length = jnp.square(miss @ effort.metric).sum()
        return _State(
            residents,
            candidates,
            jnp.where(candidates == leaving, step + BAN, state.banned_until),
            miss,
            jnp.where(better, residents, state.best_residents),
            jnp.where(better, miss, state.best_miss),
            jnp.minimum(length, state.shortest),
            step,
            jnp.where(better | (length < 0.99 * state.shortest), step, state.progress_step),
        )

    residents, candidates, zero = visit.residents, visit.candidates, jnp.int32(0)
    free, length = jnp.zeros_like(candidates), jnp.square(miss @ effort.metric).sum()
    start = _State(residents, candidates, free, miss, residents, miss, length, zero, zero)
    end = jax.lax.while_loop(unfinished, swap, start)
    return end.best_miss, end.best_residents


def _best_pair(state: _State, incidence: jax.Array, effort: Effort) -> tuple[jax.Array, jax.Array]:
    """The resident and the candidate whose exchange leaves the shortest miss.

    The best exchange is made even if it is for the worse: that is the way out of a local minimum.
    """
    miss = jnp.clip(state.miss, -effort.reach, effort.reach)
    wanted = (incidence[state.residents] - miss) @ effort.metric
    offered = incidence[state.candidates] @ effort.metric
    rows = jnp.where(state.residents >= 0, jnp.square(wanted).sum(axis=1), jnp.inf)
    columns = jnp.square(offered).sum(axis=1) + 1e9 * (state.banned_until > state.step)
    same = state.residents[:, None] == state.candidates
    cost = rows[:, None] + jnp.where(same, 2e9, columns - 2 * wanted @ offered.T)
    slot = jnp.argmin(cost.min(axis=1))
    return slot, jnp.argmin(cost[slot])
