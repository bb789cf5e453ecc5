"""The names of columns and the places of cells, as users type and read them."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from jaxgen.errors import InputError, unknown

Names = Hashable | Iterable[Hashable] | None


def place(index: pd.Index, position: int) -> str:
    """Where a row is, for messages: "line 17" of a file or "row 16" of a DataFrame."""
    return f"{'line' if index.name == 'line' else 'row'} {index[position]}"


def folded(text: object) -> str:
    """Text without the differences that people do not see or mean: case, spacing, Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


def name_key(name: object) -> str:
    """The same for the spellings of a column's name: weekly_sales and "Weekly Sales"."""
    return folded(name).replace(" ", "_")


def words(name: object) -> str:
    """A name as lower-case words: "policy id" from PolicyID or policy_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^ID)(?=[a-z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def as_list(names: Names) -> list[Any]:
    """No name, one name or several, as a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def find_columns(table: Iterable[Any], names: Names, what: str = "column") -> list[Any]:
    """The labels of one or several typed names, in the order typed."""
    labels = list(table)
    return [find_column(labels, name, what) for name in as_list(names)]


def find_column(table: Iterable[Any], name: object, what: str = "column") -> Any:
    """The label that a typed name means. `table` is a DataFrame, or just its labels."""
    labels = list(table)
    if name in labels:
        return labels[labels.index(name)]
    alike = [label for label in labels if folded(label) == folded(name)]
    alike = alike or [label for label in labels if name_key(label) == name_key(name)]
    if len(alike) > 1:
        options = " or ".join(map(repr, alike))
        raise InputError(f"The {what} {name!r} could be {options}. Type it exactly.")
    if not alike:
        raise unknown(what, name, labels)
    return alike[0]


def with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that has a name holds data, unless it is that of a file's line numbers."""
    named = [name for name in frame.index.names if name not in (None, "line", *frame.columns)]
    return frame.reset_index(named) if named else frame
