"""The peers, the environments that they are installed in, and the processes that run them."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]


class Program(NamedTuple):
    worker: str  # a module in workers/
    environment: str | None = None  # None is jaxgen's own
    requirements: tuple[str, ...] = ()  # the library itself comes first


_TORCH = "torch==2.13.0"
_PGMPY = Program("networks", "networks", ("pgmpy==1.0.0", "pandas<3", _TORCH))
POPULATION_PEERS = {
    "pgmpy_hill": _PGMPY,
    "pgmpy_tree": _PGMPY,
    "pyagrum_hill": Program("networks", "networks", ("pyagrum==3.3.1", "pandas<3")),
    "tabular_argn": Program("neural", "argn", ("mostlyai-engine==2.7.3", _TORCH)),
    "tvae": Program("neural", "tvae", ("ctgan==0.12.1", _TORCH)),
}
INPUT_PEERS = {
    "lightgbm": Program("trees", "trees", ("lightgbm==4.7.0",)),
    "quantile_forest": Program("trees", "trees", ("quantile-forest==1.4.2",)),
    "ngboost": Program("trees", "trees", ("ngboost==0.7.1",)),
    "treeffuser": Program("trees", "treeffuser", ("treeffuser==0.2.0",)),
}
JAXGEN = Program("ours")

_VARIABLES = {"PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
_EXCHANGE = ("pandas", "pyarrow<21")  # tables travel as Parquet; later Arrows refuse NumPy 1
_UNUSED = ("torchvision", "torchaudio", "triton")  # mostlyai-engine needs none for tables


class Failure(Exception):
    """A peer could not be installed, or a model could not be run."""


def install(program: Program, environments: Path) -> Path:
    """The Python that has this program. Installs it, unless an earlier run did."""
    if program.environment is None:
        return Path(sys.executable)
    folder = environments / program.environment
    python, record = folder / "bin" / "python", folder / "installed.txt"
    installed = record.read_text().split() if record.exists() else []
    wanted = {*program.requirements, *_EXCHANGE}
    if not wanted.issubset(installed):
        print(f"Installing {program.requirements[0]} in {folder}", file=sys.stderr)
        if not python.exists():
            _uv("venv", "--python", sys.executable, folder)
        (folder / "excluded.txt").write_text("\n".join(_UNUSED))
        _uv("pip", "install", "--python", python, "--excludes", folder / "excluded.txt", *wanted)
        record.write_text("\n".join(sorted(wanted.union(installed))))
    return python


def _uv(*arguments: Any) -> None:
    done = subprocess.run([sys.executable, "-m", "uv", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"uv failed: {done.stderr[-600:].strip()}")


class Worker:
    """A process that fits one model to job after job, and so imports its libraries once."""

    def __init__(
        self, python: Path, program: Program, model: str, log: Path, **variables: str
    ) -> None:
        self.log = log
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a") as messages:
            self.process = subprocess.Popen(
                [python, "-m", f"benchmarks.peers.workers.{program.worker}", model],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=messages,
                text=True,
                cwd=log.parent,
                env=os.environ | _VARIABLES | variables,
            )

    def run(self, job: Path, timeout: float) -> dict[str, Any]:
        """The job's times. What the model made is left in the job's folder."""
        print(job, file=self.process.stdin, flush=True)
        timer = threading.Timer(timeout, self.process.kill)
        timer.start()
        try:
            reply = self.process.stdout.readline()
            status = None if reply else self.process.wait()
        finally:
            timer.cancel()
        if not reply:
            last = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            cause = "Out of time or memory" if status == -signal.SIGKILL else last[-300:]
            raise Failure(f"{cause} (exit status {status}; see logs/{self.log.name})")
        return json.loads(reply)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
