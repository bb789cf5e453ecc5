"""The jitted balancing kernels: shares of signatures in zones, and bounded survey weights.

Households that add the same to every control have the same *signature* and are balanced as one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.layout import padded_to_power
from jaxgen.population.totals import multipliers
from jaxgen.population.totals.multipliers import Level

ZONES_AT_ONCE = 128
BLOCK = 256
ZONE_STEPS, ZONE_TOLERANCE = 30, 0.1
NEGLIGIBLE_BEND = 0.02  # households; about the error of extrapolating a zone's sums
WEIGHT_STEPS, WEIGHT_TOLERANCE = 300, 1e-4
TOTAL_PRICE = 1e9


class Signatures(NamedTuple):
    """The distinct signatures of every seed area; those of one area are consecutive."""

    incidence: np.ndarray  # [signatures, controls] float32
    log_prior: np.ndarray  # [signatures]
    bounds: np.ndarray  # [seed areas + 1] where each area's signatures start

    def of_area(self, area: int) -> slice:
        return slice(self.bounds[area], self.bounds[area + 1])


class Zones(NamedTuple):
    """The zones of the finest geography and the totals that they count towards."""

    households: np.ndarray  # [zones]
    seed_area: np.ndarray  # [zones]
    levels: Sequence[Level]
    importance: np.ndarray  # [controls]


def balance_zones(signatures: Signatures, zones: Zones) -> np.ndarray:
    """Multipliers [zones, controls]: a zone's shares are softmax(log_prior + incidence @ them)."""
    if not len(zones.importance):
        return np.zeros((len(zones.households), 0))
    price = multipliers.prices(zones.importance)
    moments = _ZoneMoments(signatures, zones)
    return multipliers.solve(moments, zones.levels, price, ZONE_STEPS, ZONE_TOLERANCE)


