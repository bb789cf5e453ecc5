"""Opening a file through the compression that its extension names."""

import bz2
import contextlib
import functools
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pyarrow as pa

from jaxgen.errors import InputError

Opened = AbstractContextManager[Any]  # of a stream of bytes

_DOCUMENTS = (".txt", ".md", ".pdf", ".doc", ".docx", ".html", "")


def extensions(path: Path) -> tuple[str, str]:
    """The extensions of the format and of the compression: (".csv", ".gz") or (".csv", "")."""
    last = path.suffix.lower()
    return (Path(path.stem).suffix.lower(), last) if last and last in _READERS else (last, "")


def decompressed(path: Path) -> Opened:
    """The bytes of a file, or of the table in a zip archive."""
    return _READERS[extensions(path)[1]](path)


def compressing(raw: Any, path: Path) -> Opened:
    """A stream into `raw`, compressed as `path` says. No clock goes in, so runs repeat exactly."""
    return _WRITERS[extensions(path)[1]](raw, path)


def zipped_name(path: Path) -> str:
    """The table in an archive, which may also hold folders and documentation."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not Path(name).name.startswith(".")]
    tables = [name for name in names if Path(name).suffix.lower() not in _DOCUMENTS] or names
    if len(tables) != 1:
        listed = f" ({', '.join(tables[:5])})" if tables else ""
        raise InputError(f"{path} holds {len(tables)} files{listed}. Unzip the table you want.")
    return tables[0]


@contextlib.contextmanager
def _unzipping(path: Path) -> Iterator[Any]:
    with zipfile.ZipFile(path) as archive, archive.open(zipped_name(path)) as member:
        yield member


@contextlib.contextmanager
def _zipping(raw: Any, path: Path) -> Iterator[Any]:
    entry = zipfile.ZipInfo(path.stem if extensions(path)[0] else f"{path.stem}.csv")
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
    with zipfile.ZipFile(raw, "w") as archive, archive.open(entry, "w", force_zip64=True) as member:
        yield member


_READERS: dict[str, Callable[[Path], Opened]] = {
    "": functools.partial(open, mode="rb"),
    ".gz": gzip.GzipFile,
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": _unzipping,
}
_WRITERS: dict[str, Callable[[Any, Path], Opened]] = {
    "": lambda raw, _: contextlib.nullcontext(raw),
    ".gz": lambda raw, _: gzip.GzipFile("", "wb", 4, raw, mtime=0),
    ".bz2": lambda raw, _: bz2.BZ2File(raw, "wb"),
    ".xz": lambda raw, _: lzma.LZMAFile(raw, "wb", preset=1),  # noqa: SIM115
    ".zst": lambda raw, _: pa.CompressedOutputStream(raw, "zstd"),
    ".zip": _zipping,
}
