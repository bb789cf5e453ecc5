"""The flags and the printing of the commands that score."""

import json
import math
import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from absl import flags

from jaxgen.cli import options
from jaxgen.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def define(values: flags.FlagValues) -> None:
    meaning = "bin widths for scoring a population, such as age=5,income=10000"
    flags.DEFINE_multi_string("bins", [], meaning, flag_values=values)
    flags.DEFINE_string("report", None, "also write an HTML report here", flag_values=values)
    flags.DEFINE_bool("json", False, "print the results as JSON", flag_values=values)


def bins(values: flags.FlagValues) -> dict[str, float] | None:
    items = [item.strip() for given in values.bins for item in given.split(",")]
    widths = {}
    for name, width in options.pairs(items, "--bins column=width").items():
        try:
            widths[name] = float(width)
        except ValueError:
            raise InputError(
                f"The bin width of {name!r} must be a number, not {width!r}."
            ) from None
    return widths or None


def check_report(values: flags.FlagValues, inputs: Iterable[object]) -> None:
    if values.report is not None:
        from jaxgen.reports.document import check_destination

        check_destination(values.report, inputs)


def print_json(results: Any) -> None:
    """Strict JSON: what is undefined is null."""
    print(json.dumps(_plain(results), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_paragraph(sentences: Iterable[str]) -> str:
    return textwrap.fill(" ".join(sentences), 100)


def as_text(table: "pd.DataFrame", words: Iterable[int] = (0, -1)) -> str:
    """A table of text, with the columns at `words` set to the left and the rest to the right."""
    rows = [[str(cell) for cell in row] for row in (table.columns, *table.to_numpy())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    left = {place % len(widths) for place in words}
    return "\n".join(
        "  ".join(
            cell.ljust(widths[place]) if place in left else cell.rjust(widths[place])
            for place, cell in enumerate(row)
        ).rstrip()
        for row in rows
    )
