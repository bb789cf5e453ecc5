"""usage: jaxgen study NAME --workdir DIR [--data PATH] [flags]

Run a published study and write its results, tables, figures and report.md in the workdir.
The same command resumes an interrupted run. NAME is one of:

  input_models         generative input models (Miao, Huang and Hu, 2025); hours
  input_models_quick   the same in small, on bundled data; minutes
  populations          population synthesis (Darsel, Côme and Oukhellou, 2025); hours
  populations_quick    the same in small, on bundled data; minutes
  populations_authors  the same with the authors' network sizes, for an accelerator
"""

import logging
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from jaxgen.cli import options, processes, results

_NARROWING = {
    "models": "run only these models",
    "datasets": "run only these: linear, nonlinear, walmart, flights; or cps12, nhts12, example",
    "d": "input_models: run the synthetic data only at these dimensions",
    "scenarios": "populations: run only survey or census",
    "encodings": "populations: run only some of categorical, mixed and continuous",
}
_COLUMNS = {
    "columns": "your population's attributes (default: all)",
    "ignore": "its columns to leave out",
    "categorical": "its columns to treat as categories",
    "numeric": "its columns to treat as numbers",
    "continuous": "its columns that the mixed encoding keeps continuous (default: age)",
}


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", None, "folder for the results", flag_values=values)
    meaning = "the Walmart file; or a population: your own table, or the benchmark files' folder"
    flags.DEFINE_string("data", None, meaning, flag_values=values)
    options.define_lists(values, _NARROWING | _COLUMNS)
    flags.DEFINE_string("weight", None, "its column of survey weights", flag_values=values)
    meaning = "the widths of its columns' bins in scoring, such as age=5,income=10000"
    flags.DEFINE_multi_string("bins", [], meaning, flag_values=values)
    options.define_config(values)
    options.define_reading(values)
    processes.define(values)


def run(arguments: Sequence[str], values: flags.FlagValues) -> None:
    (name,) = options.positional(arguments, "NAME")
    options.require(values, "workdir")
    grid = {f"grid.{flag}": values[flag].value for flag in _NARROWING if values[flag].value}
    choices = {flag: values[flag].value for flag in (*_COLUMNS, "weight") if values[flag].value}
    if values.bins:
        choices["bins"] = results.bins(values)
    from jaxgen.studies.runner import run_study

    config = options.config_overrides(values) | grid
    choices |= options.reading(values)
    with processes.joined(values) as group:
        run_study(name, values.workdir, config=config, data=values.data, **choices)
    if group is not None and group.index:
        return
    report = Path(values.workdir).expanduser() / "report.md"
    print(report.read_text(encoding="utf-8").partition("\n## Figures")[0])
    logging.getLogger(__name__).info("Wrote %s, with results.csv, tables and figures.", report)
