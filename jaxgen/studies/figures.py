"""The studies' figures: boxplots over replications, and bars and scatter plots of means."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from jaxgen.reports.charts import MODEL, PALE, REAL, as_shares

_TITLES = {
    "srmse3": "SRMSE3 (distribution)",
    "ssciot": "SSCIOT (realism)",
    "ssott": "SSOTT (originality)",
    "copies": "copies of training rows",
    "seconds": "seconds to train and sample",
}
_SHARES = ("ssciot", "ssott", "copies")
_COLOURS = {"categorical": MODEL, "mixed": REAL, "continuous": "#2e8b57", "own": PALE}
_MARKERS = "osD^vP*X"


def boxplots(results: pd.DataFrame, score: str, models: Sequence[str], title: str) -> Figure:
    """A panel for each data set and d. Whiskers reach 1.5 interquartile ranges."""
    settings = list(results.groupby(["data", "d"]))
    shared = results.data.nunique() == 1
    figure, (panels,) = _grid(title, 1, len(settings), (3.3, 4.2), sharey=shared)
    for axes, ((data, d), own) in zip(panels, settings, strict=True):
        axes.boxplot(
            [own[score][own.model == model] for model in models],
            medianprops={"color": MODEL},
            flierprops={"marker": ".", "markerfacecolor": "red", "markeredgecolor": "red"},
        )
        names = [name.replace("quantile_regression", "QR") for name in models]
        axes.set_xticks(np.arange(len(names)) + 1, names, rotation=90)
        axes.set_title(f"{data}, d = {d}", fontsize=10)
        axes.grid(axis="y", color="#e6e9ed")
        _log_if_wide(axes.set_yscale, axes.yaxis, (results if shared else own)[score])
    panels[0].set_ylabel(score.replace("_", " "))
    return figure


def bars(means: pd.DataFrame, scores: Sequence[str], title: str) -> Figure:
    """A row of panels for each scenario and a column for each score, with a bar for each cell."""
    scenarios = list(means.groupby("scenario", sort=False))
    height = 1.0 + 0.22 * max(len(own) for _, own in scenarios)
    figure, grid = _grid(title, len(scenarios), len(scores), (3.2, height), sharey="row")
    for panels, (scenario, own) in zip(grid, scenarios, strict=True):
        places = np.arange(len(own))
        for axes, score in zip(panels, scores, strict=True):
            drawn = axes.barh(places, own[score].fillna(0), color=own.encoding.map(_COLOURS))
            form = (
                "{:.1%}" if score in _SHARES else "{:.3g}" if own[score].max() < 999 else "{:.1f}"
            )
            texts = ["NC" if np.isnan(value) else form.format(value) for value in own[score]]
            axes.bar_label(drawn, texts, padding=2, fontsize=8)
            axes.set_title(f"{scenario}: {_TITLES[score]}", fontsize=10)
            axes.margins(x=0.22)
            if score in _SHARES:
                axes.set_xlim(0, min(axes.get_xlim()[1], 1.19))  # room for a label, no 120%
                as_shares(axes.xaxis)
            else:
                _log_if_wide(axes.set_xscale, axes.xaxis, own[score], factor=30)
        panels[0].set_yticks(places, (own.model + ", " + own.encoding).str.removesuffix(", own"))
        panels[0].set_ylim(len(own) - 0.4, -0.6)
    return figure


def two_criteria(means: pd.DataFrame, title: str) -> Figure:
    """Each pair of the three criteria: a marker for each model and a colour for each encoding."""
    pairs = (("srmse3", "ssciot"), ("srmse3", "ssott"), ("ssciot", "ssott"))
    scenarios = list(means.groupby("scenario", sort=False))
    markers = dict(zip(means.model.unique(), _MARKERS, strict=False))
    figure, grid = _grid(title, len(scenarios), len(pairs), (3.4, 3.2))
    for panels, (scenario, own) in zip(grid, scenarios, strict=True):
        for axes, (x, y) in zip(panels, pairs, strict=True):
            for model, rows in own.groupby("model"):
                colours = list(rows.encoding.map(_COLOURS))
                axes.scatter(rows[x], rows[y], c=colours, marker=markers[model], alpha=0.85)
            axes.set(title=scenario, xlabel=_TITLES[x], ylabel=_TITLES[y])
            for axis in (axes.xaxis, axes.yaxis)[x not in _SHARES :]:
                as_shares(axis)
    for model, marker in markers.items():
        grid[0, 0].scatter([], [], color="black", marker=marker, label=model)
    for encoding in means.encoding[means.encoding != "own"].unique():
        grid[0, 0].plot([], [], color=_COLOURS[encoding], linewidth=6, label=encoding)
    figure.legend(loc="outside right center", frameon=False, fontsize=9)
    return figure


def _grid(
    title: str, rows: int, columns: int, size: tuple[float, float], **sharing: Any
) -> tuple[Figure, np.ndarray]:
    figure = Figure((size[0] * columns + 1.6, size[1] * rows + 0.4), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontsize=11, fontweight="bold")
    grid = figure.subplots(rows, columns, squeeze=False, **sharing)
    axes: Axes
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure, grid


def _log_if_wide(set_scale: Any, axis: Any, values: pd.Series, factor: float = 8) -> None:
    if values.max() > factor * values.min() > 0:
        set_scale("log")
        dense = values.max() < 100 * values.min()
        axis.set_major_locator(LogLocator(subs=(1, 2, 3, 5) if dense else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axis.set_minor_formatter(NullFormatter())
