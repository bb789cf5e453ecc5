"""Files that are read together, each spelled in its own way, give the result of clean ones."""

import pandas as pd
import pytest

from jaxgen.cli.main import run
from jaxgen.evaluation.reference import evaluate
from jaxgen.population.totals.synthesis import synthesize

CLEAN = {"sex": ["f", "m", "m"], "date": ["2024-01-30", "2024-01-31", "2024-01-31"]}


@pytest.mark.parametrize("dates", [[45321, 45322, 45322], [20240130, 20240131, 20240131]])
def test_scores_match_dates_held_as_numbers(dates):
    saved = CLEAN | {"date": dates}
    assert evaluate(saved, test=CLEAN)["srmse2"] == evaluate(CLEAN, test=saved)["srmse2"] == 0


def test_scores_warn_of_a_category_in_two_spellings(caplog):
    evaluate(CLEAN, test=CLEAN | {"sex": ["f", "m", "M"]})
    assert caplog.text.count("'m' and 'M' as separate categories") == 1


def test_export_finds_columns_in_any_case(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "h.csv").write_text("Home No,X,Y\n7,1.5,2.5\n")
    (tmp_path / "p.csv").write_text("home_no,AGE\n7,40\n")
    (tmp_path / "map.yaml").write_text("persons:\n  derive:\n    employed: age > 17\n")
    command = ["export", "h.csv", "p.csv", "--household=home_no", "--map=map.yaml"]
    assert run([*command, "--format=matsim", "--out=out"]) == 0
    written = (tmp_path / "out" / "population.xml").read_text()
    assert 'x="1.5" y="2.5"' in written
    assert '"employed" class="java.lang.Boolean">true' in written
    (tmp_path / "map.yaml").write_text("persons:\n  derive:\n    employed:\n")
    assert run([*command, "--format=matsim", "--out=out"]) == 2
    assert "no expression for employed" in capsys.readouterr().err


def test_controls_may_be_typed_in_any_case():
    controls = {"Target": "total", "Geography": "taz", "Seed Table": "Households"}
    result = synthesize(
        households=pd.DataFrame({"TAZ": [1, 1], "size": [1, 2]}),
        controls=pd.DataFrame([controls | {"Control Field": "homes", "Expression": "1"}]),
        totals={"TAZ": pd.DataFrame({"TAZ": [1], "homes": [4], "total": [9]})},
        seed_geography="taz",
        settings={"geographies": ["TAZ"]},
        model="clone",
    )
    assert len(result.households) == 4
