"""Runs a study's cells, keeping each as it finishes, and then writes its report.

results = run_study("input_models_quick", "runs/quick", config={"grid.models": ["vae", "ddpm"]})
"""

import functools
import importlib
import itertools
import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

import jaxgen
from jaxgen import hosts, runtime, settings
from jaxgen.atomic import write_text
from jaxgen.errors import InputError, unknown
from jaxgen.fitting.resuming import discard_checkpoints
from jaxgen.studies import STUDIES
from jaxgen.studies.plan import Cell, Outcome, Plan, digest
from jaxgen.studies.report import write_report
from jaxgen.studies.workdir import Workdir, entry_for

_log = logging.getLogger(__name__)


def run_study(
    name: str,
    workdir: str | os.PathLike[str],
    *,
    config: Mapping[str, Any] | None = None,
    data: str | os.PathLike[str] | None = None,
    **choices: Any,
) -> pd.DataFrame:
    """Run what `workdir` lacks of a study, write its report, and return all its results.

    `config` holds overrides by dotted key; those under "grid." narrow the run. `data` is the
    study's real data, and `choices` say how to read it and what its columns are for.

    Inside `hosts.joined` the processes share the cells. Process 0 keeps the workdir, and the others
    return an empty table.
    """
    if name not in STUDIES:
        raise unknown("study", name, STUDIES)
    defaults = importlib.import_module(f"jaxgen.configs.{name}").get_config()
    for key in config or {}:
        if key.startswith("grid.") and (flag := key.removeprefix("grid.")) not in defaults.grid:
            ways = ", ".join(f"--{way}" for way in defaults.grid)
            raise InputError(f"--{flag} is not a way to narrow {name}. Use {ways}.")
    chosen, folder = settings.override(defaults, config), Workdir(workdir)
    runtime.prepare()
    module = importlib.import_module(f"jaxgen.studies.{STUDIES[name]}")
    plan: Plan = module.plan(chosen, None if data is None else os.fspath(data), **choices)
    if not plan.cells:
        raise InputError("That choice of models and data leaves nothing to run.")
    seeds = range(chosen.seed, chosen.seed + chosen.replications)
    work = functools.partial(_run_cell, plan, folder, seeds)
    job = digest([jaxgen.__version__, name, chosen.to_dict(), plan.digests])
    if not hosts.leads():
        hosts.help_with(job, work)
        return pd.DataFrame()
    with folder.locked():
        folder.claim(name, chosen, plan.digests)
        _run_cells(plan, folder, job, work)
        results = _write_results(folder)
        troubled = results[results.status != "ok"]
        if len(troubled) == len(results):
            raise InputError(f"No cell gave a result. The first said: {results.error[0]}")
        report = plan.report(results[results.status == "ok"])
        write_report(folder.path, report, f"Study {name}", troubled)
    if len(troubled):
        _log.warning("%d runs failed or diverged; the report lists them.", len(troubled))
    return results


def _run_cells(plan: Plan, folder: Workdir, job: str, work: Callable[[str], hosts.Message]) -> None:
    waiting = {cell.key: cell for cell in plan.cells if not folder.finished(cell)}
    total, done = len(plan.cells), len(plan.cells) - len(waiting)
    _log.info("%d of %d cells are done already. Using %s.", done, total, runtime.devices())
    numbers = itertools.count(done + 1)

    def keep(key: str, entry: hosts.Message) -> None:
        folder.store(waiting[key], entry)
        discard_checkpoints(folder.scratch(waiting[key]).checkpoints)
        _write_results(folder)
        _log.info("[%d/%d] %s: %s", next(numbers), total, key, entry["summary"])

    hosts.share_out(job, list(waiting), work, keep)


def _run_cell(plan: Plan, folder: Workdir, seeds: Sequence[int], key: str) -> hosts.Message:
    began, cell = time.perf_counter(), next(cell for cell in plan.cells if cell.key == key)
    outcomes = _outcomes(cell, folder, seeds)
    if not hosts.leads():  # process 0 may not see this folder
        discard_checkpoints(folder.scratch(cell).checkpoints)
    summary = f"{_summary(outcomes, plan.headline)} ({time.perf_counter() - began:.0f} s)"
    return entry_for(cell, seeds, outcomes) | {"summary": summary}


def _outcomes(cell: Cell, folder: Workdir, seeds: Sequence[int]) -> list[Outcome]:
    try:
        return cell.run(seeds, folder.scratch(cell))
    except Exception as error:  # one model's fault must not cost the hours of the others
        _log.debug("%s failed", cell.key, exc_info=True)
        return [Outcome({}, "failed", f"{type(error).__name__}: {error}")] * len(seeds)


def _summary(outcomes: Sequence[Outcome], headline: str) -> str:
    scores = [own.scores[headline] for own in outcomes if own.status == "ok"]
    troubled = [own for own in outcomes if own.status != "ok"]
    parts = [f"{headline} {np.mean(scores):.4g}"] if scores else []
    parts += [f"{len(troubled)} {own.status}: {own.error}" for own in troubled[:1]]
    return ", ".join(parts)


def _write_results(folder: Workdir) -> pd.DataFrame:
    results = folder.results()
    write_text(folder.path / "results.csv", results.to_csv(index=False, lineterminator="\n"))
    return results
