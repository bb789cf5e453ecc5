import json

import pytest

import jaxgen
from jaxgen.assessment import comparison
from jaxgen.cli.main import run


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jaxgen.example("cps")[:500].to_csv("cps.csv", index=False)
    return ["compare", "cps.csv", "--columns=age,sex,race", "--weight=weight", "--seeds=1"]


def test_the_table_and_the_report(command, tmp_path, capsys):
    assert run([*command, "--models", "clone", "--bins", "age=5", "--report", "page.html"]) == 0
    text = capsys.readouterr().out
    assert "400 training rows, 100 held out" in text and "(real rows)" in text
    assert "clone is the only model ranked" in (tmp_path / "page.html").read_text()


def test_json_is_strict_when_a_model_fails(command, monkeypatch, capsys):
    fit = comparison.fit_problems

    def diverging(problems, seeds, **how):
        return [None] if problems[0].model == "masked" else fit(problems, seeds, **how)

    monkeypatch.setattr(comparison, "fit_problems", diverging)
    assert run([*command, "--models", "masked,clone", "--json"]) == 0
    ranked, failed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert (ranked["model"], ranked["rank"], ranked["error"]) == ("clone", 1, None)
    assert (failed["model"], failed["rank"], failed["loss"]) == ("masked", None, None)


def test_the_report_cannot_replace_the_data(command, capsys):
    assert run([*command, "--report", "cps.csv"]) == 2
    assert "also the input" in capsys.readouterr().err
