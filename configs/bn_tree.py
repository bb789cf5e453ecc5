"""`bn_tree`: the Chow-Liu tree."""

from typing import Any

from jaxgen.configs import base
from ml_collections import ConfigDict

QUICK: dict[str, Any] = {}


def get_config() -> ConfigDict:
    config = base.get_config()
    config.encoding.targets = "cells"
    config.encoding.max_levels = 25
    config.encoding.max_cells = 25
    config.encoding.observed = True
    config.search = "tree"
    return config
