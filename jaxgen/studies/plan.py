"""What a study hands to the runner: cells to run, and a way to report on their results."""

import hashlib
import json
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.fitting.fits import fit_problems
from jaxgen.fitting.problem import Problem
from jaxgen.studies.report import Report


class Outcome(NamedTuple):
    """One replication of one cell."""

    scores: Mapping[str, float]
    status: str = "ok"  # or "diverged", which is final, or "failed", which the next run retries
    error: str = ""
    history: Mapping[str, Any] | None = None


class Scratch(NamedTuple):
    checkpoints: Path  # the cell's own, removed when it is done
    shared: Path  # for what several cells reuse


class Cell(NamedTuple):
    """One model on one data set, for all replications."""

    labels: dict[str, Any]  # the first columns of its results; "data" names the data set
    run: Callable[[Sequence[int], Scratch], list[Outcome]]  # an outcome for each seed

    @property
    def key(self) -> str:
        return "-".join(map(str, self.labels.values()))


class Plan(NamedTuple):
    cells: list[Cell]
    digests: dict[str, str]  # of each data set that was read
    headline: str  # the score that progress shows
    report: Callable[[pd.DataFrame], Report]  # from the rows that have scores


def fit_and_score(
    problems: Sequence[Problem],
    seeds: Sequence[int],
    score: Callable[[int, Any], dict[str, float]],
    *,
    earlier_seconds: float = 0.0,
    **how: Any,
) -> list[Outcome]:
    """Train all replications as one computation; then `score(replication, model)` each."""
    began = time.perf_counter()
    models = fit_problems(problems, seeds, **how)
    timing = {"fit_seconds": (time.perf_counter() - began + earlier_seconds) / len(seeds)}
    outcomes = []
    for replication, model in enumerate(models):
        if model is None:
            outcomes.append(Outcome({}, "diverged", "The loss stopped being finite."))
            continue
        try:
            outcomes.append(Outcome(score(replication, model) | timing, history=model.history))
        except InputError as error:  # draws that are not finite
            outcomes.append(Outcome({}, "diverged", str(error), model.history))
    return outcomes


def checked(what: str, names: Sequence[str], known: Collection[str]) -> list[str]:
    """The names, each once."""
    for name in names:
        if name not in known:
            raise unknown(what, name, known)
    return list(dict.fromkeys(names))


def locate(data: str, folder: str, name: str) -> Path:
    """`data` itself or, if it is a folder, the benchmark file in it or in its usual subfolder."""
    path = Path(data).expanduser()
    if not path.is_dir():
        return path
    for place in (path / name, path / folder / name):
        if place.exists():
            return place
    raise InputError(f"The folder {data} holds no {name}. Give a file, or narrow --datasets.")


def digest(choices: Any, table: pd.DataFrame | None = None) -> str:
    """A short fingerprint of some settings and, if given, a table's contents."""
    found = hashlib.sha256(json.dumps(choices, sort_keys=True, default=str).encode())
    if table is not None:
        found.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    return found.hexdigest()[:16]
