"""The ages of a household's members, oldest first: each a softmax over ranks no higher than the last.

A network gives two sets of logits, one by the age itself and one by the gap to the previous member.
Their sum can say both "a child under six" and "about as old as the partner", which neither does
alone. The result is then raked towards the survey's tables of ages and gaps.

The first condition is the previous member's rank, whose missing code means that there is none. The
second is the role: twice the position (0, 1, or 2 for any later), plus 1 for the last member.
"""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.blocks import padded_rows
from jaxgen.layout import UNKNOWN, Array, Batch, Data, FieldSpec, Params, Spec
from jaxgen.models import raking
from jaxgen.nets.encodings import SlotTable, look_up, slot_offsets, slot_trust, slot_weights
from jaxgen.nets.heads import CodeHead
from jaxgen.nets.mlp import MLP
from jaxgen.training import stages
from jaxgen.training.batches import hold_out_fold, take

ROLES = 6
_BLOCK = 2048
_IMPOSSIBLE = -1e4
_BANDS = 18
_MAX_RAKED_ROWS = 1 << 17


class AgeModel(NamedTuple):
    stages: tuple[stages.Stage, ...]
    probabilities: Callable[[Params, np.ndarray], np.ndarray]  # (params, codes) -> [n, ranks]


class _Net(nn.Module):
    conditions: Sequence[FieldSpec]
    age: FieldSpec
    width: int

    @nn.compact
    def __call__(self, codes: Array, params: Params) -> Array:
        spread, ranks = len(self.conditions) ** -0.5, self.age.size
        table = SlotTable(self.conditions, self.width, spread)(params["input_trust"])
        known = look_up(table, slot_offsets(self.conditions)[:-1], codes)
        hidden = MLP([self.width])(nn.relu(known))
        weights, biases = CodeHead([self.age] * 2, self.width)(params["output_trust"])
        by_age, by_gap = jnp.split(hidden @ weights.T + biases, 2, axis=1)
        return by_age + params["log_totals"] + _by_rank(by_gap, codes[:, 0], ranks)


def _by_rank(by_gap: Array, previous: Array, ranks: int) -> Array:
    """Logits for each gap as logits for each rank. No member is older than the previous one."""
    gaps = previous[:, None] - jnp.arange(ranks)
    shifted = jnp.take_along_axis(by_gap, jnp.clip(gaps, 0, ranks - 1), axis=1)
    return jnp.where(previous[:, None] == ranks, 0.0, jnp.where(gaps < 0, _IMPOSSIBLE, shifted))


def build(config: ConfigDict, spec: Spec) -> AgeModel:
    return _build(json.dumps(config.to_dict()), spec)


