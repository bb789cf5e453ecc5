"""From a model's name to its config and its jitted functions."""

import functools
import importlib
import json
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from jaxgen import runtime, settings
from jaxgen.errors import InputError
from jaxgen.layout import Spec
from jaxgen.models.deferring import deferred
from jaxgen.models.protocol import PROGRAMS, Model, jitted
from jaxgen.models.table import Recipe, Registered, recipe


def model_config(name: str, has_target: bool, overrides: Mapping[str, Any] | None) -> ConfigDict:
    found = recipe(name, has_target)
    source = found if isinstance(found, Registered) else _config_module(found)
    return settings.override(source.get_config(), overrides)


def quick_overrides(name: str, has_target: bool) -> dict[str, Any]:
    """Settings under which the model fits a small table in seconds."""
    found = recipe(name, has_target)
    return dict(found.quick if isinstance(found, Registered) else _config_module(found).QUICK)


def _config_module(found: Recipe) -> Any:
    return importlib.import_module(f"jaxgen.configs.{found.config}")


def build(name: str, has_target: bool, config: ConfigDict, spec: Spec) -> Model:
    """The model, jitted. Equal arguments give the same object, so nothing is traced twice."""
    found = recipe(name, has_target)
    source = found if isinstance(found, Registered) else found.module
    return _build(source, json.dumps(config.to_dict()), spec)


@functools.lru_cache(maxsize=64)
def _build(source: str | Registered, config: str, spec: Spec) -> Model:
    make = functools.partial(_jitted, source, config, spec)
    # A user's code can change unseen, so its programs are never kept.
    if isinstance(source, Registered) or not runtime.keeps_programs():
        return make()
    built = functools.cache(make)
    if not runtime.trusts_files():
        built()  # only code that is in memory can be told from a patched copy
    return deferred(built, origin=repr((source, config, spec)))


def _jitted(source: str | Registered, config: str, spec: Spec) -> Model:
    owner = (
        importlib.import_module(f"jaxgen.models.{source}") if isinstance(source, str) else source
    )
    model = owner.build(settings.from_json(json.loads(config)), spec)
    if not isinstance(model, Model):
        raise InputError(f"build must give a jaxgen.models.protocol.Model, not {model!r:.60}.")
    functions = {name: own for name in PROGRAMS if (own := getattr(model, name))}
    compiled: dict[str, Any] = {name: jitted(name, own) for name, own in functions.items()}
    return model._replace(**compiled)
