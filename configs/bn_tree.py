"""`bn_tree`: the Chow-Liu tree."""

from typing import Any

from ml_collections import ConfigDict

from jaxgen.configs import base

QUICK: dict[str, Any] = {}


def get_config() -> ConfigDict:
    config = base.get_config()
    config.encoding.targets = "cells"
    config.encoding.max_cells = 256
    config.encoding.observed = True
    config.bin_cells = 25  # a number with more values is cut into at most this many equal masses
    config.search = "tree"
    return config
