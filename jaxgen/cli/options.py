"""Flags and checks that several commands share."""

import csv
import os
from collections.abc import Sequence
from typing import Any

from absl import flags

from jaxgen.errors import InputError


def as_absl_flags(argv: Sequence[str]) -> list[str]:
    """Rewrite `--config.x=y` as `--config=x=y`, and `--two-words` as `--two_words`."""
    rewritten = []
    words = iter(argv)
    for word in words:
        name, equals, value = word.partition("=")
        if name.startswith("--config."):
            word = (
                f"--config={name.removeprefix('--config.')}={value if equals else next(words, '')}"
            )
        elif name.startswith("--"):
            word = "--" + name[2:].replace("-", "_") + equals + value
        rewritten.append(word)
    return rewritten


def define_seed(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("seed", 0, "random seed", lower_bound=0, flag_values=values)


def define_config(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "config", [], "change a setting, written --config.KEY=VALUE", flag_values=values
    )


def config_overrides(values: flags.FlagValues) -> dict[str, str]:
    """The `--config.KEY=VALUE` flags, as text; the config gives each value its type."""
    return pairs(values.config, "--config.KEY=VALUE")


_ROLES = {
    "target": "columns to draw given the rest; without any, a population is modelled",
    "columns": "columns in play (default: all)",
    "ignore": "columns to leave out",
    "categorical": "columns to treat as categories",
    "numeric": "columns to treat as numbers",
}


def define_roles(values: flags.FlagValues) -> None:
    """The flags that say what each column of a training table is for."""
    for name, meaning in _ROLES.items():
        flags.DEFINE_list(name, None, meaning, flag_values=values)
    flags.DEFINE_string("weight", None, "column of survey weights", flag_values=values)


def roles(values: flags.FlagValues) -> dict[str, Any]:
    """The role flags, as keyword arguments of `jaxgen.fit`."""
    return {name: values[name].value or None for name in (*_ROLES, "weight")}


def define_given(values: flags.FlagValues) -> None:
    meaning = "a file with a row for each case, or one case as column=value,column=value"
    flags.DEFINE_string("given", None, meaning, flag_values=values)
    meaning = "output file: .csv, .tsv, .csv.gz, .parquet or .xlsx; - prints CSV"
    flags.DEFINE_string("out", "-", meaning, flag_values=values)
    define_reading(values)


def given(values: flags.FlagValues) -> Any:
    """`--given` as a dict, or as a file together with the flags that say how to read it."""
    from jaxgen.tables.given import Told
    from jaxgen.tables.reading import Reading

    if not values.given:
        return None
    if "=" in values.given and not os.path.exists(values.given):
        return pairs(next(csv.reader([values.given])), "column=value")
    return Told(values.given, Reading(**reading(values)))


def define_reading(values: flags.FlagValues) -> None:
    """The flags that settle how a file is read; they mirror `tables.reading.Reading`."""
    flags.DEFINE_list("missing", [], "markers of a missing value, such as N,?", flag_values=values)
    for name, meaning in {
        "date_order": "order of ambiguous dates: dmy, mdy or ymd",
        "decimal": "decimal mark: . or ,",
        "separator": "column separator of a text file",
        "encoding": "encoding of a text file",
        "sheet": "sheet of a workbook",
    }.items():
        flags.DEFINE_string(name, None, meaning, flag_values=values)


def reading(values: flags.FlagValues) -> dict[str, Any]:
    """The reading flags that were given, as keyword arguments."""
    names = ("missing", "date_order", "decimal", "separator", "encoding", "sheet")
    return {name: values[name].value for name in names if values[name].value}


def pairs(items: Sequence[str], form: str) -> dict[str, str]:
    """Split `name=value` items; `form` shows the user the right way to write one."""
    for item in items:
        if "=" not in item:
            raise InputError(f"Cannot read {item!r}: write it as {form}.")
    return dict(item.split("=", 1) for item in items)


def positional(arguments: Sequence[str], *names: str) -> Sequence[str]:
    """The positional arguments, which must be as many as `names`."""
    if len(arguments) != len(names):
        expected = " ".join(names) or "no arguments"
        raise InputError(
            f"Expected {expected}, got {' '.join(arguments) or 'nothing'}. See --help."
        )
    return arguments


def require(values: flags.FlagValues, *names: str) -> None:
    for name in names:
        if not values[name].value:
            raise InputError(f"--{name} is required: {values[name].help}.")
