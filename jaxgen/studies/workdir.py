"""A study's folder: the record of its config, and a file for each finished cell."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.atomic import check_output, write_text
from jaxgen.errors import InputError
from jaxgen.fitting.records import curves, environment
from jaxgen.studies.plan import Cell, Outcome, Scratch

_RECORD = "study.json"
# Not "scratch": on a host that only helped with a study, that is all there is.
_OUTPUTS = ("results.csv", "report.md", "cells", "curves", "tables", "figures")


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
        write_text(self.path / _RECORD, json.dumps(record | environment(), indent=1))

    def finished(self, cell: Cell) -> bool:
        return self._file(cell).exists() and _is_final(self._read(self._file(cell)))

    def scratch(self, cell: Cell) -> Scratch:
        return Scratch(self.path / "scratch" / cell.key, self.path / "scratch" / "shared")

    def store(self, cell: Cell, entry: Mapping[str, Any]) -> None:
        """Keep what `entry_for` made, in this process or another."""
        if entry["curves"]:
            write_text(self.path / "curves" / f"{cell.key}.csv", entry["curves"])
        write_text(self._file(cell), entry["record"])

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


def entry_for(cell: Cell, seeds: Sequence[int], outcomes: Sequence[Outcome]) -> dict[str, str]:
    """The text of a finished cell's files."""
    rows = [
        {"replication": number, "seed": seed, "status": own.status, "error": own.error}
        | {name: None if np.isnan(score) else float(score) for name, score in own.scores.items()}
        for number, (seed, own) in enumerate(zip(seeds, outcomes, strict=True))
    ]
    histories = {number: own.history or {} for number, own in enumerate(outcomes)}
    return {
        "record": json.dumps({"labels": cell.labels, "rows": rows} | environment(), indent=1),
        "curves": curves(histories, "replication"),
    }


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
