"""`empirical`, which resamples the targets."""

from typing import Any

from jaxgen.configs import clone
from ml_collections import ConfigDict

QUICK: dict[str, Any] = {}


def get_config() -> ConfigDict:
    return clone.get_config()
