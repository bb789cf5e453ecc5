"""usage: jaxgen sample MODEL --out FILE [--n N] [--given FILE] [--seed S]

Draw rows from a saved model, streaming them to the file. With --given, draw N for each of its rows.
"""

from collections.abc import Sequence

from absl import flags

from jaxgen.cli import options, processes


def define(values: flags.FlagValues) -> None:
    meaning = "rows, or households, to draw (default: 1000, or 1 for each given row)"
    flags.DEFINE_float("n", None, meaning, flag_values=values)
    options.define_seed(values)
    options.define_given(values)
    processes.define(values)


def run(arguments: Sequence[str], values: flags.FlagValues) -> None:
    processes.sharing_draws(values, lambda: _write_sample(arguments, values))


def _write_sample(arguments: Sequence[str], values: flags.FlagValues) -> None:
    (path,) = options.positional(arguments, "MODEL")
    from jaxgen import api
    from jaxgen.fitted.base import checked_count
    from jaxgen.tables.writing import check_table_output, write_table

    n = checked_count("--n", (1 if values.given else 1000) if values.n is None else values.n)
    check_table_output(values.out, inputs=[path, values.given], rows=n)
    write_table(api.load(path).chunks(n, given=options.given(values), seed=values.seed), values.out)
