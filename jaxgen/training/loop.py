"""The one training loop, for any number of replications at once.

Every member of every replication is a *lane*. Lanes run side by side in one jitted program, for
a chunk of epochs at a time; between chunks the host shows progress and may write a checkpoint.
An epoch's key depends on its number alone, so chunking and resuming do not change the result.
"""

import functools
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from jaxgen import programs, runtime
from jaxgen.layout import Array, Data, Params
from jaxgen.rehearsal import rehearsing
from jaxgen.training import devices
from jaxgen.training.batches import take
from jaxgen.training.stages import ClosedForm, Iterated, Stage

CHUNK_SECONDS = 1.0

_rehearsed: set[int] = set()


class Trained(NamedTuple):
    params: Params
    history: dict[str, Array]  # for each iterated stage: [members, epochs + 1, (loss, score)]

    @property
    def diverged(self) -> bool:
        return any(np.isnan(leaf).any() for leaf in jax.tree.leaves(self.params))


class Checkpoints(Protocol):
    """Where an unfinished stage is kept, as the leaves of its lanes."""

    def load(self, stage: int) -> list[Array] | None: ...

    def offer(self, stage: int, leaves: Callable[[], list[Array]]) -> None: ...


class _Lane(NamedTuple):
    key: Array  # raw key data, so that a lane is plain arrays
    replication: Array
    member: Array
    epoch: Array  # the next one; epoch 0 only scores the initial weights
    done: Array
    state: Any
    best: Params
    best_score: Array
    best_epoch: Array
    history: Array


@devices.precise
def train(
    stages: Sequence[Stage],
    keys: Sequence[Array],
    data: Sequence[Data],
    *,
    progress: bool | None = False,
    checkpoints: Checkpoints | None = None,
    reused: Sequence[Trained] = (),
) -> list[Trained]:
    """Run the stages for each replication: a key and its data, all of one shape.

    An iterated stage whose result is in `reused`, which has an entry for each key, is not run.
    `progress=None` shows a bar in a terminal or a notebook.
    """
    if progress is None:
        progress = sys.stderr.isatty() or "ipykernel" in sys.modules
    # Before the rehearsal, or this small program would wait to compile behind the large ones.
    folded = [[jax.random.fold_in(key, number) for key in keys] for number in range(len(stages))]
    job = hash((*stages, len(keys), len(data[0].valid.weights)))
    if not reused and job not in _rehearsed:
        _rehearsed.add(job)
        _rehearse(stages, keys[0], data)
    params: Sequence[Params] = [{} for _ in keys]
    history: list[dict[str, Array]] = [{} for _ in keys]
    for number, (stage, stage_keys) in enumerate(zip(stages, folded, strict=True)):
        if isinstance(stage, ClosedForm):
            results = jax.device_get(list(map(_compiled_run(stage), stage_keys, params, data)))
            params, data = zip(*results, strict=True)
            continue
        if reused and stage.name in reused[0].params:
            for index, earlier in enumerate(reused):
                params[index][stage.name] = earlier.params[stage.name]
                history[index][stage.name] = earlier.history[stage.name]
            continue
        members = stage.members or 1
        lanes = [
            _compiled_start(stage)(key, index, member, params[index], data[index])
            for index, key in enumerate(stage_keys)
            for member in range(members)
        ]
        finished = _iterate(stage, number, lanes, data, progress, checkpoints)
        for index in range(len(keys)):
            own = slice(index * members, (index + 1) * members)
            params[index][stage.name] = take(finished.best, own if stage.members else index)
            history[index][stage.name] = finished.history[own, : finished.epoch[own].max()]
    return list(map(Trained, params, history))


def _rehearse(stages: Sequence[Stage], key: Array, data: Sequence[Data]) -> None:
    """Start compiling the stages, as far as the first that runs on the host."""
    own, count = data[0], len(data)
    params: Params = {}
    with rehearsing():
        for stage in stages:
            if isinstance(stage, ClosedForm):
                if not stage.traced:
                    return
                params, own = _compiled_run(stage)(key, params, own)
                continue
            lane = _compiled_start(stage)(key, 0, 0, params, own)
            mesh, lanes = _stacked([lane] * count * (stage.members or 1))
            placed, shared = devices.place(mesh, lanes, devices.stack([own] * count))
            _compiled_advance(stage, mesh)(placed, (shared, np.int32(0)))
            params[stage.name] = take(lanes.best, slice(stage.members) if stage.members else 0)


def _stacked(starts: list[_Lane]) -> tuple[jax.sharding.Mesh, _Lane]:
    """The devices to use, and the lanes with enough idle ones to give each device as many."""
    mesh = devices.mesh_for(len(starts))
    idle = starts[0]._replace(done=np.True_)
    return mesh, devices.stack(starts + [idle] * (-len(starts) % mesh.size))


