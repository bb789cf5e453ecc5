"""Brings the facts of a model saved in an earlier format up to the current one."""

from collections.abc import Callable, Iterator
from typing import Any


def _without_grids(facts: dict[str, Any]) -> None:
    for model in _models(facts):
        if model["name"] == "mixture":
            model["config"]["grids"] = 0


def _without_anchors_or_neighbours(facts: dict[str, Any]) -> None:
    for model in _models(facts):
        if model["name"] == "mixture":
            model["config"] |= {"rotated": 0, "neighbours": False}
        if model["name"] == "tabsyn":
            model["config"]["anchor_bins"] = 0


# Each changes the facts in place from one format to the next, starting from format 1.
_STEPS: tuple[Callable[[dict[str, Any]], None], ...] = (
    _without_grids,
    _without_anchors_or_neighbours,
)
FORMAT = len(_STEPS) + 1


def migrate(facts: dict[str, Any], saved_format: int) -> None:
    for step in _STEPS[saved_format - 1 :]:
        step(facts)


def _models(facts: Any) -> Iterator[dict[str, Any]]:
    """The facts of each single model, which other kinds nest within their own."""
    if isinstance(facts, dict) and {"name", "config", "schema"} <= facts.keys():
        yield facts
    elif isinstance(facts, dict | list):
        for part in facts.values() if isinstance(facts, dict) else facts:
            yield from _models(part)
