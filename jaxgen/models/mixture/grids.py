"""The mixture's second stage: boosted grids, for steps and local effects that networks smooth over.

A *grid* cuts each numeric condition into equal steps of its rank, may split by some categories, and
hashes its cells into a table of shrunk mean residuals. Sums of such random grids approximate a
Laplace kernel (Rahimi and Recht, 2007). Each round adds the best of a few random grids, and
conditions that have been useful are cut more finely from then on.

Several folds are boosted side by side. That gives every row a prediction made without it, which is
what the networks learn from. The folds' tables are averaged.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgen.layout import Array, Params, effective_rows
from jaxgen.training.batches import take, weighted_mean

MIN_ROWS, MAX_ROWS = 200, 65_536
_MOST_CELLS = 1 << 14  # in a grid's table, and four times that over all targets
_FOLDS = 8
_JUDGING_FOLDS = 2  # say when to stop, and so take no part in choosing grids
_CANDIDATES = 5
_RATE = 0.17
_PRIOR_ROWS = 0.8  # of residual 0 in each cell
_OUTLIER = 3.0  # residuals are clipped at this many times their mean size
_FINEST = np.log(1024)
_ROTATED_INTEREST = 0.2  # beside that of a condition itself
_DOUBTED_ROWS = 30  # keep an axis along which the rows hardly vary from being stretched without end
_PATIENCE = 24
_EVIDENCE = 5.0  # log-likelihood by which the grids must beat having none


class Layout(NamedTuple):
    """A row is a *point*: each number's rank, each category's code, then any rotated numbers."""

    sizes: np.ndarray  # of each coordinate's category; 0 for a number
    rounds: int
    cells: int
    rotated: int

    @property
    def interest(self) -> np.ndarray:
        """The share of the cuts that each coordinate starts with."""
        shares = np.r_[np.ones(len(self.sizes) - self.rotated), [_ROTATED_INTEREST] * self.rotated]
        return (shares / shares.sum()).astype(np.float32)


class _Boosting(NamedTuple):
    turn: Array
    residuals: Array  # [rows, folds]
    fineness: Array  # of the last grid: the logarithm of its steps along each coordinate
    interest: Array  # each coordinate's running share of that
    grids: Params
    best_turn: Array
    best_error: Array
    best_residuals: Array  # [rows], each from the fold that left that row out


def layout(sizes: np.ndarray, rounds: int, rows: int, targets: int, rotated: int = 0) -> Layout:
    most = min(2 * rows, _MOST_CELLS // -(-targets // 4))
    return Layout(np.pad(sizes, (0, rotated)), rounds, 1 << (most - 1).bit_length(), rotated)


def rotation(values: Array, weights: Array) -> Array:
    """Takes numbers [n, count] to the nearest uncorrelated ones, about as spread out as ranks."""
    moments = jnp.cov(values, rowvar=False, bias=True, aweights=weights)
    variances, axes = jnp.linalg.eigh(moments)
    return axes / (4 * jnp.sqrt(jnp.abs(variances) + _DOUBTED_ROWS / weights.sum())) @ axes.T


def hash_cells(points: Array, grid: Params, cells: int) -> Array:
    """The place in the grid's table of each of the points [coordinates, n]."""
    steps = jnp.floor(points * grid["steps"][:, None] + grid["offsets"][:, None]).astype(jnp.int32)
    mixed = jnp.sum(steps * grid["multipliers"][:, None], axis=0, dtype=jnp.int32)
    return (mixed >> (33 - cells.bit_length())) & (cells - 1)


