"""The error that a user can mend, and the wording that its messages share."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake in the user's data, names or settings. The message says how to mend it."""


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a mistyped name, listing the nearest known ones."""
    names = {str(option).casefold(): str(option) for option in known}
    nearest = difflib.get_close_matches(str(name).casefold(), names, n=3, cutoff=0.5)
    if nearest:
        hint = "Did you mean " + " or ".join(repr(names[match]) for match in nearest) + "?"
    else:
        shown = list(names.values())
        hint = "Choose from: " + ", ".join(shown[:24]) + (", ..." if len(shown) > 24 else ".")
    return InputError(f"Unknown {what} {name!r}. {hint}")
