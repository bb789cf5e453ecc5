"""`vae` on whole rows of mixed data."""

from ml_collections import ConfigDict

from jaxgen.configs import deep, vae

QUICK = {
    "encoder_widths": (32,),
    "decoder_widths": (32, 32),
    "latent_size": 2,
    "epochs": 60,
    "batch_size": 64,
    "learning_rate": 1e-2,
}
AUTHORS = {
    **deep.AUTHORS_POPULATION,
    "encoder_widths": (512, 256, 128),
    "decoder_widths": (128, 256, 512),
    "latent_size": 64,
}


def get_config() -> ConfigDict:
    config = vae.networks(deep.population_config(learning_rate=3e-3, cosine_decay=True))
    config.encoder_widths = (192, 96, 48)
    config.decoder_widths = (48, 96, 192)
    config.latent_size = 24
    config.min_scale = 0.05  # of the decoder, in normal scores
    return config
