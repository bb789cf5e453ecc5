"""`realnvp`, at the size of Miao, Huang and Hu (2025)."""

from ml_collections import ConfigDict

from jaxgen.configs import deep

QUICK = {"epochs": 30}


def get_config() -> ConfigDict:
    config = deep.input_config()
    config.widths = (256,)  # of each target's coupling network
    config.bins = 8  # of its spline
    config.averaging = 0.0  # decay of a moving average of the weights
    return config
