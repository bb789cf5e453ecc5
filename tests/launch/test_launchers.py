"""The launchers' dry runs, and a sweep for real."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from absl import flags

from jaxgen.cli import options, study

LAUNCH = Path(__file__).parents[2] / "launch"
JAXGEN = str(LAUNCH.resolve() / "jaxgen.sh")
STUDY = ["study", "input_models", "--workdir", "my runs; $HOME", "--config.seed=3"]


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def launch(script, *words):
    command = [sys.executable, str(LAUNCH / f"{script}.py"), *words]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def dry_run(script, line, command):
    done = launch(script, "--dry_run", *shlex.split(line), "--", *command)
    assert done.returncode == 0, done.stderr
    assert not list(Path().iterdir())
    return [shlex.split(line.removesuffix(" &")) for line in done.stdout.splitlines()]


def study_flags(words):
    values = flags.FlagValues()
    values.set_gnu_getopt(True)
    study.define(values)
    assert values(options.as_absl_flags(words[words.index("study") :]))[1:] == ["input_models"]
    assert values.workdir == STUDY[3]
    return values


def test_a_gpu_run_names_its_platform_and_its_cards():
    settings = ["EXTRAS=cuda", "JAX_PLATFORMS=cuda,cpu", "CUDA_VISIBLE_DEVICES=1,3"]
    assert dry_run("gpu", "--gpus 1,3", STUDY) == [
        ["nvidia-smi", "--list-gpus"],
        ["env", *settings, JAXGEN, *STUDY],
    ]


@pytest.mark.parametrize(
    ("gpus", "dealt"), [("4,5", ["4", "5", "4"]), ("0,1,2,3", ["0,3", "1", "2"])]
)
def test_processes_take_the_gpus_in_turn_and_meet_over_loopback(gpus, dealt):
    _, install, *processes, wait = dry_run("gpu", f"--gpus {gpus} --processes 3", STUDY)
    assert (install[-1], wait) == ("--version", ["wait"])
    assert [words[3] for words in processes] == [f"CUDA_VISIBLE_DEVICES={own}" for own in dealt]
    parsed = [study_flags(words) for words in processes]
    assert [(own.process_id, own.num_processes) for own in parsed] == [(0, 3), (1, 3), (2, 3)]
    (address,) = {own.coordinator for own in parsed}
    assert address.startswith("127.0.0.1:")


def test_slurm_gives_a_study_a_process_for_each_gpu():
    _, sbatch = dry_run("slurm", "--nodes 2 --gpus_per_node 4 --sbatch=--qos=long", STUDY)
    assert shlex.join(sbatch[:-1]) == (
        "sbatch --job-name=jaxgen-study --nodes=2 --ntasks=8 --ntasks-per-node=4 "
        "--gpus-per-node=4 --cpus-per-task=4 --time=4:00:00 --qos=long"
    )
    step = shlex.split(sbatch[-1].removeprefix("--wrap="))
    assert step[0] == "srun" and "EXTRAS=cuda" in step and study_flags(step).distributed


def test_slurm_gives_a_fit_one_process():
    _, sbatch = dry_run("slurm", "--gpus_per_node 2", ["fit", "a.csv", "--out", "m"])
    assert {"--ntasks=1", "--gpus-per-node=2"} <= set(sbatch)
    assert sbatch[-1].endswith("jaxgen.sh fit a.csv --out m")


@pytest.mark.parametrize(("pod", "worker"), [("--pod", "all"), ("--nopod", "0")])
def test_a_tpu_run_copies_installs_runs_and_fetches(pod, worker):
    line = f"--tpu v5 --zone us-east5-a --copy a.csv --fetch runs {pod}"
    _, tar, copy, install, run, _, fetch = dry_run("tpu", line, STUDY)
    assert all((LAUNCH.parent / name).exists() for name in tar[tar.index("-C") + 2 :])
    where = ["--zone=us-east5-a", f"--worker={worker}"]
    assert copy[4:] == ["scp", "--recurse", tar[2], "a.csv", "v5:jaxgen-run/", *where]
    assert run[:6] == install[:6] == ["gcloud", "compute", "tpus", "tpu-vm", "ssh", "v5"]
    assert run[7:] == where
    remote = shlex.split(run[6].removeprefix("--command="))
    assert "EXTRAS=tpu" in remote and study_flags(remote).distributed == (worker == "all")
    assert fetch[6:] == ["v5:jaxgen-run/runs", "./v5/", where[0], "--worker=0"]


def test_a_sweep_gives_each_combination_a_workdir():
    line = "--workdir runs --vary 'config.widths=(8,8), (16)' --vary seed=0,1"
    runs = dry_run("sweep", f"{line} --through 'python gpu.py --gpus 1'", ["fit", "a.csv"])
    assert {tuple(words[:7]) for words in runs} == {
        ("python", "gpu.py", "--gpus", "1", "--", "fit", "a.csv")
    }
    assert [words[7:9] for words in runs] == [
        [f"--config.widths={widths}", f"--seed={seed}"]
        for widths in ("(8,8)", "(16)")
        for seed in "01"
    ]
    assert len({words[9] for words in runs}) == 4


@pytest.mark.parametrize(
    ("script", "line", "message"),
    [
        ("gpu", "", "Give a jaxgen command"),
        ("gpu", "--processes 2 -- fit a.csv", "Only study and sample"),
        ("slurm", "--nodes 2 -- fit a.csv", "Only study and sample"),
        ("sweep", "--workdir runs --vary seed -- fit a.csv", "FLAG=VALUE"),
        ("sweep", "--workdir runs --vary seed=1 -- fit a.csv --out m", "without --out"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(script, line, message):
    done = launch(script, "--dry_run", *line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_sweep_outlives_a_failed_run_and_leaves_finished_ones_alone():
    Path("a.csv").write_text("kind,size\n" + "a,1\nb,2\n" * 10)
    through = f"--through={shlex.quote(sys.executable)} -m jaxgen"
    fit = ["--", "fit", "a.csv", "--model=clone"]
    first = launch("sweep", "--workdir=runs", "--vary=seed=-1,5", through, *fit)
    assert first.returncode and "1 of 2 runs failed" in first.stderr
    assert json.loads(Path("runs/seed=5/fit.json").read_text())["seed"] == 5
    again = launch("sweep", "--workdir=runs", "--vary=seed=5", through, *fit)
    assert again.returncode == 0 and "is finished" in again.stderr
    other = launch("sweep", "--workdir=runs", "--vary=seed=5", through, *fit, "--ignore=size")
    assert other.returncode and "another command" in other.stderr
