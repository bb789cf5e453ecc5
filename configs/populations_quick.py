"""The population study in small, on the bundled survey."""

from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.configs import populations
from jaxgen.models.building import quick_overrides


def get_config() -> ConfigDict:
    config = populations.get_config()
    config.grid.datasets = ("example",)
    # The time is compilation, which each further scenario or encoding repeats.
    config.grid.scenarios = ("survey",)
    config.grid.encodings = ("mixed",)
    config.survey_rows, config.census_rows, config.generated_rows = 1000, 4000, 4096
    for name, own in config.models.items():
        settings.override(own, quick_overrides(name, False))
    return config
