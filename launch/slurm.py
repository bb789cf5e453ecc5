"""Submits a jaxgen command to Slurm. A study or a draw gets a process for each GPU, or each node.

python launch/slurm.py --nodes 2 --gpus_per_node 4 -- study input_models --workdir runs/inputs

The checkout and the working folder must be on a file system that the nodes see.
"""

import shlex
from collections.abc import Sequence

import launcher
from absl import app, flags

NODES = flags.DEFINE_integer("nodes", 1, "nodes to ask for", lower_bound=1)
GPUS = flags.DEFINE_integer("gpus_per_node", 0, "GPUs on each; 0 runs on CPUs", lower_bound=0)
CPUS = flags.DEFINE_integer("cpus_per_task", 4, "cores for each process", lower_bound=1)
MEMORY = flags.DEFINE_string("mem", None, "memory on each node, such as 32G")
TIME = flags.DEFINE_string("time", "4:00:00", "time limit; the same command resumes after it")
PARTITION = flags.DEFINE_string("partition", None, "partition to submit to")
ACCOUNT = flags.DEFINE_string("account", None, "account to charge")
MORE = flags.DEFINE_multi_string("sbatch", [], "another option, as in --sbatch=--qos=long")


def main(argv: Sequence[str]) -> None:
    words = launcher.jaxgen_words(argv, NODES.value)
    # Under Slurm, JAX gives each process the one GPU that has its number on the node.
    tasks = max(GPUS.value, 1) if words[0] in launcher.SHARING_COMMANDS else 1
    settings = ["EXTRAS=cuda", "JAX_PLATFORMS=cuda,cpu"] if GPUS.value else ["JAX_PLATFORMS=cpu"]
    jaxgen = ["env", *settings, launcher.JAXGEN]
    # Some versions of srun do not inherit the cores from sbatch.
    step = ["srun", *launcher.options(cpus_per_task=CPUS.value, kill_on_bad_exit=1)]
    step += [*jaxgen, *words, *["--distributed"] * (NODES.value * tasks > 1)]
    resources = launcher.options(
        job_name=f"jaxgen-{words[0]}",
        nodes=NODES.value,
        ntasks=NODES.value * tasks,
        ntasks_per_node=tasks,
        gpus_per_node=GPUS.value,
        cpus_per_task=CPUS.value,
        mem=MEMORY.value,
        time=TIME.value,
        partition=PARTITION.value,
        account=ACCOUNT.value,
    )
    launcher.run([*jaxgen, "--version"])  # installs here, since nodes may have no internet
    launcher.run(["sbatch", *resources, *MORE.value, f"--wrap={shlex.join(step)}"])


if __name__ == "__main__":
    app.run(main)
