"""`gan_embedded`: the GAN in the latent space of the Transformer VAE."""

from ml_collections import ConfigDict

from jaxgen.configs import deep, population_gan

QUICK = {**population_gan.QUICK, **deep.QUICK_EMBEDDING}
AUTHORS = {**population_gan.AUTHORS, **deep.AUTHORS_EMBEDDING}


def get_config() -> ConfigDict:
    return deep.embedded(population_gan.get_config())
