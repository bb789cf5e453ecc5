"""Scores of a sampler against the validation rows, for models whose loss cannot judge them."""

import functools
from collections.abc import Callable
from statistics import NormalDist

import jax.numpy as jnp
import numpy as np

from jaxgen.layout import Array, Data, Params, Rows, Spec
from jaxgen.metrics.srmse import traced_srmse
from jaxgen.models import deep
from jaxgen.nets.coding import Coding
from jaxgen.training.batches import take, weighted_mean

Sample = Callable[[Params, Array, Rows, int], Rows]  # as `Model.sample`
Judge = Callable[[Sample, Params, Array, Data], Array]  # lower is better

_OCTILES = np.array([NormalDist().inv_cdf(eighth / 8) for eighth in range(1, 8)], np.float32)
_SRMSE_ROWS = 4096


def for_spec(spec: Spec, most_rows: int = _SRMSE_ROWS) -> Judge:
    """The quantile loss where there are conditions to be true to, and the SRMSE for whole rows."""
    if spec.conditions or (len(spec.targets) == 1 and spec.targets[0].kind == "continuous"):
        return functools.partial(quantile_loss, spec)
    return functools.partial(pair_srmse, spec, most_rows)


def quantile_loss(spec: Spec, sample: Sample, params: Params, key: Array, data: Data) -> Array:
    """The mean over all levels, which is E|Y - y| / 2 - E|Y - Y'| / 4 and so needs no sorting.

    On the one-hot slots of a categorical target this is half the Brier score.
    """
    coding = Coding(spec.targets)
    budget = deep.rows_at_once(Coding(spec.conditions).width + coding.width)
    valid = deep.validation_rows(data, budget // 4)
    draws = min(budget // len(valid.weights), 64)
    drawn = coding.encode(sample(params, key, valid.conditions, draws))
    miss = jnp.abs(drawn - coding.encode(valid.targets)[:, None])
    spread = jnp.abs(drawn - jnp.roll(drawn, 1, axis=1))
    return weighted_mean((miss / 2 - spread / 4).mean(axis=1).sum(axis=1), valid.weights)


def pair_srmse(
    spec: Spec, most_rows: int, sample: Sample, params: Params, key: Array, data: Data
) -> Array:
    """The mean SRMSE of the two-way tables, with continuous values in a normal's octiles."""
    continuous = np.array([field.kind == "continuous" for field in spec.targets])
    sizes = [field.size + len(_OCTILES) * (field.kind == "continuous") for field in spec.targets]

    def cells(rows: Rows) -> Array:
        octile = jnp.sum(rows.values[..., None] > _OCTILES, axis=-1)
        past_octiles = rows.codes + len(_OCTILES) * continuous
        return jnp.where(continuous & (rows.codes == 0), octile, past_octiles)

    valid = deep.validation_rows(data, _SRMSE_ROWS)
    draws = min(most_rows, deep.rows_at_once(Coding(spec.targets).width))
    drawn = take(sample(params, key, take(valid.conditions, slice(1)), draws), 0)
    return traced_srmse(cells(drawn), cells(valid.targets), sizes, weights=valid.weights)
