"""Applies a user's overrides to a config, checking their names, types and signs."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from jaxgen.errors import InputError, unknown

# Settings whose names end like this count something of which there must be at least one.
_COUNTS = (
    *("epochs", "steps", "size", "width", "widths", "depth", "members", "components"),
    *("cells", "levels", "draws", "rows", "chains", "replications"),
)
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def override(config: ConfigDict, overrides: Mapping[str, Any] | None) -> ConfigDict:
    """Set dotted keys. A value may be text, as it comes from the command line."""
    if not isinstance(overrides, Mapping | ConfigDict | None):
        raise InputError("config takes a dict of settings, such as {'members': 2}.")
    defaults = flatten(config)
    for key, value in flatten(overrides or {}).items():
        if key not in defaults:
            raise unknown("setting", key, defaults)
        config.update_from_flattened_dict({key: _convert(key, value, defaults[key])})
    return config


def flatten(config: Any, prefix: str = "") -> dict[str, Any]:
    """A nested mapping as one with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, Mapping | ConfigDict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def from_json(stored: Mapping[str, Any]) -> ConfigDict:
    """The config that `to_dict` and JSON turned into `stored`."""

    def restore(value: Any) -> Any:
        if isinstance(value, Mapping):
            return from_json(value)
        return tuple(map(restore, value)) if isinstance(value, list) else value

    return ConfigDict({key: restore(value) for key, value in stored.items()})


def choice(config: ConfigDict, key: str, options: Mapping[str, Any]) -> Any:
    """The option that a setting names."""
    if config[key] not in options:
        raise unknown(f"value of the setting {key}:", config[key], options)
    return options[config[key]]


def _convert(key: str, value: Any, default: Any) -> Any:
    if isinstance(default, tuple):
        if isinstance(value, str):
            value = [item.strip(" '\"") for item in value.strip("()[]").split(",") if item.strip()]
        items = value if isinstance(value, list | tuple | range) else [value]
        return tuple(_convert(key, item, default[0] if default else "") for item in items)
    if isinstance(default, bool):
        if str(value).lower() not in _BOOLEANS:
            raise InputError(f"Setting {key} must be true or false, not {value!r}.")
        return _BOOLEANS[str(value).lower()]
    if isinstance(default, int | float):
        return _number(key, value, type(default))
    return str(value)


def _number(key: str, value: Any, kind: type) -> Any:
    try:
        number = float(value) if isinstance(value, str | numbers.Real) else math.nan
    except ValueError:
        number = math.nan
    least = 1 if kind is int and key.endswith(_COUNTS) else 0
    if not least <= number < math.inf or (kind is int and not number.is_integer()):
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"Setting {key} must be {wanted} of at least {least}, not {value!r}.")
    return kind(number)
