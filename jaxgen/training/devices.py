"""Spreads independent lanes of work over the local devices."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxgen import programs

P = ParamSpec("P")
T = TypeVar("T")

GENERATOR = "threefry2x32"  # gives the same bits on every device, vmapped or not

_LANES, _SHARED = PartitionSpec("lanes"), PartitionSpec()

# Here a device runs its lanes in turn instead of vmapped: a core gains little from batching them,
# and a lane that has stopped early then costs nothing.
BATCHLESS_PLATFORMS = ("cpu",)


def on_accelerator() -> bool:
    return jax.default_backend() not in BATCHLESS_PLATFORMS


def precise(function: Callable[P, T]) -> Callable[P, T]:
    """`function` with full float32 matrix products, unless the user has chosen a precision.

    Left alone, a GPU rounds their inputs to 10 bits and a TPU to 7, which would move quantiles and
    make a model's rows depend on the device.
    """

    @functools.wraps(function, updated=())
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        if not on_accelerator() or jax.config.values["jax_default_matmul_precision"]:
            return function(*arguments, **options)
        with jax.default_matmul_precision("highest"):
            return function(*arguments, **options)

    return call


def seed_words(seed: int, *path: int) -> np.ndarray:
    """The raw data of `seed_key`, made without a call to the device."""
    return np.random.SeedSequence(seed, spawn_key=path).generate_state(2)


def seed_key(seed: int, *path: int) -> jax.Array:
    """A key for a seed of any size, and an independent one for each path below it."""
    words: Any = seed_words(seed, *path)
    return jax.random.wrap_key_data(words, impl=GENERATOR)


def mesh_for(lanes: int) -> Mesh:
    return Mesh(np.array(jax.local_devices()[:lanes]), ("lanes",))


def stack(trees: Sequence[Any]) -> Any:
    """Join trees along a new leading axis, on the host."""
    if len(trees) == 1:
        return jax.tree.map(lambda leaf: np.asarray(leaf)[None], trees[0])
    return jax.tree.map(lambda *leaves: np.stack(leaves), *jax.device_get(list(trees)))


def place(mesh: Mesh, lanes: Any, shared: Any) -> tuple[Any, Any]:
    """Deal the lanes out to the devices, and give each device all of `shared`."""
    return (
        jax.device_put(lanes, NamedSharding(mesh, _LANES)),
        jax.device_put(shared, NamedSharding(mesh, _SHARED)),
    )


def over_lanes(
    function: Callable[[Any, Any], Any], mesh: Mesh, origin: str = "", **options: Any
) -> Callable[[Any, Any], Any]:
    """Turn `function(lane, shared)` into one jitted program over stacked lanes."""

    def on_one_device(lanes: Any, shared: Any) -> Any:
        # Under vmap a `cond` runs both branches, which a single lane need not pay for.
        if not on_accelerator() or len(jax.tree.leaves(lanes)[0]) == 1:
            return jax.lax.map(lambda lane: function(lane, shared), lanes)
        return jax.vmap(function, in_axes=(0, None))(lanes, shared)

    # With check_vma, gradients of weights that do not derive from the key are summed over lanes.
    return programs.kept(
        jax.shard_map(
            on_one_device, mesh=mesh, in_specs=(_LANES, _SHARED), out_specs=_LANES, check_vma=False
        ),
        origin and f"{origin} on {mesh.size} devices",
        out_shardings=NamedSharding(mesh, _LANES),
        **options,
    )
