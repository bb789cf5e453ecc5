"""Output files that only make sense as a set, such as households and their persons."""

import contextlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jaxgen.atomic import replacing


def write_together(
    out: str | os.PathLike[str], writers: Mapping[str, Callable[[Path], Any]]
) -> list[Path]:
    """Run each file's writer; the files are moved into the folder once all have been written."""
    with contextlib.ExitStack() as pending:
        for name, write in writers.items():
            write(pending.enter_context(replacing(Path(out, name))))
    return [Path(out, name) for name in writers]
