"""The population study of Darsel, Côme and Oukhellou (2025), with networks for two cores."""

from ml_collections import ConfigDict

from jaxgen.configs import mcmc, study
from jaxgen.models.building import model_config

DEEP = ("vae", "vae_embedded", "gan", "gan_embedded", "tabsyn")
PROBABILISTIC = ("mcmc", "mcmc_bayesian", "bn_hill", "bn_tree")
EXTRA = ("masked", "clone")


def get_config() -> ConfigDict:
    config = study.get_config(replications=2)
    config.grid.models = ("held_out", *EXTRA, *PROBABILISTIC, *DEEP)
    config.grid.datasets = ("cps12", "nhts12")
    config.grid.scenarios = ("survey", "census")
    config.grid.encodings = ("categorical", "mixed", "continuous")

    # Training rows. A scenario is run where at least as many rows are left to test on.
    config.survey_rows = 3_677
    config.census_rows = 122_600
    config.generated_rows = 102_400
    config.census_batch = 0  # the deep models' batch size on the census; 0 keeps their own

    for name in (*DEEP, *PROBABILISTIC, *EXTRA):
        own = model_config(name, False, mcmc.AUTHORS if name.startswith("mcmc") else None)
        study.without(own.encoding, ("targets", "continuous") if name in DEEP else ())
        config.models[name] = own
    return config
