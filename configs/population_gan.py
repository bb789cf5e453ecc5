"""`gan` on whole rows of mixed data: a Wasserstein GAN with a gradient penalty."""

from ml_collections import ConfigDict

from jaxgen.configs import deep, gan

QUICK = {
    "generator_widths": (32,),
    "critic_widths": (32, 32),
    "latent_size": 8,
    "batch_size": 128,
    "epochs": 50,
    "patience": 0,
    "critic_steps": 1,
    "penalty": 0.1,
    "learning_rate": 6e-3,
    "cosine_decay": True,
}
AUTHORS = {
    **deep.AUTHORS_POPULATION,
    "generator_widths": (800, 400, 200),
    "critic_widths": (800, 400, 200),
    "latent_size": 128,
    "learning_rate": 2e-4,
}


def get_config() -> ConfigDict:
    config = gan.networks(deep.population_config(optimizer="adam_short", min_steps=40))
    config.generator_widths = (192, 96, 48)
    config.critic_widths = (128, 64)
    config.latent_size = 32
    config.loss = "penalty"
    config.critic_steps = 5
    return config
