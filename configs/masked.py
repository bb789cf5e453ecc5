"""`masked`, the default population model."""

from ml_collections import ConfigDict

from jaxgen.configs import base

QUICK = {"width": 32, "epochs": 10, "passes": 40, "pool_rows": 4096}


def get_config() -> ConfigDict:
    config = base.get_config()
    config.max_rows = 2_000_000  # beyond this, 32-bit totals would start to lose weight
    config.run_rows = 16  # split across folds, a household's rows would reward memorising it
    config.smooth_margins = True  # take the sampling noise out of margins such as that of age
    config.encoding.conditions = "cells"
    config.encoding.targets = "cells"

    config.members = 2
    config.width = 128
    config.depth = 2
    config.trust = 240.0  # rows at which a value's own embedding is half trusted
    config.ordered_share = 0.5  # of training rows that are hidden in drawing order

    config.epochs = 20
    config.passes = 30  # over the rows, unless `steps` ends training sooner
    config.steps = 150  # in an epoch, at most
    config.batch_size = 256  # at most; smaller tables take smaller batches
    config.learning_rate = 0.02
    config.weight_decay = 0.6  # up to 4,096 rows; more rows need less
    config.fold = 0.1  # share of the rows on which each member stops early
    config.patience = 6

    config.forbid_above = 3.0  # an absent pair is impossible if independence expects more rows
    config.raking_prior = 22.0  # rows in a cell that is raked half way to the survey's count
    config.raking_rounds = 6
    config.pool_rows = 131_072  # drawn to fit the raking, at most
    config.rake_given = True  # keep those rows, and rake again for each set of given columns

    config.stratified = True  # False draws the rows of a sample independently
    return config
