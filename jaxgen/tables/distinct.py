"""A column as its distinct values, so that slow steps cost nothing per row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxgen.errors import InputError
from jaxgen.tables.names import place


@dataclass(frozen=True)
class Distinct:
    """`values` in order of first appearance; `codes` gives each row's, or -1 where missing."""

    series: pd.Series
    codes: np.ndarray
    values: pd.Index

    @classmethod
    def of(cls, series: pd.Series) -> "Distinct":
        try:
            codes, values = series.factorize()
        except (TypeError, NotImplementedError):
            raise InputError(
                f"Column {series.name!r} holds lists or other nested values. "
                "Keep one value in each cell, or leave the column out with --ignore."
            ) from None
        if isinstance(values, pd.CategoricalIndex):
            values = values.categories.take(values.codes)
        return cls(series, codes, values)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    @cached_property
    def text(self) -> pa.Array:
        """The values as text without surrounding spaces."""
        text = pa.array(self.values.astype("str"), pa.large_string())
        whole = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
        return pc.utf8_trim_whitespace(whole)

    def spread(self, numbers: np.ndarray) -> np.ndarray:
        """A number for each row, from a number for each distinct value."""
        return np.append(numbers, np.nan)[self.codes]

    def first(self, chosen: np.ndarray) -> str:
        """The start of a message about the first cell whose value is among the chosen."""
        position = int(np.append(chosen, False)[self.codes].argmax())
        return about_cell(self.series, position)


def about_cell(series: pd.Series, position: int) -> str:
    """The start of a message that names a cell's column, value and place."""
    where = place(series.index, position)
    return f"Column {series.name!r} has {shown(series.iloc[position])} in {where}"


def shown(value: Any) -> str:
    if not isinstance(value, str):
        return str(value)
    return repr(str(value) if len(value) <= 60 else value[:57] + "...")


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Which cells match `pattern` from start to end."""
    return as_mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def sample(text: pa.Array, size: int = 10_000) -> pa.Array:
    """Evenly spaced values, for questions of spelling that need not look at millions."""
    return text if len(text) <= size else text.take(np.linspace(0, len(text) - 1, size, dtype=int))


def among(text: pa.Array, words: tuple[str, ...]) -> np.ndarray:
    return as_mask(pc.is_in(text, pa.array(words, text.type)))


def as_mask(flags: pa.Array) -> np.ndarray:
    return np.array(flags.fill_null(False), dtype=bool)


def joined(*parts: pa.Array | str, between: str = "") -> pa.Array:
    """Text arrays and constants put side by side."""
    pieces = [pc.cast(part, pa.large_string()) for part in (*parts, between)]
    return pc.binary_join_element_wise(*pieces)


def holds_text(values: pd.Index | pd.Series) -> bool:
    """Whether these are strings, perhaps with other objects among them."""
    return pd.api.types.infer_dtype(values) in ("string", "mixed", "mixed-integer")
