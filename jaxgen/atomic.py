"""Output files that appear whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxgen.errors import InputError


def check_output(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> None:
    """Refuse an output that is one of `inputs` or cannot be made. Creates nothing.

    Inputs that are not paths, such as DataFrames and None, are passed over. The output may be an
    existing folder; `check_file_output` is what insists on a file.
    """
    name = os.fspath(path)
    if not name.strip():
        raise InputError("The output path is empty. Give a file name.")
    if name == "-" or _is_stream(path):
        return
    target = _resolved(path)
    for source in inputs:
        if isinstance(source, str | os.PathLike) and _same_file(target, _resolved(source)):
            raise InputError(
                f"The output {name} is also the input {os.fspath(source)}. Choose another output."
            )
    try:
        nearest = next(place for place in (target, *target.parents) if place.exists())
    except OSError as error:
        raise _cannot_write(path, error) from error
    if nearest != target and not nearest.is_dir():
        raise InputError(f"Cannot write {name}: {nearest} is a file, not a folder.")
    for place in {nearest, target.parent if nearest == target else nearest}:
        if not os.access(place, os.W_OK):
            raise InputError(f"Cannot write {name}: {place} is read-only. Choose another output.")


def check_file_output(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> None:
    check_output(path, inputs)
    if _resolved(path).is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"Cannot write {os.fspath(path)}: it is a folder. Give a file name.")


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8", errors="replace")  # a file's name may be no Unicode


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary file that becomes `path` if the block succeeds, and is removed if not.

    It has the extension of `path`, for writers that choose a format by it. A symbolic link keeps
    pointing at the new file. Devices and pipes cannot be replaced, and are yielded as they are.
    """
    if _is_stream(path):
        yield Path(path)
        return
    check_file_output(path)
    target = _resolved(path)
    temporary = target.with_name(f".partial-{secrets.token_hex(4)}-{Path(path).name[-50:]}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _resolved(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _is_stream(path: str | os.PathLike[str]) -> bool:
    # /dev/stdout resolves to a regular file when the shell redirects it, so go by name as well.
    if os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return first == second


def _cannot_write(path: str | os.PathLike[str], error: OSError) -> InputError:
    cause = os.strerror(error.errno) if error.errno else str(error)
    return InputError(f"Cannot write {os.fspath(path)}: {cause}. Earlier files are unchanged.")
