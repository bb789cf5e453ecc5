"""Runs a study's cells one after another, keeping each as it finishes, and then writes its report.

results = run_study("input_models_quick", "runs/quick", config={"grid.models": ["vae", "ddpm"]})
"""

import importlib
import logging
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxgen import runtime, settings
from jaxgen.errors import InputError, unknown
from jaxgen.fitting.resuming import discard_checkpoints
from jaxgen.studies import STUDIES
from jaxgen.studies.plan import Cell, Outcome, Plan
from jaxgen.studies.report import write_report, write_text
from jaxgen.studies.workdir import Workdir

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
    with folder.locked():
        folder.claim(name, chosen, plan.digests)
        _run_cells(plan, folder, range(chosen.seed, chosen.seed + chosen.replications))
        results = _write_results(folder)
        troubled = results[results.status != "ok"]
        if len(troubled) == len(results):
            raise InputError(f"No cell gave a result. The first said: {results.error[0]}")
        report = plan.report(results[results.status == "ok"])
        write_report(folder.path, report, f"Study {name}", troubled)
    if len(troubled):
        _log.warning("%d runs failed or diverged; the report lists them.", len(troubled))
    return results


def _run_cells(plan: Plan, folder: Workdir, seeds: Sequence[int]) -> None:
    waiting = [cell for cell in plan.cells if not folder.finished(cell)]
    done = len(plan.cells) - len(waiting)
    _log.info(
        "%d of %d cells are done already. Using %s.", done, len(plan.cells), runtime.devices()
    )
    for number, cell in enumerate(waiting, start=done + 1):
        began = time.perf_counter()
        outcomes = _outcomes(cell, folder, seeds)
        folder.store(cell, seeds, outcomes)
        discard_checkpoints(folder.scratch(cell).checkpoints)
        _write_results(folder)
        summary, seconds = _summary(outcomes, plan.headline), time.perf_counter() - began
        _log.info("[%d/%d] %s: %s (%.0f s)", number, len(plan.cells), cell.key, summary, seconds)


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
