"""From a model's name to its config and its jitted functions."""

import functools
import importlib
import json
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import jax
from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.layout import Spec
from jaxgen.models.protocol import Model
from jaxgen.models.table import recipe


def model_config(name: str, has_target: bool, overrides: Mapping[str, Any] | None) -> ConfigDict:
    return settings.override(_config_module(name, has_target).get_config(), overrides)


def quick_overrides(name: str, has_target: bool) -> dict[str, Any]:
    """Settings under which the model fits a small table in seconds."""
    return dict(_config_module(name, has_target).QUICK)


def _config_module(name: str, has_target: bool) -> ModuleType:
    return importlib.import_module(f"jaxgen.configs.{recipe(name, has_target).config}")


def build(name: str, has_target: bool, config: ConfigDict, spec: Spec) -> Model:
    """The model, jitted. Equal arguments give the same object, so nothing is traced twice."""
    return _build(recipe(name, has_target).module, json.dumps(config.to_dict()), spec)


@functools.lru_cache(maxsize=64)
def _build(module: str, config: str, spec: Spec) -> Model:
    builder = importlib.import_module(f"jaxgen.models.{module}").build
    model: Model = builder(settings.from_json(json.loads(config)), spec)
    optional = ("quantile", "cdf", "log_prob", "complete")
    jitted: dict[str, Any] = {
        name: jax.jit(function) for name in optional if (function := getattr(model, name))
    }
    return model._replace(sample=jax.jit(model.sample, static_argnums=3), **jitted)
