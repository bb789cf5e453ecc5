"""Fits the fields that follow a column's own distribution: levels, bins and normal scores."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.tables.fields import Bins, Levels, Normalised

QUANTILE_KNOTS = 512


class Tally(NamedTuple):
    """A column's distinct numbers in rising order, with the rows and the weight of each."""

    numbers: np.ndarray
    counts: np.ndarray
    shares: np.ndarray
    missing: bool

    def quantile(self, level: float) -> float:
        position = int(np.searchsorted(np.cumsum(self.shares), level))
        return float(self.numbers[min(position, len(self.numbers) - 1)])


def tally(numbers: np.ndarray, weights: np.ndarray) -> Tally:
    codes, distinct = pd.factorize(numbers, sort=True)
    counts = np.bincount(codes + 1, minlength=len(distinct) + 1)
    mass = np.bincount(codes + 1, weights, len(distinct) + 1)[1:]
    return Tally(distinct, counts[1:], mass / (mass.sum() or 1.0), bool(counts[0]))


def fit_cells(
    seen: Tally, *, whole: bool, max_levels: int, max_cells: int, observed: bool
) -> Levels | Bins:
    """Levels for a column of few, repeated values; bins of about equal mass for any other."""
    # Where most values were seen only once, the next row will probably bring a new one.
    closed = (
        observed or len(seen.numbers) < 2 or np.mean(seen.counts == 1) < (0.8 if whole else 0.5)
    )
    if closed and len(seen.numbers) <= max_levels:
        return Levels(seen.numbers, ordered=True, missing=seen.missing)
    cells = max_cells if observed else min(max_cells, max(2, round(np.sqrt(seen.counts.sum()))))
    starts = _bin_starts(seen, cells)
    before = np.r_[0.0, np.cumsum(seen.shares)]
    return Bins(
        seen.numbers[starts[1:] - 1] / 2 + seen.numbers[starts[1:]] / 2,
        np.r_[before[starts], before[-1]],
        *_quantile_knots(seen, starts, closed),
        missing=seen.missing,
    )


def fit_normalised(seen: Tally) -> Normalised:
    shares, numbers = _quantile_knots(seen, np.array([0]), closed=False)
    margin = 0.25 / (seen.counts.sum() + 1)
    values = [NormalDist().inv_cdf(share) for share in margin + (1 - 2 * margin) * shares]
    return Normalised(numbers, np.array(values), seen.missing)


def _bin_starts(seen: Tally, cells: int) -> np.ndarray:
    """The first distinct number of each bin. A number that could fill a bin has one to itself."""
    heavy = (seen.shares >= 1 / cells) & (seen.counts > 1)
    light = np.where(heavy, 0.0, seen.shares)
    before = (np.cumsum(light) - light) / (light.sum() or 1.0)
    for spread in range(max(cells - int(heavy.sum()), 1), 0, -1):
        slot = np.minimum((before * spread + 1e-9).astype(int), spread - 1)
        starts = np.flatnonzero(np.r_[True, (np.diff(slot) > 0) | heavy[1:] | heavy[:-1]])
        if len(starts) <= cells:
            break
    return starts


def _quantile_knots(seen: Tally, starts: np.ndarray, closed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Knots of a quantile function that is flat at repeated numbers and never leaves a bin."""
    after = np.cumsum(seen.shares)
    before = np.r_[0.0, after[:-1]]
    flat = closed | ((seen.counts > 1) & (seen.shares >= 0.25 / QUANTILE_KNOTS))
    first, last, kept = np.zeros((3, len(after)), bool)
    first[starts], last[starts - 1] = True, True
    # The tails get knots ever closer together, or one extreme value would stretch many draws.
    tail = 0.5 ** np.arange(5, 24, 0.5)
    levels = np.r_[np.linspace(0, 1, QUANTILE_KNOTS), tail, 1 - tail]
    kept[np.minimum(np.searchsorted(after, levels), len(after) - 1)] = True
    middle = (before + after) / 2
    opening = np.where(flat | first, before, np.where(last, after, middle))
    closing = np.where(flat | last, after, opening)
    kept |= flat | first | last
    return np.c_[opening, closing][kept].ravel(), np.repeat(seen.numbers[kept], 2)
