"""usage: jaxgen fit DATA --out MODEL [--target a,b] [flags]

Learn a model from a table, print each column's inferred type, and save the model as a folder.
A long fit that is interrupted resumes when the same command is run again.
With --workdir, the settings, versions, devices and learning curves are recorded there too.
"""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from jaxgen.cli import options
from jaxgen.errors import InputError


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "folder to save the model in", flag_values=values)
    meaning = "folder for fit.json, curves.csv and, without --out, the model"
    flags.DEFINE_string("workdir", None, meaning, flag_values=values)
    options.define_roles(values)
    meanings = {
        "model": "a name from `jaxgen models` (default: mixture with a target, else masked)",
        "household": "column that says which rows are the persons of one household",
        "households": "table with a row for each household, joined by --household",
        "time": "column that orders the rows in time; recent rows may then weigh more",
    }
    options.define_strings(values, meanings)
    rule = 'what no generated row may break, such as "age < 16 implies not driver"; repeatable'
    flags.DEFINE_multi_string("rule", None, rule, flag_values=values)
    lags = "how many of its own past values the target depends on, or a list of which"
    options.define_lists(values, {"lags": lags})
    series = "with --lags, columns that tell separate sequences apart"
    options.define_lists(values, {"series": series})
    options.define_seed(values)
    options.define_config(values)
    options.define_reading(values)


def run(arguments: Sequence[str], values: flags.FlagValues) -> None:
    (data,) = options.positional(arguments, "DATA")
    workdir = Path(values.workdir).expanduser() if values.workdir else None
    if workdir and not values.out:
        values["out"].value = str(workdir / "model")
    options.require(values, "out")
    from jaxgen import api
    from jaxgen.fitted import checkpoint
    from jaxgen.fitting import records, resuming

    checkpoint.check_destination(values.out, [data, values.households])
    if workdir:
        records.check_fit_workdir(workdir, [data, values.households])
    unfinished = os.path.abspath(os.path.expanduser(values.out)) + ".unfinished"
    model = api.fit(
        data,
        household=values.household,
        households=values.households,
        rules=values.rule,
        time=values.time,
        lags=_lags(values.lags),
        series=values.series,
        model=values.model,
        seed=values.seed,
        config=options.config_overrides(values),
        checkpoints=unfinished,
        **options.roles(values),
        **options.reading(values),
    )
    model.save(values.out)
    if workdir:
        records.write_fit(workdir, model, {"data": data} | values.flag_values_dict())
    resuming.discard_checkpoints(unfinished)
    print(model)
    logging.getLogger(__name__).info("Saved %s.", values.out)


def _lags(words: list[str] | None) -> int | list[int] | None:
    if not words:
        return None
    if not all(word.isdecimal() for word in words):
        raise InputError(f"--lags takes whole numbers, such as 3 or 1,2,24, not {','.join(words)}.")
    return int(words[0]) if len(words) == 1 else [int(word) for word in words]
