"""`register`: adds a user's own model to the table of names, for the life of the process."""

import functools
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.configs import base
from jaxgen.errors import InputError, unknown
from jaxgen.layout import Spec
from jaxgen.models.protocol import Model
from jaxgen.models.table import BUILT_IN, ENTRIES, MODELS, Entry, Registered

Settings: TypeAlias = Mapping[str, Any] | ConfigDict

_JOBS = ("inputs", "population", "both")


def register(
    name: str,
    build: Callable[[ConfigDict, Spec], Model],
    *,
    config: Callable[[], Settings] | Settings | None = None,
    summary: str = "",
    job: str = "both",
    quick: Mapping[str, Any] | None = None,
    holds_rows: bool = False,
) -> None:
    """Make `name` a model for `fit`, `compare` and `load`. Registering it again replaces it.

    Args:
        name: Letters, digits, "_" and "-". The name of a built-in model is refused.
        build: `build(config, spec)` gives a `jaxgen.models.protocol.Model`.
        config: Its default settings, or a function that gives them. They are laid over the
            settings that every model has.
        summary: One line for `jaxgen.MODELS` and for reports.
        job: "inputs" if it needs a target, "population" if it takes none, or "both".
        quick: The settings to change in `compare(quick=True)`.
        holds_rows: Whether its params contain training rows; saving then says so.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
        raise InputError(f"A model's name is letters, digits, '_' and '-', not {name!r}.")
    if name in (*BUILT_IN, "all"):
        raise InputError(f"The name {name!r} is built in. Choose another, such as 'my_{name}'.")
    if not callable(build):
        raise InputError("build must be a function: build(config, spec) gives a Model.")
    if job not in _JOBS:
        raise unknown("job", job, _JOBS)
    defaults = _over_base(config() if callable(config) else config)
    own = Registered(build, functools.partial(settings.from_json, defaults), dict(quick or {}))
    settings.override(own.get_config(), own.quick)  # a mistyped setting is refused now
    inputs, population = (own if job in (each, "both") else None for each in _JOBS[:2])
    ENTRIES[name] = Entry(summary or "a registered model", inputs, population, holds_rows)
    MODELS[name] = ENTRIES[name].summary


def _over_base(own: Settings | None) -> dict[str, Any]:
    """The common settings with `own` on top, as they would come back from a saved model."""
    if not isinstance(own, Mapping | ConfigDict | None):
        raise InputError("config takes a dict of settings, or a function that gives one.")
    merged = base.get_config().to_dict()
    for key, value in settings.flatten(own or {}).items():
        *groups, last = key.split(".")
        group = functools.reduce(lambda outer, name: outer.setdefault(name, {}), groups, merged)
        try:
            group[last] = json.loads(json.dumps(value))
        except TypeError:
            raise InputError(
                f"Setting {key} cannot be saved: make it a number, text, true or false, or a "
                f"tuple of those, not {value!r}."
            ) from None
    return merged
