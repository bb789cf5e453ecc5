"""What a generated table's scores are held against: real rows, shuffled rows and exact copies."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.evaluation import disclosure
from jaxgen.evaluation.codebook import Codebook
from jaxgen.evaluation.reference import Reference
from jaxgen.evaluation.scores import Evaluation
from jaxgen.layout import effective_rows
from jaxgen.metrics.counting import Sample, cell_ids
from jaxgen.metrics.srmse import choose_subsets, srmse

SHUFFLED_ROWS = 100_000
MOST_TABLES = 256  # that the uncertainty of an SRMSE is estimated from
# Where nearly every real record is a copy anyway, the rest are too few to tell copying by.
_LEAST_ROOM = 0.1


class Copying(NamedTuple):
    """The shares of generated and of held-out records that are among the training records."""

    generated: float
    real: float
    real_flags: np.ndarray  # for each held-out record

    @property
    def excess(self) -> float:
        """0 for as many copies as chance gives, and 1 for nothing but copies."""
        return max(self.generated - self.real, 0.0) / max(1 - self.real, _LEAST_ROOM)

    @property
    def influence(self) -> np.ndarray:
        """The derivative of `excess` with respect to each held-out record's share."""
        slope = (self.excess - 1) / max(1 - self.real, _LEAST_ROOM) if self.excess else 0.0
        return slope * self.real_flags


def copied(evaluation: Evaluation) -> Copying:
    """Exact copies, of whole households if there are any. Bins would hide them among lookalikes."""
    real = evaluation.reference
    records, _ = disclosure.records(evaluation.tables, evaluation.codebooks, real.household)
    generated, train, test = (
        pd.util.hash_pandas_object(pd.DataFrame(own), index=False) for own in records
    )
    flags = test.isin(train).to_numpy()
    weights = real.test.weights if real.household is None else None
    return Copying(
        float(generated.isin(train).mean()), float(np.average(flags, weights=weights)), flags
    )


def highest_order(reference: Reference) -> int:
    return min(len(reference.columns), 3)


def unrelated_error(reference: Reference) -> float:
    """The highest-order SRMSE of the held-out rows with each column shuffled on its own."""
    rng, test, order = np.random.default_rng(0), reference.test, highest_order(reference)
    rows = rng.choice(len(test.codes), SHUFFLED_ROWS, p=row_shares(test))
    shuffled = Sample(rng.permuted(test.take(rows).codes, axis=0))
    sizes = [len(book.keys) for book in reference.codebooks]
    return srmse(shuffled, test, sizes, [order])[order].mean


class Noise(NamedTuple):
    """The SRMSE that the held-out rows have against their own population, by chance."""

    expected: float
    slack: float  # the multiple of it that chance seldom passes


def sampling_noise(reference: Reference) -> Noise:
    """From the variance of each cell's share, at the highest order. Households vary as one."""
    shares, units, order = row_shares(reference.test), reference.units, highest_order(reference)
    of_unit = np.bincount(units, shares)
    errors, freedom = [], []
    for size, (cells,), count in _tables(reference, [reference.test], reference.codebooks):
        table = np.bincount(cells, shares, count)
        in_cell = np.bincount(pd.factorize(units.astype(np.int64) * count + cells)[0], shares)
        squares = table @ table
        variance = in_cell @ in_cell - 2 * (shares * of_unit[units]) @ table[cells]
        errors.append(math.sqrt(size * max(variance + squares * (of_unit @ of_unit), 0)))
        spread = squares - 2 * np.sum(table**3) + squares**2
        freedom.append((1 - squares) ** 2 / spread if spread > 1e-12 else 1.0)
    # Only tables with no column in common err independently.
    independent = np.median(freedom) * len(reference.columns) / order
    return Noise(float(np.mean(errors)), 1.1 + 1.8 / math.sqrt(independent))


def srmse_influence(evaluation: Evaluation) -> np.ndarray:
    """The derivative of the highest-order SRMSE with respect to each held-out row's share."""
    shares, samples = row_shares(evaluation.test), [evaluation.generated, evaluation.test]
    total, seen = np.zeros(len(shares)), 0
    for size, (ours, real), count in _tables(evaluation.reference, samples, evaluation.codebooks):
        gap = np.bincount(real, shares, count) - np.bincount(ours, None, count) / len(ours)
        total += math.sqrt(size) * gap[real] / (np.linalg.norm(gap) or 1.0)
        seen += 1
    return total / seen


def _tables(
    reference: Reference, samples: Sequence[Sample], codebooks: Sequence[Codebook]
) -> Iterator[tuple[int, Sequence[np.ndarray], int]]:
    """For some highest-order tables: the SRMSE's |Ω|, each sample's cells, and their number."""
    distinct = [len(pd.unique(column)) for column in reference.test.codes.T]
    sizes = [len(book.keys) for book in codebooks]
    for subset in choose_subsets(len(sizes), highest_order(reference), MOST_TABLES):
        yield math.prod(distinct[column] for column in subset), *cell_ids(samples, sizes, subset)


def row_shares(sample: Sample) -> np.ndarray:
    weights = np.ones(len(sample.codes)) if sample.weights is None else sample.weights
    return weights / weights.sum()


def effective_size(sample: Sample) -> float:
    """The number of unweighted rows that would be as precise (Kish)."""
    return float(effective_rows(row_shares(sample)))
