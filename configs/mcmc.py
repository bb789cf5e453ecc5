"""`mcmc`: Gibbs sampling on raw counts."""

from typing import Any

from ml_collections import ConfigDict

from jaxgen.configs import clone

QUICK = {"thinning": 2}
# One long chain, as in the slides. On raw counts it reaches only a few of the sample's rows.
AUTHORS: dict[str, Any] = {"chains": 1, "burn_in": 10_000}


def get_config() -> ConfigDict:
    config = clone.get_config()
    config.bin_cells = 25  # a number with more values is cut into at most this many equal masses
    config.pseudocount = 0.0  # added to every count
    # Chains start at training rows. With this many, each generated row has a chain of its own.
    config.chains = 131_072
    config.burn_in = 0  # sweeps over all attributes that a chain discards
    config.thinning = 10  # sweeps from one of its rows to the next
    return config
