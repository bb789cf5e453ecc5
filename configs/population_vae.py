"""`vae` on whole rows of mixed data."""

from ml_collections import ConfigDict

from jaxgen.configs import deep

QUICK = {
    "encoder_widths": (32,),
    "decoder_widths": (32, 32),
    "latent_size": 2,
    "epochs": 60,
    "batch_size": 64,
    "learning_rate": 1e-2,
}
AUTHORS = {
    **deep.AUTHORS_TRAINING,
    "encoder_widths": (512, 256, 128),
    "decoder_widths": (128, 256, 512),
    "latent_size": 64,
    "learning_rate": 1e-3,
    "decoding": "argmax",
}


def get_config() -> ConfigDict:
    config = deep.population_config(learning_rate=3e-3, cosine_decay=True)
    config.encoder_widths = (192, 96, 48)
    config.decoder_widths = (48, 96, 192)
    config.latent_size = 24
    config.beta = 1.0
    config.learned_scale = True  # False: squared error, and numbers decode to their means
    config.min_scale = 0.05  # of the decoder, in normal scores
    config.averaging = 0.0  # decay of a moving average of the weights
    return config