class _ZoneMoments:
    """Each zone's sums and slopes. A zone that has hardly moved is extrapolated, not recomputed."""

    def __init__(self, signatures: Signatures, zones: Zones) -> None:
        count, controls = len(zones.households), len(zones.importance)
        self.households = zones.households.astype(np.float32)
        inhabited = np.flatnonzero(zones.households)
        areas = np.unique(zones.seed_area[inhabited])
        self.members = [inhabited[zones.seed_area[inhabited] == area] for area in areas]
        self.tables = [_blocks(signatures, area) for area in areas]
        self.batch = min(ZONES_AT_ONCE, padded_to_power(max(map(len, self.members)), 8))
        self.at = np.full((count, controls), 1e3, np.float32)  # far from any start
        self.sums = np.zeros((count, controls))
        self.slopes = np.zeros((count, controls, controls), np.float32)

    def __call__(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moved = (at - self.at).astype(np.float32)
        change = np.einsum("zjk,zk->zj", self.slopes, moved)
        stale = ((change * moved).sum(axis=1) > NEGLIGIBLE_BEND) | (np.abs(moved).max(axis=1) > 1)
        self.at[stale], change[stale] = at[stale], 0
        for rows, table in zip(self.members, self.tables, strict=True):
            rows = rows[stale[rows]]
            for start in range(0, len(rows), self.batch):
                part = rows[start : start + self.batch]
                found = _zone_moments(self.at[np.resize(part, self.batch)], *table)
                mean, covariance = (np.asarray(array)[: len(part)] for array in found)
                self.sums[part] = mean * self.households[part, None]
                self.slopes[part] = covariance * self.households[part, None, None]
        return self.sums + change, self.slopes


def _blocks(signatures: Signatures, area: int) -> tuple[jax.Array, jax.Array, int]:
    """An area's incidence and log prior, padded, in blocks; and how many blocks hold any."""
    incidence, log_prior = (array[signatures.of_area(area)] for array in signatures[:2])
    padding = padded_to_power(len(log_prior), 8 * BLOCK) - len(log_prior)
    blocks = -(-len(log_prior) // BLOCK)
    incidence = np.pad(incidence, ((0, padding), (0, 0))).reshape(-1, BLOCK, incidence.shape[1])
    log_prior = np.pad(log_prior.astype(np.float32), (0, padding), constant_values=-np.inf)
    return jax.device_put(incidence), jax.device_put(log_prior.reshape(-1, BLOCK)), blocks


@jax.jit
def _zone_moments(
    at: jax.Array, incidence: jax.Array, log_prior: jax.Array, blocks: int
) -> tuple[jax.Array, jax.Array]:
    """Mean and covariance of the incidence in each zone, by a running softmax over the blocks."""
    controls = at.shape[1]
    first, second = np.triu_indices(controls + 1)
    position = np.zeros((controls + 1, controls + 1), np.int32)
    position[first, second] = position[second, first] = np.arange(len(first))

    def add_block(block: int, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        peak, sums = carry
        columns = incidence[block].T
        logits = log_prior[block, :, None] + jnp.matmul(incidence[block], at.T, precision="highest")
        new_peak = jnp.maximum(peak, logits.max(axis=0))
        columns = jnp.concatenate([jnp.ones((1, BLOCK)), columns])
        # The floor keeps out subnormal numbers, which are slow.
        shares = jnp.exp(jnp.maximum(logits - new_peak, -60))
        added = jnp.matmul(columns[first] * columns[second], shares, precision="highest")
        return new_peak, sums * jnp.exp(peak - new_peak) + added

    start = jnp.full(len(at), -jnp.inf), jnp.zeros((len(first), len(at)))
    _, sums = jax.lax.fori_loop(0, blocks, add_block, start)
    products = (sums / sums[0])[position].transpose(2, 0, 1)
    mean = products[:, 0, 1:]
    return mean, products[:, 1:, 1:] - mean[:, :, None] * mean[:, None, :]


def balance_weights(
    incidence: np.ndarray, weights: np.ndarray, lower: np.ndarray, upper: np.ndarray, areas: Zones
) -> np.ndarray:
    """Weights within their bounds that meet the totals and stay closest to `weights`.

    The zones of `areas` are the seed areas. Its `seed_area` gives each row's area, in order, and
    the last control of its last level is the household total.
    """
    count, controls = len(areas.households), incidence.shape[1]
    edges = np.searchsorted(areas.seed_area, np.arange(count + 1))
    parts = [slice(*edges[area : area + 2]) for area in range(count)]
    columns = (incidence, weights, lower, upper)
    with jax.enable_x64(True):  # weights are reported to more digits than float32 has
        tables = [[_pad_rows(column[part]) for column in columns] for part in parts]

        def evaluate(at: np.ndarray) -> list[tuple[np.ndarray, ...]]:
            found = [_weight_moments(row, *table) for row, table in zip(at, tables, strict=True)]
            return jax.device_get(found)

        def moments(at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            _, sums, slopes = zip(*evaluate(at), strict=True)
            return np.stack(sums), np.stack(slopes).reshape(count, controls, controls)

        price = np.append(multipliers.prices(areas.importance), TOTAL_PRICE)
        at = multipliers.solve(moments, areas.levels, price, WEIGHT_STEPS, WEIGHT_TOLERANCE)
        balanced = [found[0] for found in evaluate(at)]
    return np.concatenate(
        [part[:size] for part, size in zip(balanced, np.diff(edges), strict=True)]
    )


def _pad_rows(column: np.ndarray) -> jax.Array:
    padding = [(0, padded_to_power(len(column), 4 * BLOCK) - len(column))] + [(0, 0)] * (
        column.ndim - 1
    )
    return jax.device_put(np.pad(column.astype(np.float64), padding))


@jax.jit
def _weight_moments(
    at: jax.Array, incidence: jax.Array, prior: jax.Array, lower: jax.Array, upper: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    unbounded = prior * jnp.exp(jnp.minimum(incidence @ at, 200))
    weights = jnp.clip(unbounded, lower, upper)
    free = jnp.where(weights == unbounded, weights, 0)
    return weights, weights @ incidence, (incidence.T * free) @ incidence
