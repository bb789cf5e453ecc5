"""Training steps a second of the six deep input models, beside plain PyTorch on the same cores.

python benchmarks/training_speed.py --torch_python TORCH_ENVIRONMENT/bin/python

Both sides train the same networks on the same replications of the linear data, validating after
each epoch. A step is one batch; a GAN's also counts its share of the generator's update. Compiling
and importing are left out. The last column is the time of 19 quantiles for 1,000 rows.
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from absl import app, flags

from jaxgen import runtime
from jaxgen.fitting.fits import fit_problems
from jaxgen.fitting.problem import Problem, define_problem
from jaxgen.metrics.forecasts import LEVELS
from jaxgen.studies.input_data import Split, synthetic

TORCH = flags.DEFINE_string("torch_python", None, "a Python with torch and numpy")
MODELS = flags.DEFINE_list(
    "models", ["vae", "gan", "wgan", "wgan_gp", "realnvp", "ddpm"], "the models to time"
)
DIMENSION = flags.DEFINE_integer("d", 5, "conditions and target together")
REPLICATIONS = flags.DEFINE_integer("replications", 10, "each with its own data")
EPOCHS = flags.DEFINE_integer("epochs", 20, "timed in jaxgen")
TORCH_EPOCHS = flags.DEFINE_integer("torch_epochs", 2, "timed in PyTorch")

SIZES = (11_583, 1_287, 1_000)


def timed(work: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def time_jaxgen(problems: Sequence[Problem], split: Split) -> dict[str, float]:
    def fit() -> list[Any]:
        return fit_problems(problems, range(len(problems)), progress=False)

    first = fit()[0]
    _, times = timed(fit)
    first.quantile(LEVELS, given=split.test.head(64))
    _, of_quantiles = timed(lambda: first.quantile(LEVELS, given=split.test))
    steps = len(problems) * EPOCHS.value * first.model.stages[-1].schedule.steps
    return {**times, "steps": steps, "quantiles": of_quantiles["wall"]}


def torch_job(problems: Sequence[Problem], folder: str | Path, part: str = "values") -> dict:
    """Write each replication's arrays, its `values` or its `codes`, for torch_models.py."""
    for index, problem in enumerate(problems):
        data = problem.data(index)
        sides = [getattr(side, part) for own in (data.train, data.valid) for side in own[:2]]
        np.savez(Path(folder) / str(index), *sides)
    config = problems[0].config.to_dict() | {"epochs": TORCH_EPOCHS.value}
    job = {"task": "train", "model": problems[0].model, "config": config}
    return job | {"replications": len(problems), "folder": str(folder)}


def time_torch(peer: subprocess.Popen, problems: Sequence[Problem]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(torch_job(problems, folder)), file=peer.stdin, flush=True)
        return json.loads(peer.stdout.readline())


def main(argv: Sequence[str]) -> None:
    runtime.prepare()
    splits = [synthetic("linear", DIMENSION.value, SIZES, s) for s in range(REPLICATIONS.value)]
    script = Path(__file__).with_name("torch_models.py")
    command = [TORCH.value, str(script), str(jax.local_device_count("cpu"))]
    print(f"{REPLICATIONS.value} replications at d = {DIMENSION.value} on {runtime.devices()}\n")
    print("| model | parameters | jaxgen | PyTorch | ratio | ratio by CPU time | quantiles, s |")
    print("|---|---|---|---|---|---|---|")
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        for name in MODELS.value:
            config = {"epochs": EPOCHS.value}
            problems = [
                define_problem(s.seen, target="y", model=name, config=config) for s in splits
            ]
            ours, theirs = time_jaxgen(problems, splits[0]), time_torch(peer, problems)
            rate, their_rate = (side["steps"] / side["wall"] for side in (ours, theirs))
            by_cpu = ours["steps"] / ours["cpu"] * theirs["cpu"] / theirs["steps"]
            print(
                f"| {name} | {theirs['parameters']:,} | {rate:,.0f} | {their_rate:,.0f} "
                f"| {rate / their_rate:.1f} | {by_cpu:.1f} | {ours['quantiles']:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    flags.mark_flag_as_required(TORCH)
    app.run(main)
