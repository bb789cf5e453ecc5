"""`mcmc_bayesian`: Gibbs sampling on smoothed counts."""

from ml_collections import ConfigDict

from jaxgen.configs import mcmc

QUICK, AUTHORS = mcmc.QUICK, mcmc.AUTHORS


def get_config() -> ConfigDict:
    config = mcmc.get_config()
    config.pseudocount = 0.1
    return config
