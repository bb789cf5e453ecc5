"""Keeps a long training run's state on disk, so that the same run can go on after a kill."""

import contextlib
import hashlib
import json
import logging
import os
import time
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxgen
from jaxgen.atomic import replacing
from jaxgen.layout import Array, Data

_log = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 15.0
_PATTERN = "jaxgen-stage-*.npz"


class FolderCheckpoints:
    """One file for each stage, named by a digest of the run so that no other run can pick it up."""

    def __init__(self, folder: str | os.PathLike[str], run: Any, data: Sequence[Data]) -> None:
        digest = hashlib.sha256(json.dumps([jaxgen.__version__, run], default=str).encode())
        for leaf in jax.tree.leaves(list(data)):
            digest.update(np.ascontiguousarray(leaf).data)
        self._folder, self._run = Path(folder), digest.hexdigest()[:24]
        self._last_save = time.monotonic()

    def load(self, stage: int) -> list[Array] | None:
        try:
            with np.load(self._path(stage), allow_pickle=False) as stored:
                leaves = [stored[name] for name in stored.files]
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None  # starting afresh gives the same result
        _log.info("Resuming from the checkpoint in %s.", self._folder)
        return leaves

    def offer(self, stage: int, leaves: Callable[[], list[Array]]) -> None:
        if time.monotonic() - self._last_save >= SECONDS_BETWEEN_SAVES:
            with replacing(self._path(stage)) as temporary:
                np.savez(temporary, *leaves())
            self._last_save = time.monotonic()

    def _path(self, stage: int) -> Path:
        return self._folder / _PATTERN.replace("*", f"{self._run}-{stage}")


def discard_checkpoints(folder: str | os.PathLike[str]) -> None:
    """Remove the checkpoints in `folder`, and the folder if nothing else is in it."""
    for path in Path(folder).glob(f"*{_PATTERN}"):
        path.unlink()
    with contextlib.suppress(OSError):
        Path(folder).rmdir()
