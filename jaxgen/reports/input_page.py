"""The report on an input model."""

import itertools
from collections.abc import Hashable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from jaxgen.evaluation.codebook import MISSING
from jaxgen.reports import input_charts
from jaxgen.reports.document import Plot, Report, Section, Table
from jaxgen.reports.input_charts import Groups
from jaxgen.reports.input_review import InputReview
from jaxgen.reports.observed import Forecast
from jaxgen.reports.training_curves import training_section
from jaxgen.reports.wording import number
from jaxgen.tables.columns import Column

DRAWS = 32  # for each row
MOST_TARGETS, MOST_CONDITIONS, MOST_GROUPS = 8, 3, 12
FEWEST_IN_GROUP = 25


def input_report(review: InputReview) -> Report:
    model = review.model
    draws = model.draw_numbers(model.encode_conditions(review.reviewed.rows), DRAWS, review.seed)
    sections = [Section("Scores", [Table(review.table), " ".join(review.notes)])]
    for forecast in review.forecasts[:MOST_TARGETS]:
        own = draws[forecast.column.name][forecast.rows]
        sections += [_distribution(forecast, own), _calibration(forecast)]
        sections += _conditions(review, forecast, own)
    if len(review.forecasts) > 1:
        sections.append(_dependence(review, draws))
    if len(review.forecasts) > MOST_TARGETS:
        sections.append(Section("Other targets", [f"Only the first {MOST_TARGETS} are drawn."]))
    sections += training_section(model.history)
    return Report(review.subject, review.scope, review.verdict, sections, review.scores)


def _distribution(forecast: Forecast, draws: np.ndarray) -> Section:
    name = forecast.column.name
    plots = [
        Plot(f"histogram: {name}", partial(input_charts.histogram, forecast, draws)),
        Plot(f"Q-Q: {name}", partial(input_charts.quantile_plot, forecast, draws)),
    ]
    text = (
        "The held-out values, and the model's draws for the same rows. In the Q-Q plot, points on "
        "the line mean equal distributions."
    )
    return Section(f"Distribution of {name}", [text], plots)


def _calibration(forecast: Forecast) -> Section:
    name = forecast.column.name
    plots = [
        Plot(f"PIT: {name}", partial(input_charts.pit_chart, forecast)),
        Plot(f"coverage: {name}", partial(input_charts.coverage_chart, forecast)),
    ]
    text = (
        "Where each held-out value falls in the distribution predicted for its own row (the PIT). "
        "A right model gives level bars. A U means that it is too narrow, a hump too wide, and a "
        "slope that it is biased. Grey marks what chance allows 95% of the time. Tied values are "
        "spread at random here, so for whole numbers the coverage is below coverage90."
    )
    return Section(f"Calibration of {name}", [text], plots)


def _dependence(review: InputReview, draws: Mapping[Hashable, np.ndarray]) -> Section:
    own, rows = review.reviewed, []
    names = [forecast.column.name for forecast in review.forecasts[:MOST_TARGETS]]
    for a, b in itertools.combinations(names, 2):
        weights = np.minimum(own.weights_of(a), own.weights_of(b))
        drawn = _rank_correlation(draws[a].ravel(), draws[b].ravel(), weights.repeat(DRAWS))
        real = _rank_correlation(own.rows.numbers[a], own.rows.numbers[b], weights)
        rows.append((f"{a}, {b}", number(drawn), number(real)))
    text = (
        "The rank correlation of each pair. The scores and the verdict take one target at a time."
    )
    table = Table(pd.DataFrame(rows, columns=["targets", "model", "held out"]), (0,))
    return Section("Dependence between targets", [text, table])


def _rank_correlation(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    ranks = pd.DataFrame({0: first, 1: second})[weights > 0].rank()
    if ranks.nunique().min() < 2:
        return np.nan
    moments = np.cov(ranks.T, aweights=weights[weights > 0], ddof=0)
    return float(moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1]))


def _conditions(review: InputReview, forecast: Forecast, draws: np.ndarray) -> list[Section]:
    numbers = review.reviewed.rows.numbers
    groupings = [
        _grouped(column, numbers[column.name][forecast.rows])
        for column in review.model.schema.condition_columns
    ]
    useful = [groups for groups in groupings if len(groups.names) > 1]
    main = sorted(useful, key=lambda groups: -_explained(forecast, groups))[:MOST_CONDITIONS]
    name = forecast.column.name
    plots = [
        Plot(
            f"bands: {name} by {groups.column.name}",
            partial(input_charts.bands, forecast, draws, groups),
        )
        for groups in main
    ]
    text = (
        f"The conditions that {name} varies most with. The bands hold the middle 90% and 50% of "
        "the model's draws, around their median. The marks are the 5%, 50% and 95% points of the "
        "held-out values, and belong on the outer edges and the line."
    )
    return [Section(f"{name} by its conditions", [text], plots)] if plots else []


def _grouped(column: Column, numbers: np.ndarray) -> Groups:
    """The commonest categories, each value if they are few, or else equal-mass bins."""
    most = int(np.clip(len(numbers) // FEWEST_IN_GROUP, 2, MOST_GROUPS))
    known = ~np.isnan(numbers)
    values, counts = np.unique(numbers[known], return_counts=True)
    if column.kind == "category" or len(values) <= most:
        shown = np.sort(values[np.argsort(-counts, kind="stable")[:most]])
        of_row = pd.Index(shown).get_indexer(numbers)
    else:
        edges = np.quantile(numbers[known], np.arange(1, most) / most, method="lower")
        bins = np.unique(np.searchsorted(edges, numbers[known]), return_inverse=True)[1]
        of_row = np.full(len(numbers), -1)
        of_row[known] = bins
        shown = pd.Series(numbers[known]).groupby(bins).quantile(0.5, "lower").to_numpy()
    names = [_value(column, value) for value in shown]
    if np.sum(~known) >= FEWEST_IN_GROUP:
        of_row, names = np.where(known, of_row, len(names)), [*names, MISSING]
    return Groups(column, of_row, names)


def _value(column: Column, value: float) -> str:
    return number(value) if column.kind == "real" else str(column.from_numbers([value]).iloc[0])


def _explained(forecast: Forecast, groups: Groups) -> float:
    """The variance between groups in the ranks of the target, less what chance gives."""
    ranks = pd.Series(forecast.observed).rank(pct=True)
    between = ranks.groupby(groups.of_row).transform("mean").var()
    return float(between - ranks.var() * (len(groups.names) - 1) / len(ranks))
