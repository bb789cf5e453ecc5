"""`wgan`: the GAN with the Wasserstein loss and clipped weights."""

from ml_collections import ConfigDict

from jaxgen.configs import gan

QUICK = {"epochs": 200}


def get_config() -> ConfigDict:
    config = gan.get_config()
    config.loss = "clipped"
    config.critic_steps = 5
    return config
