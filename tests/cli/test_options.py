import pandas as pd
from absl import flags

from jaxgen.cli import fit, options, quantile
from jaxgen.tables.given import read_given
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.reading import Reading


def parsed(command, line):
    values = flags.FlagValues()
    command.define(values)
    values(["jaxgen", *options.as_absl_flags(line.split())])
    return values


def test_inline_values_follow_the_reading_flags():
    columns = infer_columns(pd.DataFrame({"date": ["01/31/2024"], "x": [0.5]}))
    values = parsed(quantile, '--given date=03/04/2024,"x=1,759" --date-order dmy --decimal ,')
    numbers = read_given(options.given(values), columns, Reading()).numbers
    assert numbers == {"date": pd.Timestamp("2024-04-03").timestamp(), "x": 1.759}


def test_a_repeated_list_flag_adds_to_the_earlier_ones_but_not_to_the_default():
    values = parsed(fit, "--missing=-9 --missing=-8,N --ignore a --ignore b --lags 1 --lags 7")
    assert values.missing == ["-9", "-8", "N"]
    assert (values.ignore, values.lags, values.target) == (["a", "b"], ["1", "7"], None)
    assert parsed(quantile, "--levels 0.1 --levels 0.9").levels == ["0.1", "0.9"]
