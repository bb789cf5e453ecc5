"""What a run records, and that one which was killed goes on to the same result."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import jaxgen
from jaxgen.cli.main import run
from jaxgen.fitting.records import write_fit
from jaxgen.studies.input_data import synthetic

KILLED_IN_TRAINING = """
import signal
from jaxgen.cli.main import main
from jaxgen.fitting import resuming

def offer(self, stage, leaves, save=resuming.FolderCheckpoints.offer, saved=[]):
    saved.append(save(self, stage, leaves))
    if len(saved) == 2:
        signal.raise_signal(signal.SIGKILL)

resuming.SECONDS_BETWEEN_SAVES, resuming.FolderCheckpoints.offer = 0, offer
main()
"""
FIT = ["fit", "rows.csv", "--target=y", "--model=vae", "--config.epochs=8", "--seed=2"]
STUDY = ["study", "input_models_quick", "--datasets=linear", "--models=empirical,vae"]
STUDY += ["--config.epochs=8", "--config.replications=2"]
STUDY += ["--config.train_rows=256", "--config.test_rows=256"]


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    synthetic("linear", 3, (256, 0, 0), seed=0).seen.round(3).to_csv("rows.csv", index=False)


@pytest.mark.parametrize(
    ("command", "curves"),
    [(FIT, "curves.csv"), (STUDY, "curves/linear-5-vae-plain.csv")],
    ids=["fit", "study"],
)
def test_a_killed_run_resumes_to_the_same_result(command, curves, capsys):
    killed = [sys.executable, "-c", KILLED_IN_TRAINING, *command, "--workdir=killed"]
    assert subprocess.run(killed, check=False).returncode == -signal.SIGKILL
    assert run([*command, "--workdir=killed"]) == 0
    notes = capsys.readouterr().err
    assert "Resuming from the checkpoint" in notes
    assert command is FIT or "1 of 2 cells are done already" in notes
    assert not list(Path("killed").rglob("*.npz"))
    assert run([*command, "--workdir=whole"]) == 0
    assert Path("killed", curves).read_text() == Path("whole", curves).read_text()


def test_a_fit_records_itself_in_its_workdir(capsys):
    assert run([*FIT, "--workdir=run"]) == 0
    record, model = json.loads(Path("run/fit.json").read_text()), jaxgen.load("run/model")
    assert (record["seed"], record["flags"]["data"]) == (2, "rows.csv")
    assert record["config"]["epochs"] == 8 and record["versions"]["jaxgen"] == jaxgen.__version__
    assert f"Ran on {record['devices']}." in capsys.readouterr().err
    curves = pd.read_csv("run/curves.csv")
    assert curves.score.tolist() == pytest.approx(model.history["vae"][0, :, 1].tolist())

    assert run(["fit", "rows.csv", "--model=clone", "--workdir=run"]) == 0
    assert sorted(path.name for path in Path("run").iterdir()) == ["fit.json", "model"]


@pytest.mark.parametrize("name", ["fit.json", "curves.csv"])
def test_a_fit_does_not_overwrite_someone_elses_files(name, capsys):
    Path(name).write_text("[]")
    assert run([*FIT, "--workdir=."]) == 2
    assert "another --workdir" in capsys.readouterr().err
    assert Path(name).read_text() == "[]" and not Path("model").exists()


@pytest.mark.parametrize("name", ["households", "ruled", "sequence"])
def test_a_model_of_several_parts_records_each(name):
    model = jaxgen.load(Path(__file__).parents[1] / "saved_models" / "format-1" / name)
    write_fit(Path(), model, {"seed": 0})
    configs = json.loads(Path("fit.json").read_text())["config"]
    assert configs and all("epochs" in own or "encoding" in own for own in configs.values())
    if name == "households":
        assert pd.read_csv("curves.csv").part.nunique() > 1
