"""usage: jaxgen arrivals DATA_OR_MODEL [--time COLUMN] [--count COLUMN] [--out FILE] [--save MODEL]

Fit arrivals that vary with the time of day and the weekday, from a log with a row for each arrival
or from counts for each interval. With --out, write generated arrival times; with --save, keep the
model, which this command and `jaxgen sample` can then read in place of the data.
"""

import logging
from collections.abc import Sequence

from absl import flags

from jaxgen.cli import options
from jaxgen.errors import InputError


def define(values: flags.FlagValues) -> None:
    time = "column of dates and times, or a date column and one of the time of day or the hour"
    options.define_lists(values, {"time": time})
    meanings = {
        "count": "column of the arrivals in each interval; leave out for a log",
        "out": "file for generated arrivals: .csv, .tsv, .csv.gz, .parquet or .xlsx; - prints CSV",
        "save": "folder to save the model in",
        "start": "date or time at which to begin (default: the midnight after the data)",
    }
    options.define_strings(values, meanings)
    flags.DEFINE_float("days", 7, "days to generate", flag_values=values)
    counted = "write the count in each interval, not each arrival's time"
    flags.DEFINE_bool("intervals", False, counted, flag_values=values)
    options.define_seed(values)
    options.define_reading(values)


def run(arguments: Sequence[str], values: flags.FlagValues) -> None:
    (source,) = options.positional(arguments, "DATA_OR_MODEL")
    from jaxgen import api
    from jaxgen.fitted import checkpoint
    from jaxgen.simulation.arrivals import ArrivalModel, fit_arrivals
    from jaxgen.tables.writing import check_table_output, write_table

    if values.out:
        check_table_output(values.out, inputs=[source, values.save])
    elif values["days"].present or values.start or values.intervals:
        raise InputError("Name the file for the generated arrivals with --out; - prints them.")
    if values.save:
        checkpoint.check_destination(values.save, [source])
    if checkpoint.is_model(source):
        model = api.load(source)
        if not isinstance(model, ArrivalModel):
            raise InputError(f"{source} is not a model of arrivals. Use `jaxgen sample` on it.")
    else:
        model = fit_arrivals(
            source, time=values.time, count=values.count, **options.reading(values)
        )

    if values.out:
        period = {"days": values.days, "start": values.start, "seed": values.seed}
        chunks = [model.counts(**period)] if values.intervals else model.time_chunks(**period)
        write_table(chunks, values.out)
    if values.save:
        model.save(values.save)
    if values.out == "-":
        logging.getLogger(__name__).info("%s", model.title)
    else:
        print(model.title)
