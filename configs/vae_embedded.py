"""`vae_embedded`: the VAE in the latent space of the Transformer VAE."""

from ml_collections import ConfigDict

from jaxgen.configs import deep, population_vae

QUICK = {**population_vae.QUICK, **deep.QUICK_EMBEDDING, "latent_size": 4}
AUTHORS = {
    **population_vae.AUTHORS,
    **deep.AUTHORS_EMBEDDING,
    "encoder_widths": (256, 128, 64),
    "decoder_widths": (64, 128, 256),
}


def get_config() -> ConfigDict:
    config = deep.embedded(population_vae.get_config())
    config.beta = 0.1
    config.learned_scale = False
    return config
