"""What every model in the table of names must do."""

import functools

import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.fitting.fits import fit_problem, fit_problems
from jaxgen.fitting.problem import define_problem
from jaxgen.models.building import quick_overrides
from jaxgen.models.table import ENTRIES

INPUT_MODELS = [name for name, entry in ENTRIES.items() if entry.inputs]
POPULATION_MODELS = [name for name, entry in ENTRIES.items() if entry.population]
IGNORE_CONDITIONS = {"empirical", "parametric"}


def cases(names, job):
    # Grouped, so that the tests of one model share a process and its fits.
    return [
        pytest.param(name, job, id=f"{job}-{name}", marks=pytest.mark.xdist_group(f"{job}-{name}"))
        for name in names
    ]


INPUTS, POPULATIONS = cases(INPUT_MODELS, "inputs"), cases(POPULATION_MODELS, "population")


def services(rows=1024, seed=0):
    """minutes ~ Normal(20 + 4 load + 6 [kind = slow], 2), and a count that follows it."""
    rng = np.random.default_rng(seed)
    load, kind = rng.uniform(-1, 1, rows).round(3), rng.choice(["fast", "slow"], rows)
    minutes = (20 + 4 * load + 6 * (kind == "slow") + rng.normal(0, 2, rows)).round(2)
    parts = (minutes + rng.normal(0, 2, rows)).round().astype("int32")
    return pd.DataFrame({"load": load, "minutes": minutes, "kind": kind, "parts": parts})


def persons(rows=1024, seed=0):
    """Half are children by count, a quarter by weight; only adults work."""
    rng = np.random.default_rng(seed)
    child = rng.random(rows) < 0.5
    return pd.DataFrame(
        {
            "age": np.where(child, rng.integers(5, 10, rows), rng.integers(40, 45, rows)),
            "job": pd.Categorical(np.where(child, "none", rng.choice(["shop", "farm"], rows))),
            "car": rng.random(rows) < np.where(child, 0.1, 0.8),
            "weight": np.where(child, 1.0, 3.0),
        }
    )


@functools.cache
def problem(name, job):
    config = quick_overrides(name, job == "inputs")
    if job == "inputs":
        return define_problem(services(), target=["minutes", "parts"], model=name, config=config)
    return define_problem(persons(), weight="weight", model=name, config=config)


@functools.cache
def fitted(name, job):
    return fit_problem(problem(name, job), seed=0)


def draw(model, seed=0):
    if model.has_target:
        return model.sample(64, given=services(64, seed=1)[["load", "kind"]], seed=seed)
    return model.sample(4096, seed=seed)


@pytest.mark.parametrize(("name", "job"), INPUTS + POPULATIONS)
def test_rows_have_the_inputs_columns_and_follow_the_seed(name, job):
    table = services() if job == "inputs" else persons().drop(columns="weight")
    rows = draw(fitted(name, job))
    assert len(rows) == 4096
    pd.testing.assert_series_equal(rows.dtypes, table.dtypes)
    assert rows.notna().all().all()
    pd.testing.assert_frame_equal(rows, draw(fitted(name, job)))
    assert not rows.equals(draw(fitted(name, job), seed=1))


@pytest.mark.parametrize(("name", "job"), INPUTS + POPULATIONS)
def test_a_saved_model_gives_the_same_rows(name, job, tmp_path, caplog):
    fitted(name, job).save(tmp_path / "saved")
    assert ("training rows" in caplog.text) == ENTRIES[name].holds_rows
    pd.testing.assert_frame_equal(draw(jaxgen.load(tmp_path / "saved")), draw(fitted(name, job)))


@pytest.mark.parametrize(("name", "job"), INPUTS + POPULATIONS)
def test_a_seed_among_others_equals_that_seed_alone(name, job):
    _, together = fit_problems([problem(name, job)] * 2, [7, 0])
    ours, alone = draw(together), draw(fitted(name, job))
    column = "minutes" if job == "inputs" else "age"
    assert np.mean(np.abs(ours[column] - alone[column]) < 0.1) > 0.95


@pytest.mark.parametrize(("name", "job"), INPUTS)
def test_an_input_model_recovers_a_known_distribution(name, job):
    model = fitted(name, job)
    rows = draw(model)
    assert rows.minutes.mean() == pytest.approx(23, abs=1.5)
    assert rows.minutes.std() == pytest.approx(4.3, rel=0.3)
    test = services(64, seed=1)
    quantiles = model.quantile([0.1, 0.5, 0.9], given=test)["minutes"]
    assert quantiles.shape == (64, 3)
    assert (np.diff(quantiles, axis=1) >= 0).all()
    if name not in IGNORE_CONDITIONS:
        truth = 20 + 4 * test.load + 6 * (test.kind == "slow")
        assert np.abs(quantiles[0.5] - truth).mean() < 1.2


@pytest.mark.parametrize(("name", "job"), POPULATIONS)
def test_a_population_model_recovers_a_known_weighted_distribution(name, job):
    rows = draw(fitted(name, job))
    child = rows.age < 25
    assert child.mean() == pytest.approx(0.25, abs=0.1)
    assert np.mean(child != (rows.job == "none")) < 0.12
    assert rows.car[~child].mean() - rows.car[child].mean() > 0.4


@pytest.mark.parametrize(("name", "job"), POPULATIONS)
def test_given_is_met_or_refused_with_a_model_that_can(name, job):
    model = fitted(name, job)
    if model.model.complete is None:
        with pytest.raises(jaxgen.InputError, match="masked"):
            model.sample(5, given={"job": "farm"})
    else:
        rows = model.sample(4096, given={"job": "farm"})
        assert (rows.job == "farm").all()
        assert np.mean(rows.age >= 40) > 0.95
