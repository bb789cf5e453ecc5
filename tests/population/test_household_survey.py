"""Reading surveys of households and finding their columns' parts, through the quick `clone`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxgen
from jaxgen.cli.main import run
from jaxgen.population.households.member_context import Turns, find_counts
from jaxgen.population.households.model import Ids

SIZES = np.tile([1, 2, 3, 6], 50)
OWNER = np.repeat(np.arange(len(SIZES)), SIZES)
PLACE = pd.Series(OWNER).groupby(OWNER).cumcount().to_numpy()
rng = np.random.default_rng(0)
AGES = np.where(PLACE < 2, rng.integers(20, 90, len(OWNER)), rng.integers(0, 20, len(OWNER)))


def clone(persons, **options):
    return jaxgen.fit(persons, household="hh", model="clone", **options)


def roles(**columns):
    return clone(pd.DataFrame({"hh": OWNER, **columns})).columns["role"].drop("hh").to_dict()


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("x", SIZES, "household size"),
        ("x", [f"{size:02}" for size in SIZES], "household size"),
        ("x", np.minimum(SIZES, 4), "household size"),
        ("x", [str(size) if size < 3 else "3+" for size in SIZES], "household size"),
        ("HHSIZE", SIZES + (np.arange(len(SIZES)) % 5 == 0), "household size"),
        ("adults", SIZES - (SIZES > 1) * (np.arange(len(SIZES)) % 9 == 0), "household"),
        ("cars", np.arange(len(SIZES)) % 3, "household"),
    ],
)
def test_size_column(name, values, role):
    assert roles(**{name: np.asarray(values)[OWNER]}) == {name: role}


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("x", PLACE, "person number"),
        ("x", SIZES[OWNER] - PLACE, "person number"),
        ("relation", np.minimum(PLACE, 2) + 1, "person"),
        ("v17", AGES, "person's age"),
        ("PAge", AGES // 10, "person's age"),
        ("age band", [f"{age // 5 * 5}-{age // 5 * 5 + 4}" for age in AGES], "person's age"),
        ("wage", AGES * 1000, "person"),
        ("hours", np.where(PLACE < 2, AGES, 0), "person"),
    ],
)
def test_person_number_and_age(name, values, role):
    assert roles(**{name: values}) == {name: role}


def test_a_stray_blank_leaves_a_column_the_households():
    rent = np.where(np.arange(len(OWNER)) == 1, np.nan, OWNER % 7)
    rare = np.where((OWNER % 40 == 1) & (PLACE == 0), 5, np.nan)
    assert roles(rent=rent, rare=rare) == {"rent": "household", "rare": "person"}


def test_person_ids_are_left_out_whatever_their_name():
    assert roles(x=OWNER * 100 + PLACE, age=AGES) == {"age": "person's age"}


@pytest.mark.parametrize("dtype", ["category", "Int8", "float32", "object", "int64[pyarrow]"])
def test_dtypes_come_back(dtype):
    persons = pd.DataFrame({"size": SIZES[OWNER], "line": PLACE, "age": AGES}).astype(dtype)
    model = clone(persons.assign(hh=OWNER))
    assert model.columns["role"].tolist()[:3] == ["household size", "person number", "person's age"]
    assert model.sample(9).dtypes.drop("hh").equals(persons.dtypes)


def test_the_age_can_be_named():
    persons = pd.DataFrame({"hh": OWNER, "age": AGES, "born": AGES // 20})
    assert clone(persons, config={"age": "born"}).columns.loc["born", "role"] == "person's age"
    with pytest.raises(jaxgen.InputError, match="Did you mean 'born'"):
        clone(persons, config={"age": "borne"})


def test_a_wrong_size_is_reported_and_put_right():
    persons = pd.DataFrame({"hh": OWNER, "size": SIZES[OWNER] + (OWNER == 0), "age": AGES})
    model = clone(persons)
    assert "1 of 200 training households" in model.notes[0]
    drawn = model.sample(400)
    assert (drawn.groupby("hh")["size"].transform("size") == drawn["size"]).all()


def test_clone_copies_whole_households_by_weight(tmp_path):
    persons = pd.DataFrame(
        {"hh": OWNER, "age": AGES, "w": np.where(SIZES == 2, 3, SIZES == 1)[OWNER]}
    )
    persons["person_id"] = np.arange(len(persons))
    clone(persons.sample(frac=1, random_state=0), weight="w").save(tmp_path / "model")
    model = jaxgen.load(tmp_path / "model")
    drawn = model.sample(1000)

    def members(frame):
        return frame.groupby("hh")["age"].agg(lambda ages: tuple(sorted(ages)))

    assert model.holds_rows
    assert model.weight == "w"
    assert list(drawn) == ["hh", "age"]
    assert members(drawn).isin(set(members(persons))).all()
    assert members(drawn).map(len).value_counts().to_dict() == {2: 750, 1: 250}


def test_person_weights_are_averaged(caplog):
    persons = pd.DataFrame({"hh": [1, 1, 2], "x": ["a", "a", "b"], "w": [1, 5, 1]})
    homes, _ = clone(persons, weight="w").sample_tables(400)
    assert homes["x"].eq("a").sum() == 300
    assert "varies within households" in caplog.text


def test_clone_with_columns_given():
    model = clone(pd.DataFrame({"hh": OWNER, "size": SIZES[OWNER], "age": AGES}))
    assert model.sample_tables(2, given={"size": [6, 1]})[0]["size"].tolist() == [6, 6, 1, 1]
    assert model.sample(3, given={"size": []}).empty
    with pytest.raises(jaxgen.InputError, match="none to copy"):
        model.sample(1, given={"size": 5})


def test_two_tables_are_joined_across_spellings_and_orphans_listed():
    homes = pd.DataFrame({"zone": [5, 6, 7], "HH": [1, 2, 3], "income": [30, 20, 0], "w": 1})
    persons = pd.DataFrame(
        {"hh": ["002", "1", "9", "1"], "zone": ["6", "5", "1", "5"], "income": [20, 10, 5, 20]}
    )
    model = clone(persons, households=homes, weight="w")
    assert [note.split(": ")[1] for note in model.notes] == ["9.", "3."]
    new_homes, new_persons = model.sample_tables(2)
    assert list(new_homes) == ["zone", "hh", "income"]
    assert list(new_persons) == list(persons)
    assert new_persons.groupby("hh")["income"].sum().tolist() == new_homes["income"].tolist()
    assert list(model.sample(1)) == ["hh", "zone", "income_person", "income"]


def test_command_line(tmp_path, capsys):
    pd.DataFrame({"hh": OWNER, "age": AGES}).to_csv(tmp_path / "p.csv", index=False)
    pd.DataFrame({"hh": range(200), "kids": 0}).to_csv(tmp_path / "h.csv", index=False)
    flags = ["--household=hh", f"--households={tmp_path}/h.csv", "--rule=kids == count(age < 18)"]
    run(["fit", f"{tmp_path}/p.csv", *flags, "--model=clone", f"--out={tmp_path}/model"])
    assert "200 households of 600 persons" in capsys.readouterr().out
    drawn = jaxgen.load(tmp_path / "model").sample(100)
    assert ((drawn["age"] < 18).groupby(drawn["hh"]).transform("sum") == drawn["kids"]).all()


@pytest.mark.parametrize(
    ("persons", "options", "message"),
    [
        ({"hh": [1, None, 2], "x": 1}, {}, "hh is empty in row 1"),
        ({"hh": [1, 1], "x": 1}, {}, "a model needs 2"),
        ({"hh": [], "x": []}, {}, "no rows"),
        ({"home": [1, 2]}, {}, "Unknown household column"),
        ({"hh": [1] * 10_001 + [2]}, {}, "the limit is 10,000"),
        ({"hh": [1, 2], "w": [1, -1]}, {"weight": "w"}, "row 1"),
        ({"hh": [1, 2]}, {"households": {"hh": [1, 1]}}, "twice"),
        ({"hh": [1, 2]}, {"households": {"hh": [3, 4]}}, "No person's hh"),
        ({"hh": [1, 2]}, {"model": "vae"}, "does not make households"),
    ],
)
def test_refusals(persons, options, message):
    with pytest.raises(jaxgen.InputError, match=message):
        jaxgen.fit(persons, household="hh", **options)


@pytest.mark.parametrize("dtype", ["int8", "int32", "Int64", "float64", "str", "category"])
def test_fresh_ids_are_distinct_at_any_count(dtype):
    old = pd.Series([1, 2, 7], name="hh").astype(dtype)
    few, many = (Ids.after(old).make(0, count, count) for count in (5, 1000))
    assert few.dtype == ("int64" if dtype == "category" else old.dtype)
    assert not few.isin(old).any()
    assert many.nunique() == 1000


def test_counts_and_single_roles_are_found():
    status = np.random.default_rng(1).integers(0, 6, len(OWNER)).astype(float)
    homes = {
        "workers": np.bincount(OWNER, np.isin(status, [1, 4])),
        "children": np.bincount(OWNER, AGES < 18),
        "cars": np.arange(len(SIZES)) % 2.0,
    }
    persons = {"status": status, "age": AGES.astype(float), "role": np.minimum(PLACE, 2.0)}
    found = {c.quota: (c.column, c.values) for c in find_counts(homes, persons, SIZES) if c.quota}
    assert found == {
        "workers": ("status", [1, 4]),
        "children": ("age", list(range(18))),
        "one": ("role", [0]),
    }


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8))
def test_each_person_has_one_turn_and_sees_only_earlier_members(sizes):
    ages, seen = np.full(sum(sizes), -1.0), []
    firsts = np.cumsum(sizes) - sizes
    for rows, known in Turns({}, {"age": ages}, np.array(sizes), [], 500).for_ages(18):
        home = np.searchsorted(firsts, rows, "right") - 1
        # In a large household, everyone follows the oldest member.
        previous = np.where(np.array(sizes)[home] > 16, firsts[home], rows - 1)
        expected = np.where(np.isin(rows, firsts), np.nan, 500 - previous)
        np.testing.assert_array_equal(known["previous age"], expected)
        assert not any((values < 0).any() for values in known.values())
        ages[rows] = 500 - rows
        seen += rows.tolist()
    assert sorted(seen) == list(range(sum(sizes)))


def test_members_may_spell_their_household_id_differently():
    homes = pd.DataFrame({"id": [7, 8], "cars": [0, 2]})
    persons = pd.DataFrame({"id": ["7", "007", "8", "8"], "age": [40, 9, 61, 58]})
    rows = jaxgen.fit(persons, households=homes, household="id", model="clone").sample(2)
    assert sorted(zip(rows["cars"], rows["age"], strict=True)) == [
        (0, 9),
        (0, 40),
        (2, 58),
        (2, 61),
    ]
