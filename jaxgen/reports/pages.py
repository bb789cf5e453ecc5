"""The reports on a synthesis and on a model or generated table, written to a file if asked."""

import os
from collections.abc import Sequence

import pandas as pd

from jaxgen.reports.document import Report
from jaxgen.reports.input_page import input_report
from jaxgen.reports.input_review import InputReview
from jaxgen.reports.population_page import population_report
from jaxgen.reports.population_review import PopulationReview
from jaxgen.reports.zones_page import zones_report

Destination = str | os.PathLike[str] | None


def synthesis_report(
    fit_table: pd.DataFrame, path: Destination = None, notes: Sequence[str] = ()
) -> Report:
    """The fit to control totals, from the columns geography, zone, control, target and result."""
    return _saved(zones_report(fit_table, list(notes)), path)


def review_report(review: InputReview | PopulationReview, path: Destination = None) -> Report:
    if isinstance(review, InputReview):
        return _saved(input_report(review), path)
    return _saved(population_report(review), path)


def _saved(report: Report, path: Destination) -> Report:
    if path is not None:
        report.save(path)
    return report
