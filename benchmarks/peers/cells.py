"""A cell is one model on one split. Every model's answer is scored by the code here."""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxgen.metrics.forecasts import LEVELS, quantile_loss

from . import datasets
from .environments import INPUT_PEERS, JAXGEN, POPULATION_PEERS, ROOT, Failure, Worker, install
from .workers.serving import Job

GENERATED = 102_400
OURS = ("jaxgen", "jaxgen_cold", "jaxgen_warm")
PEERS = POPULATION_PEERS | INPUT_PEERS
Scores = dict[str, Any]


class Task(NamedTuple):
    job: Job
    score: Callable[[pd.DataFrame], Scores]
    yardsticks: dict[str, Callable[[], Scores]]  # the models that need no fitting


def models_of(name: str) -> tuple[str, ...]:
    if name in datasets.POPULATIONS:
        return ("real_rows", "cloning", *POPULATION_PEERS, *OURS)
    return (*["oracle"] * (name in datasets.NONLINEAR), *INPUT_PEERS, *OURS)


def task(name: str, number: int, data: str) -> Task:
    return (_population if name in datasets.POPULATIONS else _input)(name, number, data)


def _input(name: str, number: int, data: str) -> Task:
    split = datasets.input_split(name, number, data)
    targets = list(split.targets)
    observed = split.test[targets].to_numpy(float).reshape(-1, 1)

    def score(quantiles: Any) -> Scores:
        errors = np.asarray(quantiles, float).reshape(-1, len(LEVELS)) - observed  # in 64 bits
        if not np.isfinite(errors).all():
            raise Failure("Some quantiles are not finite.")
        loss = quantile_loss(np.zeros(len(errors)), errors, LEVELS)
        covered = (errors[:, 0] <= 0) & (errors[:, -1] >= 0)
        return {"quantile_loss": float(loss), "coverage90": covered.mean()}

    given = split.test.drop(columns=targets)
    job = Job(split.train, given, number, list(split.codes), targets, LEVELS.tolist(), 0)
    return Task(job, score, {"oracle": lambda: score(split.true_quantiles)})


def _population(name: str, number: int, data: str) -> Task:
    population = datasets.population_split(name, number, data)
    rows = datasets.POPULATIONS[name].train_rows
    train, reference = population.table[:rows], population.reference(rows)

    def chosen(scores: Scores) -> Scores:
        return {key: scores[key] for key in ("srmse3", "ssciot", "copies")}

    def score(generated: pd.DataFrame) -> Scores:
        return chosen(reference.evaluate(generated).scores)

    yardsticks = {
        "real_rows": lambda: chosen(reference.held_out_scores),
        "cloning": lambda: score(train.sample(GENERATED, replace=True, random_state=number)),
    }
    categorical = list(population.roles["categorical"])
    return Task(
        Job(train, pd.DataFrame(), number, categorical, [], [], GENERATED), score, yardsticks
    )


class Runner(contextlib.ExitStack):
    """Runs cells one at a time. On exit it ends its workers and removes their files."""

    def __init__(self, environments: Path, logs: Path, timeout: float) -> None:
        super().__init__()
        self.environments, self.logs, self.timeout = environments, logs, timeout
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.workers: dict[str, Worker] = {}
        self.not_installed: dict[str, Failure] = {}
        self.cached_job: Job | None = None  # the one whose programs are in `self.cache`
        self.cache = ""

    def run(self, model: str, task: Task) -> Scores:
        if model in task.yardsticks:
            return task.yardsticks[model]()
        _write(task.job, self.scratch)
        if model in ("jaxgen_cold", "jaxgen_warm"):
            if model == "jaxgen_cold" or self.cached_job is not task.job:
                self.cache = tempfile.mkdtemp(dir=self.scratch)
                times = self._in_new_process(model)
                self.cached_job = task.job
            if model == "jaxgen_warm":
                times = self._in_new_process(model)
        else:
            times = self._worker(model).run(self.scratch, self.timeout)
        answer = pd.read_parquet(self.scratch / "answer.parquet")
        return task.score(answer) | times | {"version": _version(model)}

    def _worker(self, model: str) -> Worker:
        if model in self.not_installed:
            raise self.not_installed[model]
        if model not in self.workers or self.workers[model].process.poll() is not None:
            self.workers[model] = self._start(model)
        return self.workers[model]

    def _in_new_process(self, model: str) -> Scores:
        with contextlib.closing(self._start(model, XDG_CACHE_HOME=self.cache)) as worker:
            return worker.run(self.scratch, self.timeout)

    def _start(self, model: str, **variables: str) -> Worker:
        program = PEERS.get(model, JAXGEN)
        try:
            python = install(program, self.environments)
        except Failure as failure:
            self.not_installed[model] = failure
            raise
        log = self.logs / f"{model}.log"
        worker = Worker(python, program, model, log, TMPDIR=str(self.scratch), **variables)
        self.callback(worker.close)
        return worker


def _write(job: Job, folder: Path) -> None:
    settings = job._asdict()
    for name in ("train", "given"):
        # An index of labels is stored, and keeps the length of a table that has no columns.
        table = settings.pop(name)
        table.set_axis(np.arange(len(table))).to_parquet(folder / f"{name}.parquet", index=True)
    (folder / "job.json").write_text(json.dumps(settings))


def _version(model: str) -> str:
    if model in PEERS:
        return PEERS[model].requirements[0].replace("==", " ")
    command = "git describe --always --dirty"
    return subprocess.run(
        command, shell=True, cwd=ROOT, capture_output=True, text=True
    ).stdout.strip()
