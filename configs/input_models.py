"""The input-modelling study of Miao, Huang and Hu (2025), at its published size."""

from ml_collections import ConfigDict

from jaxgen.configs import study
from jaxgen.models.building import model_config

DEEP = ("vae", "gan", "wgan", "wgan_gp", "realnvp", "ddpm")
OTHERS = ("quantile_regression", "nnkde", "empirical", "mixture")
PROTOCOL = {"learning_rate": 1e-3, "batch_size": 64, "epochs": 500, "patience": 100}


def get_config() -> ConfigDict:
    config = study.get_config(replications=10)
    config.grid.models = (*DEEP, *OTHERS, "oracle")
    config.grid.datasets = ("linear", "nonlinear", "walmart")
    config.grid.d = (5, 10, 15, 20, 25)  # conditions and target together

    config.train_rows = 11_583  # of the synthetic data; real data are split 8:1:1
    config.validation_rows = 1_287
    config.test_rows = 5_791

    config.update(PROTOCOL)  # for the six deep models
    for name in (*DEEP, *OTHERS):
        decided = ("validation", *(PROTOCOL if name in DEEP else ()))
        config.models[name] = study.without(model_config(name, True, None), decided)
    return config
