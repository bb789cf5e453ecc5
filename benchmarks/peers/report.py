"""Markdown tables of the cells, and jaxgen's figures against its targets."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxgen.studies.report import markdown

from .cells import OURS, models_of
from .datasets import INPUTS, MAIN_SETS, NONLINEAR, OTHER_SETS, POPULATIONS, REAL_SETS
from .environments import INPUT_PEERS, POPULATION_PEERS

_SRMSE3 = {"cps12": 0.35, "cps12_large": 0.095, "nhts12": 0.55}
_SSCIOT = {"cps12": 0.003, "cps12_large": 0.003, "nhts12": 0.008}
_FIELDS = (
    *("data", "model", "split", "splits", "error", "version", "cores", "quantile_loss"),
    *(
        "coverage90",
        "srmse3",
        "ssciot",
        "copies",
        "fit_wall",
        "fit_cpu",
        "answer_wall",
        "answer_cpu",
    ),
)
_TIMES = ("fit", "answer", "seconds")
Row = dict[str, Any]


class Figure(NamedTuple):
    value: float  # NaN if it was not measured
    whole: bool  # whether every split, peer and set that it should cover has been run

    def text(self, form: str) -> str:
        return "" if np.isnan(self.value) else format(self.value, form) + "†" * (not self.whole)

    def verdict(self, met: bool, form: str = ".3f") -> str:
        return self.text(form) and f"{self.text(form)} {'met' if met else '**missed**'}"


class Results:
    """Scores are means over the splits, and times are medians."""

    def __init__(self, cells: pd.DataFrame, clock: str) -> None:
        times = cells[[f"fit_{clock}", f"answer_{clock}"]].set_axis(_TIMES[:2], axis=1)
        if clock == "wall":  # a time on fewer cores would flatter the others
            times = times.where(cells.cores == cells.cores.max())
        self.cells = cells.join(times).assign(seconds=times.fit + times.answer)
        self.splits = dict(zip(cells.data, cells.splits, strict=True))

    def values(self, name: str, model: str, field: str) -> pd.Series:
        own = self.cells[(self.cells.data == name) & (self.cells.model == model)]
        return own.set_index("split")[field].dropna()

    def figure(self, name: str, model: str, field: str) -> Figure:
        return self._summary(name, self.values(name, model, field), field)

    def ratio(self, name: str, model: str, other: str, field: str) -> Figure:
        """One model's figure over another's; for a score, on the splits that both have."""
        pair = self.values(name, model, field), self.values(name, other, field)
        if field not in _TIMES:
            pair = pair[0].align(pair[1], "inner")
        above, below = (self._summary(name, own, field) for own in pair)
        return Figure(above.value / below.value, above.whole and below.whole)

    def against_best(self, name: str, peers: Iterable[str], field: str) -> Figure:
        ratios = [self.ratio(name, "jaxgen", peer, field) for peer in peers]
        return Figure(pd.Series([r.value for r in ratios]).max(), all(r.whole for r in ratios))

    def _summary(self, name: str, values: pd.Series, field: str) -> Figure:
        if field in _TIMES:
            return Figure(values.median(), len(values) >= 3)
        return Figure(values.mean(), len(values) == self.splits.get(name))


def geometric_mean(figures: Sequence[Figure]) -> Figure:
    logs = pd.Series(np.log([figure.value for figure in figures]))
    return Figure(np.exp(logs.mean()), all(figure.whole for figure in figures))


def at_most(name: str, what: str, figure: Figure, limit: float, form: str = ".3f") -> Row:
    verdict = figure.verdict(figure.value <= limit, form) if np.isfinite(limit) else ""
    return {"data": name, "figure": what, "at most": format(limit, form), "jaxgen": verdict}


def score_targets(results: Results) -> Iterable[Row]:
    for name in POPULATIONS:
        if name in _SRMSE3:
            yield at_most(name, "SRMSE3", results.figure(name, "jaxgen", "srmse3"), _SRMSE3[name])
            ssciot = results.figure(name, "jaxgen", "ssciot")
            yield at_most(name, "SSCIOT", ssciot, _SSCIOT[name], ".2%")
        else:
            best = results.against_best(name, POPULATION_PEERS, "srmse3")
            yield at_most(name, "SRMSE3 / best peer's", best, 0.6)
            cloning = results.ratio(name, "jaxgen", "cloning", "srmse3")
            yield at_most(name, "SRMSE3 / cloning's", cloning, 1)
        limit = 1.1 * results.figure(name, "real_rows", "copies").value + 0.005
        yield at_most(name, "copies", results.figure(name, "jaxgen", "copies"), limit, ".1%")
    for name in NONLINEAR:
        oracle = results.ratio(name, "jaxgen", "oracle", "quantile_loss")
        yield at_most(name, "loss / oracle's", oracle, 1.03)
    best = {name: results.against_best(name, INPUT_PEERS, "quantile_loss") for name in REAL_SETS}
    for name, figure in best.items():
        yield at_most(name, "loss / best peer's", figure, 1.03)
    for label, names, limit in (("main sets", MAIN_SETS, 0.85), ("other sets", OTHER_SETS, 0.98)):
        mean = geometric_mean([best[name] for name in names])
        yield at_most(label, "loss / best peer's, geometric mean", mean, limit)


def speed_targets(results: Results) -> Iterable[Row]:
    def row(label: str, names: Sequence[str], peer: str, field: str, least: int) -> Row:
        what = "sampling" if field == "answer" else "all"
        found = {"data": label, "peer": peer, "time of": what, "at least": least}
        for model in OURS:
            mean = geometric_mean([results.ratio(name, peer, model, field) for name in names])
            found[model] = mean.verdict(mean.value >= least, ".1f")
        return found

    for name in POPULATIONS:
        yield row(name, [name], "tabular_argn", "seconds", 15 if name == "cps12_large" else 3)
        yield row(name, [name], "tabular_argn", "answer", 2)
    for name in INPUTS:
        if results.splits.get(name) == 3:  # the large sets
            yield row(name, [name], "treeffuser", "seconds", 20)
    yield row("input sets, geometric mean", INPUTS, "lightgbm", "seconds", 2)


def populations(results: Results) -> Iterable[Row]:
    columns = {"SRMSE3": ("srmse3", ".3f"), "SSCIOT": ("ssciot", ".2%")}
    columns |= {
        "copies": ("copies", ".1%"),
        "fit, s": ("fit", ".1f"),
        "sample, s": ("answer", ".2f"),
    }
    for name in POPULATIONS:
        for model in models_of(name):
            found = {
                title: results.figure(name, model, field).text(form)
                for title, (field, form) in columns.items()
            }
            if any(found.values()):
                yield {"data": name, "model": model} | found


def inputs(results: Results, field: str, form: str, models: Sequence[str]) -> Iterable[Row]:
    for name in INPUTS:
        found = {model: results.figure(name, model, field).text(form) for model in models}
        if any(found.values()):
            yield {"data": name} | found


def runs(cells: pd.DataFrame) -> Iterable[Row]:
    for (model, version, cores), own in cells.groupby(["model", "version", "cores"]):
        busy = (own.fit_cpu + own.answer_cpu).sum() / (own.fit_wall + own.answer_wall).sum()
        found = {"model": model, "version": version, "cores": cores}
        yield found | {"cells": len(own), "CPU / wall": busy}


def page(records: list[Row], clock: str) -> str:
    cells = pd.DataFrame(records, columns=_FIELDS).sort_values(["data", "model", "split"])
    results, scored = Results(cells, clock), (*INPUT_PEERS, "jaxgen")
    tables = {
        "Scores against the targets": [row for row in score_targets(results) if row["jaxgen"]],
        "Speed against the targets: the peer's time over jaxgen's": [
            row for row in speed_targets(results) if any(row[model] for model in OURS)
        ],
        "Populations": populations(results),
        "Quantile loss": inputs(results, "quantile_loss", ",.5g", (*scored, "oracle")),
        "Coverage of 90% intervals": inputs(results, "coverage90", ".1%", scored),
        "Seconds to fit and give 19 quantiles": inputs(
            results, "seconds", ".1f", (*INPUT_PEERS, *OURS)
        ),
        "Runs": runs(cells),
        "Failures": cells[["data", "model", "split", "error"]].dropna(),
    }
    parts = [f"# jaxgen beside its peers\n\nTimes are {clock} seconds. † marks missing cells."]
    for title, rows in tables.items():
        if not (table := pd.DataFrame(rows)).empty:
            parts += [f"## {title}", markdown(table)]
    return "\n\n".join(parts) + "\n"
