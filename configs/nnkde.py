"""`nnkde`: a kernel density over the nearest training rows."""

from typing import Any

from ml_collections import ConfigDict

from jaxgen.configs import base

QUICK: dict[str, Any] = {}


def get_config() -> ConfigDict:
    config = base.get_config()
    # The candidates. The best pair is chosen on the validation rows or, where there are none, by
    # leaving out one training row at a time. Bandwidths are in standard deviations of a target.
    config.neighbours = (2, 3, 5, 8, 12, 20, 32, 50, 80, 128, 256, 512)
    config.bandwidths = (0.002, 0.01, 0.03, 0.06, 0.1, 0.15, 0.22, 0.33, 0.5)
    config.tuning_rows = 1024
    config.max_rows = 100_000  # of a larger table, a random part is kept
    return config
