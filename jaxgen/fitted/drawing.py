"""Runs the blocks of a draw: one at a time, or side by side on the devices.

A draw is cut into blocks by the model and the number of rows alone, and each block has a key of its
own. The hardware only decides how many run at once, so it does not change the rows.
"""

import abc
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from jaxgen.blocks import one_ahead
from jaxgen.fitted.base import Fitted
from jaxgen.layout import Array, Params, Rows
from jaxgen.models.protocol import PROGRAMS, Model
from jaxgen.training import devices

ROWS_WORTH_SPREADING = 1 << 19  # fewer do not repay the compilation of another program
_ROWS_ON_AN_ACCELERATOR, _ROWS_ON_A_CORE = 1 << 17, 1 << 14  # in one call
_MOST_BLOCKS_ON_A_DEVICE = 32
_MOST_CELLS = 1 << 25  # of the blocks that run at once

Drawn = Iterator[tuple[np.ndarray, Rows]]  # block by block: each draw's given row, and the draws

# `sharing.helped_by` puts here what runs `(fitted, draw, request)` in several processes.
free_helpers: list[Callable[["Drawing", "Draw", dict[str, Any]], Drawn]] = []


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

    def drawn(self, rows: Rows, n: int, seed: int) -> Drawn:
        """The blocks of `cut`, in order."""
        draw = self.cut(rows, n, seed)
        if free_helpers and draw.blocks * draw.size >= ROWS_WORTH_SPREADING:
            request = {"rows": rows._asdict(), "n": n, "seed": str(seed)}
            helpers = free_helpers.pop()  # they serve one draw at a time
            yield from helpers(self, draw, request)
            free_helpers.append(helpers)
        else:
            yield from on_own_devices(self, draw, range(draw.blocks))


@functools.lru_cache(maxsize=64)
def _in_full_precision(model: Model) -> Model:
    functions = {name: function for name in PROGRAMS if (function := getattr(model, name))}
    precise: dict[str, Any] = {name: devices.precise(own) for name, own in functions.items()}
    return model._replace(**precise)


def on_own_devices(fitted: Fitted, draw: Draw, numbers: range) -> Drawn:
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
    passes = columns if draw.draws is None else 1  # `complete` makes one for each column
    if blocks < 2 or draw.blocks * draw.size * passes < ROWS_WORTH_SPREADING:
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
    program = spread(fitted.model, draw.draws, mesh)
    _, params = devices.place(mesh, (), fitted.params)

    def start(blocks: list[Block]) -> Rows:
        padded = blocks + blocks[-1:] * (lanes - len(blocks))
        stacked = devices.stack([(block.key, block.inputs) for block in padded])
        return program(devices.place(mesh, stacked, ())[0], params)

    return start


@functools.lru_cache(maxsize=64)
def spread(model: Model, draws: int | None, mesh: Mesh) -> Callable[[Any, Params], Rows]:
    """One program that draws stacked blocks, `(keys, inputs)`, on the devices of `mesh`."""
    origin = model.origin and f"{model.origin} blocks of {draws}"
    return devices.over_lanes(lambda lane, params: _call(model, draws, params, *lane), mesh, origin)
