"""Flags and checks that several commands share."""

import csv
import os
from collections.abc import Mapping, Sequence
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
            value = value if equals else next(words, "")
            word = f"--config={name.removeprefix('--config.')}={value}"
        elif name.startswith("--"):
            word = "--" + name[2:].replace("-", "_") + equals + value
        rewritten.append(word)
    return rewritten


def define_strings(values: flags.FlagValues, meanings: Mapping[str, str]) -> None:
    """A flag for each name, which takes one value and has no default."""
    for name, meaning in meanings.items():
        flags.DEFINE_string(name, None, meaning, flag_values=values)


class _ListFlag(flags.Flag):
    """absl's own list flag keeps only its last occurrence."""

    value: Any

    def parse(self, argument: Any) -> None:
        earlier = self.value if self.present else []
        super().parse(argument)
        self.value = [*earlier, *self.value]


def define_lists(
    values: flags.FlagValues, meanings: Mapping[str, str], default: str | None = None
) -> None:
    """The same, for values with commas between them. A repeated flag adds to them."""
    for name, meaning in meanings.items():
        flag = _ListFlag(flags.ListParser(), flags.CsvListSerializer(","), name, default, meaning)
        flags.DEFINE_flag(flag, values)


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
    define_lists(values, _ROLES)
    define_strings(values, {"weight": "column of survey weights"})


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
    """`--given` as a dict or a file, together with the flags that say how to read it."""
    from jaxgen.tables.given import told
    from jaxgen.tables.reading import Reading

    if not (source := values.given):
        return None
    if "=" in source and not os.path.exists(source):
        source = pairs(next(csv.reader([source])), "column=value")
    return told(source, Reading(**reading(values)))


_READING = {
    "date_order": "order of ambiguous dates: dmy, mdy or ymd",
    "decimal": "decimal mark: . or ,",
    "separator": "column separator of a text file",
    "encoding": "encoding of a text file",
    "sheet": "sheet of a workbook",
}


def define_reading(values: flags.FlagValues) -> None:
    """The flags that settle how a file is read; they mirror `tables.reading.Reading`."""
    define_lists(values, {"missing": "markers of a missing value, such as N,?"}, default="")
    define_strings(values, _READING)


def reading(values: flags.FlagValues) -> dict[str, Any]:
    """The reading flags that were given, as keyword arguments."""
    return {name: values[name].value for name in ("missing", *_READING) if values[name].value}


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
