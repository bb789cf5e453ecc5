"""The two training protocols that the deep generative models' configs start from."""

from typing import Any

from ml_collections import ConfigDict

from jaxgen.configs import base

# For accelerators: whole passes at a constant rate. On a census, take batches of 1,024.
AUTHORS_TRAINING = {"epochs": 1000, "min_steps": 1, "max_steps": 512, "cosine_decay": False}
AUTHORS_POPULATION = {**AUTHORS_TRAINING, "learning_rate": 1e-3, "decoding": "argmax"}

QUICK_EMBEDDING = {
    "embedding.depth": 1,
    "embedding.width": 16,
    "embedding.epochs": 20,
    "embedding.batch_size": 64,
}
AUTHORS_EMBEDDING = {
    **{f"embedding.{key}": value for key, value in AUTHORS_TRAINING.items()},
    "embedding.epochs": 4000,
    "embedding.width": 128,
    "embedding.learning_rate": 1e-3,
}


def training(**changes: Any) -> ConfigDict:
    """The protocol of Miao, Huang and Hu (2025), with changes."""
    config = ConfigDict()
    config.optimizer = "adam"  # or "rmsprop", or "adam_short" with moments of 0.5 and 0.9
    config.learning_rate = 1e-3
    config.cosine_decay = False  # warm the rate up, then lower it to 0 by the last epoch
    config.batch_size = 64
    config.epochs = 500
    config.patience = 100  # epochs without a better validation score; 0 keeps the last weights
    config.min_steps = 1  # an epoch is one pass over the rows, within these bounds
    config.max_steps = 512
    config.update(changes)
    return config


def input_config(**changes: Any) -> ConfigDict:
    config = base.get_config()
    config.validation = 0.1
    config.padding = False  # so that an epoch is one exact pass
    config.update(training(**changes))
    return config


def population_config(**changes: Any) -> ConfigDict:
    """The protocol of Darsel, Côme and Oukhellou (2025), cut to what two cores can afford."""
    budget = {"batch_size": 256, "epochs": 200, "patience": 50, "min_steps": 16, "max_steps": 128}
    config = input_config(**budget | changes)
    config.encoding.targets = "normal"  # "cells" makes every attribute categorical
    config.decoding = "sample"  # or "argmax": each attribute's likeliest value
    return config


def embedded(config: ConfigDict) -> ConfigDict:
    """Put a population model in the latent space of the Transformer VAE."""
    config.decoding = "argmax"
    config.embedding = training(
        learning_rate=2e-2,
        cosine_decay=True,
        batch_size=128,
        epochs=100,
        patience=10,  # flat epochs before beta is multiplied by 0.7
        min_steps=16,
        max_steps=128,
    )
    config.embedding.token_size = 4
    config.embedding.depth = 2
    config.embedding.width = 32  # of the feed-forward layers
    config.embedding.beta = 1e-2
    config.embedding.min_beta = 1e-5
    return config
