"""The report on a generated table."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxgen.evaluation.scores import Evaluation
from jaxgen.reports import charts
from jaxgen.reports.document import Plot, Report, Section, Table
from jaxgen.reports.population_review import PopulationReview
from jaxgen.reports.training_curves import training_section
from jaxgen.reports.wording import counted, number, percent
from jaxgen.reports.yardsticks import row_shares

MOST_COLUMNS, MOST_VALUES, MOST_BINS, MOST_SUBSETS, MOST_PAIRS = 48, 10, 100, 6, 12


def population_report(review: PopulationReview) -> Report:
    evaluation = review.evaluation
    sections = [
        Section("Scores", [Table(review.table), " ".join(review.notes)]),
        _margins(evaluation),
        *([_subsets(evaluation), _impossible(evaluation)] if len(evaluation.columns) > 1 else []),
        _privacy(review),
        *training_section(review.history),
    ]
    return Report(review.subject, review.scope, review.verdict, sections, review.scores)


def _margins(evaluation: Evaluation) -> Section:
    worst = [name for (name,) in evaluation.srmse(1)["columns"].head(MOST_COLUMNS)]
    plots = [Plot(f"margin: {name}", partial(_margin_chart, evaluation, name)) for name in worst]
    which = "Each column" if len(worst) == len(evaluation.columns) else f"{len(worst)} columns"
    return Section("Columns", [f"{which}, the least well matched first."], plots)


def _margin_chart(evaluation: Evaluation, name: Any) -> Figure:
    shares = evaluation.margin(name)[["test", "generated"]]
    shares = shares[shares.any(axis=1)]
    ordered = evaluation.codebooks[evaluation.columns.index(name)].ordered
    draw = _along_values if ordered and len(shares) <= MOST_BINS else _by_value
    figure = draw(name, shares)
    charts.legend(figure)
    return figure


def _along_values(name: Any, shares: pd.DataFrame) -> Figure:
    figure, axes = charts.chart(name)
    places = np.arange(len(shares))
    axes.bar(places - 0.2, shares["test"], 0.4, color=charts.REAL, label="held out")
    axes.bar(places + 0.2, shares["generated"], 0.4, color=charts.MODEL, label="generated")
    charts.name_places(axes, list(shares.index))
    charts.as_shares(axes.yaxis)
    return figure


def _by_value(name: Any, shares: pd.DataFrame) -> Figure:
    shares = shares.iloc[np.argsort(-shares.max(axis=1).to_numpy(), kind="stable")]
    if len(shares) > MOST_VALUES:
        shares, rest = shares.iloc[: MOST_VALUES - 1], shares.iloc[MOST_VALUES - 1 :]
        shares = pd.concat([shares, rest.sum().to_frame(f"({len(rest):,} others)").T])
    figure, axes = charts.row_chart(name, list(shares.index), rows=5)
    places = np.arange(len(shares))
    axes.barh(places - 0.2, shares["test"], 0.4, color=charts.REAL, label="held out")
    axes.barh(places + 0.2, shares["generated"], 0.4, color=charts.MODEL, label="generated")
    charts.as_shares(axes.xaxis)
    return figure


def _subsets(evaluation: Evaluation) -> Section:
    orders = [2, 3] if len(evaluation.columns) > 2 else [2]
    halves = evaluation.reference.held_out
    text = (
        "The tables with the largest error, each with the combination of values whose share is "
        "furthest off. Tables with many cells have a large error even for real rows."
    )
    tables = [_worst(evaluation, halves, order) for order in orders]
    return Section("Worst pairs and triples" if 3 in orders else "Worst pairs", [text, *tables])


def _worst(evaluation: Evaluation, halves: Evaluation | None, order: int) -> Table:
    real = {} if halves is None else dict(halves.srmse(order).to_numpy())
    rows = [
        (
            ", ".join(map(str, names)),
            number(error),
            number(real.get(names, np.nan)),
            *_largest_gap(evaluation, names),
        )
        for names, error in evaluation.srmse(order).head(MOST_SUBSETS).to_numpy()
    ]
    kind = "pair" if order == 2 else "triple"
    titles = [kind, "error", "real rows", "furthest off", "generated", "held out"]
    return Table(pd.DataFrame(rows, columns=titles), (0, 3))


def _largest_gap(evaluation: Evaluation, names: tuple[Any, ...]) -> list[str]:
    places = [evaluation.columns.index(name) for name in names]
    sides = {}
    for side, sample in {"generated": evaluation.generated, "test": evaluation.test}.items():
        sides[side] = pd.Series(row_shares(sample)).groupby(list(sample.codes[:, places].T)).sum()
    shares = pd.DataFrame(sides).fillna(0.0)
    cell = (shares["generated"] - shares["test"]).abs().idxmax()
    values = (evaluation.codebooks[j].labels[code] for j, code in zip(places, cell, strict=True))
    return [" / ".join(values), *map(percent, shares.loc[cell])]


def _impossible(evaluation: Evaluation) -> Section:
    pairs = evaluation.impossible_pairs()
    if pairs.empty:
        return Section("Impossible pairs", ["Every generated pair of values is in a real row too."])
    shown = pairs.head(MOST_PAIRS)
    cells = {
        title: [f"{a} = {b}" for a, b in shown[[f"column_{side}", f"value_{side}"]].to_numpy()]
        for title, side in (("value", "a"), ("together with", "b"))
    }
    cells |= {"rows": shown["rows"].map("{:,}".format), "share": shown["share"].map(percent)}
    text = (
        f"The generated rows hold {counted(len(pairs), 'pair')} of values that no real row has; "
        "these make up ssciot. Some are impossible, and others only too rare to be in the sample. "
        "A rule (jaxgen fit --rule) forbids the impossible ones. The commonest:"
    )
    return Section("Impossible pairs", [text, Table(pd.DataFrame(cells), (0, 1))])


def _privacy(review: PopulationReview) -> Section:
    if not review.privacy:
        return Section("Privacy", ["The attacks were not run. --privacy with --train runs them."])
    text = (
        "Attacks that try to learn about the training records from the generated ones. "
        "Withstanding them does not make the data anonymous."
    )
    return Section("Privacy", [text, Table(review.privacy_table)])
