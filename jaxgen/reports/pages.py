"""Writes the report of a synthesis."""

import os
from collections.abc import Sequence

import pandas as pd

from jaxgen.reports.document import Report
from jaxgen.reports.zones import zones_report


def synthesis_report(
    fit_table: pd.DataFrame, path: str | os.PathLike[str] | None = None, notes: Sequence[str] = ()
) -> Report:
    """The fit to control totals, from the columns geography, zone, control, target and result."""
    report = zones_report(fit_table, list(notes))
    if path is not None:
        report.save(path)
    return report
