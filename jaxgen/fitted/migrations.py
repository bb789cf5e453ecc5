"""Brings the facts of a model saved in an earlier format up to the current one."""

from collections.abc import Iterator
from typing import Any

# For each format from 2 on, its new settings, at the values under which a model is as it was.
_NEW_SETTINGS: tuple[dict[str, dict[str, Any]], ...] = (
    {"mixture": {"grids": 0}},
    {
        "masked": {"rake_given": False},
        "mixture": {"rotated": 0, "neighbours": False},
        "tabsyn": {"anchor_bins": 0},
    },
)
FORMAT = len(_NEW_SETTINGS) + 1


def migrate(facts: dict[str, Any], saved_format: int) -> None:
    for added in _NEW_SETTINGS[saved_format - 1 :]:
        for model in _models(facts):
            model["config"] |= added.get(model["name"], {})


def _models(facts: Any) -> Iterator[dict[str, Any]]:
    """The facts of each single model, which other kinds nest within their own."""
    if isinstance(facts, dict) and {"name", "config", "schema"} <= facts.keys():
        yield facts
    elif isinstance(facts, dict | list):
        for part in facts.values() if isinstance(facts, dict) else facts:
            yield from _models(part)
