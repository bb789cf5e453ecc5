"""Keeps traced programs on disk, so that a later process need not trace them or import flax.

XLA's own cache spares only the compiling, because it is looked up by the traced program. These
entries are looked up by all that tracing depends on: which function of which model, the arguments'
shapes, the package's source and any patch to it, the libraries' versions and JAX's settings. They
hold no data, since data and params are arguments. A missing or damaged entry is traced again.
"""

import contextlib
import functools
import gc
import hashlib
import importlib.metadata
import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax

import jaxgen
from jaxgen import patches, runtime
from jaxgen.atomic import replacing
from jaxgen.errors import InputError
from jaxgen.rehearsal import rehearsable

_log = logging.getLogger(__name__)

_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy", "scipy")
_SETTINGS = sorted(jax.config.values)  # later imports define more, which must not change a key

Function = Callable[..., Any]


def kept(function: Function, origin: str, *, static: int | None = None, **options: Any) -> Function:
    """`jax.jit(function, **options)`, with its traces on disk where this process keeps programs.

    `origin` must tell the function from every other one of this package; without it nothing is
    kept. `static` is the position of a last argument that is fixed when tracing.
    """
    plain = rehearsable(jax.jit(function, static_argnums=static, **options))
    if not origin or not runtime.keeps_programs():
        return plain
    programs: dict[str, Function | None] = {}

    def call(*arguments: Any) -> Any:
        tree: Any
        leaves, tree = jax.tree.flatten(arguments[:static])
        if _are_traced(leaves):
            return plain(*arguments)  # a loaded program cannot be vmapped
        fixed = () if static is None else arguments[static:]
        key = repr((origin, fixed, tree, list(map(_form, leaves)), _settings()))
        if key not in programs:
            programs[key] = _loaded(
                key, lambda *flat: function(*tree.unflatten(flat), *fixed), leaves, options
            )
        program = programs[key]
        return program(*leaves) if program else plain(*arguments)

    return call


def quickly_compiled(function: Function, origin: str = "") -> Function:
    """`kept`, for a function of arrays that mostly runs for less time than it takes to compile."""
    program = kept(function, origin, compiler_options=runtime.quick_compile(1))
    nested = jax.jit(function)  # inside another program, JAX refuses one with options of its own
    return lambda *inputs: (nested if _are_traced(inputs) else program)(*inputs)


def _are_traced(arrays: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arrays))


def remembered(key: str, make: Callable[[], Any]) -> Any:
    """What `make` gave for `key` in an earlier process with the same code, or else gives now."""
    try:
        in_memory = "" if runtime.trusts_files() else patches.traced_code()
        name = hashlib.sha256((_code() + in_memory + key).encode()).hexdigest()
        path = runtime.cache_folder() / f"traced-{name}-cache"
    except (OSError, importlib.metadata.PackageNotFoundError):
        return make()
    if not _unedited():
        return make()
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return pickle.loads(stored[32:])  # trusted like the machine code in the same folder
    made = make()
    if _unedited():  # `make` may have imported more
        content = pickle.dumps(made)
        with contextlib.suppress(InputError), replacing(path) as temporary:
            temporary.write_bytes(hashlib.sha256(content).digest() + content)
    return made


def _loaded(
    key: str, function: Function, leaves: list[Any], options: dict[str, Any]
) -> Function | None:
    """The program, made from its stored form even at first so that XLA sees the same one later."""
    try:
        stored, results = remembered(key, lambda: _traced(function, leaves))
        program = rehearsable(jax.jit(jax.export.deserialize(stored).call, **options))
    except Exception:  # plain `jit` takes over, and raises the error again if it is the function's
        _log.debug("A program could not be kept.", exc_info=True)
        return None
    return lambda *flat: results.unflatten(program(*flat))


def _traced(function: Function, leaves: list[Any]) -> tuple[bytearray, Any]:
    """The serialised program and the tree of its results, whose named tuples it cannot hold."""
    trees = []

    def flat(*arguments: Any) -> list[Any]:
        results, tree = jax.tree.flatten(function(*arguments))
        trees.append(tree)
        return results

    with _without_collecting():
        return jax.export.export(jax.jit(flat))(*leaves).serialize(), trees[0]


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Tracing makes so many objects that searching them for garbage takes a fifth of its time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _form(leaf: Any) -> tuple[Any, ...]:
    form, sharding = jax.typeof(leaf), getattr(leaf, "sharding", None)
    spread = sharding if isinstance(sharding, jax.NamedSharding) else None
    return form.shape, form.dtype, form.weak_type, spread


def _settings() -> list[Any]:
    values = jax.config.values
    return [jax.default_backend(), *((name, values[name]) for name in _SETTINGS)]


@functools.cache
def _code() -> str:
    digest = hashlib.sha256()
    for path in _sources():
        digest.update(path.name.encode() + path.read_bytes())
    versions = [sys.version, *map(importlib.metadata.version, _LIBRARIES)]
    flax_settings = sorted(item for item in os.environ.items() if item[0].startswith("FLAX_"))
    return repr((digest.hexdigest(), versions, flax_settings))


@functools.cache
def _sources() -> list[Path]:
    return sorted(Path(jaxgen.__file__).parent.rglob("*.py"))


def _unedited() -> bool:
    """Whether the source on disk is surely what this process has imported."""
    try:
        return all(path.stat().st_ctime < runtime.IMPORTED_AT for path in _sources())
    except OSError:
        return False
