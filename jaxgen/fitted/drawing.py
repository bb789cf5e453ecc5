"""Runs the blocks of a draw: one at a time, side by side on the devices, or in other processes.

A draw is cut into blocks by the model and the number of rows alone, and each block has a key of its
own. The hardware only decides how many run at once, so it does not change the rows.
"""

import abc
import contextlib
import functools
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from jaxgen.blocks import one_ahead
from jaxgen.fitted.base import Fitted
from jaxgen.fitted.checkpoint import Record
from jaxgen.hosts import Group
from jaxgen.layout import Array, Params, Rows
from jaxgen.models.protocol import PROGRAMS, Model
from jaxgen.models.table import BUILT_IN
from jaxgen.training import devices

ROWS_WORTH_SPREADING = 1 << 19  # fewer do not repay the compilation of another program
_ROWS_ON_AN_ACCELERATOR, _ROWS_ON_A_CORE = 1 << 17, 1 << 14  # in one call
_MOST_BLOCKS_ON_A_DEVICE = 32
_MOST_CELLS = 1 << 25  # of the blocks that run at once
_BLOCKS_AHEAD = 4  # that a process may have waiting in the memory of process 0

_free_helpers: list[Group] = []


class Block(NamedTuple):
    key: np.ndarray  # raw key data
    inputs: tuple[Any, ...]  # the arguments after the key
    source: np.ndarray  # for each row that is wanted, the given row that it is for
    places: Any  # the index of those rows in the result


class Draw(NamedTuple):
    blocks: int
    size: int  # the rows in each, padding included
    draws: int | None  # for `Model.sample`; None calls `Model.complete`
    block: Callable[[int], Block]


class Drawing(Fitted):
    """A fitted model whose draws are cut into blocks."""

    @abc.abstractmethod
    def cut(self, rows: Rows, n: int, seed: int) -> Draw:
        """The blocks of `n` draws for each of the given rows."""

    @functools.cached_property
    def model(self) -> Model:
        model = super().model
        return _in_full_precision(model) if devices.on_accelerator() else model

    def drawn(self, rows: Rows, n: int, seed: int) -> Iterator[tuple[np.ndarray, Rows]]:
        """For each block in order: the given row that each draw is for, and the draws."""
        draw = self.cut(rows, n, seed)
        if _free_helpers and draw.blocks * draw.size >= ROWS_WORTH_SPREADING:
            request = {"rows": rows._asdict(), "n": n, "seed": str(seed)}
            yield from _with_helpers(self, draw, request)
        else:
            yield from _on_own_devices(self, draw, range(draw.blocks))


@functools.lru_cache(maxsize=64)
def _in_full_precision(model: Model) -> Model:
    functions = {name: function for name in PROGRAMS if (function := getattr(model, name))}
    precise: dict[str, Any] = {name: devices.precise(own) for name, own in functions.items()}
    return model._replace(**precise)


def _on_own_devices(
    fitted: Fitted, draw: Draw, numbers: range
) -> Iterator[tuple[np.ndarray, Rows]]:
    mesh, lanes = _lanes(draw, len(numbers), len(fitted.schema.columns))
    rounds = (
        [draw.block(number) for number in numbers[first : first + lanes]]
        for first in range(0, len(numbers), lanes)
    )
    start = _one_block(fitted, draw) if lanes == 1 else _many_blocks(fitted, draw, mesh, lanes)
    for blocks, started in one_ahead((blocks, start(blocks)) for blocks in rounds):
        drawn = jax.device_get(started)
        for lane, block in enumerate(blocks):
            own = drawn if lanes == 1 else (part[lane] for part in drawn)
            yield block.source, Rows(*(part[block.places] for part in own))


