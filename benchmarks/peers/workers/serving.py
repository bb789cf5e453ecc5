"""A worker's loop: read a job's folder from stdin, run the model, and answer with its times."""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd


class Job(NamedTuple):
    """An input model gives `levels` of each target in turn; a population model gives `rows`."""

    train: pd.DataFrame
    given: pd.DataFrame  # the test rows' conditions
    seed: int
    categorical: list[str]
    targets: list[str]
    levels: list[float]
    rows: int


Answer = Callable[[], pd.DataFrame]  # a fitted model


class Adapter(NamedTuple):
    fit: Callable[[Job], Answer]
    imports: tuple[str, ...]  # made before the clock starts


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def serve(adapter: Adapter) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what the libraries print goes to the log
    for module in adapter.imports:
        importlib.import_module(module)
    for line in sys.stdin:
        print(json.dumps(_run(adapter, Path(line.rstrip("\n")))), file=replies, flush=True)


def _run(adapter: Adapter, folder: Path) -> dict[str, float]:
    tables = [pd.read_parquet(folder / f"{name}.parquet") for name in ("train", "given")]
    job = Job(*tables, **json.loads((folder / "job.json").read_text()))
    began = _clocks()
    answer = adapter.fit(job)
    fitted = _clocks()
    table = answer()
    ended = _clocks()
    table.rename(columns=str).to_parquet(folder / "answer.parquet", index=False)
    times = {f"fit_{clock}": fitted[clock] - began[clock] for clock in began}
    times |= {f"answer_{clock}": ended[clock] - fitted[clock] for clock in began}
    return times | {"cores": cores()}


def _clocks() -> dict[str, float]:
    return {"wall": time.perf_counter(), "cpu": time.process_time()}
