"""Most cases share one seed and one set of controls, and so the compiled kernels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxgen.configs import households as household_config
from jaxgen.errors import InputError
from jaxgen.population.totals import outputs
from jaxgen.population.totals.synthesis import synthesize
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.reading import Reading

CONTROLS = pd.DataFrame(
    [
        ("total", "zone", "households", 1e9, "households.w > 0"),
        ("one", "zone", "households", 5000, "households.size == 1"),
        ("two", "zone", "households", 5000, "households.size == 2"),
        ("more", "zone", "households", 5000, "households.size >= 3"),
        ("young", "zone", "persons", 100, "persons.age < 18"),
        ("adult", "zone", "persons", 100, "persons.age >= 18"),
        ("women", "zone", "persons", 1000, "persons.sex == 'f'"),
        ("men", "zone", "persons", 1000, "persons.sex == 'm'"),
        ("owners", "tract", "households", 500, "households.tenure == 'own'"),
    ],
    columns=["target", "geography", "seed_table", "importance", "expression"],
)
CROSSWALK = pd.DataFrame(
    {"area": [1, 1, 1, 1, 2, 2], "tract": ["01", "01", "02", "02", "03", "03"], "zone": range(6)}
)


def make_seed(count=400):
    rng = np.random.default_rng(0)
    size = rng.integers(1, 5, count)
    households = pd.DataFrame(
        {
            "id": 1000 + np.arange(count),
            "area": rng.integers(1, 3, count),
            "w": rng.integers(1, 4, count),
            "size": size,
            "tenure": rng.choice(["own", "rent"], count),
            "cars": rng.integers(0, 3, count),
        }
    )
    persons = households.loc[households.index.repeat(size), ["id"]].reset_index(drop=True)
    persons["number"] = persons.groupby("id").cumcount() + 1
    persons["age"] = rng.integers(np.where(persons["number"] == 1, 20, 0), 70)
    persons["sex"] = rng.choice(["f", "m"], len(persons))
    return households, persons


HOUSEHOLDS, PERSONS = make_seed()


def count(households, persons, key):
    """The totals of a population whose households have a zone, counted without jaxgen."""
    persons = persons[[key, "age", "sex"]].merge(households[[key, "zone"]])
    size, age = households["size"], persons["age"]
    homes = {"total": size > 0, "one": size == 1, "two": size == 2, "more": size > 2}
    homes["owners"] = households["tenure"] == "own"
    people = {"young": age < 18, "adult": age > 17}
    people |= {"women": persons["sex"] == "f", "men": persons["sex"] == "m"}
    parts = [
        pd.DataFrame(t).groupby(f["zone"]).sum()
        for t, f in ((homes, households), (people, persons))
    ]
    zones = pd.concat(parts, axis=1).reindex(range(6), fill_value=0).rename_axis("zone")
    tracts = zones.pop("owners").groupby(CROSSWALK["tract"]).sum()
    return {"zone": zones.reset_index(), "tract": tracts.reset_index()}


def true_totals(sizes=(40, 300, 75, 60, 120, 900), seed=0):
    rng = np.random.default_rng(seed)
    zone = np.repeat(range(6), sizes)
    own = [HOUSEHOLDS.index[HOUSEHOLDS["area"] == area] for area in CROSSWALK["area"]]
    rows = np.concatenate([rng.choice(rows, n) for rows, n in zip(own, sizes, strict=True)])
    households = HOUSEHOLDS.loc[rows].reset_index(drop=True).assign(zone=zone, new=range(len(zone)))
    return count(households, households[["id", "new"]].merge(PERSONS), "new")


def run(totals, **changes):
    arguments = {
        "households": HOUSEHOLDS,
        "persons": PERSONS,
        "controls": CONTROLS,
        "crosswalk": CROSSWALK,
        "household": "id",
        "weight": "w",
        "seed_geography": "area",
        "model": "clone",
    }
    return synthesize(totals=totals, **arguments | changes)


def misses(result, totals):
    found = count(result.households, result.persons, "household_id")
    tracts = found["tract"]["owners"] - totals["tract"]["owners"]
    return (found["zone"] - totals["zone"]).drop(columns="zone"), tracts


def assert_met(result, totals):
    zones, tracts = misses(result, totals)
    assert not zones.to_numpy().any() and not tracts.any()
    assert result.fit["target"].equals(result.fit["result"])


@settings(max_examples=5)
@given(st.lists(st.integers(30, 1500), min_size=6, max_size=6), st.integers(0, 99))
def test_the_totals_of_a_real_population_are_met(sizes, seed):
    totals = true_totals(sizes, seed)
    assert_met(run(totals, seed=seed), totals)


def test_clones_are_whole_seed_households_of_their_own_area(monkeypatch):
    monkeypatch.setattr(outputs, "HOUSEHOLDS_AT_ONCE", 100)
    result = run(true_totals(), households=HOUSEHOLDS.assign(source=HOUSEHOLDS["id"]))
    homes = result.households
    assert list(homes) == ["household_id", *CROSSWALK, "size", "tenure", "cars", "source"]
    assert list(result.persons) == [*CROSSWALK, "household_id", "number", "age", "sex"]
    assert homes["household_id"].tolist() == list(range(1, 1496))
    assert homes["area"].tolist() == HOUSEHOLDS.set_index("id")["area"][homes["source"]].tolist()
    expected = homes.merge(PERSONS, left_on="source", right_on="id")[list(result.persons)]
    pd.testing.assert_frame_equal(result.persons, expected)
    assert result.notes == []


def test_empty_zones_and_seed_areas_have_no_rows_and_stay_in_the_report():
    totals = true_totals((0, 300, 75, 60, 0, 0))
    result = run(totals, households=HOUSEHOLDS[HOUSEHOLDS["area"] == 1])
    assert set(result.households["zone"]) == {1, 2, 3}
    assert result.fit.query("control == 'total'")["result"].tolist() == [0, 300, 75, 60, 0, 0]
    assert_met(result, totals)


def test_a_region_with_no_households_at_all():
    result = run(true_totals((0,) * 6), model=None)
    assert result.households.empty and result.persons.empty and len(result.fit) == 6 * 8 + 3


def test_an_area_without_seed_households_borrows_the_others():
    totals = true_totals()
    result = run(totals, households=HOUSEHOLDS[HOUSEHOLDS["area"] == 1])
    assert_met(result, totals)
    assert any("no seed household of its own: 2." in note for note in result.notes)


def test_a_one_household_zone_keeps_its_total_and_names_its_misses():
    totals = true_totals((1, 300, 75, 60, 120, 900))
    totals["zone"].iloc[0, 1:] = [1, 1, 0, 0, 1, 0, 1, 0]  # a girl who lives alone
    result = run(totals)
    zones, _ = misses(result, totals)
    assert zones.iloc[0][lambda miss: miss != 0].to_dict() == {"young": -1, "adult": 1}
    assert set(result.notes) == {"Missed young in zone: 0 (-1).", "Missed adult in zone: 0 (+1)."}


@pytest.mark.parametrize("extra", [1, 25])
@pytest.mark.parametrize("firm", [["women", "men"], ["young", "adult"]])
def test_groups_with_different_sums_are_named_and_the_less_important_gives_way(extra, firm):
    totals = true_totals()
    persons = totals["zone"].loc[1, ["women", "men"]].sum()
    totals["zone"].loc[1, "adult"] += extra
    controls = CONTROLS.copy()
    controls.loc[controls["seed_table"] == "persons", "importance"] = 100
    controls.loc[controls["target"].isin(firm), "importance"] = 1000
    result = run(totals, controls=controls)
    zones, _ = misses(result, totals)
    assert result.notes[0].startswith("young + adult differs from women + men")
    assert result.notes[0].endswith(f"zone: 1 ({persons + extra} and {persons}).")
    assert not zones[["total", "one", "two", "more", *firm]].to_numpy().any()
    assert zones.abs().to_numpy().sum() == extra


def test_sizes_that_sum_to_101_of_100():
    totals = true_totals((100, 300, 75, 60, 120, 900))
    totals["zone"].loc[0, "two"] += 1
    result = run(totals)
    assert "one + two + more differs from total" in result.notes[0]
    assert result.notes[0].endswith("0 (101 and 100).")
    zones, _ = misses(result, totals)
    assert not zones["total"].any() and zones.abs().to_numpy().sum() == 1


def test_an_unreachable_total_of_low_importance_does_not_spoil_the_others():
    totals = true_totals()
    totals["tract"].loc[0, "owners"] = 100_000
    zones, tracts = misses(run(totals), totals)
    assert not zones.to_numpy().any()
    assert tracts.tolist() == [340 - 100_000, 0, 0]


def test_a_control_that_no_seed_row_meets_is_named():
    totals = true_totals()
    totals["zone"]["lone_child"] = 2
    row = ("lone_child", "zone", "households", 1000, "(households.size == 0)")
    result = run(
        totals, controls=pd.concat([CONTROLS, pd.DataFrame([row], columns=CONTROLS.columns)])
    )
    assert any(note.endswith("will be missed: lone_child.") for note in result.notes)
    assert result.fit.query("target != result")["control"].unique().tolist() == ["lone_child"]


def test_ids_as_numbers_and_as_text_are_joined_and_orphans_listed():
    orphan = PERSONS.iloc[:1].assign(id=77)
    persons = pd.concat([orphan, PERSONS]).assign(id=lambda rows: rows["id"].map("{:06}".format))
    totals = true_totals()
    numbered = totals | {"tract": totals["tract"].astype({"tract": int})}
    result = run(numbered, persons=persons)
    assert result.notes == ["Left out persons whose id is no household's: 000077."]
    pd.testing.assert_frame_equal(result.persons, run(totals).persons)


@pytest.fixture(scope="module")
def seed_s_own_totals():
    copies = HOUSEHOLDS.loc[HOUSEHOLDS.index.repeat(HOUSEHOLDS["w"])].reset_index(drop=True)
    copies = copies.assign(zone=np.where(copies["area"] == 1, 0, 4), new=copies.index)
    return count(copies, copies[["id", "new"]].merge(PERSONS), "new")


def test_a_seed_that_meets_the_controls_keeps_its_weights(seed_s_own_totals):
    weights = run(seed_s_own_totals, settings={"NO_INTEGERIZATION_EVER": True}).weights
    np.testing.assert_allclose(weights["balanced_weight"], HOUSEHOLDS["w"], rtol=1e-9)
    clones = run(
        seed_s_own_totals, households=HOUSEHOLDS.assign(source=HOUSEHOLDS["id"])
    ).households
    assert clones["source"].value_counts().sort_index().tolist() == HOUSEHOLDS["w"].tolist()


def test_weights_stay_within_bounds_that_keep_a_total_out_of_reach(seed_s_own_totals):
    totals = seed_s_own_totals | {"tract": seed_s_own_totals["tract"].assign(owners=[380, 0, 200])}
    bounds = {
        "NO_INTEGERIZATION_EVER": True,
        "max_expansion_factor": 1.02,
        "min_expansion_factor": 0.98,
    }
    result = run(totals, settings=bounds)
    factor = result.weights["balanced_weight"] / HOUSEHOLDS["w"]
    assert (factor.min(), factor.max()) == pytest.approx((0.98, 1.02))
    assert result.households is None
    assert result.fit.query("abs(target - result) > 0.5")["control"].tolist() == ["owners"]


def test_fractional_totals_keep_their_sum():
    zones = pd.DataFrame({"zone": list("abcd"), "total": [0.4, 0.4, 10.4, 2.8]})
    result = synthesize(
        households=HOUSEHOLDS, controls=CONTROLS[:1], totals={"zone": zones}, model="clone"
    )
    assert result.fit["result"].tolist() == [0, 1, 10, 3]
    assert result.persons is None


def test_the_same_seed_gives_the_same_bytes(tmp_path):
    files = [
        {path.name: path.read_bytes() for path in run(true_totals(), seed=seed).write(tmp_path)}
        for seed in (3, 3, 4)
    ]
    assert files[0] == files[1] != files[2]


def test_generated_households_are_new_whole_and_meet_the_totals():
    totals = true_totals()
    persons = PERSONS.assign(person_id=range(5000, 5000 + len(PERSONS)))
    persons["pid"] = 100 * persons["id"] + persons["number"]
    wanted = {"output_synthetic_population": {"households": {"columns": ["w", "size", "tenure"]}}}
    result = run(
        totals,
        persons=persons,
        model=None,
        config=household_config.QUICK,
        pool=8000,
        settings=wanted,
    )
    assert_met(result, totals)
    homes, members = result.households, result.persons
    assert list(homes) == ["household_id", *CROSSWALK, "w", "size", "tenure"]
    assert set(homes["w"]) == {1}
    assert members.groupby("household_id").size().tolist() == homes["size"].tolist()
    assert (members["number"] == members.groupby("household_id").cumcount() + 1).all()
    assert members["person_id"].tolist() == list(range(1, len(members) + 1))
    assert members["pid"].is_unique
    ages = members.groupby("household_id")["age"].agg(lambda ages: tuple(sorted(ages)))
    seen = set(PERSONS.groupby("id")["age"].agg(lambda ages: tuple(sorted(ages))))
    assert np.mean([family in seen for family in ages if len(family) > 2]) < 0.05


def changed(table, row, column, value):
    table = table.astype({column: object})
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "vae"}, "Choose from: masked, clone"),
        ({"weight": "wt"}, "Unknown column of the households 'wt'"),
        ({"households": changed(HOUSEHOLDS, 3, "w", -1)}, "'w' has -1 in row 3. A weight"),
        ({"households": changed(HOUSEHOLDS, 3, "id", 1000)}, "id 1000 is in the households twice"),
        ({"households": changed(HOUSEHOLDS, 3, "size", "2+")}, "'size' holds '2\\+' in row 3"),
        ({"households": HOUSEHOLDS.assign(area=9)}, "No seed household has"),
        ({"persons": None}, "counts persons, but the seed has none"),
        ({"persons": PERSONS.assign(id="x")}, "No person's id is among the households"),
        ({"crosswalk": changed(CROSSWALK, 0, "area", 2)}, "tract 01 lies in more than one area"),
        ({"crosswalk": CROSSWALK[:5]}, "zone 5 has households but is not in the crosswalk"),
        ({"controls": changed(CONTROLS, 1, "expression", "open('x')")}, "row 1: Cannot read"),
        ({"controls": changed(CONTROLS, 1, "expression", "sise == 1")}, "Did you mean 'size'"),
        ({"controls": changed(CONTROLS, 1, "expression", "persons.age")}, "reads persons"),
        ({"controls": changed(CONTROLS, 1, "geography", "zones")}, "Did you mean 'zone'"),
        ({"controls": changed(CONTROLS, 1, "importance", "high")}, "must be a number"),
        ({"controls": changed(CONTROLS, 1, "expression", "1 / cars")}, "infinite for id"),
        ({"controls": CONTROLS[1:]}, "must be 1 for every household"),
        (
            {"settings": {"output_synthetic_population": {"persons": {"filename": "../p.csv"}}}},
            "plain name",
        ),
        (
            {"settings": {"output_synthetic_population": {"persons": {"columns": [{"age": 1}]}}}},
            "persons.columns takes names of columns",
        ),
        (
            {"settings": {"input_table_list": [{"tablename": "persons", "keep_columns": [{}]}]}},
            "keep_columns of persons takes names",
        ),
        (
            {"settings": {"input_table_list": [{"tablename": "persons", "column_map": {"a": []}}]}},
            "column_map of persons takes names",
        ),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        run(true_totals(), **changes)


@pytest.mark.parametrize(
    ("value", "message"), [(None, "no value in row 2"), (-1, "-1 in row 2"), (1e12, "the limit is")]
)
def test_totals_must_be_counts(value, message):
    totals = true_totals()
    with pytest.raises(InputError, match=message):
        run(totals | {"zone": changed(totals["zone"], 2, "total", value)})


def test_a_total_with_a_doubtful_comma_names_the_flag_that_settles_it():
    totals = true_totals((1200, 300, 75, 60, 120, 900))
    typed = totals | {"zone": totals["zone"].assign(total=totals["zone"].total.map("{:,}".format))}
    with pytest.raises(InputError, match=r"zone totals.*'1,200' in row 0.*--decimal"):
        run(typed)
    assert_met(run(typed, reading=Reading(decimal=".")), totals)


def test_the_date_order_reaches_the_model_of_the_seed(monkeypatch):
    def typed_only(persons, *, households, date_order, **_):
        (moved,) = infer_columns(households[["moved"]], Reading(date_order=date_order))
        raise InputError(moved.describe())

    monkeypatch.setattr("jaxgen.population.households.fitting.fit_households", typed_only)
    seed = HOUSEHOLDS.assign(moved=np.resize(["01/02/2020", "03/04/2020"], len(HOUSEHOLDS)))
    with pytest.raises(InputError, match=r"^date, dmy$"):
        run(true_totals(), households=seed, model=None, reading=Reading(date_order="dmy"))


def test_output_columns_are_found_in_any_letter_case():
    wanted = {"output_synthetic_population": {"households": {"columns": ["Cars", "size"]}}}
    result = run(true_totals(), households=HOUSEHOLDS.rename(columns=str.upper), settings=wanted)
    assert list(result.households)[-2:] == ["Cars", "size"]
    assert result.notes == []
