"""`gan` as an input model, at the size of Miao, Huang and Hu (2025)."""

from ml_collections import ConfigDict

from jaxgen.configs import deep

QUICK = {"epochs": 100}


def get_config() -> ConfigDict:
    return networks(deep.input_config(optimizer="rmsprop"))


def networks(config: ConfigDict) -> ConfigDict:
    """Add the GAN's own settings to a training protocol."""
    config.generator_widths = (96, 32)
    config.critic_widths = (64, 40)
    config.latent_size = 4
    config.loss = "minimax"  # or "clipped" or "penalty", the two Wasserstein losses
    config.critic_steps = 1  # for each step of the generator
    config.clip = 0.01  # bound on the critic's weights under "clipped"
    config.penalty = 10.0  # weight of the gradient penalty under "penalty"
    config.decoding = "sample"  # or "argmax": a categorical target's likeliest value
    return config
