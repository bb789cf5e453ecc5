"""Describes the traced code as it is in memory, where a user may have patched it."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

_TRACED = ("jaxgen.layout", "jaxgen.metrics.", "jaxgen.models.", "jaxgen.nets.", "jaxgen.training.")


def traced_code() -> str:
    """The constants of the traced modules that are loaded, and where their functions come from."""
    names = sorted(name for name in list(sys.modules) if name.startswith(_TRACED))
    return repr([(name, _namespace(vars(sys.modules[name]), name)) for name in names])


def _namespace(values: Mapping[str, Any], module: str) -> list[tuple[str, Any]]:
    return [
        (name, _described(value, module))
        for name, value in list(values.items())
        if not name.startswith("__") or name in ("__call__", "__init__")
    ]


def _described(value: Any, module: str) -> Any:
    if isinstance(value, tuple):
        return [_described(part, module) for part in value]
    if isinstance(value, int | float | str | np.ndarray | np.generic):
        return np.asarray(value).tolist()
    if inspect.isclass(value) and value.__module__ == module:
        return _namespace(vars(value), "")
    if inspect.isfunction(value):
        code = value.__code__
        constants = _described(code.co_consts, "")
        wrapped = _described(getattr(value, "__wrapped__", None), "")
        return code.co_filename, code.co_code, code.co_names, constants, wrapped
    return type(value).__name__, getattr(value, "__name__", None)
