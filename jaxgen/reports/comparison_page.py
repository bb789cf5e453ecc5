"""The verdict and the report on the table that `compare` returns."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxgen.models.table import ENTRIES, MODELS
from jaxgen.reports import charts, input_review, population_review
from jaxgen.reports.document import Plot, Report, Section, Table
from jaxgen.reports.verdict import Finding, Grade, Verdict
from jaxgen.reports.wording import number, score_text

RIVAL = 0.05  # the chance of being best from which a model cannot be ruled out
_FAULTS = {
    "loss_shares": ("wrong shares", charts.MODEL),
    "loss_impossible": ("impossible", charts.REAL),
    "loss_copied": ("copied", charts.PALE),
}


def recommendation(table: pd.DataFrame, of_winner: Verdict) -> Verdict:
    """Coming first is not being good, so the winner's own verdict decides the grade."""
    ranked = table[table["rank"].notna()]
    best, others = ranked.iloc[0], ranked.iloc[1:]
    rivals = others[others["chance_best"] >= RIVAL]
    findings = [] if others.empty else [_lead(best, others.iloc[0], rivals)]
    findings += [f._replace(claim=f"{best.model}: {f.claim}") for f in of_winner.findings]
    if ENTRIES[best.model].holds_rows:
        advice = "Share it only as you would the data."
        findings.append(
            Finding(Grade.CAUTION, f"A saved {best.model} holds training rows.", advice)
        )
    for row in table[table["error"].notna()].itertuples():
        claim = f"{row.model} failed{' in part' if row.seeds else ''}."
        findings.append(Finding(Grade.CAUTION, claim, row.error))

    place = "is the only model ranked" if others.empty else "ranks first"
    if of_winner.grade == Grade.POOR:
        headline = f"{best.model} {place}, but is not fit for use. {of_winner.headline}"
    elif of_winner.grade == Grade.CAUTION:
        headline = f"{best.model} {place}, with reservations. {of_winner.findings[0].claim}"
    elif len(rivals):
        headline = f"{best.model} {place}, but {' or '.join(rivals['model'])} may be as good."
    else:
        headline = f"{best.model} {place}." if others.empty else f"Use {best.model}."
    return Verdict(of_winner.grade, headline, tuple(findings))


def _lead(best: pd.Series, second: pd.Series, rivals: pd.DataFrame) -> Finding:
    evidence = (
        f"Its loss is {number(best.loss)}, against {number(second.loss)} for {second.model}. "
        f"The chance that it is the best of these is {_chance(best.chance_best)}."
    )
    if rivals.empty:
        return Finding(Grade.GOOD, f"{best.model} is clearly ahead.", evidence)
    quickest = rivals.loc[rivals["fit_seconds"].idxmin()]
    if quickest.fit_seconds < best.fit_seconds / 3:
        evidence += f" {quickest.model} is quicker to fit."
    return Finding(Grade.CAUTION, f"The lead of {best.model} may be chance.", evidence)


def _chance(share: float) -> str:
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def ranking_table(table: pd.DataFrame) -> pd.DataFrame:
    """The ranks, as text."""
    rows = []
    for row in table[table["rank"].notna()].itertuples():
        span = "" if row.rank_low == row.rank_high else f" ({row.rank_low} to {row.rank_high})"
        rows.append(
            {
                "model": row.model,
                "rank": f"{row.rank}{span}",
                "loss": number(row.loss),
                "95% interval": f"{number(row.loss_low)} to {number(row.loss_high)}",
                "chance best": _chance(row.chance_best),
                "fit, s": f"{row.fit_seconds:,.1f}",
                "use, s": f"{row.use_seconds:,.2f}",
            }
        )
    return pd.DataFrame(rows)


def scores_table(table: pd.DataFrame) -> pd.DataFrame:
    """The usual scores, as text; for a population, also what real rows get."""
    ranked: list[Mapping[Any, Any]] = [*table[table["rank"].notna()].to_dict("records")]
    if real := table.attrs["real_scores"]:
        ranked.append({"model": "(real rows)", **real})
    names = (
        ("srmse1", "srmse2", "srmse3", "ssciot", "ssott", "copies") if real else input_review.SCORES
    )
    return pd.DataFrame(
        {"model": row["model"], **{name: score_text(name, row[name]) for name in names}}
        for row in ranked
    )


def comparison_report(table: pd.DataFrame) -> Report:
    """The report on a table as `compare` returned it."""
    about, ranked = table.attrs, table[table["rank"].notna()]
    plots = [Plot("loss", partial(_loss_chart, ranked))]
    if about["real_scores"]:
        plots.append(Plot("faults", partial(_faults_chart, ranked)))
    plots.append(Plot("time", partial(_time_chart, ranked)))
    explained = (
        "Intervals cover both the seeds and the choice of held-out rows. Most of the latter is the "
        "same for all models, so a rank can be sure although two intervals overlap. Fit is the "
        "time for all seeds together, with compiling; use is one model's time to predict or draw."
    )
    ranks, scores = Table(ranking_table(table), (0, 1)), scores_table(table)
    meanings = input_review.SCORES | population_review.SCORES
    legend = "; ".join(f"{name}: {meanings[name]}" for name in scores.columns[1:])
    real = [population_review.REAL_ROWS] if about["real_scores"] else []
    summaries = pd.DataFrame({"model": table["model"], "what it is": table["model"].map(MODELS)})
    sections = [
        Section("Ranking", [ranks, " ".join(about["notes"]), explained], plots),
        Section("Scores", [Table(scores, (0,)), f"Means over the seeds. {legend}.", *real]),
        Section("Candidates", [Table(summaries)]),
    ]
    return Report(about["subject"], about["scope"], about["verdict"], sections, table)


def _loss_chart(ranked: pd.DataFrame) -> Figure:
    figure, axes = charts.row_chart("Loss, with its 95% interval", list(ranked["model"]), "loss")
    places = np.arange(len(ranked))
    axes.hlines(places, ranked["loss_low"], ranked["loss_high"], color=charts.MODEL)
    axes.plot(ranked["loss"], places, "o", color=charts.MODEL)
    # One wild candidate must not squeeze the rest into a corner.
    reach = min(ranked["loss_high"].max(), max(2.0, 4 * ranked["loss"].iloc[0]))
    axes.set_xlim(0, 1.05 * reach or 1)
    for place in places[ranked["loss"].to_numpy() > reach]:
        axes.plot(reach, place, ">", color=charts.MODEL)
    return figure


def _faults_chart(ranked: pd.DataFrame) -> Figure:
    figure, axes = charts.row_chart("What the loss is made of", list(ranked["model"]))
    left = np.zeros(len(ranked))
    for column, (name, colour) in _FAULTS.items():
        axes.barh(np.arange(len(ranked)), ranked[column], 0.6, left, color=colour, label=name)
        left = left + ranked[column].to_numpy()
    axes.set_xlim(0, 1.05 * left.max() or 1)
    charts.legend(figure)
    return figure


def _time_chart(ranked: pd.DataFrame) -> Figure:
    figure, axes = charts.row_chart("Time to fit all seeds", list(ranked["model"]), "seconds")
    bars = axes.barh(np.arange(len(ranked)), ranked["fit_seconds"], 0.6, color=charts.MODEL)
    axes.bar_label(bars, fmt="{:,.1f}", padding=3, fontsize=9)
    axes.margins(x=0.15)
    return figure
