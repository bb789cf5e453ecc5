"""Bins of equal mass over a number's levels, and the way back to an observed level.

The networks and the Gibbs samplers count bins, so that their tables stay full enough. A level that
outweighs several bins takes only one, so a column may end up with fewer than it was allowed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.errors import InputError
from jaxgen.layout import Array, Batch, FieldSpec, Params
from jaxgen.models.resampling import running_total


class Binned(NamedTuple):
    codes: np.ndarray  # [rows, fields]
    sizes: list[int]
    params: Params  # for `to_levels`


def check_coded(fields: Sequence[FieldSpec]) -> None:
    if any(field.kind == "continuous" for field in fields):
        raise InputError("This model bins numbers itself: leave its encoding at 'cells'.")


def to_bins(fields: Sequence[FieldSpec], rows: Batch, most: int) -> Binned:
    """Bin each ordinal field that has more than `most` levels. Missing keeps a code of its own."""
    codes, sizes, params = np.array(rows.targets.codes), [field.size for field in fields], {}
    for index, field in enumerate(fields):
        levels = field.size - field.missing
        if field.kind != "ordinal" or levels <= most:
            continue
        mass = np.bincount(codes[:, index], rows.weights, field.size)
        middles = (np.cumsum(mass) - mass / 2)[:levels] / (mass[:levels].sum() or 1.0)
        slots = np.r_[np.minimum(middles * most, most - 1).astype(int), [most][: field.missing]]
        _, firsts, bins = np.unique(slots, return_index=True, return_inverse=True)
        codes[:, index], sizes[index] = bins[codes[:, index]], len(firsts)
        params[str(index)] = {
            "running": running_total(mass),
            "bounds": np.pad(firsts, (0, most + 2 - len(firsts)), constant_values=field.size),
        }
    return Binned(codes, sizes, {"bins": params} if params else {})


def to_levels(params: Params, key: Array, columns: Array) -> Array:
    """Replace each bin in `columns` [fields, rows] with one of its levels, drawn by weight."""
    for name, own in params.get("bins", {}).items():
        own_key = jax.random.fold_in(key, int(name))
        levels = pick_within(own_key, own["running"], own["bounds"], columns[int(name)])
        columns = columns.at[int(name)].set(levels)
    return columns


def pick_within(key: Array, running: Array, bounds: Array, groups: Array) -> Array:
    """For each group g, a position from `bounds[g]` up to `bounds[g + 1]`, drawn by weight."""
    first, last = bounds[groups], bounds[groups + 1] - 1
    before = jnp.where(first > 0, running[first - 1], 0)
    passed = jax.random.uniform(key, groups.shape) * (running[last] - before)
    return bisect(running, first, last, before + passed.astype(jnp.int32))


def bisect(rising: Array, first: Array, last: Array, goal: Array) -> Array:
    """The first position from `first` on where `rising` passes `goal`, or else `last`."""
    bits = 32 - jax.lax.clz(jnp.max(last - first))

    def narrow(step: Array, position: Array) -> Array:
        probe = jnp.minimum(position + (1 << (bits - 1 - step)), last)
        return jnp.where(rising[probe - 1] <= goal, probe, position)

    return jax.lax.fori_loop(0, bits, narrow, first)
