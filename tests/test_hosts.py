"""Two real processes over loopback, each with one CPU device and a folder of its own."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen import hosts
from jaxgen.cli.main import run

# Figures are slow to draw. The pause lets both processes take a cell, however the system runs them.
PROGRAM = """
import sys
from jaxgen import hosts
from jaxgen.cli.main import main

if sys.argv[1] == "study":
    from jaxgen.studies import runner

    def outcomes(*arguments, run=runner._outcomes):
        hosts._group.post(f"began/{hosts._group.index}", {})
        hosts._group.until(lambda: len(hosts._group.read("began")) == 2)
        return run(*arguments)

    runner._outcomes = outcomes
    sys.modules["matplotlib.figure"].Figure.savefig = lambda *_, **__: None
main()
"""
STUDY = ["study", "input_models_quick", "--workdir=runs", "--datasets=linear"]
STUDY += ["--models=oracle,empirical,vae", "--config.epochs=3", "--config.replications=2"]
STUDY += ["--config.train_rows=256", "--config.test_rows=256"]


def in_two_processes(folder, *command_lines):
    """The exit status, stdout and stderr of each."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        group = [f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--num_processes=2"]
    environment = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
    with contextlib.ExitStack() as stack:
        running = []
        for index, words in enumerate(command_lines):
            (folder / str(index)).mkdir(exist_ok=True)
            process = subprocess.Popen(
                [sys.executable, "-c", PROGRAM, *words, *group, f"--process_id={index}"],
                cwd=folder / str(index),
                env=environment | {"JAX_NUM_CPU_DEVICES": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            stack.callback(process.kill)
            running.append(process)
        printed = [process.communicate(timeout=600) for process in running]
        return [(own.returncode, *text) for own, text in zip(running, printed, strict=True)]


def test_a_shared_study_equals_one_run_alone(tmp_path, monkeypatch):
    first, second = in_two_processes(tmp_path, STUDY, STUDY)
    assert (first[0], second[0]) == (0, 0), (first, second)
    assert "Table 4" in first[1] and not second[1]
    assert not list((tmp_path / "1").rglob("*.*"))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    assert run(STUDY) == 0
    for name in ("results.csv", "curves/linear-5-vae-plain.csv"):
        shared, alone = (
            pd.read_csv(f"{folder}/{name}").filter(regex="(?<!seconds)$")
            for folder in ("0/runs", "runs")
        )
        pd.testing.assert_frame_equal(shared, alone, rtol=1e-4)
    cell = json.loads((tmp_path / "0/runs/cells/linear-5-empirical-plain.json").read_text())
    assert cell["devices"].startswith("1 cpu")


def test_processes_with_different_settings_both_stop(tmp_path):
    for status, _, errors in in_two_processes(tmp_path, STUDY, [*STUDY, "--config.seed=1"]):
        assert status == 2 and "other settings" in errors and "Traceback" not in errors


def test_a_shared_draw_equals_that_of_the_model_fitted_on_other_devices(tmp_path):
    rng = np.random.default_rng(0)
    survey = pd.DataFrame({"age": rng.integers(90, size=200), "sex": rng.choice(["f", "m"], 200)})
    model = jaxgen.fit(survey, model="clone")
    model.save(tmp_path / "0" / "people")
    sample = ["sample", "people", "--n=1200000", "--seed=3", "--out=rows.parquet"]
    first, second = in_two_processes(tmp_path, sample, sample)
    assert (first[0], second[0]) == (0, 0), (first, second)
    assert "Ran on 1 cpu device" in first[2]
    assert not list((tmp_path / "1").iterdir())
    shared = pd.read_parquet(tmp_path / "0" / "rows.parquet")
    pd.testing.assert_frame_equal(shared, model.sample(1_200_000, seed=3))


@pytest.fixture
def initialize():
    """Stands in for JAX's, whose detection would look beyond this machine."""
    with (
        mock.patch("jax.distributed.initialize", side_effect=ValueError("no address")) as call,
        mock.patch("jax.config.update"),
    ):
        yield call


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--num_processes=2", "together"),
        ("--coordinator=127.0.0.1 --num_processes=2 --process_id=0", "ADDRESS:PORT"),
        ("--coordinator=127.0.0.1:1234 --num_processes=2 --process_id=2", "from 0 to 1"),
    ],
)
def test_an_impossible_place_is_refused(initialize, capsys, line, message):
    assert run(["sample", "model", *line.split()]) == 2
    assert message in capsys.readouterr().err
    initialize.assert_not_called()


def test_detection_runs_only_when_asked_for(initialize, capsys):
    assert run(["sample", "model", "--distributed"]) == 2
    assert "Found no Slurm job" in capsys.readouterr().err
    assert initialize.call_args.kwargs["cluster_detection_method"] is None
    with pytest.raises(jaxgen.InputError), hosts.joined("127.0.0.1:1234", 2, 0):
        pass
    assert initialize.call_args.kwargs["cluster_detection_method"] == "deactivate"
    assert initialize.call_args.kwargs["coordinator_bind_address"] == "127.0.0.1:1234"
