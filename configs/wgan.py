"""`wgan`: the GAN with the Wasserstein loss and clipped weights."""

from jaxgen.configs import gan
from ml_collections import ConfigDict

QUICK = {"epochs": 200}


def get_config() -> ConfigDict:
    config = gan.get_config()
    config.loss = "clipped"
    config.critic_steps = 5
    return config
