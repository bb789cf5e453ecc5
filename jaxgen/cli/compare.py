"""usage: jaxgen compare DATA [--target a,b] [--models a,b] [--report FILE.html] [flags]

Fit several models over several seeds, and rank them on held-out rows of your table.
--config.KEY=VALUE changes every model that has the setting; --config.MODEL.KEY=VALUE changes one.
"""

import logging
from collections.abc import Sequence
from typing import Any

from absl import flags

from jaxgen.cli import options, results


def define(values: flags.FlagValues) -> None:
    options.define_roles(values)
    meaning = "names from `jaxgen models`, or all (default: a few that fit in minutes)"
    options.define_lists(values, {"models": meaning})
    flags.DEFINE_integer("seeds", 3, "how many times to fit each model", flag_values=values)
    flags.DEFINE_float("holdout", 0.2, "share of the rows to hold out", flag_values=values)
    meaning = "held-out rows of your own, such as the latest; all of DATA is then fitted"
    flags.DEFINE_string("test", None, meaning, flag_values=values)
    meaning = "train small networks briefly, for a first look"
    flags.DEFINE_bool("quick", False, meaning, flag_values=values)
    results.define(values)
    options.define_seed(values)
    options.define_config(values)
    options.define_reading(values)


def run(arguments: Sequence[str], values: flags.FlagValues) -> None:
    (data,) = options.positional(arguments, "DATA")
    from jaxgen.assessment.comparison import compare
    from jaxgen.reports.comparison_page import ranking_table, scores_table

    names = ("models", "seeds", "seed", "holdout", "test", "quick", "report")
    chosen: dict[str, Any] = {name: values[name].value for name in names}
    table = compare(
        data,
        bins=results.bins(values),
        config=options.config_overrides(values),
        **chosen,
        **options.roles(values),
        **options.reading(values),
    )
    if values.report:
        logging.getLogger(__name__).info("Wrote %s.", values.report)
    if values.json:
        results.print_json(table.to_dict("records"))
        return
    about = table.attrs
    print(
        f"{about['subject']}: {about['scope']}",
        results.as_text(ranking_table(table), (0, 1)),
        results.as_text(scores_table(table), (0,)),
        results.as_paragraph(about["notes"]),
        about["verdict"],
        sep="\n\n",
    )
