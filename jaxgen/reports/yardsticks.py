"""What a generated table's scores are held against: real rows, shuffled rows and exact copies."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxgen import disclosure
from jaxgen.evaluation import Evaluation, Reference
from jaxgen.metrics.counting import Sample
from jaxgen.metrics.srmse import srmse
from jaxgen.tables.names import folded

SHUFFLED_ROWS = 100_000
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
    assert real.train is not None and real.train_rows is not None
    tables = {
        "generated": (evaluation.rows, evaluation.generated.codes),
        "training": (real.train_rows, real.train.codes),
        "test": (real.test_rows, real.test.codes),
    }
    records, _ = disclosure.records(tables, evaluation.codebooks, real.household)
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
    shares = None if test.weights is None else test.weights / test.weights.sum()
    rows = rng.choice(len(test.codes), SHUFFLED_ROWS, p=shares)
    shuffled = Sample(rng.permuted(test.take(rows).codes, axis=0))
    sizes = [len(book.keys) for book in reference.codebooks]
    return srmse(shuffled, test, sizes, [order])[order].mean


def real_halves(reference: Reference) -> Evaluation | None:
    """The evaluation behind `Reference.held_out_scores`, for its details."""
    if not reference.held_out_scores:
        return None
    rows, home = reference.test_rows, reference.household
    units = np.arange(len(rows)) if home is None else disclosure.household_numbers(rows[home])
    second = np.random.default_rng(0).permutation(units.max() + 1)[units] % 2
    ours, theirs = (reference.test.take(np.flatnonzero(second == side)) for side in (0, 1))
    return Evaluation(reference, reference.codebooks, rows[second == 0], ours, theirs)


def effective_size(sample: Sample) -> float:
    """The number of unweighted rows that would be as precise (Kish)."""
    if sample.weights is None:
        return len(sample.codes)
    return float(sample.weights.sum() ** 2 / np.square(sample.weights).sum())


def unbinned(categories: Iterable[Hashable], bins: Mapping[Any, float] | None) -> list[Hashable]:
    """A model's categories are scored as they are, unless the user gives them a bin width."""
    binned = set(map(folded, bins or ()))
    return [name for name in categories if folded(name) not in binned]
