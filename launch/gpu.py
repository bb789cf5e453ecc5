"""Runs a jaxgen command on this machine's NVIDIA GPUs, installing JAX for CUDA on first use.

python launch/gpu.py [--gpus 0,1] [--processes 4] -- study input_models --workdir runs/inputs
"""

import socket
from collections.abc import Sequence

import launcher
from absl import app, flags

GPUS = flags.DEFINE_list("gpus", [], "the GPUs to use, by number (default: all that are visible)")
PROCESSES = flags.DEFINE_integer(
    "processes", 1, "processes that share a study or a draw, dealt out to --gpus", lower_bound=1
)


def on_gpus(gpus: Sequence[str], *settings: str) -> list[str]:
    # Named outright, a CUDA that fails to start is an error and not a slow run on the CPU.
    visible = [f"CUDA_VISIBLE_DEVICES={','.join(gpus)}"] if gpus else []
    return ["env", "EXTRAS=cuda", "JAX_PLATFORMS=cuda,cpu", *visible, *settings, launcher.JAXGEN]


def side_by_side(words: Sequence[str], count: int) -> list[list[str]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        group = [f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", f"--num_processes={count}"]
    commands = []
    for index in range(count):
        own = GPUS.value[index % max(len(GPUS.value), 1) :: count]
        # By default the first process would reserve three quarters of its GPU's memory.
        start = on_gpus(own, "XLA_PYTHON_CLIENT_PREALLOCATE=false")
        commands.append([*start, *words, *group, f"--process_id={index}"])
    return commands


def main(argv: Sequence[str]) -> None:
    words = launcher.jaxgen_words(argv, PROCESSES.value)
    launcher.run(["nvidia-smi", "--list-gpus"])
    if PROCESSES.value == 1:
        launcher.run([*on_gpus(GPUS.value), *words])
    else:
        launcher.run([*on_gpus([]), "--version"])  # installs once, not in every process
        launcher.run(*side_by_side(words, PROCESSES.value))


if __name__ == "__main__":
    app.run(main)
