"""Households: the settings of `masked`, which draws all but ages, and those for ages."""

from ml_collections import ConfigDict

from jaxgen.configs import masked

QUICK = masked.QUICK | {"age_members": 2, "age_width": 32, "age_epochs": 12, "age_pool_rows": 4096}


def get_config() -> ConfigDict:
    config = masked.get_config()
    config.pool_rows = 32_768
    config.age = "auto"  # the column of ages; "none" leaves members in the survey's order

    config.age_members = 4
    config.age_width = 64
    config.age_trust = 100.0  # rows at which a value's own embedding is half trusted

    config.age_epochs = 60
    config.age_steps = 50  # in an epoch
    config.age_batch_size = 128
    config.age_learning_rate = 6e-3
    config.age_weight_decay = 0.1
    config.age_fold = 0.1  # share of the persons on which each member stops early
    config.age_patience = 4

    config.age_forbid_above = 8.0  # ages beyond those seen are impossible if more were expected
    config.age_raking_prior = 20.0  # rows' worth of belief in the network's own tables
    config.age_gap_prior = 0.1  # the same for the table of age gaps
    config.age_raking_rounds = 3
    config.age_pools = 2  # times that households are drawn to fit the raking
    config.age_pool_rows = 24_000  # persons in each
    return config
