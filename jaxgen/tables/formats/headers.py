"""Finding the header among the first rows of a file or sheet, below any titles."""

import logging
import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from jaxgen.errors import InputError
from jaxgen.tables import limits

_log = logging.getLogger(__name__)

HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")


class Header(NamedTuple):
    names: list[str]  # one for every cell of a row; empty where the header has none
    first_line: int  # of the data


def find_header(head: list[tuple[int, list[str]]], source: str) -> Header:
    """`head` holds the first rows that are not empty, each with its line."""
    if not head:
        raise InputError(f"{source} is empty. It needs a line of column names and rows below.")
    rows = [[cell.strip() for cell in row] for _, row in head]
    width = Counter(len(row) for row in reversed(rows[len(rows) // 2 :])).most_common(1)[0][0]
    at = _header_position(rows, width)
    names = rows[at] + [""] * (width - len(rows[at]))
    limits.check_file_columns(len(names), source)
    if _is_data(rows[at], rows[at + 1 :]):
        if at:
            raise InputError(
                f"{source}: line {head[at][0]} has {len(rows[at])} cells, but no line above it has "
                "as many column names. Add the names, or set --separator (';' for one column of "
                "numbers with decimal commas)."
            )
        _log.warning("%s has no header, so its columns are named column_1, column_2, ...", source)
        numbered = [f"column_{i + 1}" if _any_in(rows, i) else "" for i in range(len(names))]
        return Header(numbered, head[0][0])
    for line, row in head[at + 1 :]:
        if any(map(str.strip, row[len(rows[at]) :])):
            raise uneven(source, line, len(row), len(rows[at]))
    if at:
        _log.warning("%s: the column names are taken from line %d.", source, head[at][0])
    return Header(names, head[at][0] + 1)


def uneven(source: str, line: int, cells: int, names: int) -> InputError:
    return InputError(
        f"{source}: line {line} has {cells} cell{'s' * (cells > 1)} where the header has {names}. "
        "Correct the line or the header, quote cells that hold the separator, or set --separator."
    )


def column_names(header: list[str], source: str) -> list[str]:
    """Tidy, distinct names. A first column without one is the index that pandas and R write."""
    names = [
        " ".join(unicodedata.normalize("NFC", name).split())
        or (f"column_{i + 1}" if i else "index")
        for i, name in enumerate(header)
    ]
    if not header[0] and names.count("index") > 1:
        names[0] = "Unnamed: 0"
    check_distinct(names, source)
    return names


def check_distinct(names: list, source: str) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{source} has {count} columns named {name!r}. Rename all but one.")


def _header_position(rows: list[list[str]], width: int) -> int:
    """The first row that names most columns, unless a fuller one stands above the numbers."""
    used = [i for i in range(width) if _any_in(rows[len(rows) // 2 :], i)]
    # The first column may go unnamed.
    named = [1 + sum(i < len(row) and bool(row[i]) for i in used[1:]) for row in rows]
    wide = [at for at, count in enumerate(named) if 2 * count > len(used)]
    while len(wide) > 1 and rows[wide[0]][0].startswith("# ") and not _has_number(rows[wide[1]]):
        wide.pop(0)
    if not wide or not _numeric_columns(rows[wide[0] + 1 :], width):
        return wide[0] if wide else 0
    data = (at for at in wide[1:] if _has_number(rows[at]) and named[at] >= named[wide[0]])
    first_data = next(data, 0)
    return max((at for at in wide if at < first_data), key=named.__getitem__, default=wide[0])


def _numeric_columns(rows: list[list[str]], width: int) -> list[int]:
    counts = (sum(_has_number(row[i : i + 1]) for row in rows) for i in range(width))
    return [i for i, count in enumerate(counts) if 2 * count > len(rows)]


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether every column of numbers starts with a number, and these are not labels like years."""
    numeric = [row[i] for i in _numeric_columns(below, len(row)) if row[i]]
    if not numeric or not all(map(_NUMBER.fullmatch, numeric)):
        return False
    if not all(map(str.isdecimal, numeric)):
        return True
    labels = [int(cell) for cell in numeric]
    counting = labels == list(range(labels[0], labels[0] + len(labels))) and labels[0] <= 1
    years = len(set(labels)) == len(labels) and all(1900 <= label <= 2100 for label in labels)
    return not (labels == [0] == [len(row) - 1] or (len(labels) > 1 and (counting or years)))


def _has_number(row: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def _any_in(rows: list[list[str]], column: int) -> bool:
    return any(column < len(row) and row[column] for row in rows)
