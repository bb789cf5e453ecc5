"""`vae` as an input model, at the size of Miao, Huang and Hu (2025)."""

from ml_collections import ConfigDict

from jaxgen.configs import deep

QUICK = {"epochs": 30}


def get_config() -> ConfigDict:
    return networks(deep.input_config())


def networks(config: ConfigDict) -> ConfigDict:
    """Add the VAE's own settings to a training protocol."""
    config.encoder_widths = (24, 56, 40)
    config.decoder_widths = (96,)
    config.latent_size = 2
    config.beta = 1.0
    config.learned_scale = True  # False: squared error, and numbers decode to their means
    config.min_scale = 1e-3  # of the decoder, in standard deviations of the target
    config.decoding = "sample"  # or "argmax": a categorical target's likeliest value
    config.averaging = 0.0  # decay of a moving average of the weights
    return config
