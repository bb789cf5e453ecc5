"""Which rows a step sees: minibatches and validation folds, made on the device."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxgen.layout import Array, Batch, Data

MAX_EPOCH_STEPS = 512  # an epoch's batches are gathered at once, so this bounds their memory
MAX_FOLD_ROWS = 4096


def steps_per_pass(rows: int, batch_size: int) -> int:
    """The steps of an epoch that passes once over the rows, or over a part of very many."""
    return min(-(-rows // batch_size), MAX_EPOCH_STEPS)


def take(rows: Any, index: Any) -> Any:
    """Index the row axis of every array in a tree."""
    return jax.tree.map(lambda leaf: leaf[index], rows)


def draw_batches(key: Array, data: Data, shape: tuple[int, ...]) -> Batch:
    """An epoch's batches, with leading axes `shape`, the last of which is the batch size.

    Each slot of a batch walks through its own stretch of the shuffled rows from a random start.
    That visits every row once in a pass, in new company each epoch, without sorting anything.
    """
    steps, slots = math.prod(shape[:-1]), shape[-1]
    stretch = jnp.maximum(-(-data.rows // slots), steps)
    draws = jax.random.randint(key, (slots + 1,), 0, 1 << 30)
    along = (jnp.arange(steps)[:, None] + draws[:-1]) % stretch
    index = (draws[-1] + jnp.arange(slots) * stretch + along) % data.rows
    return take(data.train, index.reshape(shape))


def draw_noise(key: Array, noise: Callable[[Array, int], Any], shape: tuple[int, ...]) -> Any:
    draws = noise(key, math.prod(shape))
    return jax.tree.map(lambda leaf: leaf.reshape(*shape, *leaf.shape[1:]), draws)


def hold_out_fold(share: float) -> Callable[[Array, Data], Data]:
    """A view in which each member of an ensemble validates on rows of its own.

    Every row then trains most members, so early stopping costs the ensemble no data.
    """

    def view(member: Array, data: Data) -> Data:
        length = len(data.train.weights)
        room = min(math.ceil(share * length), MAX_FOLD_ROWS)
        size = jnp.minimum(
            jnp.ceil(share * data.rows).astype(int), jnp.minimum(room, data.rows - 1)
        )
        valid = take(data.train, (member * size + jnp.arange(room)) % data.rows)
        held_out = (jnp.arange(length) - member * size) % data.rows < size
        return data._replace(
            train=data.train._replace(weights=data.train.weights * ~held_out),
            valid=valid._replace(weights=valid.weights * (jnp.arange(room) < size)),
        )

    return view


def weighted_mean(values: Array, weights: Array) -> Array:
    """The mean over rows with weight, or 0 if there are none."""
    return jnp.sum(jnp.where(weights > 0, weights * values, 0)) / jnp.maximum(weights.sum(), 1e-30)
