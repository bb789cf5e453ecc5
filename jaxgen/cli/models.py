"""usage: jaxgen models [NAME]

List the models and the jobs that each does, or print one model's settings.
"""

from collections.abc import Sequence

from absl import flags

from jaxgen.cli import options
from jaxgen.errors import unknown
from jaxgen.models.table import ENTRIES, Entry


def define(values: flags.FlagValues) -> None:
    """This command has no flags."""


def run(arguments: Sequence[str], values: flags.FlagValues) -> None:
    if not arguments:
        for name, entry in ENTRIES.items():
            print(f"{name:<21}{', '.join(_jobs(entry)):<20}{entry.summary}")
        return
    (name,) = options.positional(arguments, "NAME")
    if name not in ENTRIES:
        raise unknown("model", name, ENTRIES)
    from jaxgen.models.building import model_config
    from jaxgen.settings import flatten

    for job in _jobs(ENTRIES[name]):
        print(f"{name}, for {job}:")
        for key, value in flatten(model_config(name, job == "inputs", None)).items():
            shown = ",".join(map(str, value)) if isinstance(value, tuple) else value
            print(f"  --config.{key}={shown}")


def _jobs(entry: Entry) -> list[str]:
    return [job for job in ("inputs", "population") if getattr(entry, job)]
