"""Write a population as the input files of a simulator.

usage: jaxgen export DIR --format matsim|activitysim|starsim --out DIR [--map MAP.yaml]

DIR holds a households and a persons file, as `jaxgen synthesize` and PopulationSim write them.
In its place, name both files, or one file with a row for each person.
"""

from collections.abc import Sequence

from absl import flags

from jaxgen.cli import options


def define(values: flags.FlagValues) -> None:
    meanings = {
        "format": "matsim, activitysim or starsim",
        "out": "folder to write into",
        "map": "YAML file of columns to rename, recode, derive or drop",
        "household": "column that links persons to households",
        "zones": "table joined to the households by its first column, such as TAZ,x,y",
    }
    options.define_strings(values, meanings)
    options.define_reading(values)


def run(arguments: Sequence[str], values: flags.FlagValues) -> None:
    population = arguments if len(arguments) == 2 else options.positional(arguments, "DIR")[0]
    options.require(values, "format", "out")
    from jaxgen.population.exports.exporting import export
    from jaxgen.tables.reading import Reading

    files = export(
        population,
        values.format,
        values.out,
        map=values.map,
        household=values.household,
        zones=values.zones,
        reading=Reading(**options.reading(values)),
    )
    print(*files, sep="\n")
