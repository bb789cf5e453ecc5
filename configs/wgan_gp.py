"""`wgan_gp`: the GAN with the Wasserstein loss and a gradient penalty."""

from ml_collections import ConfigDict

from jaxgen.configs import wgan

QUICK = {"epochs": 200}


def get_config() -> ConfigDict:
    config = wgan.get_config()
    config.loss = "penalty"
    return config
