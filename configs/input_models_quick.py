"""The input-modelling study in small, with the bundled flights as its real data."""

from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.configs import input_models, mixture


def get_config() -> ConfigDict:
    config = input_models.get_config()
    config.replications = 4
    config.grid.datasets = ("linear", "nonlinear", "flights", "walmart")
    config.grid.d = (5,)
    config.train_rows, config.validation_rows, config.test_rows = 2048, 256, 512
    config.epochs, config.patience = 30, 15
    for name in input_models.DEEP:
        config.models[name].quantile_draws = 128
    config.models.ddpm.diffusion_steps = 25
    settings.override(config.models.mixture, mixture.QUICK)
    return config
