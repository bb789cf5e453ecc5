"""Which generated rows are copies, which are new, and which hold values never seen together."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgen.metrics.counting import SMALL_TABLE, Sample, cell_ids, joint_counts
from jaxgen.metrics.covering import n_cells


class Matches(NamedTuple):
    """For each generated row, whether the same row is among the training and the test rows."""

    in_train: np.ndarray
    in_test: np.ndarray

    @property
    def unseen(self) -> np.ndarray:
        """Whether each row is in neither."""
        return ~(self.in_train | self.in_test)

    def copies(self, weights: np.ndarray | None = None) -> float:
        """The share of rows found in train."""
        return share(self.in_train, weights)

    def structural_zeros(self, weights: np.ndarray | None = None) -> float:
        """The share of rows found in neither train nor test."""
        return share(self.unseen, weights)

    def ssott(self, weights: np.ndarray | None = None) -> float:
        """Among rows not in train, the share not in test; NaN if there are none."""
        new = ~self.in_train
        return share(~self.in_test[new], None if weights is None else weights[new])


class ImpossiblePairs(NamedTuple):
    """Pairs of values that generated rows hold and no real row does."""

    columns: np.ndarray  # [pairs, 2]
    codes: np.ndarray  # [pairs, 2]
    counts: np.ndarray  # generated rows that hold each pair
    rows: np.ndarray  # whether each generated row holds any; SSCIOT is their share


def share(flags: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The weighted share of true flags; NaN if there are no flags."""
    return float(np.average(flags, weights=weights)) if len(flags) else math.nan


def match_rows(
    generated: Sample, test: Sample, train: Sample | None, sizes: Sequence[int]
) -> Matches:
    """Look up every generated row in the real ones, exactly, however wide the table."""
    real = [test] if train is None else [test, train]
    (ids, *real_ids), cells = cell_ids([generated, *real], sizes, range(len(sizes)))
    present = np.zeros((2, cells), bool)
    for flags, occupied in zip(present, real_ids, strict=False):
        flags[occupied] = True
    return Matches(in_train=present[1][ids], in_test=present[0][ids])


def impossible_pairs(
    generated: Sample,
    real: Sequence[Sample],
    sizes: Sequence[int],
    unseen: np.ndarray | None = None,
) -> ImpossiblePairs:
    """Every pair of values in the generated rows that none of the real samples holds.

    A row that is itself real holds none, so `unseen`, from `match_rows`, saves looking at those.
    """
    rows = np.zeros(len(generated.codes), bool)
    suspects = np.flatnonzero(~rows if unseen is None else unseen)
    generated = generated.take(suspects)
    samples = [Sample(sample.codes) for sample in (generated, *real)]
    found = [np.empty((0, 5), np.int64)]
    pairs = list(itertools.combinations(range(len(sizes)), 2)) if len(suspects) else []
    for pair, counts in joint_counts(samples, sizes, pairs):
        impossible = (counts[0] > 0) & ~counts[1:].any(axis=0)
        if not impossible.any():
            continue
        # Small tables are numbered alike whatever the samples, so the real rows can be left out.
        numbered = samples[:1] if n_cells(sizes, pair) <= SMALL_TABLE else samples
        ids = cell_ids(numbered, sizes, pair)[0][0]
        offenders = np.flatnonzero(impossible[ids])
        rows[suspects[offenders]] = True
        _, first, tally = np.unique(ids[offenders], return_index=True, return_counts=True)
        codes = generated.codes[offenders[first, None], list(pair)]
        found.append(np.column_stack([np.broadcast_to(pair, codes.shape), codes, tally]))
    table = np.concatenate(found)
    table = table[np.lexsort((*table[:, 3::-1].T, -table[:, 4]))]
    return ImpossiblePairs(table[:, :2], table[:, 2:4], table[:, 4], rows)
