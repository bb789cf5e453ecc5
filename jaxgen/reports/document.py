"""A report: a verdict, then sections of text, tables and figures, as one self-contained page."""

import base64
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

import jaxgen
from jaxgen.atomic import check_file_output, write_text
from jaxgen.errors import InputError
from jaxgen.reports.charts import as_svg
from jaxgen.reports.verdict import Verdict

_STYLE = """
body{margin:0;background:#fff;color:#1c2530;font:16px/1.5 system-ui,sans-serif}
main{max-width:1080px;margin:auto;padding:24px 16px 48px}
h1,h2,p,li,figcaption{overflow-wrap:anywhere}
h1{font-size:1.45em;line-height:1.25;margin:0 0 12px}
h2{font-size:1.2em;margin:40px 0 8px;padding-top:16px;border-top:1px solid #d9dee4}
p,li{max-width:52em}
header p,footer,figcaption{color:#566270;font-size:.9em}
header p{margin:0 0 12px}
footer{margin-top:40px}
.good{--ink:#17663a;--wash:#edf7f0}
.caution{--ink:#855400;--wash:#fdf5e3}
.poor{--ink:#a8231b;--wash:#fcedeb}
#verdict{background:var(--wash);border-left:6px solid var(--ink);padding:16px 20px 8px}
#verdict ul{list-style:none;margin:0;padding:0}
#verdict li{display:flex;gap:0 12px;margin-bottom:8px;max-width:none}
#verdict em{flex:0 0 5.5em;color:var(--ink);font-style:normal;font-weight:700;font-size:.8em;
text-transform:uppercase;padding-top:.25em}
.scroll{overflow-x:auto;margin:12px 0;background:
linear-gradient(270deg,#fff 50%,#fff0) right/40px 100% no-repeat local,
linear-gradient(270deg,#0004,#0000) right/12px 100% no-repeat}
table{border-collapse:collapse;font-size:.92em;font-variant-numeric:tabular-nums}
th,td{padding:5px 20px 5px 0;text-align:right;vertical-align:top;border-bottom:1px solid #e6eaee}
th{border-color:#8d98a5;vertical-align:bottom}
th,td{white-space:nowrap}
.words{text-align:left}
td.long{min-width:14em;white-space:normal}
.plots{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(320px,100%),1fr));gap:20px}
figure{margin:0;break-inside:avoid}
img{width:100%;max-width:480px;display:block}
@media(max-width:560px){#verdict{padding:12px 12px 4px}#verdict li{display:block}
#verdict em{display:block}th,td{padding-right:12px}table{font-size:.85em}
.explained{width:100%}.explained tr{display:flex;flex-wrap:wrap;border-bottom:1px solid #e6eaee}
.explained tr>*{flex:1 0 4em;border:0;padding:4px 0 0 6px;white-space:normal}
.explained tr>:first-child{flex:0 0 8.5em;padding-left:0}.explained th:last-child{display:none}
.explained tr>td:last-child{flex:0 0 100%;padding:0 0 5px;color:#566270}}
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LONG_CELL = 30  # characters, from which a column is kept from being squeezed


class Table(NamedTuple):
    cells: pd.DataFrame
    words: Sequence[int] = (0, -1)  # the columns that hold words; the rest hold numbers


class Plot(NamedTuple):
    name: str
    draw: Callable[[], Figure]
    caption: str = ""


class Section(NamedTuple):
    title: str
    parts: Sequence[str | Table]  # paragraphs and tables
    plots: Sequence[Plot] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Shows as a page in a notebook. `save` writes that page."""

    subject: str
    scope: str
    verdict: Verdict
    sections: Sequence[Section]
    scores: Any = None

    @functools.cached_property
    def figures(self) -> dict[str, Figure]:
        """The page's matplotlib figures by name. Changes to them show in the page."""
        return {plot.name: plot.draw() for section in self.sections for plot in section.plots}

    def html(self) -> str:
        sections = "\n".join(map(self._section, self.sections))
        return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(self.subject)}</title><style>{_STYLE}</style></head>
<body><main>
<header><p><b>{escape(self.subject)}</b><br>{escape(self.scope)}</p></header>
{_verdict(self.verdict)}
{sections}
<footer>Written by jaxgen {jaxgen.__version__}</footer>
</main></body></html>
"""

    def save(self, path: str | os.PathLike[str]) -> None:
        check_destination(path)
        write_text(path, self.html())

    def __repr__(self) -> str:
        return f"{self.subject}\n{self.scope}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        frame = 'sandbox title="Report" style="width:100%;height:720px;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.html())}"></iframe>'

    def _section(self, section: Section) -> str:
        parts = [
            _table(p) if isinstance(p, Table) else f"<p>{escape(p)}</p>" for p in section.parts
        ]
        if section.plots:
            parts.append(f'<div class="plots">{"".join(map(self._plot, section.plots))}</div>')
        return "\n".join([f"<section><h2>{escape(section.title)}</h2>", *parts, "</section>"])

    def _plot(self, plot: Plot) -> str:
        data = base64.b64encode(as_svg(self.figures[plot.name])).decode()
        image = f'<img alt="{escape(plot.name)}" src="data:image/svg+xml;base64,{data}">'
        caption = f"<figcaption>{escape(plot.caption)}</figcaption>" if plot.caption else ""
        return f"<figure>{image}{caption}</figure>"


def check_destination(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work, a path that a report cannot or should not be written to."""
    check_file_output(path, inputs)
    if not os.fspath(path).lower().endswith((".html", ".htm")):
        raise InputError(f"A report's name must end in .html, unlike {os.fspath(path)}.")


def _verdict(verdict: Verdict) -> str:
    items = "".join(
        f'<li class="{grade.name.lower()}"><em>{grade.name.lower()}</em>'
        f"<span><b>{escape(claim)}</b> {escape(evidence)}</span></li>"
        for grade, claim, evidence in verdict.findings
    )
    start = f'<section id="verdict" class="{verdict.grade.name.lower()}">'
    return f"{start}<h1>{escape(verdict.headline)}</h1><ul>{items}</ul></section>"


def _table(table: Table) -> str:
    words = {place % len(table.cells.columns) for place in table.words}

    def row(tag: str, cells: Iterable[object]) -> str:
        texts = []
        for place, text in enumerate(map(str, cells)):
            kind = "words long" if len(text) > _LONG_CELL else "words"
            start = f'<{tag} class="{kind}">' if place in words else f"<{tag}>"
            texts.append(f"{start}{escape(text)}</{tag}>")
        return f"<tr>{''.join(texts)}</tr>"

    head = row("th", table.cells.columns)
    body = (row("td", cells) for cells in table.cells.to_numpy(object))
    # On a narrow screen, what a row means goes under it.
    kind = ' class="explained"' if table.cells.columns[-1] == "meaning" else ""
    return f'<div class="scroll"><table{kind}><thead>{head}</thead>{"".join(body)}</table></div>'
