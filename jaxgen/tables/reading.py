"""The settings that settle how an ambiguous file is read."""

import codecs
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from jaxgen.errors import InputError, unknown

_NAMED_MARKS = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "point": ".",
}


@dataclass(frozen=True)
class Reading:
    """Each field mirrors the flag of the same name; None leaves it to be found from the file."""

    missing: tuple[str, ...] = ()
    date_order: str | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        given = () if self.missing is None else self.missing
        markers = [given] if isinstance(given, str | int | float) else given
        object.__setattr__(self, "missing", tuple(str(marker).strip() for marker in markers))
        for field in ("date_order", "decimal", "separator"):
            if (value := getattr(self, field)) is not None:
                word = str(value).lower()
                object.__setattr__(self, field, _NAMED_MARKS.get(word, word))
        self._check()

    def _check(self) -> None:
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"--date-order must be dmy, mdy or ymd, not {self.date_order!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f"--separator must be one character, 'tab' or 'space', not {mark!r}.")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise InputError(
                    f"Unknown --encoding {self.encoding!r}. Usual ones: utf-8, cp1252, utf-16."
                ) from None


DEFAULT_READING = Reading()


def reading_from(keywords: Mapping[str, Any], function: Callable[..., Any]) -> Reading:
    """How to read files, from the keywords that `function` does not name itself."""
    known = inspect.signature(Reading).parameters
    for name in keywords:
        if name not in known:
            raise unknown("argument", name, [*inspect.signature(function).parameters, *known])
    return Reading(**keywords)
