"""Scores of a generated table against real ones.

reference = Reference(test, train, columns=["age", "sex", "income"], bins={"age": 5})
evaluation = reference.evaluate(generated)    # as often as needed: the real rows are coded once
evaluation.scores, evaluation.margin("age"), evaluation.impossible_pairs()
"""

import functools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from jaxgen import runtime
from jaxgen.errors import InputError, unknown
from jaxgen.evaluation import disclosure
from jaxgen.evaluation.codebook import Codebook, fit_codebook
from jaxgen.metrics import novelty
from jaxgen.metrics.counting import Sample
from jaxgen.metrics.srmse import Errors, srmse
from jaxgen.tables import limits
from jaxgen.tables.distinct import Distinct
from jaxgen.tables.files import Source, find_columns, read_table
from jaxgen.tables.names import folded
from jaxgen.tables.reading import Reading
from jaxgen.tables.weights import read_weights

Names = Hashable | Iterable[Hashable]
_THREADS = 4  # Arrow and NumPy release the interpreter while they code a column


def evaluate(
    generated: Source,
    *,
    test: Source,
    train: Source | None = None,
    bins: Mapping[Any, float] | None = None,
    categorical: Names = None,
    weight: Hashable = None,
    household: Hashable = None,
    privacy: bool = False,
    **reading: Any,
) -> dict[str, Any]:
    """Score a generated table against real rows that the model has not seen.

    Gives srmse1, srmse2, srmse3, srmse3_pooled, ssciot, ssott, structural_zeros and copies, NaN
    where undefined, and `binned`: the columns that were binned, and how. `bins` maps columns to
    bin widths; columns in `categorical` are never binned. `weight` names the real rows' weights.
    `privacy=True` adds the results of three attacks, on households if `household` names their id.
    The other keywords settle how files are read, as in `fit`.
    """
    table = read_table(generated, _reading(reading))
    reference = Reference(
        test,
        train,
        columns=list(table.columns),
        bins=bins,
        categorical=categorical,
        weight=weight,
        household=household,
        **reading,
    )
    evaluation = reference.evaluate(table)
    attacks = evaluation.privacy() if privacy else {}
    return evaluation.scores | attacks


