"""Opening a file through the compression that its extension names."""

import bz2
import contextlib
import gzip
import lzma
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from jaxgen.errors import InputError

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")


def extensions(path: Path) -> tuple[str, str]:
    """The extensions of the format and of the compression: (".csv", ".gz") or (".csv", "")."""
    last = path.suffix.lower()
    return (Path(path.stem).suffix.lower(), last) if last in COMPRESSIONS else (last, "")


@contextlib.contextmanager
def decompressed(path: Path) -> Iterator[Any]:
    """The bytes of a file, or of the one file in a zip archive."""
    compression = extensions(path)[1]
    if compression == ".zip":
        with zipfile.ZipFile(path) as archive, archive.open(zipped_name(path)) as member:
            yield member
    elif compression == ".zst":
        with path.open("rb") as raw, pa.CompressedInputStream(raw, "zstd") as stream:
            yield stream
    else:
        openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, "": open}
        with openers[compression](path, "rb") as stream:
            yield stream


def zipped_name(path: Path) -> str:
    """The table in an archive, which may also hold folders and documentation."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not Path(name).name.startswith(".")]
    notes = (".txt", ".md", ".pdf", ".doc", ".docx", ".html", "")
    tables = [name for name in names if Path(name).suffix.lower() not in notes] or names
    if len(tables) != 1:
        listed = f" ({', '.join(tables[:5])})" if tables else ""
        raise InputError(f"{path} holds {len(tables)} files{listed}. Unzip the table you want.")
    return tables[0]


@contextlib.contextmanager
def compressing(raw: Any, path: Path) -> Iterator[Any]:
    """A stream into `raw`, compressed as `path` says. No clock goes in, so runs repeat exactly."""
    compression = extensions(path)[1]
    if compression == ".zip":
        entry = zipfile.ZipInfo(path.stem if extensions(path)[0] else f"{path.stem}.csv")
        entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
        with (
            zipfile.ZipFile(raw, "w") as archive,
            archive.open(entry, "w", force_zip64=True) as member,
        ):
            yield member
        return
    openers: dict[str, Any] = {
        ".gz": lambda: gzip.GzipFile("", "wb", 4, raw, mtime=0),
        ".bz2": lambda: bz2.open(raw, "wb"),  # noqa: SIM115
        ".xz": lambda: lzma.open(raw, "wb", preset=1),  # noqa: SIM115
        ".zst": lambda: pa.CompressedOutputStream(raw, "zstd"),
        "": lambda: contextlib.nullcontext(raw),
    }
    with openers[compression]() as stream:
        yield stream
