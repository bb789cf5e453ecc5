"""Process-wide JAX settings, applied at the first use of jaxgen and never at import."""

import contextlib
import functools
import os
import time
from pathlib import Path

CACHE_BYTES = 1 << 30
MAX_CPU_DEVICES = 16


@functools.cache
def prepare() -> None:
    """Ask for one CPU device for each core and turn on the persistent compilation cache.

    Whatever the user has already chosen, in code or in JAX's environment variables, is kept.
    """
    import jax

    chosen = jax.config.values
    forced = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if chosen["jax_num_cpu_devices"] < 0 and not forced:
        # Refused once JAX has run anything; training then uses the devices that there are.
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(_cores(), MAX_CPU_DEVICES))
    if chosen["jax_compilation_cache_dir"] is None:
        with contextlib.suppress(OSError):  # a read-only home folder only costs compile time
            jax.config.update("jax_compilation_cache_dir", str(_cache_folder()))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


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


def _cache_folder() -> Path:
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
