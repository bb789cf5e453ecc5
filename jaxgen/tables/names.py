"""The names of columns and the places of cells, as users type and read them."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from jaxgen.errors import InputError, unknown


def place(index: pd.Index, position: int) -> str:
    """Where a row is, for messages: "line 17" of a file or "row 16" of a DataFrame."""
    return f"{'line' if index.name == 'line' else 'row'} {index[position]}"


def folded(text: object) -> str:
    """Text without the differences that people do not see or mean: case, spacing, Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


def words(name: object) -> str:
    """A name as lower-case words: "policy id" from PolicyID or policy_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^ID)(?=[a-z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def find_columns(
    frame: pd.DataFrame, names: Hashable | Iterable[Hashable], what: str = "column"
) -> list[Any]:
    """The labels in `frame` of one or several typed names, in the order typed."""
    if names is None:
        return []
    typed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return [_find(list(frame.columns), name, what) for name in typed]


def _find(labels: list[Any], name: object, what: str) -> Any:
    if name in labels:
        return labels[labels.index(name)]
    alike = [label for label in labels if folded(label) == folded(name)]
    if len(alike) > 1:
        options = " or ".join(map(repr, alike))
        raise InputError(f"The {what} {name!r} could be {options}. Type it exactly.")
    if not alike:
        raise unknown(what, name, labels)
    return alike[0]
