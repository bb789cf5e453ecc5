"""A study's folder: the record of its config, and a file for each finished cell."""

import contextlib
import importlib.metadata
import json
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
from ml_collections import ConfigDict

import jaxgen
from jaxgen import runtime, settings
from jaxgen.atomic import check_output, replacing
from jaxgen.errors import InputError
from jaxgen.studies.plan import Cell, Outcome, Scratch
from jaxgen.studies.report import write_text

_RECORD = "study.json"
_OUTPUTS = ("results.csv", "report.md", "cells", "curves", "tables", "figures", "scratch")
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy", "pandas", "scipy")


class Workdir:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        check_output(path)
        self.path = Path(path).expanduser()
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The workdir {path} is a file. Give a folder.")
        taken = [name for name in _OUTPUTS if (self.path / name).exists()]
        if taken and not (self.path / _RECORD).exists():
            raise InputError(
                f"{path} holds a {taken[0]} that is no study's. Use another --workdir."
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"Another study is running in {self.path}. Let it finish.") from None
        with lock:
            yield

    def claim(self, study: str, config: ConfigDict, digests: Mapping[str, str]) -> None:
        """Record what is being run, and refuse if the results here came from anything else."""
        record = json.loads(
            json.dumps({"study": study, "config": config.to_dict(), "data": digests})
        )
        del record["config"]["grid"]
        if used := {cell["labels"]["data"] for cell in self._cells() if _is_final(cell)}:
            earlier = self._read(self.path / _RECORD)
            earlier["data"] = {name: own for name, own in earlier["data"].items() if name in used}
            if difference := _difference(earlier, record):
                raise InputError(
                    f"{self.path} holds results from {difference}. Use another --workdir."
                )
            record["data"] = earlier["data"] | record["data"]
        else:  # only failures, which a corrected config should not inherit
            for path in self.path.glob("cells/[!.]*.json"):
                path.unlink()
        _write_json(self.path / _RECORD, record | _environment())

    def finished(self, cell: Cell) -> bool:
        return self._file(cell).exists() and _is_final(self._read(self._file(cell)))

    def scratch(self, cell: Cell) -> Scratch:
        return Scratch(self.path / "scratch" / cell.key, self.path / "scratch" / "shared")

    def store(self, cell: Cell, seeds: Sequence[int], outcomes: Sequence[Outcome]) -> None:
        if curves := list(_curves(outcomes)):
            with replacing(self.path / "curves" / f"{cell.key}.csv") as temporary:
                pd.concat(curves).to_csv(temporary, index=False)
        rows = [
            {"replication": number, "seed": seed, "status": own.status, "error": own.error}
            | {
                name: None if np.isnan(score) else float(score)
                for name, score in own.scores.items()
            }
            for number, (seed, own) in enumerate(zip(seeds, outcomes, strict=True))
        ]
        _write_json(self._file(cell), {"labels": cell.labels, "rows": rows} | _environment())

    def results(self) -> pd.DataFrame:
        """A row for each replication of every cell here, whichever run made it."""
        cells = sorted(self._cells(), key=lambda cell: tuple(cell["labels"].values()))
        table = pd.DataFrame([cell["labels"] | row for cell in cells for row in cell["rows"]])
        scores = table.columns[table.columns.get_loc("error") + 1 :]
        return table.astype(dict.fromkeys(scores, float))[[*table.columns.drop("error"), "error"]]

    def _file(self, cell: Cell) -> Path:
        return self.path / "cells" / f"{cell.key}.json"

    def _cells(self) -> list[dict[str, Any]]:
        # A hard kill can leave a hidden, half-written file.
        return [self._read(path) for path in self.path.glob("cells/[!.]*.json")]

    @staticmethod
    def _read(path: Path) -> dict[str, Any]:
        try:
            return json.loads(path.read_bytes())
        except ValueError:
            remedy = "Use another --workdir" if path.name == _RECORD else "Delete it to redo it"
            raise InputError(f"{path} is damaged. {remedy}.") from None


def _is_final(cell: Mapping[str, Any]) -> bool:
    return all(row["status"] != "failed" for row in cell["rows"])


def _difference(earlier: Mapping[str, Any], record: Mapping[str, Any]) -> str:
    """In words, the first way in which the earlier run differs; empty if there is none."""
    if earlier["study"] != record["study"]:
        return f"the study {earlier['study']}"
    before, now = settings.flatten(earlier["config"]), settings.flatten(record["config"])
    for key in before | now:
        if before.get(key) != now.get(key):
            return f"another config: {key} was {before.get(key)} and is now {now.get(key)}"
    for name, digest in record["data"].items():
        if earlier["data"].get(name, digest) != digest:
            return f"other data, or other choices of columns, under the name {name!r}"
    return ""


def _environment() -> dict[str, Any]:
    versions = {"jaxgen": jaxgen.__version__, "python": platform.python_version()}
    versions |= {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"versions": versions, "devices": runtime.devices()}


def _curves(outcomes: Sequence[Outcome]) -> Iterator[pd.DataFrame]:
    for replication, outcome in enumerate(outcomes):
        for stage, members in (outcome.history or {}).items():
            for member, curve in enumerate(members):
                labels = {"replication": replication, "stage": stage, "member": member}
                points = {"epoch": range(len(curve)), "loss": curve[:, 0], "score": curve[:, 1]}
                yield pd.DataFrame(labels | points).dropna(subset=["loss", "score"], how="all")


def _write_json(path: Path, contents: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(contents, indent=1))
