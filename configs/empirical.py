"""`empirical`, which resamples the targets."""

from typing import Any

from ml_collections import ConfigDict

from jaxgen.configs import clone

QUICK: dict[str, Any] = {}


def get_config() -> ConfigDict:
    return clone.get_config()
