"""Both studies' training, population sampling and SRMSE3 on the accelerator, the CPU and PyTorch.

python benchmarks/accelerator.py --torch_python TORCH_ENVIRONMENT/bin/python

Each side runs in a process of its own, one after another, so that it has the card to itself. Times
are of a second run; the accelerator's first, which compiles or reads the cache, is shown too.
PyTorch runs eagerly on the same GPU, one replication after another, and its time is scaled to the
same number of steps. It samples as far as codes, where jaxgen goes on to a DataFrame. Without
--torch_python, or on a TPU, PyTorch is left out.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import training_speed as shared
from absl import app, flags

import jaxgen
from jaxgen import runtime
from jaxgen.evaluation.reference import Reference
from jaxgen.fitting.fits import fit_problems
from jaxgen.fitting.problem import Problem, define_problem
from jaxgen.metrics.srmse import srmse
from jaxgen.studies.input_data import synthetic

POPULATION_MODELS = flags.DEFINE_list(
    "population_models", ["vae", "gan", "tabsyn", "masked"], "the population models to time"
)
ROWS = flags.DEFINE_integer("rows", 1_024_000, "persons to sample")
TEST_ROWS = flags.DEFINE_integer("test_rows", 2_800_000, "rows that SRMSE3 scores against")
INTO = flags.DEFINE_string("into", None, "measure one side, and leave its results in this folder")

SURVEY_ROWS, GENERATED_ROWS = 3_677, 102_400
Row = dict[str, Any]  # a task, its seconds, and the job that has PyTorch do the same


def twice(task: str, work: Callable[[], Any]) -> tuple[Any, Row]:
    print(task, file=sys.stderr, flush=True)
    first = shared.timed(work)[1]["wall"]
    result, times = shared.timed(work)
    return result, {"task": task, "first": first, "seconds": times["wall"]}


def training(task: str, problems: Sequence[Problem]) -> tuple[Any, Row]:
    seeds = range(len(problems))
    models, row = twice(task, lambda: fit_problems(problems, seeds, progress=False))
    stage = next(own for own in models[0].model.stages if hasattr(own, "schedule"))
    epochs = sum(own.history[stage.name].shape[1] - 1 for own in models)
    return models[0], row | {"steps": epochs * stage.schedule.steps}


def input_rows(folder: Path) -> Iterator[Row]:
    seeds = range(shared.REPLICATIONS.value)
    splits = [synthetic("linear", shared.DIMENSION.value, shared.SIZES, seed) for seed in seeds]
    for name in shared.MODELS.value:
        config = {"epochs": shared.EPOCHS.value}
        problems = [define_problem(s.seen, target="y", model=name, config=config) for s in splits]
        _, row = training(f"train input model `{name}`", problems)
        yield row | {"job": shared.torch_job(problems, tempfile.mkdtemp(dir=folder))}


def population_rows(folder: Path) -> Iterator[Row]:
    survey = jaxgen.example("cps").drop(columns="weight")[:SURVEY_ROWS]
    for name in POPULATION_MODELS.value:
        config = {"epochs": shared.EPOCHS.value, "encoding.targets": "cells"}
        if name == "tabsyn":
            config["embedding.epochs"] = shared.EPOCHS.value
        problems = [define_problem(survey, model=name, config=config)] * shared.REPLICATIONS.value
        model, trained = training(f"train population model `{name}`", problems)
        task = f"sample {ROWS.value:,} persons from `{name}`"
        _, sampled = twice(task, lambda model=model: model.sample(ROWS.value))
        if name == "vae":
            job = shared.torch_job(problems, tempfile.mkdtemp(dir=folder), "codes")
            job["config"]["sizes"] = [feature.size for feature in model.schema.spec(1).targets]
            trained["job"] = job | {"model": "population_vae"}
            sampled["job"] = job | {"task": "sample", "rows": ROWS.value}
        yield from (trained, sampled)


def srmse_row(folder: Path) -> Row:
    persons = jaxgen.example("cps").drop(columns="weight")
    test = persons.sample(TEST_ROWS.value, replace=True, random_state=0)
    generated = test.sample(GENERATED_ROWS, replace=True, random_state=1)
    coded = Reference(test, bins={"age": 5, "weeks_worked": 5}).evaluate(generated)
    value, row = twice(
        f"SRMSE3 against {len(test):,} rows",
        lambda: srmse(coded.generated, coded.test, coded.sizes, [3])[3].mean,
    )
    np.savez(folder / "codes", *(own.codes.T.copy() for own in (coded.generated, coded.test)))
    job = {"task": "srmse3", "folder": str(folder), "sizes": list(map(int, coded.sizes))}
    return row | {"job": job, "value": value}


def measure(folder: Path) -> None:
    runtime.prepare()
    rows = [*input_rows(folder), *population_rows(folder), srmse_row(folder)]
    side = {"devices": runtime.devices(), "platform": jax.default_backend(), "rows": rows}
    (folder / "side.json").write_text(json.dumps(side))


def run_side(folder: str, **environment: str) -> dict[str, Any]:
    own = tempfile.mkdtemp(dir=folder)
    command = [sys.executable, *sys.argv, f"--into={own}"]
    subprocess.run(command, env=os.environ | environment, check=True)
    return json.loads(Path(own, "side.json").read_text())


def torch_seconds(side: dict[str, Any]) -> dict[str, float]:
    device = {"gpu": "cuda", "cpu": "cpu"}.get(side["platform"])
    if not (shared.TORCH.value and device):
        return {}
    rows, script = [row for row in side["rows"] if "job" in row], "torch_models.py"
    command = [shared.TORCH.value, Path(__file__).with_name(script), str(os.cpu_count()), device]
    jobs = "".join(json.dumps(row["job"]) + "\n" for row in rows)
    replies = subprocess.run(command, input=jobs, stdout=subprocess.PIPE, text=True, check=True)
    seconds = {}
    for row, reply in zip(rows, map(json.loads, replies.stdout.splitlines()), strict=True):
        if "value" in row and not np.isclose(row["value"], reply["value"], rtol=1e-3):
            sys.exit(f"{row['task']}: jaxgen gives {row['value']} and PyTorch {reply['value']}.")
        seconds[row["task"]] = reply["wall"] * row.get("steps", 1) / reply.get("steps", 1)
    return seconds


def main(_: Sequence[str]) -> None:
    if INTO.value:
        return measure(Path(INTO.value))
    with tempfile.TemporaryDirectory() as folder:
        ours = run_side(folder)
        cpu = ours if ours["platform"] == "cpu" else run_side(folder, JAX_PLATFORMS="cpu")
        torch = torch_seconds(ours)
    replications, epochs = shared.REPLICATIONS.value, shared.EPOCHS.value
    print(f"{replications} replications of {epochs} epochs on {ours['devices']}", end="")
    print("; no accelerator was found.\n" if cpu is ours else f", beside {cpu['devices']}.\n")
    print("| task | first run, s | again, s | CPU, s | ratio | PyTorch, s | ratio |")
    print("|---" * 7 + "|")
    for row, on_cpu in zip(ours["rows"], cpu["rows"], strict=True):
        peers = [
            ("", "") if own is None else (f"{own:.2f}", f"{own / row['seconds']:.1f}")
            for own in (on_cpu["seconds"], torch.get(row["task"]))
        ]
        cells = [row["task"], f"{row['first']:.2f}", f"{row['seconds']:.2f}"]
        print("|", " | ".join(itertools.chain(cells, *peers)), "|")


if __name__ == "__main__":
    app.run(main)
