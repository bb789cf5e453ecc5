"""`mixture`, the default input model."""

from ml_collections import ConfigDict

from jaxgen.configs import base

QUICK = {"grids": 32, "members": 2, "width": 32, "depth": 2, "epochs": 12}


def get_config() -> ConfigDict:
    config = base.get_config()
    config.max_rows = 1_000_000  # more than its steps can visit
    config.encoding.conditions = "rich"
    config.encoding.targets = "masses"

    config.grids = 128  # boosted before the networks, at most; 0 for none
    config.rotated = 16  # up to so many numeric conditions are also cut along uncorrelated axes
    config.neighbours = True  # whether the networks see how the targets in a row's cells are spread

    config.members = 4
    config.width = 96
    config.depth = 3
    config.components = 8
    config.ramp_gain = 0.8  # weight of the piecewise-linear inputs beside the plain values
    config.shape_gain = 0.25  # pace of single components beside the shift and zoom of them all
    config.trust = 100.0  # rows at which a category's own embedding is half trusted

    config.epochs = 60
    config.steps = 40  # in an epoch, at most
    config.batch_size = 256  # at most; smaller tables take smaller batches
    config.learning_rate = 0.012
    config.weight_decay = 0.35
    config.fold = 0.1  # share of the rows on which a member stops early; doubled for small tables
    config.evidence = 2.0  # log-likelihood on its fold by which a network must beat having none
    config.patience = 12
    return config