def summed(grids: Params, tables: Array, count: Array, points: Array) -> Array:
    """[n, ...]: the sum of the points' entries in the first `count` tables [grids, cells, ...]."""

    def places(turn: Array) -> Array:
        return hash_cells(points, take(grids, turn), tables.shape[1])

    # Hashing runs a turn ahead: fused with the look-up, it is not vectorised and takes far longer.
    def add(turn: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        total, place = state
        return total + tables[turn].at[place].get(mode="promise_in_bounds"), places(turn + 1)

    start = jnp.zeros((points.shape[1], *tables.shape[2:])), places(0)
    return jax.lax.fori_loop(0, count, add, start)[0]


def predict(fitted: Params, points: Array) -> Array:
    """One target's local effect [n]."""
    return summed(fitted["grids"], fitted["grids"]["table"], fitted["count"], points)


def fit(
    plan: Layout, key: Array, points: Array, residuals: Array, weights: Array, rows: Array
) -> tuple[Params, Array]:
    """Fit one target's residuals, and predict each without its own fold of the first `rows`."""
    count, total = len(plan.sizes), jnp.maximum(weights.sum(), 2.0)
    own_fold = (jnp.arange(len(weights)) * _FOLDS // rows)[:, None] % _FOLDS == jnp.arange(_FOLDS)
    fold_weights = weights[:, None] * ~own_fold
    judging = weights * own_fold[:, :_JUDGING_FOLDS].any(axis=1)
    draws = jax.random.bits(key, (plan.rounds, _CANDIDATES, 2 * count + 2), jnp.uint32)

    def boost(state: _Boosting) -> _Boosting:
        fineness, proposed = _propose(plan, state, draws[state.turn], total)
        places = jax.vmap(lambda grid: hash_cells(points, grid, plan.cells))(proposed)
        common = state.residuals.mean(axis=1)
        bound = _OUTLIER * weighted_mean(jnp.abs(common), weights)
        gains = jax.vmap(_gain, (0, None, None, None))(
            places, jnp.clip(common, -bound, bound), weights - judging, plan.cells
        )
        fineness, grid, place = jax.tree.map(
            lambda leaf: leaf[jnp.argmax(gains)], (fineness, proposed, places)
        )
        sums, held = _totals(
            place, jnp.clip(state.residuals, -bound, bound), fold_weights, plan.cells
        )
        tables = _RATE * sums / (held + _PRIOR_ROWS)
        residuals = state.residuals - tables[place]
        left_out = jnp.sum(residuals * own_fold, axis=1)
        error = weighted_mean(jnp.abs(left_out), judging)
        better = error < state.best_error
        share = 0.9 * fineness / fineness.sum() + 0.1 * plan.interest
        return _Boosting(
            state.turn + 1,
            residuals,
            fineness,
            state.interest + 0.05 * (share - state.interest),
            jax.tree.map(
                lambda grids, new: grids.at[state.turn].set(new),
                state.grids,
                grid | {"table": tables.mean(axis=1)},
            ),
            jnp.where(better, state.turn + 1, state.best_turn),
            jnp.minimum(error, state.best_error),
            jnp.where(better, left_out, state.best_residuals),
        )

    judges = effective_rows(judging)
    shape = (plan.rounds, count)
    empty = {
        "steps": jnp.zeros(shape),
        "offsets": jnp.zeros(shape),
        "multipliers": jnp.zeros(shape, jnp.int32),
        "table": jnp.zeros((plan.rounds, plan.cells)),
    }
    start = _Boosting(
        turn=jnp.int32(0),
        residuals=jnp.repeat(residuals[:, None], _FOLDS, axis=1),
        fineness=plan.interest * jnp.log(total) / 2,
        interest=jnp.asarray(plan.interest),
        grids=empty,
        best_turn=jnp.int32(0),
        best_error=weighted_mean(jnp.abs(residuals), judging) * jnp.exp(-_EVIDENCE / judges),
        best_residuals=residuals,
    )
    end = jax.lax.while_loop(
        lambda state: state.turn < jnp.minimum(state.best_turn + _PATIENCE, plan.rounds),
        boost,
        start,
    )
    table = end.grids["table"] * (jnp.arange(plan.rounds) < end.best_turn)[:, None]
    fitted = {"grids": end.grids | {"table": table}, "count": end.best_turn}
    return fitted, residuals - end.best_residuals


def _propose(plan: Layout, state: _Boosting, bits: Array, rows: Array) -> tuple[Array, Params]:
    """Random grids of about as many cells as rows. The first varies the last one chosen."""
    count = len(plan.sizes)
    uniforms = ((bits >> 9) + 0.5) / (1 << 23)
    luck, offsets, (focus, size) = uniforms[:, :count], uniforms[:, count:-2], uniforms[:, -2:].T
    shares = state.interest * (-jnp.log(luck)) ** (0.2 + 2.3 * focus[:, None])
    fineness = shares * ((0.5 + 0.85 * size) * jnp.log(rows) / shares.sum(axis=1))[:, None]
    fineness = jnp.minimum(fineness.at[0].set(state.fineness * jnp.exp(luck[0] - 0.5)), _FINEST)
    split = fineness > np.log(np.maximum(plan.sizes, 1)) / 2
    return fineness, {
        "steps": jnp.where(plan.sizes > 0, split, jnp.expm1(fineness)),
        "offsets": jnp.where(plan.sizes > 0, 0.5, offsets),
        "multipliers": (bits[:, count:-2] | 1).view(jnp.int32),
    }


def _totals(place: Array, residuals: Array, weights: Array, cells: int) -> list[Array]:
    """The weighted sum of each column of residuals in each cell, and that of the weights."""
    both = jnp.concatenate([weights * residuals, weights], axis=1)
    return jnp.split(jax.ops.segment_sum(both, place, cells, mode="promise_in_bounds"), 2, axis=1)


def _gain(place: Array, residuals: Array, weights: Array, cells: int) -> Array:
    """How well the other rows in its cell predict each row's residual."""
    sums, held = (
        own[place, 0] for own in _totals(place, residuals[:, None], weights[:, None], cells)
    )
    others = (sums - weights * residuals) / (held - weights + _PRIOR_ROWS)
    return jnp.sum(weights * others * residuals) / jnp.sqrt(jnp.sum(weights * others**2) + 1e-12)
