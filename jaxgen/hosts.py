"""Several processes, on one host or many, that work on one job through `jax.distributed`.

    with hosts.joined(coordinator="10.0.0.1:8476", num_processes=2, process_id=rank):
        run_study("input_models", "runs/inputs")

No computation spans processes: each runs whole pieces of work on its own devices and sends the
results to process 0 through the coordinator's key-value store. They need no shared file system, and
a slow piece holds up nobody.
"""

import collections
import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jaxgen import runtime
from jaxgen.errors import InputError

Message = dict[str, Any]  # of text, numbers, lists, dicts and NumPy arrays

_LONGEST_PAUSE = 0.2  # seconds between two looks at the store
_SHUTDOWN_SECONDS = 30  # that a process which has failed waits for the others to notice


class _Dismissed(Exception):
    """Process 0 has finished, so what another is waiting for will not come."""


class Group:
    """This process's place among the others, and the messages that they leave for each other."""

    def __init__(self, store: Any, index: int, count: int) -> None:
        self._store, self.index, self.count = store, index, count
        self._uses: collections.Counter[str] = collections.Counter()

    def fresh(self, topic: str) -> str:
        """A new key. The n-th for a topic is the same in every process."""
        self._uses[topic] += 1
        return f"{topic}-{self._uses[topic]}"

    def post(self, key: str, message: Message) -> None:
        from flax.serialization import msgpack_serialize

        packed = msgpack_serialize(message)
        self._store.key_value_set_bytes(f"jaxgen/{key}/message", packed, allow_overwrite=True)

    def read(self, key: str) -> list[Message]:
        """The messages so far at `key` and below it."""
        from flax.serialization import msgpack_restore

        found = self._store.key_value_dir_get_bytes(f"jaxgen/{key}/")
        return [msgpack_restore(packed) for _, packed in found]

    def remove(self, key: str) -> None:
        self._store.key_value_delete(f"jaxgen/{key}/message")

    def ticket(self, key: str) -> int:
        """0, 1, 2 and so on, each to one caller only."""
        return self._store.key_value_increment(f"jaxgen/{key}", 1) - 1

    def receive(self, key: str) -> Message:
        return self.until(lambda: self.read(key))[0]

    def until(self, probe: Callable[[], Any]) -> Any:
        """The first true value of `probe`. The store's own waits would be deaf to Ctrl-C."""
        pause = 0.002
        while not (found := probe()):
            self.check()
            if self.index and self.read("finished/0"):
                raise _Dismissed
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        return found

    def check(self) -> None:
        for failure in self.read("failed"):
            raise InputError(f"Process {failure['process']} stopped: {failure['cause']}")


_group: Group | None = None


def leads() -> bool:
    """Whether this is process 0, or the only process."""
    return _group is None or _group.index == 0


@contextlib.contextmanager
def joined(
    coordinator: str | None = None,
    num_processes: int | None = None,
    process_id: int | None = None,
    *,
    detect: bool = False,
) -> Iterator[Group]:
    """Join the other processes, before any other use of JAX. All leave the block together.

    With `detect`, JAX asks Slurm, Open MPI or the TPU VM for whichever argument is missing.
    """
    global _group
    _group = group = _connect(coordinator, num_processes, process_id, detect)
    try:
        with contextlib.suppress(_Dismissed):
            yield group
        group.post(f"finished/{group.index}", {})
        with contextlib.suppress(_Dismissed):
            group.until(lambda: len(group.read("finished")) == group.count)
    except BaseException as error:
        if not group.read("failed"):
            group.post(f"failed/{group.index}", {"process": group.index, "cause": _cause(error)})
        raise
    finally:
        _group = None


def _cause(error: BaseException) -> str:
    if isinstance(error, InputError | OSError):
        return str(error)
    return repr(error) if isinstance(error, Exception) else "it was interrupted."


def _connect(coordinator: str | None, count: int | None, index: int | None, detect: bool) -> Group:
    _check_place(coordinator, count, index, detect)
    import jax
    from jax._src.distributed import global_state  # JAX has no public name for its store

    runtime.prepare()
    # Nothing here needs the collectives, which open ports, or the service, which swallows SIGTERM.
    jax.config.update("jax_cpu_collectives_implementation", None)
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            coordinator,
            count,
            index,
            cluster_detection_method=None if detect else "deactivate",
            # By default it would listen on every interface.
            coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator),
            shutdown_timeout_seconds=_SHUTDOWN_SECONDS,
        )
    except ValueError as error:
        raise InputError(
            f"Found no Slurm job or TPU slice to join ({str(error).rstrip('.')}). Give "
            "--coordinator, --num_processes and --process_id."
        ) from None
    jax.local_devices()  # every process must open its devices at about the same time
    return Group(global_state.client, global_state.process_id, global_state.num_processes)


def _check_place(
    coordinator: str | None, count: int | None, index: int | None, detect: bool
) -> None:
    if not detect and None in (coordinator, count, index):
        raise InputError(
            "Give --coordinator, --num_processes and --process_id together, or --distributed to "
            "take them from Slurm or the TPU VM."
        )
    if coordinator is not None:
        host, _, port = coordinator.rpartition(":")
        if not (host and port.isdecimal() and 0 < int(port) < 1 << 16):
            raise InputError(
                f"Write --coordinator as ADDRESS:PORT, such as 10.0.0.1:8476, not {coordinator!r}."
            )
    if count is not None and index is not None and not 0 <= index < count:
        raise InputError(f"With {count} processes, --process_id runs from 0 to {count - 1}.")


def share_out(
    job: str,
    tasks: Sequence[str],
    work: Callable[[str], Message],
    keep: Callable[[str, Message], None],
) -> None:
    """In process 0: have each task done by whichever process is free, and `keep` its result.

    The others call `help_with`. `job` is a fingerprint of all that the results depend on.
    """
    if _group is None:
        for task in tasks:
            keep(task, work(task))
        return
    group, key, stop = _group, _group.fresh("tasks"), threading.Event()
    group.post(key, {"job": job, "tasks": list(tasks)})
    # Results are kept as they come, even while this process is deep in a task of its own.
    with ThreadPoolExecutor(1) as pool:
        collector = pool.submit(_collect, group, key, len(tasks), keep, stop)
        try:
            for _ in _work_through(group, key, tasks, work):
                if collector.done():
                    break
            group.until(collector.done)
        finally:
            stop.set()
    collector.result()


def help_with(job: str, work: Callable[[str], Message]) -> None:
    """In any other process: do tasks of process 0's `share_out` until none is left."""
    assert _group is not None
    key = _group.fresh("tasks")
    offer = _group.receive(key)
    if offer["job"] != job:
        raise InputError(
            f"Process {_group.index} has other settings, data or another jaxgen than process 0. "
            "Run the same command on the same files in each."
        )
    for _ in _work_through(_group, key, offer["tasks"], work):
        pass


def _work_through(
    group: Group, key: str, tasks: Sequence[str], work: Callable[[str], Message]
) -> Iterator[None]:
    while (number := group.ticket(f"{key}-next")) < len(tasks):
        group.check()
        result = {"number": number, "task": tasks[number], "result": work(tasks[number])}
        group.post(f"{key}-results/{number}", result)
        yield


def _collect(
    group: Group, key: str, count: int, keep: Callable[[str, Message], None], stop: threading.Event
) -> None:
    stopped = False
    while count and not stopped:
        stopped = stop.wait(_LONGEST_PAUSE)
        for message in group.read(f"{key}-results"):
            keep(message["task"], message["result"])
            group.remove(f"{key}-results/{message['number']}")
            count -= 1
