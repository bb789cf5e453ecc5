"""Process-wide JAX settings, applied at the first use of jaxgen and never at import."""

import atexit
import contextlib
import functools
import gc
import os
import time
from pathlib import Path
from typing import Any

CACHE_BYTES = 1 << 30
MAX_CPU_DEVICES = 16
IMPORTED_AT = time.time()  # the package imports this module first

_IMPORT_THRESHOLD = 100_000  # new objects between garbage collections, until `prepare`
_usual_thresholds: list[tuple[int, int, int]] = []
_trusting_files = False


def own_process() -> None:
    """Shortcuts for the `jaxgen` program, which runs no code but the package's.

    Collecting garbage among the libraries' objects, as they are imported and again at the exit,
    would take a third of a short command.
    """
    _usual_thresholds.append(gc.get_threshold())
    gc.set_threshold(_IMPORT_THRESHOLD)
    atexit.register(gc.freeze)
    keep_programs()


def keep_programs() -> None:
    """Look up traced programs by jaxgen's files alone from now on, as the command line does.

    A script that only loads a model and draws then need not import flax. Do not call this in a
    process that patches jaxgen: the patch would be ignored, or outlive the process.
    """
    global _trusting_files
    _trusting_files = True


def trusts_files() -> bool:
    return _trusting_files


def keeps_programs() -> bool:
    import jax

    config: Any = jax.config
    return config.jax_enable_compilation_cache and not config.jax_disable_jit


@functools.cache
def prepare() -> None:
    """Ask for one CPU device for each core and turn on the persistent compilation cache.

    Whatever the user has already chosen, in code or in JAX's environment variables, is kept.
    """
    import jax

    if _usual_thresholds:
        gc.freeze()
        gc.set_threshold(*_usual_thresholds[0])
    chosen = jax.config.values
    forced = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if chosen["jax_num_cpu_devices"] < 0 and not forced:
        # Refused once JAX has run anything; training then uses the devices that there are.
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(_cores(), MAX_CPU_DEVICES))
    if chosen["jax_compilation_cache_dir"] is None:
        with contextlib.suppress(OSError):  # a read-only home folder only costs compile time
            jax.config.update("jax_compilation_cache_dir", str(cache_folder()))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@functools.cache
def quick_compile(level: int) -> dict[str, Any]:
    """`compiler_options` for a program that runs too briefly to repay being fully optimised.

    On a CPU, level 1 halves the time to compile and adds up to a quarter to that of a run. Level 0
    compiles three times as fast again, and runs a third as fast. An option is left out where the
    user has chosen it, or this version of XLA does not know it.
    """
    import jax

    prepare()
    wanted: dict[str, Any] = {"xla_cpu_use_fusion_emitters": False}
    wanted["xla_backend_optimization_level"] = level
    options = {}
    for name, value in wanted.items():
        if jax.default_backend() == "cpu" and name not in os.environ.get("XLA_FLAGS", ""):
            with contextlib.suppress(jax.errors.JaxRuntimeError):
                jax.jit(lambda: None).lower().compile({name: value})
                options[name] = value
    return options


def devices() -> str:
    """The devices in use, in words."""
    import jax

    prepare()
    found = jax.local_devices()
    return f"{len(found)} {found[0].device_kind} device{'s' * (len(found) > 1)}"


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cache_folder() -> Path:
    """Where programs are kept. Every file named `*-cache` counts towards the size cap."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(home) / "jaxgen" / "xla"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # its files are executable code
    _trim_daily(folder)
    return folder


def _trim_daily(folder: Path) -> None:
    """Drop the least recently used programs past the size cap.

    JAX has a cap of its own, but reads the whole folder under one lock for every write.
    """
    stamp = folder / "trimmed"
    if stamp.exists() and time.time() - stamp.stat().st_mtime < 86_400:
        return
    stamp.touch()
    entries = [(path.stat(), path) for path in folder.glob("*-cache")]
    kept = 0
    for about, path in sorted(entries, key=lambda entry: -entry[0].st_atime):
        kept += about.st_size
        if kept > CACHE_BYTES or not about.st_size:
            path.unlink(missing_ok=True)
