"""A text file's encoding, by chardet, and its separator, by CleverCSV."""

import logging
import re
from pathlib import Path

from jaxgen.errors import InputError
from jaxgen.tables import limits
from jaxgen.tables.formats.compression import decompressed

_log = logging.getLogger(__name__)

EXCEL_HINT = re.compile(r'\s*"?sep=(.)"?[\s,;]*', re.IGNORECASE)
_BLOCK = 1 << 22
_SAMPLE_CHARACTERS = 20_000
# What spreadsheets save. Offered every code page, chardet picks obscure ones for a few accents.
_ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp932", "gb18030", "cp949", "big5"),
    *(f"cp{page}" for page in range(1250, 1257)),
)


def scan(path: Path, source: str) -> bytes:
    """The first cells that are not plain ASCII, from a pass that also refuses too many lines.

    They alone tell encodings apart, and a table of numbers may have its first accent anywhere.
    """
    telling, lines = b"", 0
    with decompressed(path) as raw:
        while block := raw.read(_BLOCK):
            lines += block.count(b"\n")
            limits.check_rows(lines - 1, source)
            if not telling and not _is_plain(block):
                cells = dict.fromkeys(re.split(rb"[,;\t\r\n]", block))
                telling = b" ".join(cell for cell in cells if not _is_plain(cell))
    return telling


def find_encoding(telling: bytes, source: str) -> str:
    """The encoding of the cells that `scan` found: UTF-8 if there are none."""
    import chardet

    encoding = chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{source} is not text. Check its extension, or set --encoding.")
    if not encoding.lower().startswith("utf"):
        _log.warning("%s is read as %s. If letters look wrong, set --encoding.", source, encoding)
    return encoding


def find_separator(lines: list[str]) -> str:
    """The separator of a file that starts with these lines."""
    if hint := EXCEL_HINT.fullmatch(lines[0]):
        return hint[1]
    lines = [line for line in lines if line.strip()]
    later = lines[len(lines) // 2 :]  # below any titles
    marks = [mark for mark in ",;\t|" if any(mark in line for line in later)]
    if len(marks) > 1:
        import clevercsv

        # Only double quotes are honoured, so other characters must not pass for quotes or escapes.
        sample = re.sub(r"['~\\]", "", "".join(lines)[:_SAMPLE_CHARACTERS])
        dialect = clevercsv.Detector().detect(sample, delimiters=marks)
        return (dialect and dialect.delimiter) or marks[0]
    return marks[0] if marks else " " if _are_aligned_numbers(lines) else ","


def _is_plain(text: bytes) -> bool:
    return text.isascii() and b"\0" not in text


def _are_aligned_numbers(lines: list[str]) -> bool:
    widths = {len(line.split()) for line in lines}
    numeric = all(re.fullmatch(r"[-+.\deE ]+", line.strip()) for line in lines[1:])
    return len(lines) > 1 and numeric and len(widths) == 1 and widths != {1}
