"""`quantile_regression`: a linear model of each quantile."""

from typing import Any

from ml_collections import ConfigDict

from jaxgen.configs import base

QUICK: dict[str, Any] = {}


def get_config() -> ConfigDict:
    config = base.get_config()
    config.padding = False
    # The levels that are fitted; others are interpolated.
    config.grid = (0.005, 0.02, *(step / 20 for step in range(1, 20)), 0.98, 0.995)
    config.max_rows = 100_000  # a larger table is fitted on a random part
    config.max_indicators = 512  # rarer categories share their column's baseline
    config.shrink_below = 10.0  # rows for each coefficient under which a ridge penalty is tuned
    return config
