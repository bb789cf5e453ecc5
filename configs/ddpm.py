"""`ddpm`, at the size of Miao, Huang and Hu (2025)."""

from ml_collections import ConfigDict

from jaxgen.configs import deep

QUICK = {"epochs": 40, "diffusion_steps": 30}


def get_config() -> ConfigDict:
    config = deep.input_config()
    config.quantile_draws = 256  # a draw takes every diffusion step; more gain under 0.4% of loss
    config.condition_widths = (128,)
    config.widths = (32, 32)
    config.activation = "relu"
    config.frequencies = 4  # of the sinusoidal embedding of the noise level
    config.sigma_data = 0.5  # the spread of the targets that the denoiser's scaling expects
    config.process = "ddpm"  # or "edm"
    config.diffusion_steps = 100
    config.tabulate = True  # interpolate the denoiser between 256 or more draws of one number
    config.averaging = 0.0  # decay of a moving average of the weights
    return config
