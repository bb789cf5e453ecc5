"""The settings that every model has. A model's config starts from these and adds its own.

Each model's config module also has `QUICK`: overrides that fit a small table in seconds.
"""

from ml_collections import ConfigDict

from jaxgen.tables.limits import MAX_ROWS


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.validation = 0.0  # share of the rows set aside as `Data.valid`
    config.max_rows = MAX_ROWS  # a larger table is trained on a random subset of this many
    config.run_rows = 1  # neighbouring rows that stay together when validation rows are chosen
    config.padding = True  # round the row count up, so that similar tables share a compilation
    config.quantile_draws = 1000  # for models without a quantile function or CDF

    config.encoding = ConfigDict()
    # How a numeric or date column reaches the model; categories are always nominal.
    #   standard: mean 0 and variance 1.
    #   rich (conditions): also as a category where values repeat, and a date's calendar parts.
    #   masses (targets): rescaled, with its point masses, bounds and spacing.
    #   normal: quantile-normalised.
    #   cells: ordered levels or equal-mass bins.
    config.encoding.conditions = "standard"
    config.encoding.targets = "standard"
    config.encoding.continuous = ()  # targets that are "normal" whatever the others are
    config.encoding.max_levels = 256  # cells: up to this many values each keep their own level
    config.encoding.max_cells = 64  # cells: bins for a column with more
    config.encoding.observed = False  # cells: only ever give back values that were seen
    return config
