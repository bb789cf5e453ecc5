"""Reads the YAML that users write: a synthesis's settings, and an export's map."""

from pathlib import Path
from typing import Any

import yaml

from jaxgen.errors import InputError

MAX_BYTES = 1_000_000


def read_yaml(path: Path) -> dict[str, Any]:
    """The `key: value` pairs of a YAML file."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"Cannot read {path}: it must be a YAML file of at most 1 MB.")
    try:
        content = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise InputError(f"Cannot read {path}: it must hold `key: value` pairs.")
    return content
