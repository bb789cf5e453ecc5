"""The figures of an input model's target. `draws` has a row for each of a forecast's rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxgen.reports import charts
from jaxgen.reports.observed import Forecast, weighted_quantiles
from jaxgen.reports.wording import percent
from jaxgen.tables.columns import Column

MOST_BARS = 40
BAND = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
INTERVALS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])


class Groups(NamedTuple):
    """Rows gathered by their value of one condition. Group -1 is not shown."""

    column: Column
    of_row: np.ndarray
    names: list[str]


def _pooled(draws: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return weighted_quantiles(draws.ravel(), levels, np.repeat(weights, draws.shape[1]))


def histogram(forecast: Forecast, draws: np.ndarray) -> Figure:
    column, shares = forecast.column, forecast.weights / forecast.weights.sum()
    tails = np.array([0.005, 0.995])
    ends = [_pooled(own, shares, tails) for own in (forecast.observed[:, None], draws)]
    edges = _edges(np.min(ends), np.max(ends), column.step, len(shares))
    clipped = forecast.observed.min() < edges[0] or forecast.observed.max() > edges[-1]
    note = " (tails in the end bars)" if clipped else ""
    figure, axes = charts.chart("Histogram", charts.shortened(column.name, 26) + note)
    real, drawn = (_bar_heights(own, shares, edges) for own in (forecast.observed[:, None], draws))
    axes.stairs(real, edges, fill=True, color=charts.REAL, alpha=0.55, label="held out")
    axes.stairs(drawn, edges, color=charts.MODEL, linewidth=1.6, label="model")
    if len(real) > 2 and np.sort(real)[-1] > 8 * np.sort(real)[-2]:  # a point mass hides the rest
        axes.set_yscale("log")
        axes.yaxis.set_minor_formatter("")
    charts.as_shares(axes.yaxis)
    _in_units(column, axes, "x")
    charts.legend(figure)
    return figure


def _bar_heights(values: np.ndarray, shares: np.ndarray, edges: np.ndarray) -> np.ndarray:
    each = np.repeat(shares, values.shape[1]) / values.shape[1]
    return np.histogram(values.clip(edges[0], edges[-1]).ravel(), edges, weights=each)[0]


def _edges(low: float, high: float, step: float, rows: int) -> np.ndarray:
    """Bars that each span a whole number of steps, so that counts show no false comb."""
    width = (high - low) / np.clip(2 * rows ** (1 / 3) + 4, 8, MOST_BARS) or step or abs(low) or 1.0
    width = np.ceil(width / step) * step if step else width
    return low - step / 2 + width * np.arange(np.floor((high - low + step / 2) / width) + 2)


def quantile_plot(forecast: Forecast, draws: np.ndarray) -> Figure:
    count = min(len(forecast.observed), 200)
    levels = (np.arange(count) + 0.5) / count
    real = weighted_quantiles(forecast.observed, levels, forecast.weights)
    drawn = _pooled(draws, forecast.weights, levels)
    figure, axes = charts.chart("Q-Q plot", "model's quantiles", "held-out quantiles")
    ends = [min(real[0], drawn[0]), max(real[-1], drawn[-1])]
    axes.plot(ends, ends, color=charts.PALE, linewidth=1)
    axes.plot(drawn, real, ".", color=charts.MODEL)
    _in_units(forecast.column, axes, "xy")
    return figure


def _chance(shares: np.ndarray | float, forecast: Forecast) -> np.ndarray:
    """The lowest and highest share that sampling gives 95% of the time."""
    margin = 1.96 * np.sqrt(shares * (1 - shares) / forecast.size)
    return np.clip([shares - margin, shares + margin], 0, 1)


def pit_chart(forecast: Forecast) -> Figure:
    bars = 20 if forecast.size >= 1000 else 10
    mass, edges = np.histogram(forecast.pit.clip(0, 1), bars, (0, 1), weights=forecast.weights)
    figure, axes = charts.chart("PIT histogram", "predicted probability of a lower value", "rows")
    axes.bar(edges[:-1], mass / mass.sum(), 0.94 / bars, align="edge", color=charts.MODEL)
    axes.axhspan(*_chance(1 / bars, forecast), color=charts.PALE, alpha=0.45, linewidth=0, zorder=2)
    charts.as_shares(axes.yaxis)
    return figure


def coverage_chart(forecast: Forecast) -> Figure:
    covered = forecast.coverage(INTERVALS)
    figure, axes = charts.chart("Coverage", "central interval", "held-out values inside")
    line = np.linspace(0, 1, 41)
    axes.fill_between(line, *_chance(line, forecast), color=charts.PALE, alpha=0.45, linewidth=0)
    axes.plot(line, line, color=charts.PALE, linewidth=1)
    axes.plot(INTERVALS, covered, "o", color=charts.MODEL, markersize=4)
    worded = "\n".join(f"{INTERVALS[i]:.0%} interval: {percent(covered[i])}" for i in (8, 4))
    axes.text(0.03, 0.97, worded, transform=axes.transAxes, va="top", fontsize=9)
    charts.as_shares(axes.xaxis)
    charts.as_shares(axes.yaxis)
    return figure


def bands(forecast: Forecast, draws: np.ndarray, groups: Groups) -> Figure:
    members = [groups.of_row == group for group in range(len(groups.names))]
    drawn, real = (
        np.array([_pooled(values[own], forecast.weights[own], BAND) for own in members])
        for values in (draws, forecast.observed[:, None])
    )
    names = groups.names
    if groups.column.kind == "category" and not groups.column.ordered:
        order = np.argsort(drawn[:, 2], kind="stable")
        drawn, real, names = drawn[order], real[order], [names[group] for group in order]
    figure, axes = charts.chart(f"By {groups.column.name}", y=forecast.column.name)
    places = np.arange(len(names))
    for low, high, alpha, name in ((0, 4, 0.2, None), (1, 3, 0.35, "model")):
        height = drawn[:, high] - drawn[:, low]
        axes.bar(places, height, 0.85, drawn[:, low], color=charts.MODEL, alpha=alpha, label=name)
    axes.hlines(drawn[:, 2], places - 0.425, places + 0.425, color=charts.MODEL)
    for level, marker, name in ((0, "^", None), (2, "o", "held out"), (4, "v", None)):
        axes.plot(places, real[:, level], marker, color=charts.REAL, markersize=4, label=name)
    axes.use_sticky_edges = False
    charts.name_places(axes, names, most=len(names))
    _in_units(forecast.column, axes, "y")
    charts.legend(figure)
    return figure


def _in_units(column: Column, axes: Axes, which: str) -> None:
    """Dates are numbers of seconds to a model, but not to the reader."""
    if column.kind != "date":
        return
    form = "%H:%M" if column.is_time_of_day else "%Y-%m-%d"
    for axis in (getattr(axes, f"{name}axis") for name in which):
        axis.set_major_formatter(lambda value, _: pd.Timestamp(value, unit="s").strftime(form))
        axis.get_major_locator().set_params(nbins=3)
