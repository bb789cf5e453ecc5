"""Saved models: a folder with a JSON manifest and an orbax checkpoint. Nothing is pickled.

The manifest names the checkpoint that belongs to it. Saving over an earlier model therefore moves
the new checkpoint in beside the old one and then replaces the manifest, which is one atomic step.
"""

import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import jaxgen
from jaxgen import runtime
from jaxgen.atomic import check_output
from jaxgen.errors import InputError
from jaxgen.fitted.migrations import FORMAT, migrate

MANIFEST = "jaxgen-model.json"
_ARRAYS = re.compile(r"arrays-[0-9a-f]{8}")


class Record(NamedTuple):
    facts: dict[str, Any]  # plain JSON
    arrays: dict[str, Any]  # string-keyed dicts of arrays, nested to any depth


def is_model(path: str | os.PathLike[str]) -> bool:
    return (Path(path).expanduser() / MANIFEST).is_file()


def check_destination(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> None:
    """Refuse a path that holds anything but an earlier model."""
    check_output(path, inputs)
    target = Path(path).expanduser()
    if target.exists() and not is_model(target) and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{path} exists and is not a jaxgen model. Choose another path.")


def save(path: str | os.PathLike[str], kind: str, record: Record) -> None:
    check_destination(path)
    target, token = Path(path).expanduser().resolve(), secrets.token_hex(4)
    staging, arrays = target.with_name(f".partial-{token}"), f"arrays-{token}"
    buffer = bytearray()
    content = {"kind": kind, "facts": record.facts, "arrays": _pack(record.arrays, buffer)}
    manifest = {"format": FORMAT, "written_by": jaxgen.__version__, "checkpoint": arrays}
    content = json.loads(json.dumps(content))
    manifest |= {"sha256": _digest(content, buffer), "content": content}
    try:
        staging.mkdir(parents=True)
        _checkpointer().save(staging / arrays, {"bytes": np.frombuffer(buffer + b"\0", np.uint8)})
        for marker in staging.glob("*/commit_success.txt"):
            marker.write_text("")  # orbax puts the full path here, and models get shared
        with (staging / MANIFEST).open("w") as file:
            json.dump(manifest, file)
            file.flush()
            os.fsync(file.fileno())
        if is_model(target):
            (staging / arrays).rename(target / arrays)
            (staging / MANIFEST).replace(target / MANIFEST)
            for old in target.iterdir():
                if _ARRAYS.fullmatch(old.name) and old.name != arrays:
                    shutil.rmtree(old, ignore_errors=True)
        else:
            staging.replace(target)
    except (
        OSError,
        ValueError,
    ) as error:  # orbax's storage layer reports a full disk as ValueError
        raise InputError(
            f"Cannot save {path}: {_cause(error)}. Earlier files are unchanged."
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def load(path: str | os.PathLike[str]) -> tuple[str, Record]:
    """The kind of the model at `path`, and its record."""
    folder = Path(path).expanduser().resolve()
    if not is_model(folder):
        problem = f"it has no {MANIFEST}" if folder.exists() else "there is no such folder"
        raise InputError(f"{path} is not a jaxgen model: {problem}. `jaxgen fit` makes one.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{path} has format {manifest['format']}, from a newer jaxgen; this one reads up "
                f"to format {FORMAT}. Upgrade jaxgen."
            )
        content, arrays = manifest["content"], manifest["checkpoint"]
        if not _ARRAYS.fullmatch(arrays):
            raise ValueError("its manifest names no checkpoint")
        buffer = _restore(folder / arrays)[:-1]
        if _digest(content, buffer) != manifest["sha256"]:
            raise ValueError("its checksum does not match")
        migrate(content["facts"], manifest["format"])
    except InputError:
        raise
    except Exception as error:  # the store has errors of its own for each missing or broken part
        raise InputError(
            f"The model {path} is damaged ({_cause(error)}). Restore or refit it."
        ) from error
    return content["kind"], Record(content["facts"], _unpack(content["arrays"], buffer))


def _pack(tree: Any, buffer: bytearray) -> Any:
    """Append the arrays to one buffer, and describe each as [dtype, shape, offset].

    Orbax spends milliseconds on each array however small, and refuses empty ones.
    """
    if isinstance(tree, dict):
        return {key: _pack(value, buffer) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        raise TypeError("params must be string-keyed dicts of arrays")
    array, offset = np.asarray(tree), len(buffer)
    buffer += array.tobytes() + bytes(-array.nbytes % 8)
    return [array.dtype.str, array.shape, offset]


def _unpack(tree: Any, buffer: bytes) -> Any:
    if isinstance(tree, dict):
        return {key: _unpack(value, buffer) for key, value in tree.items()}
    dtype, shape, offset = tree
    return np.frombuffer(buffer, dtype, int(np.prod(shape)), offset).reshape(shape)


def _digest(content: dict[str, Any], buffer: bytes | bytearray) -> str:
    return hashlib.sha256(json.dumps(content).encode() + buffer).hexdigest()


def _checkpointer() -> Any:
    runtime.prepare()
    import orbax.checkpoint as ocp  # slow to import, and only saving needs it

    return ocp.PyTreeCheckpointer(use_ocdbt=True, use_zarr3=False)  # what `_restore` reads


def _restore(path: Path) -> bytes:
    """The one array, read with orbax's storage library, which imports ten times as fast."""
    import tensorstore

    store = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{path}/"}, "path": "bytes/"}
    array = tensorstore.open({"driver": "zarr", "kvstore": store}, read=True).result()
    return array.read().result().tobytes()


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0][:160].rstrip(".") or type(error).__name__
