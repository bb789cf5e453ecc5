"""`clone`, which copies training rows."""

from typing import Any

from ml_collections import ConfigDict

from jaxgen.configs import base

QUICK: dict[str, Any] = {}


def get_config() -> ConfigDict:
    config = base.get_config()
    config.padding = False
    # A level for every value that was seen, so that values come back exactly.
    config.encoding.targets = "cells"
    config.encoding.observed = True
    config.encoding.max_levels = 2**31 - 1
    return config
