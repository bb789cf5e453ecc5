"""Build a population of whole households that meets control totals.

usage: jaxgen synthesize --configs DIR --data DIR --out DIR [--model clone] [--report FILE.html]

Reads a PopulationSim folder as it is. Writes its households and persons files, or weights if it
asks only for those, with control_fit.csv and control_notes.txt. Prints the error by geography.
"""

import logging
from collections.abc import Sequence

from absl import flags

from jaxgen.cli import options, results


def define(values: flags.FlagValues) -> None:
    for name, meaning in {
        "configs": "folder of settings.yaml and the controls; repeat it to inherit settings",
        "data": "folder of the seed, crosswalk and totals; if repeated, the first with a file wins",
    }.items():
        flags.DEFINE_multi_string(name, [], meaning, flag_values=values)
    flags.DEFINE_string("out", None, "folder to write into", flag_values=values)
    flags.DEFINE_string(
        "model", "masked", "masked makes new households; clone copies the seed", flag_values=values
    )
    flags.DEFINE_string("report", None, "also write the fit as an HTML page", flag_values=values)
    options.define_lists(values, {"categorical": "numeric columns that are codes"}, default="")
    flags.DEFINE_integer("pool", None, "households to generate and choose from", flag_values=values)
    options.define_seed(values)
    options.define_config(values)
    options.define_reading(values)


def run(arguments: Sequence[str], values: flags.FlagValues) -> None:
    options.positional(arguments)
    options.require(values, "configs", "out")
    from jaxgen.population.totals.synthesis import synthesize
    from jaxgen.tables.reading import Reading

    results.check_report(values, [])
    result = synthesize(
        values.configs,
        values.data,
        out=values.out,
        model=values.model,
        seed=values.seed,
        config=options.config_overrides(values),
        categorical=values.categorical,
        pool=values.pool,
        reading=Reading(**options.reading(values)),
    )
    if values.report:
        from jaxgen.reports.pages import synthesis_report

        synthesis_report(result.fit, values.report, notes=result.notes)
    logging.getLogger(__name__).info("Wrote the files into %s.", values.out)
    print(result.summary().reset_index().to_string(index=False))
