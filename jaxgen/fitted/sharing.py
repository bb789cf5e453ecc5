"""Shares the blocks of a large draw between processes, which send theirs to process 0."""

import contextlib
import functools
import json
from collections.abc import Iterator
from typing import Any

from jaxgen.fitted.checkpoint import Record
from jaxgen.fitted.drawing import Draw, Drawing, Drawn, free_helpers, on_own_devices
from jaxgen.fitted.input_model import InputModel
from jaxgen.fitted.population_model import PopulationModel
from jaxgen.hosts import Group
from jaxgen.layout import Rows

_BLOCKS_AHEAD = 4  # that a process may have waiting in the memory of process 0


@contextlib.contextmanager
def helped_by(group: Group) -> Iterator[None]:
    """In process 0: share large draws with the other processes, which call `serve`."""
    free_helpers.append(functools.partial(_with_helpers, group))
    try:
        yield
    finally:
        free_helpers.clear()


def _with_helpers(group: Group, fitted: Drawing, draw: Draw, request: dict[str, Any]) -> Drawn:
    facts, arrays = fitted.record()
    key = group.fresh("draw")
    group.post(key, request | {"kind": fitted.kind, "facts": json.dumps(facts), "arrays": arrays})
    own = on_own_devices(fitted, draw, range(0, draw.blocks, group.count))
    for number in range(draw.blocks):
        group.post(f"{key}-wanted", {"number": number})
        if number % group.count == 0:
            yield next(own)
            continue
        message = group.receive(f"{key}-blocks/{number}")
        group.remove(f"{key}-blocks/{number}")
        yield message["source"], Rows(message["codes"], message["values"])


def serve(group: Group) -> None:
    """In any other process: draw its share of each large draw, until process 0 has finished."""
    while True:
        key = group.fresh("draw")
        request = group.receive(key)
        kind = InputModel if request["kind"] == InputModel.kind else PopulationModel
        fitted = kind.from_record(Record(json.loads(request["facts"]), request["arrays"]))
        draw = fitted.cut(Rows(**request["rows"]), request["n"], int(request["seed"]))
        numbers = range(group.index, draw.blocks, group.count)
        drawn = on_own_devices(fitted, draw, numbers)
        for number, (source, rows) in zip(numbers, drawn, strict=True):
            group.until(functools.partial(_is_near, group, key, number))
            group.post(f"{key}-blocks/{number}", {"source": source, **rows._asdict()})


def _is_near(group: Group, key: str, number: int) -> bool:
    wanted = group.read(f"{key}-wanted")
    return bool(wanted) and number < wanted[0]["number"] + _BLOCKS_AHEAD * group.count
