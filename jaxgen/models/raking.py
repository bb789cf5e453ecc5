"""Corrects a sampler so that its one- and two-way tables come close to the survey's.

A *tilt* is a term added to the logits: one for each code, and one for each pair of codes in two
fields. Tilts are found by iterative proportional fitting under a Gamma prior, so that a cell with
few rows stays near the sampler's own value; neighbouring levels of an ordered field pool their
rows. The pairs that a value lacks in a table are held to about the weight of those that it has only
once (Good, 1953), which keeps one field to the values that another implies. Being parameters, tilts
let sampling stream.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.layout import UNKNOWN, Array, FieldSpec, Params, effective_rows
from jaxgen.models.sweep import Groups, padded_length
from jaxgen.nets.encodings import look_up, slot_fields, slot_weights
from jaxgen.nets.heads import field_slots

MAX_PAIRED_SIZE = 256
MAX_PAIRED_SLOTS = 2048
FORBIDDEN = -16.0
_POOLED_ROWS = 400
_MARGIN_PRIOR = 0.003  # so margins follow the survey's closely
_SLACK = 2.0  # a value's absent pairs may weigh so many times its lone ones,
_SPARE_ROWS = 0.3  # and so much more; far more in households, which would else be copied
_MOST_REPETITION = 0.6  # beyond this a file is sorted by the field, rather than clustered


class Pairing(NamedTuple):
    """The fields small enough to have pair tilts, and their rows in the square table of those."""

    fields: tuple[FieldSpec, ...]
    paired: np.ndarray  # bool [fields]
    offsets: np.ndarray
    slots: int  # the table has one more row and column, which stay 0

    def rows(self, field: Array, length: int) -> Array:
        sizes = jnp.array([field.size for field in self.fields]) * self.paired
        codes = jnp.arange(length)
        return jnp.where(codes < sizes[field], jnp.asarray(self.offsets)[field] + codes, self.slots)


class _Raking(NamedTuple):
    """One field's rows in each group [groups, codes], and the tilts that have led to them."""

    counts: Array
    single: Array
    pulled: Array  # of each pair, towards the survey's count
    thinned: Array  # of each absent pair


def pairing(fields: Sequence[FieldSpec]) -> Pairing:
    sizes = np.array([field.size for field in fields])
    by_size = np.argsort(sizes, stable=True)
    paired = np.zeros(len(fields), bool)
    paired[by_size] = np.cumsum(sizes[by_size]) <= MAX_PAIRED_SLOTS
    paired &= sizes <= MAX_PAIRED_SIZE
    ends = np.cumsum(sizes * paired)
    return Pairing(tuple(fields), paired, ends - sizes * paired, int(ends[-1]))


def survey_totals(layout: Pairing, codes: Array, weights: Array) -> Params:
    """The survey's one- and two-way tables, in units of independent rows.

    "expected" is what independence of the two fields would put in each cell of "pairs", "near"
    says how far two slots pool their rows, "lone" marks the pairs that were seen just once, and
    "spare" is a weight that absent pairs may have in any case.
    """
    weights = weights * effective_rows(weights) / weights.sum()
    singles = slot_weights(layout.fields, codes, weights)
    paired = layout.paired[slot_fields(layout.fields)]
    effects = jnp.append(cluster_effects(layout.fields, codes, weights)[paired], 1)
    effects = jnp.minimum(effects[:, None], effects)
    margins = jnp.append(singles[paired], 0.0)
    return {
        "singles": singles,
        "lone": _pair_totals(layout, codes, jnp.float32(weights > 0)) < effects + 0.5,
        "spare": _SPARE_ROWS * effects**2,
        "near": _nearness(layout, margins, weights.sum()),
        "pairs": _pair_totals(layout, codes, weights) / effects,
        "expected": jnp.outer(margins, margins) / weights.sum() / effects,
    }


def _nearness(layout: Pairing, margins: Array, rows: Array) -> Array:
    """1 for a slot and itself, falling to 0 for ordered levels with many rows between them."""
    runs: list[int] = []  # slots can be near only within one run: the ordered levels of one field
    for field in itertools.compress(layout.fields, layout.paired):
        ordered = field.size - field.missing if field.kind == "ordinal" else 0
        runs += [len(runs)] * ordered + list(range(len(runs) + ordered, len(runs) + field.size))
    run = np.array([*runs, -1])
    position = (jnp.cumsum(margins) - margins / 2) / jnp.minimum(_POOLED_ROWS, rows / 6)
    return jnp.maximum(1 - jnp.abs(position[:, None] - position), 0) * jnp.equal(run[:, None], run)


def _pooled(table: Array, near_rows: Array, near_columns: Array) -> Array:
    return jnp.linalg.multi_dot([near_rows, table, near_columns], precision="highest")


def cluster_effects(fields: Sequence[FieldSpec], codes: Array, weights: Array) -> Array:
    """For each slot, how many rows are worth one, as neighbours repeat a household's values."""
    shares = slot_weights(fields, codes, weights) / weights.sum()
    by_chance = jax.ops.segment_sum(shares**2, slot_fields(fields), len(fields))
    repeated = jnp.sum((codes == jnp.roll(codes, 1, 0)) * weights[:, None], axis=0) / weights.sum()
    excess = jnp.clip((repeated - by_chance) / (1.001 - by_chance), 0.0, _MOST_REPETITION)
    return ((1 + excess) / (1 - excess))[slot_fields(fields)]


