"""The scores of one generated table, and the details behind them."""

import functools
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.evaluation import disclosure
from jaxgen.evaluation.codebook import Codebook
from jaxgen.metrics import novelty
from jaxgen.metrics.counting import Sample
from jaxgen.metrics.srmse import Errors, srmse
from jaxgen.tables.names import find_column

if TYPE_CHECKING:
    from jaxgen.evaluation.reference import Reference


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A generated table coded like its reference. Column j of a sample uses `codebooks[j]`."""

    reference: "Reference"
    codebooks: list[Codebook]
    rows: pd.DataFrame
    generated: Sample
    test: Sample

    @property
    def columns(self) -> list[Any]:
        return self.reference.columns

    @property
    def train(self) -> Sample | None:
        return self.reference.train

    @property
    def sizes(self) -> list[int]:
        """The number of codes in each column."""
        return [len(book.keys) for book in self.codebooks]

    @property
    def scores(self) -> dict[str, Any]:
        """What `evaluate` returns, without the privacy attacks."""
        errors, matches, weights = self.errors, self._matches, self.generated.weights
        trained = self.train is not None
        scores: dict[str, Any] = {f"srmse{order}": errors[order].mean for order in errors} | {
            "srmse3_pooled": errors[3].pooled,
            "ssciot": novelty.share(self._impossible.rows, weights),
            "ssott": matches.ssott(weights) if trained else math.nan,
            "structural_zeros": matches.structural_zeros(weights),
            "copies": matches.copies(weights) if trained else math.nan,
        }
        scores["binned"] = {book.name: book.binning for book in self.codebooks if book.binning}
        sampled = {
            f"srmse{order}": f"{len(found.subsets):,} of {found.possible:,} subsets of columns"
            for order, found in errors.items()
            if len(found.subsets) < found.possible
        }
        return scores | ({"sampled": sampled} if sampled else {})

    def margin(self, column: Hashable) -> pd.DataFrame:
        """Each value's share, under its label, in columns generated, test and (if given) train."""
        index = self.columns.index(find_column(self.columns, column))
        book = self.codebooks[index]
        samples = {"generated": self.generated, "test": self.test, "train": self.train}
        counts = {
            role: np.bincount(sample.codes[:, index], sample.weights, len(book.keys))
            for role, sample in samples.items()
            if sample is not None
        }
        table = pd.DataFrame(counts, index=pd.Index(book.labels, name=book.name))
        return (table / table.sum()).iloc[book.order]

    def srmse(self, order: int) -> pd.DataFrame:
        """The `srmse` of each subset of 1, 2 or 3 `columns` (a tuple of names), worst first."""
        errors = self.errors[order]
        names = [tuple(self.columns[index] for index in subset) for subset in errors.subsets]
        table = pd.DataFrame({"columns": names, "srmse": errors.values})
        return table.sort_values("srmse", ascending=False, kind="stable", ignore_index=True)

    def impossible_pairs(self) -> pd.DataFrame:
        """Generated pairs of values that no real row has, commonest first.

        Its columns are column_a, value_a, column_b, value_b, rows and share.
        """
        pairs, labels = self._impossible, [book.labels for book in self.codebooks]
        table: dict[str, Any] = {}
        for side, columns, codes in zip("ab", pairs.columns.T, pairs.codes.T, strict=True):
            table[f"column_{side}"] = [self.columns[column] for column in columns]
            table[f"value_{side}"] = [
                labels[j][code] for j, code in zip(columns, codes, strict=True)
            ]
        return pd.DataFrame(table | {"rows": pairs.counts, "share": pairs.counts / len(self.rows)})

    def privacy(self, seed: int = 0) -> dict[str, float]:
        """The results of the privacy attacks. `seed` chooses the records that are attacked."""
        return disclosure.attack(self.tables, self.codebooks, self.reference.household, seed)

    @property
    def tables(self) -> disclosure.Tables:
        """The rows and codes of the generated, training and test tables, in that order."""
        real = self.reference
        if real.train is None or real.train_rows is None:
            raise InputError("The privacy checks need the training rows. Give them with --train.")
        return {
            "generated": (self.rows, self.generated.codes),
            "training": (real.train_rows, real.train.codes),
            "test": (real.test_rows, real.test.codes),
        }

    @functools.cached_property
    def errors(self) -> dict[int, Errors]:
        return srmse(self.generated, self.test, self.sizes)

    @functools.cached_property
    def _matches(self) -> novelty.Matches:
        return novelty.match_rows(self.generated, self.test, self.train, self.sizes)

    @functools.cached_property
    def _impossible(self) -> novelty.ImpossiblePairs:
        real = [self.test] if self.train is None else [self.test, self.train]
        return novelty.impossible_pairs(self.generated, real, self.sizes, self._matches.unseen)
