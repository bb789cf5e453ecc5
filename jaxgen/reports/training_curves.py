"""The section of a report on how training went."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from jaxgen.reports import charts
from jaxgen.reports.document import Plot, Section


def training_section(history: Mapping[str, np.ndarray] | None) -> list[Section]:
    """`history` has, for each stage, [members, epochs + 1, (loss, validation score)]."""
    plots = [
        Plot(f"{what}: {stage}", partial(_curves, stage, what, curves[..., index]))
        for stage, curves in (history or {}).items()
        for index, what in enumerate(("training loss", "validation score"))
        if np.isfinite(curves[:, 1:, index]).any()
    ]
    text = (
        "A line for each network. Where there is a validation score, the weights kept are those "
        "of its lowest point, marked with a dot."
    )
    return [Section("Training", [text], plots)] if plots else []


def _curves(stage: str, what: str, curves: np.ndarray) -> Figure:
    figure, axes = charts.chart(f"{what.capitalize()}: {stage}", "epoch")
    for curve in np.where(np.isfinite(curves), curves, np.nan):
        best = np.argmin(np.nan_to_num(curve, nan=np.inf))
        # Epoch 0 scores the untrained weights, which would flatten the rest.
        first = 1 if best else 0
        axes.plot(np.arange(first, len(curve)), curve[first:], color=charts.MODEL, linewidth=1.2)
        if what == "validation score":
            axes.plot(best, curve[best], "o", color=charts.REAL)
    charts.as_counts(axes.xaxis)
    return figure
