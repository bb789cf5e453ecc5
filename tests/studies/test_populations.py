import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.cli.main import run
from jaxgen.fitting.problem import define_problem
from jaxgen.studies import embeddings
from jaxgen.studies.plan import Scratch
from jaxgen.training.loop import Trained


def persons(rows):
    """Sorted by region, as census files are."""
    rng = np.random.default_rng(0)
    age = rng.integers(0, 90, rows)
    region = np.sort(rng.integers(1, 4, rows))
    works = np.where((age >= 20) & (age < 65) & (rng.random(rows) < 0.8), "yes", "no")
    return pd.DataFrame({"region": region, "age": age, "works": works})


def study(folder, *flags):
    return run(["study", "populations_quick", f"--workdir={folder / 'work'}", *flags])


def test_a_users_own_file_runs_both_scenarios(tmp_path):
    persons(4000).assign(w=2.0).to_csv(tmp_path / "=my file.csv", index=False, sep=";")
    flags = [f"--data={tmp_path / '=my file.csv'}", "--weight=w", "--bins=age=10"]
    flags += ["--categorical=region", "--models=clone,held_out", "--config.census_rows=2000"]
    flags += ["--scenarios=survey,census"]
    assert study(tmp_path, *flags) == 0
    results = pd.read_csv(tmp_path / "work" / "results.csv")
    assert set(results.data) == {"_my_file"} and set(results.scenario) == {"survey", "census"}
    assert len(results) == 8 and results.srmse3.max() < 0.4 and results.srmse3.is_unique
    assert (results.copies[results.model == "clone"] == 1).all()
    assert "| NC |" in (tmp_path / "work" / "report.md").read_text()
    assert (tmp_path / "work" / "figures" / "_my_file_probabilistic.png").stat().st_size
    assert study(tmp_path, *flags, "--ignore=w", "--bins=age=5") == 2


def test_the_studys_scores_are_those_of_evaluate(tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    assert study(tmp_path, "--models=clone", "--scenarios=survey") == 0
    found = pd.read_csv(tmp_path / "work" / "results.csv").iloc[1]
    table = jaxgen.example("cps").drop(columns="weight")
    rows = jaxgen.fit(table[:1000], model="clone", seed=1).sample(4096, seed=1)
    bins = {"age": 5, "weeks_worked": 5}
    expected = jaxgen.evaluate(rows, test=table[1000:], train=table[:1000], bins=bins)
    assert found.srmse3 == pytest.approx(expected["srmse3"])
    assert found.srmse3_pooled == pytest.approx(expected["srmse3_pooled"])


def test_too_few_rows_name_the_setting_to_change(tmp_path, capsys):
    persons(500).to_csv(tmp_path / "small.csv", index=False)
    assert study(tmp_path, f"--data={tmp_path / 'small.csv'}") == 2
    assert "--config.survey_rows" in capsys.readouterr().err


def test_an_embedding_is_shared_only_by_models_that_would_train_the_same(tmp_path, monkeypatch):
    runs = []

    def train(stages, keys, data, **_):
        runs.append([stage.name for stage in stages])
        return [Trained({"embedding": {"run": np.array([len(runs)])}}, {}) for _ in keys]

    def embedding(name, rows=128, **config):
        problem = define_problem(persons(rows), model=name, config=config)
        scratch = Scratch(tmp_path / "own", tmp_path / "shared")
        (found,), _ = embeddings.shared_embedding(problem, [3], "persons", scratch)
        return found.params["embedding"]["run"].item()

    monkeypatch.setattr(embeddings, "train", train)
    assert [embedding(name) for name in ("vae_embedded", "gan_embedded", "tabsyn")] == [1, 1, 1]
    assert embedding("tabsyn", rows=256) == 2
    assert embedding("tabsyn", encoding={"targets": "cells"}) == 3
    assert embedding("tabsyn", embedding={"token_size": 6}) == 4
    assert runs == [["embedding"]] * 4