@functools.lru_cache(maxsize=16)
def _build(stored: str, spec: Spec) -> AgeModel:
    config, (age,) = settings.from_json(json.loads(stored)), spec.targets
    net, layout = _Net(spec.conditions, age, config.width), raking.pairing(spec.conditions)

    def count(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        codes, weights = data.train.conditions.codes, data.train.weights
        ranks, previous = data.train.targets.codes[:, 0], codes[:, 0]
        gaps = jnp.where(previous < age.size, previous - ranks, UNKNOWN)
        totals = slot_weights([age] * 2, jnp.stack([ranks, gaps], axis=1), weights)
        return {
            "input_trust": slot_trust(slot_weights(spec.conditions, codes, weights), config.trust),
            "output_trust": slot_trust(totals, config.trust),
            "log_totals": jnp.log(totals[: age.size] / data.rows + 1e-12),
        }, data

    def loss(weights: Params, params: Params, batch: Batch, _: None) -> Array:
        logits = net.apply({"params": weights}, batch.conditions.codes, params)
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch.targets.codes[:, 0])

    @jax.jit
    def predict(params: Params, codes: Array) -> Array:
        logits = jax.lax.map(lambda own: net.apply({"params": own}, codes, params), params["ages"])
        roles = codes[:, 1]
        cells = jnp.where(layout.paired & (codes >= 0), codes * ROLES + roles[:, None], UNKNOWN)
        tilts = look_up(params["age_tilts"].reshape(-1, age.size), layout.offsets * ROLES, cells)
        tilts += _by_rank(params["gap_tilts"][roles], codes[:, 0], age.size)
        return jax.nn.softmax(logits.mean(axis=0) + tilts)

    def probabilities(params: Params, codes: np.ndarray) -> np.ndarray:
        blocks = np.split(np.arange(len(codes)), np.arange(_BLOCK, len(codes), _BLOCK))
        parts = [predict(params, padded_rows(codes, rows, _BLOCK)) for rows in blocks]
        return np.concatenate(parts)[: len(codes)]

    def rake(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        train = take(data.train, slice(int(data.rows)))
        params = params | {
            "age_tilts": _limits(layout, train, age.size, config.forbid_above),
            "gap_tilts": np.zeros((ROLES, age.size), np.float32),
        }
        train = take(train, slice(_MAX_RAKED_ROWS))
        probs = probabilities(params, train.conditions.codes)
        return params | _raked(layout, params, train, probs, config), data

    network = stages.gradient(
        "ages",
        init=lambda key, params, data: net.init(key, data.train.conditions.codes[:1], params)[
            "params"
        ],
        loss=loss,
        optimizer=optax.adamw(config.learning_rate, b2=0.99, weight_decay=config.weight_decay),
        schedule=stages.Schedule(config.epochs, config.steps, config.batch_size, config.patience),
        averaging=0.99,
        members=config.members,
        view=hold_out_fold(config.fold),
    )
    all_stages = (stages.closed_form(count), network, stages.closed_form(rake, traced=False))
    return AgeModel(all_stages, probabilities)


def _limits(layout: raking.Pairing, train: Batch, ranks: int, threshold: float) -> np.ndarray:
    """[slots, roles, ranks]: tilts against ages beyond those seen with a value, in a role.

    A limit stands if the role alone would have put `threshold` rows beyond it. No household's
    oldest member may be younger than any in the survey, however few rows there are.
    """
    codes, ages = train.conditions.codes, train.targets.codes[:, 0]
    seen = np.zeros((layout.slots, ROLES, ranks))
    for field in np.flatnonzero(layout.paired):
        np.add.at(seen, (layout.offsets[field] + codes[:, field], codes[:, 1], ages), 1)
    by_role = np.zeros((ROLES, ranks))
    np.add.at(by_role, (codes[:, 1], ages), 1)
    expected = seen.sum(2, keepdims=True) * by_role / np.maximum(by_role.sum(1, keepdims=True), 1)
    tilts = np.zeros(seen.shape, np.float32)
    for beyond in (seen.cumsum(2) == 0, seen[..., ::-1].cumsum(2)[..., ::-1] == 0):
        surprise = (expected * beyond).sum(2, keepdims=True)
        everywhere = beyond.all(1, keepdims=True)
        pooled = (expected * everywhere).sum((1, 2), keepdims=True)
        tilts[(beyond & (surprise > threshold)) | (everywhere & (pooled > threshold))] = (
            raking.FORBIDDEN
        )
    oldest = by_role[:2].sum(0)
    # Rank 0 may stand for unknown ages, which must not open the way to the ages above it.
    too_young = np.r_[oldest[0] == 0, oldest[1:].cumsum() == 0]
    tilts[layout.offsets[1] + np.arange(2), np.arange(2)] += _IMPOSSIBLE * too_young
    return tilts


class _Table(NamedTuple):
    """A table to rake to. Its cells are groups of one field's codes by groups of ages or gaps."""

    field: int
    rows: np.ndarray  # the group of each code
    columns: np.ndarray  # of each rank, or gap
    prior: float
    by_gap: bool = False


def _tables(layout: raking.Pairing, ranks: int, config: ConfigDict) -> Iterator[_Table]:
    exact, roles = np.arange(ranks), np.arange(ROLES)
    bands = exact // -(-ranks // _BANDS)
    for field in np.flatnonzero(layout.paired):
        spec = layout.fields[field]
        rows = np.arange(spec.size)
        if spec.kind == "ordinal" and spec.size > 32:
            rows = rows // -(-spec.size // _BANDS)
            rows[-1] += spec.missing
        yield _Table(field, rows, bands, config.raking_prior)
    yield _Table(1, roles * 0, exact, config.raking_prior)
    yield _Table(1, roles * 0, bands, 1.0)
    gap_bands = np.floor(np.sqrt(4 * exact)).astype(int)
    yield _Table(1, np.array([0, 0, 1, 2, 3, 3]), gap_bands, config.gap_prior, by_gap=True)


def _raked(
    layout: raking.Pairing, params: Params, train: Batch, probs: np.ndarray, config: ConfigDict
) -> Params:
    """Iterative proportional fitting under a Gamma prior, which leaves thin cells as they are."""
    codes, ages, ranks = train.conditions.codes, train.targets.codes, probs.shape[1]
    weights = train.weights * train.weights.sum() / np.sum(train.weights**2)
    gaps = np.where(codes[:, :1] < ranks, np.maximum(codes[:, :1] - np.arange(ranks), 0), 0)
    tables = list(_tables(layout, ranks, config))
    factors = [np.ones((t.rows.max() + 1, t.columns.max() + 1)) for t in tables]
    for _ in range(config.raking_rounds):
        for table, factor in zip(tables, factors, strict=True):
            columns = table.columns[gaps] if table.by_gap else table.columns
            cells = table.rows[codes[:, table.field], None] * factor.shape[1] + columns
            observed = np.bincount(np.take_along_axis(cells, ages, 1)[:, 0], weights, factor.size)
            expected = np.bincount(cells.ravel(), (probs * weights[:, None]).ravel(), factor.size)
            ratio = (observed + table.prior) / (expected + table.prior * factor.ravel() + 1e-9)
            ratio = np.clip(ratio, 1e-3, 1e3)
            factor *= ratio.reshape(factor.shape)
            probs = probs * ratio.astype(np.float32)[cells]
            probs /= probs.sum(axis=1, keepdims=True)
    age_tilts, gap_tilts = params["age_tilts"].copy(), params["gap_tilts"].copy()
    for table, factor in zip(tables, factors, strict=True):
        tilt = np.log(factor)[table.rows[:, None], table.columns]
        if table.by_gap:
            gap_tilts += tilt
        else:
            age_tilts[layout.offsets[table.field] + np.arange(len(tilt))] += tilt[:, None]
    return {"age_tilts": age_tilts, "gap_tilts": gap_tilts}
