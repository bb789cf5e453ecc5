"""The population study with the authors' network sizes, for an accelerator."""

from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.configs import (
    gan_embedded,
    population_gan,
    population_vae,
    populations,
    tabsyn,
    vae_embedded,
)


def get_config() -> ConfigDict:
    config = populations.get_config()
    config.replications = 5
    config.census_batch = 1024
    modules = (population_vae, vae_embedded, population_gan, gan_embedded, tabsyn)
    for name, module in zip(populations.DEEP, modules, strict=True):
        settings.override(config.models[name], module.AUTHORS)
    return config
