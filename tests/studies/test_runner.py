"""The runner and the input study, through the command line and with cheap models."""

import json

import pandas as pd
import pytest

from jaxgen.cli.main import run
from jaxgen.studies import input_models, plan
from jaxgen.studies.workdir import Workdir

SMALL = ["--config.replications=2", "--config.train_rows=256", "--config.test_rows=256"]


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Runs the quick study without drawing its figures, which is slow."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)

    def command(*flags, models="oracle,empirical", datasets="linear"):
        narrowing = [f"--models={models}"]
        if not any(flag.startswith("--datasets") for flag in flags):  # or the two would add up
            narrowing.append(f"--datasets={datasets}")
        return run(
            ["study", "input_models_quick", f"--workdir={tmp_path}", *narrowing, *SMALL, *flags]
        )

    return command


def results(folder):
    return pd.read_csv(folder / "results.csv")


def raising(error):
    def fit(*_, **__):
        raise error

    return fit


def test_a_run_writes_results_tables_figures_and_its_record(tmp_path, capsys):
    models = "oracle,quantile_regression,empirical,vae"
    flags = ["--models", models, "--datasets=linear", "--config.epochs=3", *SMALL]
    assert run(["study", "input_models_quick", "--workdir", str(tmp_path), *flags]) == 0
    table = results(tmp_path)
    assert len(table) == 8 and (table.status == "ok").all()
    losses = table.groupby("model").quantile_loss.mean()
    assert losses.oracle < losses.quantile_regression < 1.05 * losses.oracle < losses.empirical

    ratios = pd.read_csv(tmp_path / "tables" / "ratios.csv", index_col="source")
    assert ratios.vae.tolist() == pytest.approx(
        [losses.vae / losses.quantile_regression, 227 / 230]
    )
    sizes = pd.read_csv(tmp_path / "tables" / "table2.csv", index_col="source")
    assert sizes.vae.ours == pytest.approx(5451, rel=0.15)
    assert (tmp_path / "figures" / "figure2_linear_quantile_loss.png").read_bytes()[1:4] == b"PNG"
    curves = pd.read_csv(tmp_path / "curves" / "linear-5-vae-plain.csv")
    assert curves.groupby("replication").epoch.max().tolist() == [3, 3]
    record = json.loads((tmp_path / "study.json").read_text())
    assert record["config"]["epochs"] == 3 and "jax" in record["versions"] and record["devices"]
    assert "Table 4" in capsys.readouterr().out


def test_an_interrupted_run_resumes_without_redoing_finished_cells(study, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(plan, "fit_problems", raising(KeyboardInterrupt))
        assert study() == 130
    assert set(results(tmp_path).model) == {"oracle"}
    (tmp_path / "cells" / ".partial-0-linear.json").write_text("{")
    monkeypatch.setattr(input_models, "_run_oracle", raising(KeyboardInterrupt))
    assert study() == 0
    assert set(results(tmp_path).model) == {"oracle", "empirical"}


def test_narrowed_runs_add_up_but_another_config_is_refused(study, tmp_path, capsys):
    assert study(models="oracle") == 0
    assert study("--d=3", models="oracle", datasets="nonlinear") == 0
    before = results(tmp_path)
    assert set(zip(before.data, before.d, strict=True)) == {("linear", 5), ("nonlinear", 3)}
    assert study("--config.models.gan.clip=0.1") == 2
    assert "models.gan.clip was 0.01 and is now 0.1" in capsys.readouterr().err
    pd.testing.assert_frame_equal(results(tmp_path), before)


def test_a_failed_cell_is_recorded_and_retried_and_a_diverged_one_is_final(
    study, tmp_path, monkeypatch
):
    monkeypatch.setattr(plan, "fit_problems", raising(MemoryError("no room")))
    assert study(models="empirical,oracle") == 0
    assert results(tmp_path).status.tolist() == ["failed", "failed", "ok", "ok"]
    assert "no room" in (tmp_path / "report.md").read_text()
    monkeypatch.setattr(plan, "fit_problems", lambda *_, **__: [None, None])
    assert study() == 0
    monkeypatch.setattr(plan, "fit_problems", raising(KeyboardInterrupt))
    assert study() == 0
    assert results(tmp_path).status.tolist() == ["diverged", "diverged", "ok", "ok"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--models=dppm", "'ddpm'"),
        ("--d=1", "at least 2"),
        ("--datasets=walmart", "--data"),
        ("--weight=w", "population study"),
        ("--scenarios=census", "not a way to narrow"),
        ("--config.epoch=3", "'epochs'"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(study, tmp_path, capsys, flag, message):
    assert study(flag) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_someone_elses_files_are_not_overwritten(study, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    assert study() == 2
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_two_runs_do_not_share_a_workdir(study, tmp_path, capsys):
    with Workdir(tmp_path).locked():
        assert study() == 2
    assert "Another study is running" in capsys.readouterr().err


def test_walmart_is_read_from_a_path_and_other_data_are_refused(
    study, tmp_path, shared_data, capsys
):
    clean = shared_data / "inputs" / "walmart.csv"
    assert study(f"--data={shared_data}", models="empirical", datasets="walmart") == 0
    assert pd.read_csv(tmp_path / "tables" / "table7.csv").source.tolist() == ["ours", "paper"]
    pd.read_csv(clean)[:500].to_csv(tmp_path / "part.csv", index=False)
    assert study(f"--data={tmp_path / 'part.csv'}", models="empirical", datasets="walmart") == 2
    assert "other data" in capsys.readouterr().err