class Reference:
    """The real tables, read and coded once, against which generated tables are scored.

    `columns` are those to score, by default all of the test table's, less the weight and the
    household id. Real rows of zero weight are left out.
    """

    def __init__(
        self,
        test: Source,
        train: Source | None = None,
        *,
        columns: Names = None,
        bins: Mapping[Any, float] | None = None,
        categorical: Names = None,
        weight: Hashable = None,
        household: Hashable = None,
        **reading: Any,
    ) -> None:
        self.reading = _reading(reading)
        frame = read_table(test, self.reading)
        self.weight = _find_one(frame, weight, "weight column")
        self.household = _find_one(frame, household, "household column")
        named = frame.columns if columns is None else _find(frame, columns, "test")
        self.columns = [name for name in named if name not in (self.weight, self.household)]
        if not self.columns:
            raise InputError("There is no column to score besides the weight and the household id.")
        limits.check_columns(len(self.columns))
        declared = find_columns(frame, categorical, "categorical column")
        widths = _widths(frame, bins, declared)
        self.test_rows, weights = self._rows(frame, "test")

        def fit(name: Any) -> tuple[Codebook, np.ndarray]:
            values = Distinct.of(self.test_rows[name])
            width, as_is = widths.get(name), name in declared
            return fit_codebook(values, self.reading, weights, width=width, categorical=as_is).code(
                values
            )

        self.codebooks, codes = _code_columns(fit, self.columns, "test")
        self.test = Sample(codes, weights)
        self.train_rows: pd.DataFrame | None = None
        self.train: Sample | None = None
        if train is not None:
            self.train_rows, weights = self._rows(read_table(train, self.reading), "training")
            self.codebooks, codes = self._code(self.train_rows, "training")
            self.train = Sample(codes, weights)

    def evaluate(self, generated: Source) -> "Evaluation":
        """Code a generated table; its scores are computed when they are first asked for."""
        runtime.prepare()
        rows, _ = self._rows(read_table(generated, self.reading), "generated")
        codebooks, codes = self._code(rows, "generated")
        return Evaluation(self, codebooks, rows, Sample(codes), self.test)

    @functools.cached_property
    def held_out_scores(self) -> dict[str, Any]:
        """What real rows score: a random half of the test table against the other half.

        Households stay whole. Empty if there are not two rows or households to split.
        """
        runtime.prepare()
        units = np.arange(len(self.test_rows))
        if self.household is not None:
            units = disclosure.household_numbers(self.test_rows[self.household])
        half = (np.random.default_rng(0).permutation(units.max() + 1) % 2 == 0)[units]
        if half.all():
            return {}
        samples = self.test.take(np.flatnonzero(half)), self.test.take(np.flatnonzero(~half))
        return Evaluation(self, self.codebooks, self.test_rows[half], *samples).scores

    def _rows(self, frame: pd.DataFrame, role: str) -> tuple[pd.DataFrame, np.ndarray | None]:
        """The columns in play under the test table's names, and the weights of real rows."""
        if not len(frame):
            raise InputError(f"The {role} table has no rows.")
        names = [*self.columns, *_if_present(frame, self.household)]
        rows = frame[_find(frame, names, role)].set_axis(names, axis=1)
        if role == "generated" or not _if_present(frame, self.weight):
            return rows, None
        weights = read_weights(frame[_find_one(frame, self.weight, "weight column")])
        return (rows, weights) if weights.all() else (rows[weights > 0], weights[weights > 0])

    def _code(self, rows: pd.DataFrame, role: str) -> tuple[list[Codebook], np.ndarray]:
        return _code_columns(
            lambda book: book.code(Distinct.of(rows[book.name])), self.codebooks, role
        )


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A generated table coded like its reference. Column j of a sample uses `codebooks[j]`."""

    reference: Reference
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
        errors, matches, weights = self._errors, self._matches, self.generated.weights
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
        index = self.columns.index(_find_one(self.rows[self.columns], column, "column"))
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
        errors = self._errors[order]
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
        real = self.reference
        if real.train is None or real.train_rows is None:
            raise InputError("The privacy checks need the training rows. Give them with --train.")
        tables = {
            "generated": (self.rows, self.generated.codes),
            "training": (real.train_rows, real.train.codes),
            "test": (real.test_rows, real.test.codes),
        }
        return disclosure.attack(tables, self.codebooks, real.household, seed)

    @functools.cached_property
    def _errors(self) -> dict[int, Errors]:
        return srmse(self.generated, self.test, self.sizes)

    @functools.cached_property
    def _matches(self) -> novelty.Matches:
        return novelty.match_rows(self.generated, self.test, self.train, self.sizes)

    @functools.cached_property
    def _impossible(self) -> novelty.ImpossiblePairs:
        real = [self.test] if self.train is None else [self.test, self.train]
        return novelty.impossible_pairs(self.generated, real, self.sizes, self._matches.unseen)


def _code_columns(
    code: Callable[[Any], tuple[Codebook, np.ndarray]], columns: Sequence[Any], role: str
) -> tuple[list[Codebook], np.ndarray]:
    try:
        with ThreadPoolExecutor(_THREADS) as pool:
            codebooks, codes = zip(*pool.map(code, columns), strict=True)
    except InputError as error:
        raise InputError(f"In the {role} table: {error}") from None
    return list(codebooks), np.stack(codes).T


def _reading(settings: Mapping[str, Any]) -> Reading:
    known = [field.name for field in fields(Reading)]
    for name in settings:
        if name not in known:
            arguments = ["train", "bins", "categorical", "weight", "household", "privacy"]
            raise unknown("argument", name, [*arguments, *known])
    return Reading(**settings)


def _find(frame: pd.DataFrame, names: Names, role: str) -> list[Any]:
    try:
        return find_columns(frame, names)
    except InputError as error:
        raise InputError(f"The {role} table lacks a column that is to be scored. {error}") from None


def _find_one(frame: pd.DataFrame, name: Hashable, what: str) -> Any:
    return None if name is None else find_columns(frame, [name], what)[0]


def _if_present(frame: pd.DataFrame, name: Hashable) -> list[Any]:
    return [name] if name is not None and folded(name) in map(folded, frame.columns) else []


def _widths(
    frame: pd.DataFrame, bins: Mapping[Any, float] | None, categorical: list[Any]
) -> dict[Any, float]:
    if bins is not None and not isinstance(bins, Mapping):
        raise InputError(f"bins must map columns to widths, such as {{'age': 5}}, not {bins!r}.")
    widths = {}
    for typed, width in (bins or {}).items():
        name = _find_one(frame, typed, "column in bins")
        if not isinstance(width, int | float | np.number) or not 0 < width < math.inf:
            raise InputError(f"The bin width of {name!r} must be a positive number, not {width!r}.")
        if name in categorical:
            raise InputError(f"Column {name!r} is in both --bins and --categorical. Choose one.")
        widths[name] = float(width)
    return widths
