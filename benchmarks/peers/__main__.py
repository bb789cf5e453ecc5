"""jaxgen beside its peers, which it installs: scores and times against the project's targets.

python -m benchmarks.peers --data DIR --workdir DIR [--datasets 'uci_*' --models 'jaxgen*' --redo]

Run it from the repository's root. It skips the cells that are done, and tries failed ones again.
"""

import fnmatch
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import jax
from absl import app, flags

from jaxgen.atomic import write_text
from jaxgen.errors import InputError, unknown

from . import cells, datasets, report
from .environments import Failure

DATA = flags.DEFINE_string("data", None, "The folder of inputs/ and populations/.", required=True)
WORKDIR = flags.DEFINE_string("workdir", None, "For the cells, logs and report.", required=True)
ENVIRONMENTS = flags.DEFINE_string("environments", None, "Default: WORKDIR/environments.")
DATASETS = flags.DEFINE_list("datasets", "*", "Names or patterns, run in this order.")
MODELS = flags.DEFINE_list("models", "*", "Names or patterns.")
SPLITS = flags.DEFINE_integer("splits", 10, "At most so many of a set; 0 only reports.", 0)
REDO = flags.DEFINE_bool("redo", False, "First delete the chosen cells.")
TIMEOUT = flags.DEFINE_float("timeout", 7200, "Seconds after which a cell fails.", 0)
CLOCK = flags.DEFINE_enum("clock", "wall", ["wall", "cpu"], "Which seconds to report.")

_TIMED_SPLITS = 3  # for jaxgen_cold and jaxgen_warm, whose scores are jaxgen's


def matching(what: str, patterns: list[str], names: Iterable[str]) -> list[str]:
    found = []
    for pattern in patterns:
        if not (own := fnmatch.filter(names, pattern)):
            raise unknown(what, pattern, names)
        found += own
    return list(dict.fromkeys(found))


def plan(workdir: Path) -> dict[tuple[str, int], dict[str, Path]]:
    """For each chosen data set and split, the file of each chosen model's cell."""
    names = (*datasets.POPULATIONS, *datasets.INPUTS)
    known = dict.fromkeys(model for name in names for model in cells.models_of(name))
    models = matching("model", MODELS.value, known)
    return {
        (name, number): {
            model: workdir / "cells" / name / f"{model}-{number}.json"
            for model in cells.models_of(name)
            if model in models and (number < _TIMED_SPLITS or model not in cells.OURS[1:])
        }
        for name in matching("data set", DATASETS.value, names)
        for number in range(min(SPLITS.value, datasets.split_count(name, DATA.value)))
    }


def run_split(runner: cells.Runner, name: str, number: int, files: dict[str, Path]) -> None:
    task = cells.task(name, number, DATA.value)
    labels = {"data": name, "split": number, "splits": datasets.split_count(name, DATA.value)}
    for model, file in files.items():
        try:
            found = runner.run(model, task)
        except (Failure, ValueError) as failure:  # the latter: an answer that cannot be scored
            found = {"error": str(failure)}
        write_text(file, json.dumps(labels | {"model": model} | found))
        print(f"{name}, split {number}, {model}: {found.get('error', 'done')}", file=sys.stderr)


def run(workdir: Path) -> None:
    planned = plan(workdir)
    if REDO.value:
        for files in planned.values():
            for file in files.values():
                file.unlink(missing_ok=True)
    environments = Path(ENVIRONMENTS.value or workdir / "environments").resolve()
    with cells.Runner(environments, workdir / "logs", TIMEOUT.value) as runner:
        for (name, number), files in planned.items():
            if left := {model: file for model, file in files.items() if not _is_done(file)}:
                run_split(runner, name, number, left)


def _is_done(file: Path) -> bool:
    return file.exists() and "error" not in json.loads(file.read_text())


def main(_: list[str]) -> None:
    jax.config.update("jax_platforms", "cpu")
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)  # or no run would be cold
    workdir = Path(WORKDIR.value).resolve()
    try:
        run(workdir)
    except (InputError, FileNotFoundError) as error:
        raise app.UsageError(str(error), exitcode=2) from None
    page = report.page(
        [json.loads(f.read_text()) for f in workdir.glob("cells/*/[!.]*")], CLOCK.value
    )
    write_text(workdir / "report.md", page)
    print(page)


if __name__ == "__main__":
    app.run(main)
