import json

import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.cli.main import run


def survey(seed, homes=300):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"home": np.arange(homes).repeat(2), "age": rng.integers(0, 80, 2 * homes)})
    rows["job"] = np.where(rows["age"] < 20, "N", rng.choice(["shop", "farm"], len(rows)))
    return rows.assign(zone=rng.integers(0, 30, homes).repeat(2))


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("train", "test", "generated")):
        survey(seed).to_csv(f"{name}.csv", index=False)

    def command(line, status=0):
        capsys.readouterr()
        assert run(["evaluate", *line.split(), "--test", "test.csv"]) == status
        return capsys.readouterr()

    return command


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_of_a_generated_file_is_what_python_gives(evaluate):
    printed = strict(evaluate("generated.csv --bins age=5,zone=10 --json").out)
    expected = jaxgen.evaluate("generated.csv", test="test.csv", bins={"age": 5, "zone": 10})
    assert printed == expected | {"ssott": None, "copies": None}


def test_a_model_brings_its_columns_categories_and_missing_markers(evaluate):
    options = {"ignore": "home", "categorical": "zone", "missing": "N"}
    jaxgen.fit("test.csv", model="clone", **options).save("people")
    printed = strict(evaluate("people --n 2000 --json").out)
    assert list(printed["binned"]) == ["age"]
    assert printed["structural_zeros"] == 0


def test_the_table_sets_each_score_beside_real_rows(evaluate, tmp_path):
    jaxgen.fit("train.csv", model="clone", ignore="home", rules="age >= 0").save("people")
    text = evaluate("people --train train.csv --n 2000 --report out/page.html").out
    copies = next(line for line in text.splitlines() if line.startswith("copies")).split()
    assert copies[1] == "100%" and 0 < float(copies[2].rstrip("%")) < 100
    assert "copies of the training data" in text
    assert "copies of the training data" in (tmp_path / "out/page.html").read_text()


def test_a_household_model_is_attacked_by_household(evaluate):
    jaxgen.fit("train.csv", model="clone", household="home").save("homes")
    text = evaluate("homes --train train.csv --privacy --n 1000").out
    assert "The households are copies" in text and "membership_auc" in text


def test_an_input_model_gets_its_scores_and_a_check_of_fit(evaluate):
    model = jaxgen.fit("train.csv", target="age", columns="job", model="empirical")
    model.save("ages")
    assert strict(evaluate("ages --seed 3 --json").out) == model.score("test.csv", seed=3)
    assert "The data still fit" in evaluate("ages").out
    survey(1).eval("age = age + 30").to_csv("test.csv")
    assert "do not fit the model" in evaluate("ages --json").err
    assert "does not apply to an input model" in evaluate("ages --bins age=5", 2).err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("absent.csv --report test.csv", "also the input"),
        ("generated.csv --report page.pdf", "must end in .html"),
        ("generated.csv --bins age", "column=width"),
        ("generated.csv --bins age=wide", "must be a number"),
        ("generated.csv --bins aeg=5", "Did you mean 'age'"),
        ("generated.csv --privacy", "--train"),
        ("generated.csv --n 5", "does not apply"),
        (".", "not a jaxgen model"),
        ("absent.csv", "no such file"),
    ],
)
def test_a_mistake_gets_one_message(evaluate, line, words):
    printed = evaluate(line, 2)
    assert words in printed.err and printed.err.count("\n") == 1 and not printed.out