def _iterate(
    stage: Iterated,
    number: int,
    starts: list[_Lane],
    data: Sequence[Data],
    progress: bool,
    checkpoints: Checkpoints | None,
) -> _Lane:
    """Advance all lanes until each is done, and return them stacked on the host."""
    mesh, lanes = _stacked(starts)
    saved = checkpoints.load(number) if checkpoints else None
    if saved and [leaf.shape for leaf in saved] == [leaf.shape for leaf in jax.tree.leaves(lanes)]:
        lanes = jax.tree.unflatten(jax.tree.structure(lanes), saved)
    reached, chunk = int(lanes.epoch.max()), 1
    lanes, shared = devices.place(mesh, lanes, devices.stack(data))
    advance = _compiled_advance(stage, mesh)
    total = stage.schedule.epochs + 1
    with tqdm(
        desc=f"training {stage.name} on {mesh.devices.flat[0].device_kind}",
        total=total,
        initial=reached,
        unit="epoch",
        leave=False,
        file=sys.stderr,
        disable=not progress,
    ) as bar:
        while not np.asarray(lanes.done).all():
            began, until = time.perf_counter(), min(reached + chunk, total)
            lanes = jax.block_until_ready(advance(lanes, (shared, np.int32(until))))
            pace = CHUNK_SECONDS / (time.perf_counter() - began)
            bar.update(until - reached)
            reached, chunk = until, int(np.clip(chunk * pace, 1, 4 * chunk))
            if checkpoints:
                checkpoints.offer(number, functools.partial(_host_leaves, lanes))
    return jax.device_get(lanes._replace(state=None))


def _host_leaves(lanes: _Lane) -> list[Array]:
    return jax.device_get(jax.tree.leaves(lanes))


@functools.lru_cache(maxsize=64)
def _compiled_run(stage: ClosedForm) -> Callable[..., tuple[Params, Data]]:
    return programs.quickly_compiled(stage.run, stage.origin) if stage.traced else stage.run


@functools.lru_cache(maxsize=64)
def _compiled_start(stage: Iterated) -> Callable[..., _Lane]:
    def start(key: Array, replication: Array, member: Array, params: Params, data: Data) -> _Lane:
        init_key, lane_key = jax.random.split(jax.random.fold_in(key, member))
        state = stage.init(init_key, params, data)
        return _Lane(
            key=jax.random.key_data(lane_key),
            replication=replication,
            member=member,
            epoch=jnp.int32(0),
            done=jnp.bool_(False),
            state=state,
            best=stage.weights(state),
            best_score=jnp.float32(jnp.inf),
            best_epoch=jnp.int32(0),
            history=jnp.full((stage.schedule.epochs + 1, 2), jnp.nan, jnp.float32),
        )

    return programs.kept(start, stage.origin, compiler_options=runtime.quick_compile(0))


@functools.lru_cache(maxsize=64)
def _compiled_advance(stage: Iterated, mesh: jax.sharding.Mesh) -> Callable[..., _Lane]:
    def advance(lane: _Lane, shared: tuple[Data, Array]) -> _Lane:
        stacked, until = shared
        data = take(stacked, lane.replication if len(stacked.rows) > 1 else 0)
        if stage.view:
            data = stage.view(lane.member, data)
        return jax.lax.while_loop(
            lambda lane: (lane.epoch < until) & ~lane.done,
            lambda lane: _epoch(stage, lane, data),
            lane,
        )

    options = runtime.quick_compile(1) if stage.brief else None
    return devices.over_lanes(advance, mesh, stage.origin, compiler_options=options)


def _epoch(stage: Iterated, lane: _Lane, data: Data) -> _Lane:
    key = jax.random.wrap_key_data(lane.key)
    state, loss = jax.lax.cond(
        lane.epoch > 0,
        lambda: stage.step(jax.random.fold_in(key, lane.epoch), lane.state, data),
        lambda: (lane.state, jnp.float32(jnp.nan)),
    )
    broken = (lane.epoch > 0) & ~jnp.isfinite(loss)
    # The score's key is the same in every epoch, so that its noise cancels in the comparison.
    score = stage.score(key, state, data) if stage.score else jnp.float32(jnp.nan)
    credited = score - stage.schedule.head_start * (lane.epoch == 0)
    better = (credited < lane.best_score) & ~broken if stage.score else ~broken
    best_epoch = jnp.where(better, lane.epoch, lane.best_epoch)
    # Breaking down before anything was learned must not pass for a finished fit.
    failed = broken & ((best_epoch == 0) | (stage.score is None))
    best = jax.tree.map(
        lambda new, old: jnp.where(failed, jnp.nan, jnp.where(better, new, old)),
        stage.weights(state),
        lane.best,
    )
    stale = lane.epoch - best_epoch >= (stage.schedule.patience or stage.schedule.epochs + 1)
    return lane._replace(
        epoch=lane.epoch + 1,
        done=broken | stale | (lane.epoch >= stage.schedule.epochs),
        state=state,
        best=best,
        best_score=jnp.where(better, credited, lane.best_score),
        best_epoch=best_epoch,
        history=lane.history.at[lane.epoch].set(jnp.stack([loss, score])),
    )
