"""Tilts that bring generated ages close to the survey's tables of ages and age gaps.

The tables are matched on households that the model draws from start to end. On the survey's own
rows, which the network half remembers, its errors would look smaller than they are.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from jaxgen.layout import Batch, Params
from jaxgen.models import raking

ROLES = 6
IMPOSSIBLE = -1e4
_BANDS = 18

# params -> the conditions' codes [n, fields] and the age probabilities [n, ranks] of drawn persons
Pool = Callable[[Params], tuple[np.ndarray, np.ndarray]]


def limits(
    layout: raking.Pairing, train: Batch, ranks: int, adult: int, threshold: float
) -> np.ndarray:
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
        ruled_out = (beyond & (surprise > threshold)) | (everywhere & (pooled > threshold))
        tilts[ruled_out] = raking.FORBIDDEN
    oldest = by_role[:2].sum(0)
    # The lowest ranks may be codes for unknown ages, which must not open the way to children's.
    too_young = (oldest == 0) & (np.cumsum(oldest * (np.arange(ranks) >= adult)) == 0)
    tilts[layout.offsets[1] + np.arange(2), np.arange(2)] += IMPOSSIBLE * too_young
    return tilts


class _Table(NamedTuple):
    """A table to rake to. Its cells are groups of one field's codes by groups of ages or gaps."""

    field: int
    rows: np.ndarray  # the group of each code
    columns: np.ndarray  # of each rank, or gap
    prior: float
    by_gap: bool = False  # its columns then run over children's gaps, and then over adults'

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.max() + 1, self.columns.max() + 1

    def cells(self, codes: np.ndarray, ages: np.ndarray, adult: int) -> np.ndarray:
        """The cell of each person at each of `ages`, which is [n, 1] or [ranks]."""
        if self.by_gap:
            ranks, previous = len(self.columns) // 2, codes[:, :1]
            gaps = np.where(previous < ranks, np.maximum(previous - ages, 0), 0)
            ages = gaps + ranks * (ages >= adult)
        return self.rows[codes[:, self.field], None] * self.shape[1] + self.columns[ages]

    def totals(self, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(cells.ravel(), weights.ravel(), np.prod(self.shape)).reshape(self.shape)


def _tables(layout: raking.Pairing, ranks: int, config: ConfigDict, adult: int) -> Iterator[_Table]:
    exact, roles = np.arange(ranks), np.arange(ROLES)
    bands = (exact - adult) // -(-ranks // _BANDS)
    bands -= bands.min()
    for field in np.flatnonzero(layout.paired):
        spec = layout.fields[field]
        rows = np.arange(spec.size)
        if spec.kind == "ordinal" and spec.size > 32:
            rows = rows // -(-spec.size // _BANDS)
            rows[-1] += spec.missing
        yield _Table(int(field), rows, bands, config.raking_prior)
    yield _Table(1, roles * 0, exact, config.raking_prior)
    yield _Table(1, roles * 0, bands, 1.0)
    grown = (exact >= adult).astype(int)
    yield _Table(2, np.arange(layout.fields[2].size), grown, config.gap_prior)
    gap_bands = np.unique(np.floor(np.sqrt(4 * exact)), return_inverse=True)[1]
    gap_bands = np.r_[gap_bands, gap_bands + gap_bands.max() + 1]
    yield _Table(1, np.array([0, 0, 1, 2, 3, 3]), gap_bands, config.gap_prior, by_gap=True)


def rake(
    params: Params, train: Batch, pool: Pool, layout: raking.Pairing, config: ConfigDict, adult: int
) -> Params:
    """Iterative proportional fitting under a Gamma prior, which leaves thin cells as they are."""
    ranks = params["age_tilts"].shape[-1]
    tables = list(_tables(layout, ranks, config, adult))
    weights = train.weights * train.weights.sum() / np.sum(train.weights**2)
    observed = [
        table.totals(table.cells(train.conditions.codes, train.targets.codes, adult), weights)
        for table in tables
    ]
    factors, raked = [np.ones(table.shape) for table in tables], params
    for _ in range(config.pools):
        codes, probs = pool(raked)
        for _ in range(config.raking_rounds):
            for table, wanted, factor in zip(tables, observed, factors, strict=True):
                cells = table.cells(codes, np.arange(ranks), adult)
                expected = table.totals(cells, probs)
                pooled = expected.sum(axis=1, keepdims=True)
                expected *= wanted.sum(axis=1, keepdims=True) / np.maximum(pooled, 1e-20)
                ratio = (wanted + table.prior + 1e-9) / (expected + table.prior * factor + 1e-9)
                ratio = np.where(pooled > 0, np.clip(ratio, 1e-3, 1e3), 1.0)
                factor *= ratio
                probs *= ratio.astype(np.float32).take(cells)
                probs /= probs.sum(axis=1, keepdims=True)
        raked = params | _tilts(params, layout, tables, factors)
    return raked


def _tilts(
    params: Params, layout: raking.Pairing, tables: list[_Table], factors: list[np.ndarray]
) -> Params:
    age_tilts, gap_tilts = params["age_tilts"].copy(), params["gap_tilts"].copy()
    for table, factor in zip(tables, factors, strict=True):
        tilt = np.log(factor)[table.rows[:, None], table.columns]
        if table.by_gap:
            gap_tilts += np.stack(np.split(tilt, 2, axis=1))
        else:
            age_tilts[layout.offsets[table.field] + np.arange(len(tilt))] += tilt[:, None]
    return {"age_tilts": age_tilts, "gap_tilts": gap_tilts}
