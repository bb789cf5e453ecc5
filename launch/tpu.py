"""Copies this checkout to a Cloud TPU VM that is already up, and runs a jaxgen command there.

python launch/tpu.py --tpu NAME --zone ZONE --fetch runs -- study input_models --workdir runs

The command runs in ~/jaxgen-run on the VM, where the files of --copy are put. With --pod it runs
on every host of the slice, and worker 0 holds the results.
"""

import shlex
import tempfile
from collections.abc import Sequence
from pathlib import PurePosixPath

import launcher
from absl import app, flags

TPU = flags.DEFINE_string("tpu", None, "name of the TPU VM", required=True)
ZONE = flags.DEFINE_string("zone", None, "its zone (default: that of gcloud's config)")
PROJECT = flags.DEFINE_string("project", None, "its project (default: that of gcloud's config)")
POD = flags.DEFINE_bool("pod", False, "it is a slice of several hosts")
COPY = flags.DEFINE_list("copy", [], "files or folders that the command reads")
FETCH = flags.DEFINE_list("fetch", [], "files or folders to bring back, into ./NAME/")
PYTHON = flags.DEFINE_string("python", None, "a Python 3.11 or later on the VM, if not on its PATH")

FOLDER = "jaxgen-run"
SOURCES = ("jaxgen", "configs", "launch", "setup.cfg", "pyproject.toml", "README.md", "LICENSE")


def gcloud(verb: str, *words: str, everywhere: bool = True) -> list[str]:
    worker = "all" if POD.value and everywhere else "0"
    where = launcher.options(zone=ZONE.value, project=PROJECT.value, worker=worker)
    return ["gcloud", "compute", "tpus", "tpu-vm", verb, *words, *where]


def remotely(script: str) -> None:
    launcher.run(gcloud("ssh", TPU.value, f"--command={script}"))


def main(argv: Sequence[str]) -> None:
    words = launcher.jaxgen_words(argv, 1 + POD.value) + ["--distributed"] * POD.value
    python = [f"PYTHON={PYTHON.value}"] if PYTHON.value else []
    jaxgen = ["env", "EXTRAS=tpu", "JAX_PLATFORMS=tpu,cpu", *python, ".source/launch/jaxgen.sh"]
    remotely(f"mkdir -p {FOLDER}/.source")
    with tempfile.TemporaryDirectory() as folder:
        archive = f"{folder}/source.tar.gz"
        packing = ["--exclude=__pycache__", "-C", str(launcher.ROOT), *SOURCES]
        launcher.run(["tar", "-czf", archive, *packing])
        launcher.run(gcloud("scp", "--recurse", archive, *COPY.value, f"{TPU.value}:{FOLDER}/"))
    # A step of its own, so that the hosts of a slice then start within moments of each other.
    unpack = "tar -xzf source.tar.gz -C .source"
    remotely(f"cd {FOLDER} && {unpack} && {shlex.join([*jaxgen, '--version'])}")
    remotely(f"cd {FOLDER} && {shlex.join([*jaxgen, *words])}")
    if FETCH.value:
        here = f"./{TPU.value}/"  # apart from local files of the same names
        launcher.run(["mkdir", "-p", here])
        for path in FETCH.value:
            source = f"{TPU.value}:{PurePosixPath(FOLDER, path)}"
            launcher.run(gcloud("scp", "--recurse", source, here, everywhere=False))


if __name__ == "__main__":
    app.run(main)
