"""What a fit, synthesis or export has to tell its user."""

import logging
from collections.abc import Iterable

_log = logging.getLogger(__name__)

SHOWN = 8


def listed(items: Iterable[object]) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - SHOWN:,} more" if len(texts) > SHOWN else ""
    return ", ".join(texts[:SHOWN]) + more


class Notes:
    """Warnings, logged as they arise. `brief` cuts long lists short; `full` does not."""

    def __init__(self) -> None:
        self.brief: list[str] = []
        self.full: list[str] = []

    def add(self, message: str, items: Iterable[object]) -> None:
        """Note `message` followed by `items`, unless there are none."""
        texts = [str(item) for item in items]
        if texts:
            self.brief.append(f"{message}: {listed(texts)}.")
            self.full.append(f"{message}: {', '.join(texts)}.")
            _log.warning("%s", self.brief[-1])