def _pair_totals(layout: Pairing, codes: Array, weights: Array) -> Array:
    side = layout.slots + 1
    slots = (codes + layout.offsets).T[layout.paired]
    pairs = np.transpose(np.triu_indices(len(slots), 1))

    def add(totals: Array, pair: Array) -> tuple[Array, None]:
        return totals.at[slots[pair[0]] * side + slots[pair[1]]].add(weights), None

    totals = jnp.zeros(side * side)
    if len(pairs):
        totals = jax.lax.scan(add, totals, pairs)[0]
    return totals.reshape(side, side) + totals.reshape(side, side).T


def initial_tilts(totals: Params, forbid_above: float) -> Params:
    """Rule out each absent pair that independence would expect more often than `forbid_above`."""
    tables, near = (totals["pairs"], totals["expected"]), totals["near"]
    impossible = jnp.zeros(near.shape, bool)
    for observed, expected in (tables, [_pooled(table, near, near) for table in tables]):
        impossible |= (observed == 0) & (expected > forbid_above)
    return {"singles": jnp.zeros_like(totals["singles"]), "pairs": FORBIDDEN * impossible}


def tilt(layout: Pairing, tilts: Params, field: Array, length: int, codes: Array) -> Array:
    """[n, length]: what the known codes add to the logits of `field`."""
    own = tilts["singles"][field_slots(layout.fields, field, length)[0]]
    table = tilts["pairs"][layout.rows(field, length)].T
    return own + look_up(table, layout.offsets, jnp.where(layout.paired, codes, UNKNOWN))


def rake(
    layout: Pairing,
    tilts: Params,
    totals: Params,
    groups: Groups,
    probs: Array,
    field: Array,
    *,
    prior: float,
    rounds: int,
) -> tuple[Params, Array]:
    """Tilt `field` towards the survey's `totals`, given its probabilities in a pool of groups."""
    length = probs.shape[1]
    side = max(
        (f.size for f, kept in zip(layout.fields, layout.paired, strict=True) if kept), default=1
    )
    slots, real = field_slots(layout.fields, field, length)
    own_rows = layout.rows(field, length)
    partners = (groups.codes[0] >= 0) & layout.paired & jnp.asarray(layout.paired)[field]
    partner_order = jnp.nonzero(partners, size=len(partners))[0]

    def tilted(counts: Array, change: Array) -> Array:
        counts *= jnp.exp(change)
        return counts * (groups.sizes / jnp.maximum(counts.sum(1), 1e-30))[:, None]

    def to_partner(turn: Array, state: _Raking) -> _Raking:
        rows, row = layout.rows(partner_order[turn], side), groups.codes[:, partner_order[turn]]
        observed, lone = (totals[name][rows[:, None], own_rows] for name in ("pairs", "lone"))
        spare = totals["spare"][rows[0], own_rows[0]]
        drawn = _scaled_to(observed, jnp.zeros(observed.shape).at[row].add(state.counts))
        reached = observed * jnp.any(drawn > 0, axis=1, keepdims=True)
        near = [totals["near"][own[:, None], own] for own in (rows, own_rows)]
        pull = _pull(_pooled(reached, *near), _pooled(drawn, *near), state.pulled[rows], prior)
        change = pull - state.thinned[rows]
        thinning = _thinning(observed, lone, spare, drawn * jnp.exp(change))
        return state._replace(
            counts=tilted(state.counts, (change + thinning)[row]),
            pulled=state.pulled.at[rows].add(pull),
            thinned=state.thinned.at[rows].set(thinning),
        )

    def one_round(_: Array, state: _Raking) -> _Raking:
        if length <= padded_length(MAX_PAIRED_SIZE):
            state = jax.lax.fori_loop(0, partners.sum(), to_partner, state)
        observed = totals["singles"][slots] * real
        drawn = _scaled_to(observed, state.counts.sum(0))
        pull = _pull(observed, drawn, state.single, _MARGIN_PRIOR)
        return state._replace(counts=tilted(state.counts, pull), single=state.single + pull)

    untilted = jnp.zeros((layout.slots + 1, length))
    start = _Raking(probs * groups.sizes[:, None], jnp.zeros(length), untilted, untilted)
    end = jax.lax.fori_loop(0, rounds, one_round, start)
    found = (end.pulled + end.thinned).at[-1].set(0.0) * (own_rows < layout.slots)
    return {
        "singles": tilts["singles"].at[slots].add(end.single * real),
        "pairs": tilts["pairs"].at[:, own_rows].add(found).at[own_rows].add(found.T),
    }, end.counts


def _scaled_to(observed: Array, drawn: Array) -> Array:
    """Row by row."""
    wanted, present = (table.sum(-1, keepdims=True) for table in (observed, drawn))
    return drawn * wanted / jnp.maximum(present, 1e-20)


def _pull(observed: Array, drawn: Array, so_far: Array, half_way: float) -> Array:
    """A small cell follows the survey least: it is noisy, and would give its few rows away."""
    strength = half_way**2 / (drawn * jnp.exp(-so_far) + 1)
    return jnp.log((observed + strength) / (drawn + strength * jnp.exp(so_far)))


def _thinning(observed: Array, lone: Array, spare: Array, drawn: Array) -> Array:
    """The tilts that hold the absent pairs of each value to their limit."""
    absent = observed == 0

    def ratio(axis: int) -> Array:
        once, weight = (own.sum(axis, keepdims=True) for own in (observed * lone, drawn * absent))
        return jnp.minimum((_SLACK * once + spare) / (weight + 1e-9), 1.0)

    return absent * jnp.log(jnp.minimum(ratio(0), ratio(1)))
