"""Learned households, on a made-up survey whose structure is known."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.cli.main import run
from jaxgen.configs.households import QUICK
from jaxgen.population.households import sources

RULES = ["workers == count(works)", "age < 18 implies not works"]
HOME = ["size", "area", "workers"]
pytestmark = pytest.mark.xdist_group("households")


def made_up(count=1000, seed=0):
    """Partners are 0 to 2 years apart, and either heads the home. Rural homes weigh triple."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        size, area = int(rng.integers(1, 5)), rng.choice(["rural", "urban"])
        oldest, language = rng.integers(30, 70), rng.choice(["en", "es", "fr"])
        adults = rng.permutation([oldest, oldest - rng.integers(3)][:size])
        ages = [*adults, *rng.integers(0, 18, size - len(adults))]
        works = [bool(age >= 18 and rng.random() < 0.6) for age in ages]
        for place, age in enumerate(ages):
            role = ["head", "partner", "child"][min(place, 2)]
            speaks = language if rng.random() < 0.95 else "en"
            person = (place + 1, age, role, works[place], speaks)
            rows.append(
                (f"{number:04}", *person, size, area, sum(works), 1 + 2 * (area == "rural"))
            )
    names = ["home", "line", "age", "role", "works", "language", *HOME, "weight"]
    return pd.DataFrame(rows, columns=names).astype({"age": "int16", "role": "category"})


@pytest.fixture(scope="module")
def survey():
    return made_up()


def fit(survey, **options):
    return jaxgen.fit(
        survey, household="home", weight="weight", config=QUICK | {"members": 1}, **options
    )


@pytest.fixture(scope="module")
def model(survey):
    return fit(survey, rules=RULES)


@pytest.fixture(scope="module")
def drawn(model):
    return model.sample(1000, seed=1)


def test_persons_have_the_surveys_columns_and_fresh_ids(survey, drawn):
    assert drawn.dtypes.equals(survey.dtypes.drop("weight"))
    assert drawn["home"].nunique() == 1000
    assert not drawn["home"].isin(survey["home"]).any()
    assert drawn.index.equals(pd.RangeIndex(len(drawn)))


def test_households_are_coherent(drawn):
    homes = drawn.groupby("home")
    assert (homes[HOME].nunique() == 1).all(axis=None)
    assert (homes.size() == homes["size"].first()).all()
    assert (drawn["line"] == homes.cumcount() + 1).all()
    assert homes["age"].max().min() >= 30
    assert ((drawn["role"] == "head") == (drawn["line"] == 1)).mean() > 0.995


def test_members_depend_on_each_other(drawn):
    couples = drawn[drawn["size"] == 2].groupby("home")
    assert (couples["age"].max() - couples["age"].min() <= 2).mean() > 0.95
    assert (couples["language"].nunique() == 1).mean() > 0.8  # a third by chance
    assert (drawn["age"] < 18).eq(drawn["line"] > 2).mean() > 0.98


def test_weights_are_the_households(drawn):
    assert drawn.drop_duplicates("home")["area"].eq("rural").mean() == pytest.approx(0.75, abs=0.03)


def test_rules_hold_and_leave_the_rest_alone(drawn):
    assert (drawn.groupby("home")["works"].transform("sum") == drawn["workers"]).all()
    assert not drawn.loc[drawn["age"] < 18, "works"].any()
    assert drawn.loc[drawn["age"] >= 18, "works"].mean() == pytest.approx(0.6, abs=0.05)


def test_rules_that_the_networks_never_learned_are_enforced(model):
    rules = ["age < 18 implies language != 'fr'", "area == 'urban' implies any(works)"]
    strict = dataclasses.replace(model, rules=[*RULES, *rules])
    free, bound = model.sample(1000), strict.sample(1000)
    assert not ((bound["age"] < 18) & (bound["language"] == "fr")).any()
    assert bound.loc[bound["area"] == "urban", "workers"].min() == 1
    assert (bound.groupby("home")["works"].transform("sum") == bound["workers"]).all()
    assert bound.drop_duplicates("home")["size"].mean() == pytest.approx(len(free) / 1000, abs=0.1)


def test_given_household_columns(model):
    homes, persons = model.sample_tables(50, given={"size": [4, 1], "workers": [2, 0]})
    assert list(homes) == ["home", *HOME]
    assert list(persons) == ["home", "line", "age", "role", "works", "language"]
    assert homes["size"].tolist() == [4] * 50 + [1] * 50
    assert persons.groupby("home", sort=False)["works"].sum().tolist() == [2] * 50 + [0] * 50


def test_a_household_far_larger_than_any_seen(model):
    persons = model.sample(2, given={"size": 60})
    assert persons.groupby("home").size().tolist() == [60, 60]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"age": 40}, "differs between members"),
        ({"size": 0}, "whole number from 1"),
        ({"aera": "rural"}, "Did you mean 'area'"),
        ({"area": "moon"}, "'moon'"),
    ],
)
def test_bad_requests_are_refused(model, given, message):
    with pytest.raises(jaxgen.InputError, match=message):
        model.sample(1, given=given)


def test_chunks_keep_households_whole(model, monkeypatch):
    monkeypatch.setattr(sources, "_CHUNK_PERSONS", 300)
    chunks = list(model.chunks(500))
    assert len(chunks) > 3
    assert max(map(len, chunks)) <= 304
    assert sum(chunk["home"].nunique() for chunk in chunks) == 500
    assert pd.concat(chunks)["home"].nunique() == 500
    assert model.sample(0).dtypes.equals(chunks[0].dtypes)


def test_saved_model_gives_the_same_households(model, drawn, tmp_path):
    model.save(tmp_path / "model")
    assert not model.holds_rows
    assert repr(jaxgen.load(tmp_path / "model")) == repr(model)
    out = tmp_path / "persons.parquet"
    run(["sample", str(tmp_path / "model"), "--n=1000", "--seed=1", f"--out={out}"])
    pd.testing.assert_frame_equal(pd.read_parquet(out), drawn)
    assert not model.sample(1000, seed=2).equals(drawn)


def test_only_household_columns(survey, tmp_path):
    fit(survey, columns=HOME).save(tmp_path / "model")
    persons = jaxgen.load(tmp_path / "model").sample(500)
    assert list(persons) == ["home", *HOME]
    assert (persons.groupby("home")["size"].transform("size") == persons["size"]).all()


def test_without_ages_members_keep_the_surveys_order(survey):
    persons = fit(survey, columns=[*HOME, "role"]).sample(500)
    expected = np.array(["head", "partner", "child", "child"])[persons.groupby("home").cumcount()]
    assert (persons["role"] == expected).mean() > 0.99


def test_ages_hold_in_households_of_hundreds():
    rng = np.random.default_rng(0)
    home = np.repeat(np.arange(40), np.r_[150, 250, 400, rng.integers(1, 5, 37)])
    persons = pd.DataFrame({"home": home, "age": rng.integers(0, 80, len(home))})
    drawn = jaxgen.fit(persons, household="home", config=QUICK).sample(200)
    large = drawn[drawn.groupby("home").age.transform("size") > 100]
    assert large.age.quantile([0.25, 0.5, 0.75]).tolist() == pytest.approx([20, 40, 60], abs=6)
