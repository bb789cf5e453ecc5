"""The report on how well a population meets its control totals."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxgen.population.totals import MISSED
from jaxgen.reports import charts
from jaxgen.reports.document import Plot, Report, Section, Table
from jaxgen.reports.verdict import Finding, Grade, judge
from jaxgen.reports.wording import counted, percent

MOST_CONTROLS, MOST_MISSES, MOST_NOTES, LONGEST_NOTE = 60, 20, 40, 600


def zones_report(fit: pd.DataFrame, notes: Sequence[str] = ()) -> Report:
    """`fit` has the columns geography, zone, control, target and result."""
    error = (fit["result"] - fit["target"]).abs()
    fit = fit.assign(error=error, missed=error > MISSED, totals=1)
    levels, controls = _sums(fit, ["geography"]), _sums(fit, ["geography", "control"])
    findings = [*map(_level_finding, levels.itertuples()), _control_finding(controls)]
    sections = [
        _geographies(fit, levels),
        _controls(controls),
        *([_misses(fit)] if fit["missed"].any() else []),
        *([_notes(notes)] if notes else []),
    ]
    how = "comes close to" if fit["missed"].any() else "meets all"
    headline = f"The population {how} its control totals"
    scope = f"{counted(len(fit), 'total')} of {counted(len(controls), 'control')}"
    return Report("Fit to the control totals", scope, judge(findings, headline), sections, levels)


def _sums(fit: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    groups = fit.groupby(keys, sort=False, observed=True)
    sums = groups[["totals", "missed", "target", "result", "error"]].sum()
    share = sums["error"] / sums["target"].clip(lower=1)
    return sums.assign(zones=groups["zone"].nunique(), share=share).reset_index()


def _level_finding(level: pd.Series) -> Finding:
    name, met = level.geography, level.totals - level.missed
    if not level.missed:
        evidence = f"{counted(level.totals, 'total')} in {counted(level.zones, 'zone')}."
        return Finding(Grade.GOOD, f"Every {name} total is met.", evidence)
    evidence = (
        f"{met:,} of {level.totals:,} are met. The misses add up to {level.error:,.0f}, which is "
        f"{percent(level.share)} of the targets."
    )
    if level.share <= 0.005:
        return Finding(Grade.GOOD, f"The {name} totals are closely met.", evidence)
    if level.share <= 0.05:
        return Finding(Grade.CAUTION, f"Some {name} totals are missed.", evidence)
    return Finding(Grade.POOR, f"The {name} totals are badly missed.", evidence)


def _control_finding(controls: pd.DataFrame) -> Finding | None:
    """A small control can fail altogether and still vanish in its geography's sum."""
    failed = controls[(controls["share"] > 0.05) & (controls["missed"] > 0)]
    if failed.empty:
        return None
    worst = "; ".join(
        f"{own.control} in {own.geography} by {own.error:,.0f} of {own.target:,.0f}"
        for own in failed.nlargest(3, "share").itertuples()
    )
    claim = (
        f"{counted(len(failed), 'control')} {'is' if len(failed) == 1 else 'are'} off by over 5%."
    )
    return Finding(Grade.CAUTION, claim, f"The worst: {worst}.")


def _geographies(fit: pd.DataFrame, levels: pd.DataFrame) -> Section:
    plots = []
    for name, own in fit.groupby("geography", sort=False, observed=True):
        plots.append(Plot(f"totals: {name}", partial(_totals_chart, name, own)))
        if own["missed"].any() and own["zone"].nunique() > 1:
            plots.append(Plot(f"zones: {name}", partial(_zones_chart, name, own)))
    text = (
        "A total is one control in one zone. It is missed if the population is off by 1 or more. "
        "The error adds up the misses, whatever their sign."
    )
    table = _shown(levels, ["geography"], ["zones", "totals", "missed", "error"])
    return Section("Fit by zone", [text, table], plots)


def _controls(controls: pd.DataFrame) -> Section:
    worst = controls.sort_values("share", ascending=False, kind="stable").head(MOST_CONTROLS)
    which = "The controls" if len(worst) == len(controls) else f"{len(worst)} of the controls"
    table = _shown(worst, ["control", "geography"], ["target", "result", "missed", "error"])
    return Section("Fit by control", [f"{which}, summed over zones, the worst first.", table])


def _misses(fit: pd.DataFrame) -> Section:
    worst = fit[fit["missed"]].nlargest(MOST_MISSES, "error")
    table = _shown(worst, ["geography", "zone", "control"], ["target", "result"])
    text = f"{len(worst)} of {counted(int(fit['missed'].sum()), 'missed total')}."
    return Section("Largest misses", [text, table])


def _notes(notes: Sequence[str]) -> Section:
    shown = [n if len(n) <= LONGEST_NOTE else n[:LONGEST_NOTE] + "…" for n in notes[:MOST_NOTES]]
    more = [f"And {len(notes) - len(shown):,} more."] if len(notes) > len(shown) else []
    return Section("Notes", shown + more)


def _shown(table: pd.DataFrame, names: list[str], counts: list[str]) -> Table:
    cells = table[names].astype(str).assign(**{c: table[c].map("{:,.0f}".format) for c in counts})
    if "share" in table:
        cells["error / target"] = table["share"].map(percent)
    return Table(cells, range(len(names)))


def _totals_chart(name: object, fit: pd.DataFrame) -> Figure:
    figure, axes = charts.chart(f"{name}: each total", "target", "result minus target")
    misses = (fit["result"] - fit["target"]).round(1)
    points = pd.DataFrame({"target": fit["target"], "miss": misses}).drop_duplicates()
    axes.axhline(0, color=charts.PALE, linewidth=1)
    # As pixels, so that the page does not grow with the number of zones.
    axes.plot(*points.to_numpy(float).T, ".", color=charts.MODEL, alpha=0.6, rasterized=True)
    reach = 1.1 * max(misses.abs().max(), 1)
    axes.set_ylim(-reach, reach)
    charts.as_counts(axes.xaxis)
    charts.as_counts(axes.yaxis)
    return figure


def _zones_chart(name: object, fit: pd.DataFrame) -> Figure:
    errors = fit.groupby("zone", sort=False, observed=True)["error"].sum()
    bands = {"0": 0, "1-2": MISSED, "3-5": 2.5, "6-10": 5.5, "11-100": 10.5}
    counts, _ = np.histogram(errors, [*bands.values(), 100.5, np.inf])
    figure, axes = charts.chart(f"{name}: zones by their error", "error over all controls", "zones")
    names = [*bands, ">100"]
    bars = axes.bar(np.arange(len(names)), counts, color=charts.MODEL, tick_label=names)
    axes.bar_label(bars, [f"{count:,}" for count in counts], fontsize=9)
    charts.as_counts(axes.yaxis)
    return figure
