"""`parametric`: the best fit among SciPy's distribution families."""

from ml_collections import ConfigDict

from jaxgen.configs import base

QUICK: dict[str, object] = {}


def get_config() -> ConfigDict:
    config = base.get_config()
    config.families = ()  # SciPy names to choose among; all that jaxgen knows by default
    return config
