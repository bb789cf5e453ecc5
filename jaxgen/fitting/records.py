"""What a run leaves in its workdir so that it can be traced: versions, devices, learning curves."""

import importlib.metadata
import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import jaxgen
from jaxgen import runtime
from jaxgen.atomic import check_output, write_text
from jaxgen.errors import InputError
from jaxgen.fitted.base import Sampler
from jaxgen.layout import Array

_RECORD, _CURVES = "fit.json", "curves.csv"
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy", "pandas", "scipy")


def environment() -> dict[str, Any]:
    versions = {"jaxgen": jaxgen.__version__, "python": platform.python_version()}
    versions |= {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"versions": versions, "devices": runtime.devices()}


def curves(histories: Mapping[Any, Mapping[str, Array]], label: str) -> str:
    """CSV text with a row for each epoch, whose column `label` holds the keys of `histories`."""
    columns = [label, "stage", "member", "epoch", "loss", "score"]
    tables = [
        pd.DataFrame(
            dict(zip(columns, (key, stage, member, range(len(curve)), *curve.T), strict=True))
        ).dropna(subset=["loss", "score"], how="all")
        for key, history in histories.items()
        for stage, members in history.items()
        for member, curve in enumerate(members)
    ]
    return pd.concat(tables).to_csv(index=False, lineterminator="\n") if tables else ""


def check_fit_workdir(folder: Path, inputs: Sequence[object]) -> None:
    for name in (_RECORD, _CURVES):
        check_output(folder / name, inputs)
    try:
        ours = "jaxgen" in json.loads((folder / _RECORD).read_bytes())["versions"]
    except (OSError, ValueError, LookupError, TypeError):
        ours = False
    for name in (_RECORD, _CURVES):
        if (folder / name).exists() and not ours:
            raise InputError(f"{folder} holds a {name} that is no fit's. Use another --workdir.")


def write_fit(folder: Path, model: Sampler, flags: Mapping[str, Any]) -> None:
    """Record a finished fit. A model of several parts has a config and curves for each."""
    facts, arrays = model.record()
    configs = dict(_found("config", facts))
    config = configs["model"] if list(configs) == ["model"] else configs
    record = {"model": model.title, "seed": flags["seed"], "flags": flags, "config": config}
    write_text(folder / _RECORD, json.dumps(record | environment(), indent=1))
    if text := curves(dict(_found("history", arrays)), "part"):
        write_text(folder / _CURVES, text)
    else:
        (folder / _CURVES).unlink(missing_ok=True)  # an earlier model's


def _found(name: str, tree: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    """Each entry of that name in nested dicts, with the dotted path to the part that holds it."""
    for key, value in tree.items():
        if key == name:
            yield path or "model", value
        elif isinstance(value, Mapping):
            yield from _found(name, value, f"{path}.{key}".lstrip("."))
