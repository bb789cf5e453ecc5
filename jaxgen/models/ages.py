"""The ages of a household's members, oldest first: a softmax over the ranks up to the last one.

A network gives two sets of logits, one by the age itself and one by the gap to the previous member.
Their sum can say both "a child under six" and "about as old as the partner", which neither does
alone. Tilts from `age_raking` are added to them.

The first condition is the previous member's rank, whose missing code means that there is none. The
second is the role: twice the position (0, 1, or 2 for any later), plus 1 for the last member. The
third is, for the third member, the gap between two adults before them. Adults start at `adult`.
"""

import functools
import json
from collections.abc import Callable, Sequence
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
from jaxgen.models.age_raking import IMPOSSIBLE, ROLES, limits
from jaxgen.nets.encodings import SlotTable, look_up, slot_offsets, slot_trust, slot_weights
from jaxgen.nets.heads import CodeHead
from jaxgen.nets.mlp import MLP
from jaxgen.training import devices, stages
from jaxgen.training.batches import hold_out_fold, take

_BLOCK, _SHORT_BLOCK = 2048, 64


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
    return jnp.where(previous[:, None] == ranks, 0.0, jnp.where(gaps < 0, IMPOSSIBLE, shifted))


def build(config: ConfigDict, spec: Spec, adult: int) -> AgeModel:
    return _build(json.dumps(config.to_dict()), spec, adult)


@functools.lru_cache(maxsize=16)
def _build(stored: str, spec: Spec, adult: int) -> AgeModel:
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

    def init(key: Array, params: Params, data: Data) -> Params:
        return net.init(key, data.train.conditions.codes[:1], params)["params"]

    def loss(weights: Params, params: Params, batch: Batch, _: None) -> Array:
        logits = net.apply({"params": weights}, batch.conditions.codes, params)
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch.targets.codes[:, 0])

    @devices.precise
    @jax.jit
    def predict(params: Params, codes: Array) -> Array:
        logits = jax.lax.map(lambda own: net.apply({"params": own}, codes, params), params["ages"])
        roles = codes[:, 1]
        cells = jnp.where(layout.paired & (codes >= 0), codes * ROLES + roles[:, None], UNKNOWN)
        tilts = look_up(params["age_tilts"].reshape(-1, age.size), layout.offsets * ROLES, cells)
        young, grown = (_by_rank(own[roles], codes[:, 0], age.size) for own in params["gap_tilts"])
        tilts += jnp.where(jnp.arange(age.size) < adult, young, grown)
        return jax.nn.softmax(logits.mean(axis=0) + tilts)

    def probabilities(params: Params, codes: np.ndarray) -> np.ndarray:
        blocks = np.split(np.arange(len(codes)), np.arange(_BLOCK, len(codes), _BLOCK))
        length = _BLOCK if len(codes) > _SHORT_BLOCK else _SHORT_BLOCK
        parts = [predict(params, padded_rows(codes, rows, length)) for rows in blocks]
        return np.concatenate(parts)[: len(codes)]

    def limit(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        train = take(data.train, slice(int(data.rows)))
        return params | {
            "age_tilts": limits(layout, train, age.size, adult, config.forbid_above),
            "gap_tilts": np.zeros((2, ROLES, age.size), np.float32),
        }, data

    network = stages.gradient(
        "ages",
        init=init,
        loss=loss,
        optimizer=optax.adamw(config.learning_rate, b2=0.99, weight_decay=config.weight_decay),
        schedule=stages.Schedule(config.epochs, config.steps, config.batch_size, config.patience),
        averaging=0.99,
        members=config.members,
        view=hold_out_fold(config.fold),
    )
    all_stages = (stages.closed_form(count), network, stages.closed_form(limit, traced=False))
    return AgeModel(all_stages, probabilities)
