"""Writes a study's tables as CSV, its figures as PNG, and both into one Markdown page."""

import html
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from jaxgen.atomic import replacing, write_text

_SHARES = ("ssciot", "ssott", "copies", "structural_zeros")


class Table(NamedTuple):
    name: str  # of its file
    title: str
    rows: pd.DataFrame  # the index holds the labels
    note: str = ""


class Report(NamedTuple):
    introduction: str
    tables: list[Table]
    figures: dict[str, Figure]


def write_report(folder: Path, report: Report, title: str, troubled: pd.DataFrame) -> None:
    page = [f"# {title}", report.introduction]
    if len(troubled):
        shown = troubled.dropna(axis=1, how="all").drop(columns="seed")
        page += ["## Runs without a result", "The means below leave these out.", markdown(shown)]
    for table in report.tables:
        if not table.rows.empty:
            rows = table.rows.reset_index()
            text = rows.to_csv(index=False, lineterminator="\n")
            write_text(folder / "tables" / f"{table.name}.csv", text)
            page += [f"## {table.title}", table.note, markdown(rows)]
    page.append("## Figures")
    for name, figure in report.figures.items():
        with replacing(folder / "figures" / f"{name}.png") as temporary:
            figure.savefig(temporary, dpi=130)
        page.append(f"![{name}](figures/{name}.png)")
    write_text(folder / "report.md", "\n\n".join(filter(None, page)) + "\n")


def markdown(table: pd.DataFrame) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    lines = [line(map(str, table.columns)), line(["---"] * table.shape[1])]
    lines += [line(map(_cell, table.columns, row)) for row in table.itertuples(index=False)]
    return "\n".join(lines)


def _cell(column: str, value: Any) -> str:
    if pd.isna(value):
        return "NC" if column == "ssott" else ""
    if not isinstance(value, float):
        return html.escape(" ".join(str(value).split()), quote=False).replace("|", "\\|")
    if column.endswith(_SHARES):
        return f"{value:.2%}"
    return f"{value:,.0f}" if abs(value) >= 100 or value.is_integer() else f"{value:#.3g}"


def in_order(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Those of these columns that the table has."""
    return table[[name for name in names if name in table]]