def _lanes(draw: Draw, blocks: int, columns: int) -> tuple[Mesh, int]:
    """The devices to use, and how many blocks to run in one call."""
    if blocks < 2 or draw.blocks * draw.size < ROWS_WORTH_SPREADING:
        return devices.mesh_for(1), 1
    room = max(_MOST_CELLS // (draw.size * columns), 2)
    mesh = devices.mesh_for(min(1 << (blocks - 1).bit_length(), room))
    # Vmapped, `complete` would take every branch; its blocks are long enough as they are.
    if draw.draws is None:
        return mesh, mesh.size
    rows = _ROWS_ON_AN_ACCELERATOR if devices.on_accelerator() else _ROWS_ON_A_CORE
    most = min(_MOST_BLOCKS_ON_A_DEVICE, room // mesh.size)
    return mesh, mesh.size * int(np.clip(rows // draw.size, 1, most))


def _call(model: Model, draws: int | None, params: Params, key: Array, inputs: Any) -> Rows:
    key = jax.random.wrap_key_data(key, impl=devices.GENERATOR)
    if draws is not None:
        return model.sample(params, key, inputs[0], draws)
    assert model.complete is not None
    return model.complete(params, key, *inputs)


def _one_block(fitted: Fitted, draw: Draw) -> Callable[[list[Block]], Rows]:
    call = functools.partial(_call, fitted.model, draw.draws, fitted.device_params)
    return lambda blocks: call(blocks[0].key, blocks[0].inputs)


def _many_blocks(
    fitted: Fitted, draw: Draw, mesh: Mesh, lanes: int
) -> Callable[[list[Block]], Rows]:
    # A user's code can change unseen, so its programs are never kept on disk.
    spec = fitted.schema.spec(fitted.padded_rows)
    model = (fitted.name, fitted.kind, fitted.config.to_dict(), spec)
    origin = f"{model} blocks of {draw.draws}" if fitted.name in BUILT_IN else ""
    program = spread(fitted.model, draw.draws, mesh, origin)
    _, params = devices.place(mesh, (), fitted.params)

    def start(blocks: list[Block]) -> Rows:
        padded = blocks + blocks[-1:] * (lanes - len(blocks))
        stacked = devices.stack([(block.key, block.inputs) for block in padded])
        return program(devices.place(mesh, stacked, ())[0], params)

    return start


@functools.lru_cache(maxsize=64)
def spread(
    model: Model, draws: int | None, mesh: Mesh, origin: str = ""
) -> Callable[[Any, Params], Rows]:
    """One program that draws stacked blocks, `(keys, inputs)`, on the devices of `mesh`."""
    return devices.over_lanes(lambda lane, params: _call(model, draws, params, *lane), mesh, origin)


@contextlib.contextmanager
def helped_by(group: Group) -> Iterator[None]:
    """In process 0: share large draws with the other processes, which call `serve`."""
    _free_helpers.append(group)
    try:
        yield
    finally:
        _free_helpers.clear()


def _with_helpers(
    fitted: Fitted, draw: Draw, request: dict[str, Any]
) -> Iterator[tuple[np.ndarray, Rows]]:
    # They serve one draw at a time, so one that starts before this has ended stays here.
    group, (facts, arrays) = _free_helpers.pop(), fitted.record()
    key = group.fresh("draw")
    group.post(key, request | {"kind": fitted.kind, "facts": json.dumps(facts), "arrays": arrays})
    own = _on_own_devices(fitted, draw, range(0, draw.blocks, group.count))
    for number in range(draw.blocks):
        group.post(f"{key}-wanted", {"number": number})
        if number % group.count == 0:
            yield next(own)
            continue
        message = group.receive(f"{key}-blocks/{number}")
        group.remove(f"{key}-blocks/{number}")
        yield message["source"], Rows(message["codes"], message["values"])
    _free_helpers.append(group)


def serve(group: Group) -> None:
    """In any other process: draw its share of each large draw, until process 0 has finished."""
    from jaxgen.fitted.input_model import InputModel
    from jaxgen.fitted.population_model import PopulationModel

    while True:
        key = group.fresh("draw")
        request = group.receive(key)
        kind = InputModel if request["kind"] == InputModel.kind else PopulationModel
        fitted = kind.from_record(Record(json.loads(request["facts"]), request["arrays"]))
        draw = fitted.cut(Rows(**request["rows"]), request["n"], int(request["seed"]))
        numbers = range(group.index, draw.blocks, group.count)
        drawn = _on_own_devices(fitted, draw, numbers)
        for number, (source, rows) in zip(numbers, drawn, strict=True):
            group.until(functools.partial(_is_near, group, key, number))
            group.post(f"{key}-blocks/{number}", {"source": source, **rows._asdict()})


def _is_near(group: Group, key: str, number: int) -> bool:
    wanted = group.read(f"{key}-wanted")
    return bool(wanted) and number < wanted[0]["number"] + _BLOCKS_AHEAD * group.count
