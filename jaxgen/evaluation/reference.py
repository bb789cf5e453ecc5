"""The real tables against which generated ones are scored.

reference = Reference(test, train, columns=["age", "sex", "income"], bins={"age": 5})
evaluation = reference.evaluate(generated)    # as often as needed: the real rows are coded once
evaluation.scores, evaluation.margin("age"), evaluation.impossible_pairs()
"""

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from jaxgen import runtime
from jaxgen.errors import InputError
from jaxgen.evaluation import disclosure
from jaxgen.evaluation.codebook import Codebook, fit_codebook
from jaxgen.evaluation.scores import Evaluation
from jaxgen.metrics.counting import Sample
from jaxgen.tables import limits
from jaxgen.tables.columns import Column
from jaxgen.tables.distinct import Distinct
from jaxgen.tables.files import Source, read_table
from jaxgen.tables.given import worded
from jaxgen.tables.names import Names, find_column, find_columns, name_key
from jaxgen.tables.reading import reading_from
from jaxgen.tables.weights import weights_in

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
    table = read_table(generated, reading_from(reading, evaluate), codes=categorical)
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
    household id. Real rows of zero weight are left out. `learned` are a model's own columns, which
    bring their categories, markers and date order.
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
        learned: Sequence[Column] = (),
        **reading: Any,
    ) -> None:
        self.reading = reading_from(reading, Reference)
        self._read = functools.partial(
            read_table, reading=self.reading, text=worded(learned), codes=categorical
        )
        frame = self._read(test)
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
        known = dict(zip(_find(frame, [c.name for c in learned], "test"), learned, strict=True))

        def fit(name: Any) -> tuple[Codebook, np.ndarray]:
            values = Distinct.of(self.test_rows[name])
            width, as_is, own = widths.get(name), name in declared, known.get(name)
            book = fit_codebook(
                values, self.reading, weights, width=width, categorical=as_is, learned=own
            )
            return book.code(values)

        self.codebooks, codes = _code_columns(fit, self.columns, "test")
        self.test = Sample(codes, weights)
        self.train_rows: pd.DataFrame | None = None
        self.train: Sample | None = None
        if train is not None:
            self.train_rows, weights = self._rows(self._read(train), "training")
            self.codebooks, codes = self._code(self.train_rows, "training")
            self.train = Sample(codes, weights)

    def evaluate(self, generated: Source) -> Evaluation:
        """Code a generated table; its scores are computed when they are first asked for."""
        runtime.prepare()
        rows, _ = self._rows(self._read(generated), "generated")
        codebooks, codes = self._code(rows, "generated")
        return Evaluation(self, codebooks, rows, Sample(codes), self.test)

    @functools.cached_property
    def units(self) -> np.ndarray:
        """What was sampled, for each test row: its household or else itself, numbered from 0."""
        if self.household is None:
            return np.arange(len(self.test_rows))
        return disclosure.household_numbers(self.test_rows[self.household])

    def halves(self, seed: int = 0) -> Evaluation:
        """A random half of the test table, in the place of generated rows, against the other."""
        runtime.prepare()
        order = np.random.default_rng(seed).permutation(self.units.max() + 1)
        first = np.isin(self.units, np.array_split(order, 2)[0])
        samples = self.test.take(np.flatnonzero(first)), self.test.take(np.flatnonzero(~first))
        return Evaluation(self, self.codebooks, self.test_rows[first], *samples)

    @functools.cached_property
    def held_out(self) -> Evaluation | None:
        """The `halves` that reports show; None without two rows or households to split."""
        return self.halves() if self.units.any() else None

    @functools.cached_property
    def held_out_scores(self) -> dict[str, Any]:
        """What real rows score; empty if there are too few to tell."""
        return {} if self.held_out is None else self.held_out.scores

    def _rows(self, frame: pd.DataFrame, role: str) -> tuple[pd.DataFrame, np.ndarray | None]:
        """The columns in play under the test table's names, and the weights of real rows."""
        if not len(frame):
            raise InputError(f"The {role} table has no rows.")
        names = [*self.columns, *_if_present(frame, self.household)]
        rows = frame[_find(frame, names, role)].set_axis(names, axis=1)
        if role == "generated" or not _if_present(frame, self.weight):
            return rows, None
        weights = weights_in(frame, self.weight)
        return (rows, weights) if weights.all() else (rows[weights > 0], weights[weights > 0])

    def _code(self, rows: pd.DataFrame, role: str) -> tuple[list[Codebook], np.ndarray]:
        return _code_columns(
            lambda book: book.code(Distinct.of(rows[book.name])), self.codebooks, role
        )


def _code_columns(
    code: Callable[[Any], tuple[Codebook, np.ndarray]], columns: Sequence[Any], role: str
) -> tuple[list[Codebook], np.ndarray]:
    try:
        with ThreadPoolExecutor(_THREADS) as pool:
            codebooks, codes = zip(*pool.map(code, columns), strict=True)
    except InputError as error:
        raise InputError(f"In the {role} table: {error}") from None
    return list(codebooks), np.stack(codes).T


def _find(frame: pd.DataFrame, names: Names, role: str) -> list[Any]:
    try:
        return find_columns(frame, names)
    except InputError as error:
        raise InputError(f"The {role} table lacks a column that is to be scored. {error}") from None


def _find_one(frame: pd.DataFrame, name: Hashable, what: str) -> Any:
    return None if name is None else find_column(frame, name, what)


def _if_present(frame: pd.DataFrame, name: Hashable) -> list[Any]:
    return [name] if name is not None and name_key(name) in map(name_key, frame.columns) else []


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
