"""`bn_hill`: a Bayesian network found by hill climbing on BIC."""

from typing import Any

from ml_collections import ConfigDict

from jaxgen.configs import bn_tree

QUICK: dict[str, Any] = {}


def get_config() -> ConfigDict:
    config = bn_tree.get_config()
    config.search = "hill"
    config.penalty = 1.0  # times BIC's own; a lower one gives more edges
    return config
