"""What all the reports' figures share. None of it touches pyplot."""

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

MODEL, REAL, PALE = "#1f6fb5", "#d9730d", "#9aa5b1"
WIDTH, HEIGHT = 4.2, 3.0  # inches


class Chart(Figure):
    """A figure that shows in a notebook although pyplot does not know of it."""

    def _repr_svg_(self) -> str:
        return as_svg(self).decode()


def chart(title: str, x: str = "", y: str = "", height: float = HEIGHT) -> tuple[Figure, Axes]:
    figure = Chart((WIDTH, height), layout="constrained")
    axes = figure.add_subplot()
    figure.suptitle(label(title, 44), x=0.01, ha="left", fontsize=10.5, fontweight="bold")
    axes.set_xlabel(label(x, 52), fontsize=9.5)
    axes.set_ylabel(label(y, 34), fontsize=9.5)
    axes.tick_params(labelsize=9, color=PALE)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(PALE)
    axes.locator_params(nbins=5)
    return figure, axes


def row_chart(
    title: str, names: Sequence[object], x: str = "", rows: int = 1
) -> tuple[Figure, Axes]:
    """A chart with a row for each name, from the top down at 0, 1, 2..., and room for `rows`."""
    figure, axes = chart(title, x, height=max(0.8 + 0.22 * len(names), HEIGHT))
    axes.set_yticks(np.arange(len(names)), [label(name, 26) for name in names])
    spare = max(rows - len(names), 0) / 2
    axes.set_ylim(len(names) - 0.5 + spare, -0.5 - spare)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=4)
    return figure, axes


def name_places(axes: Axes, names: Sequence[object], most: int = 10) -> None:
    """Name the places 0, 1, 2... along the x axis: at most so many, and always the last."""
    places = range(len(names) - 1, -1, -math.ceil(len(names) / most))
    texts = [label(names[place], 14) for place in places]
    crowded = (max(map(len, texts)) + 1) * len(texts) > 44
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(places, texts, **slant)


def legend(figure: Figure) -> None:
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9, columnspacing=1)


def as_shares(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))


def as_counts(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(lambda count, _: f"{count:,.0f}"))


def label(text: object, most: int) -> str:
    """Users' text as one short line that matplotlib will not read as mathematics."""
    return shortened(text, most).replace("$", r"\$")


def shortened(text: object, most: int) -> str:
    plain = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if len(plain) <= most:
        return plain
    end = most // 3  # names often differ only there
    return f"{plain[: most - 1 - end]}…{plain[-end:]}"


def as_svg(figure: Figure) -> bytes:
    """The same bytes every time, with text as text, so that the browser finds any script's font."""
    buffer = io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "jaxgen", "svg.image_inline": True}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
