"""usage: jaxgen quantile MODEL --given FILE --levels 0.1,0.5,0.9 --out FILE

Write an input model's quantiles: each given row's conditions, then a column for each level.
"""

from collections.abc import Sequence

from absl import flags

from jaxgen.cli import options
from jaxgen.errors import InputError


def define(values: flags.FlagValues) -> None:
    options.define_lists(values, {"levels": "levels between 0 and 1"}, default="0.05,0.5,0.95")
    options.define_given(values)


def run(arguments: Sequence[str], values: flags.FlagValues) -> None:
    (path,) = options.positional(arguments, "MODEL")
    import pandas as pd

    from jaxgen import api
    from jaxgen.fitted.input_model import InputModel
    from jaxgen.tables.writing import check_table_output, write_table

    check_table_output(values.out, inputs=[path, values.given])
    model = api.load(path)
    if not isinstance(model, InputModel):
        raise InputError(f"{path} has no quantiles: they need a model fitted with --target.")
    rows = model.read_rows(options.given(values))
    table = model.quantile_table(values.levels, rows)
    table.columns = [f"{target}_q{level:g}" for target, level in table.columns]
    write_table(
        pd.concat([pd.DataFrame(rows.echo(), index=table.index), table], axis=1), values.out
    )
