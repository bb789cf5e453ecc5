"""Sorts the keywords of `jaxgen.fit`, for the fits that work on a table before training on it."""

import dataclasses
from typing import Any

import pandas as pd

from jaxgen.tables.files import Source, read_table
from jaxgen.tables.reading import Reading

_TRAINING = ("progress", "checkpoints")


def read_with_options(data: Source, options: dict[str, Any]) -> tuple[pd.DataFrame, Reading]:
    """The table, read as the options of `fit` ask."""
    names = [field.name for field in dataclasses.fields(Reading)]
    reading = Reading(**{name: options[name] for name in names if name in options})
    return read_table(data, reading, codes=options.get("categorical")), reading


def training_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take out of `options` those that go to `fit_problems` and not to `define_problem`."""
    return {name: options.pop(name) for name in _TRAINING if name in options}
