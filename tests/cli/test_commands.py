"""fit, sample and quantile, as they are typed."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.cli.main import COMMANDS, run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    rng = np.random.default_rng(0)
    load, desk = rng.uniform(0, 1, 400).round(2), rng.choice(["007", "010"], 400)
    minutes = (5 + 10 * load + rng.normal(0, 0.5, 400)).round(1)
    pd.DataFrame({"desk": desk, "load": load, "minutes": minutes}).to_csv(
        folder / "log.csv", index=False
    )
    (folder / "cases.csv").write_text("Load;desk;note\n0,25;007;a\n0,75;010;b\n")
    fit = ["fit", str(folder / "log.csv"), "--target", "minutes", "--out", str(folder / "m")]
    assert run([*fit, "--model", "quantile_regression", "--config.quantile_draws=500"]) == 0
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_fit_saves_its_settings_and_leaves_nothing_else(folder):
    assert jaxgen.load("m").config.quantile_draws == 500
    assert not list(folder.glob("*.unfinished")) + list(folder.glob(".*"))


def test_sample_writes_what_python_gives():
    assert (
        run(["sample", "m", "--given", "cases.csv", "--n", "50", "--seed=3", "--out", "o.parquet"])
        == 0
    )
    rows = pd.read_parquet("o.parquet")
    pd.testing.assert_frame_equal(rows, jaxgen.load("m").sample(50, given="cases.csv", seed=3))
    assert rows.desk.tolist() == ["007"] * 50 + ["010"] * 50


def test_quantile_prints_conditions_and_levels(capsys):
    assert run(["quantile", "m", "--given", "desk=007,load=0.5", "--levels", "0.1,0.5"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), dtype={"desk": str})
    assert table.columns.tolist() == ["desk", "load", "minutes_q0.1", "minutes_q0.5"]
    assert table.iloc[0].tolist() == [
        "007",
        0.5,
        pytest.approx(9.4, abs=0.2),
        pytest.approx(10, abs=0.2),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("smaple m", "Did you mean 'sample'"),
        ("sample m --sead 1 --out kept.csv", "Did you mean '--seed'"),
        ("sample m --n many --out kept.csv", "--n"),
        ("sample m --n -5 --out kept.csv", "at least 0"),
        ("sample m --n 1e12 --out kept.csv", "limit"),
        ("sample m --out kept.csv", "needs conditions"),
        ("sample m --given desk=999,load=1 --out kept.csv", "999"),
        ("sample m --given kept.csv --out kept.csv", "also the input"),
        ("sample nowhere --out kept.csv", "not a jaxgen model"),
        ("quantile m --given cases.csv --levels 50 --out kept.csv", "between 0 and 1"),
        ("fit log.csv", "--out is required"),
        ("fit --out new", "Expected DATA"),
        ("fit absent.csv --out new", "no such file"),
        ("fit log.csv --out kept.csv", "not a jaxgen model"),
        ("fit log.csv --target minute --out m", "Did you mean 'minutes'"),
        ("fit log.csv --config.epoch 3 --out m", "Did you mean 'epochs'"),
    ],
)
def test_a_mistake_gets_one_message_and_harms_nothing(folder, capsys, line, message):
    (folder / "kept.csv").write_text("earlier\n")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert run(line.split()) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_help_imports_neither_jax_nor_pandas():
    script = (
        "import sys; from jaxgen.cli.main import COMMANDS, run\n"
        "assert not any(run([*words, '--help']) for words in [[], *([c] for c in COMMANDS)])\n"
        "assert not {'jax', 'pandas'} & set(sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    )
    assert all(f"jaxgen {command}" in printed.stdout for command in COMMANDS)


def test_models_lists_names_and_settings(capsys):
    assert run(["models"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(jaxgen.MODELS)
    assert run(["models", "mixture"]) == 0
    assert "--config.members=" in capsys.readouterr().out
