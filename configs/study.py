"""What the studies' configs share.

`grid` says which cells to run. It is the only part that may change between runs in one workdir.
"""

from collections.abc import Iterable

from ml_collections import ConfigDict


def get_config(replications: int) -> ConfigDict:
    config = ConfigDict()
    config.seed = 0  # replication r uses seed + r
    config.replications = replications
    config.grid = ConfigDict()
    config.models = ConfigDict()  # each model's own settings
    return config


def without(config: ConfigDict, keys: Iterable[str]) -> ConfigDict:
    """Drop the settings that the study itself decides, so that none is changed in vain."""
    for key in keys:
        del config[key]
    return config
