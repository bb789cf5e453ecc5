import itertools
import os
import re
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.cli.main import run
from jaxgen.errors import InputError
from jaxgen.population.exports import matsim, simulator_tables
from jaxgen.population.exports.exporting import export

MATSIM = "{http://www.matsim.org/files/dtd}"
HOUSEHOLDS = pd.DataFrame(
    {
        "household_id": [7, 8, 9],
        "TRACT": [1, 1, 1],
        "TAZ": [10, 11, 10],
        "HINC": [1e-7, 3e17, None],
        "note": ['<script>"a" & b</script>', "=1+1", "02116"],
    }
)
PERSONS = pd.DataFrame(
    {
        "TRACT": 1,
        "TAZ": [10, 10, 11, 10, 10, 10],
        "household_id": [9, 7, 8, 7, 9, 7],
        "AGEP": [70, 40, 25, 38, 68, 3],
        "SEX": [2, 1, 2, 2, 1, 1],
        "drives": ["y", "y", "n", "y", "n", None],
    }
)


@pytest.fixture
def folder(tmp_path):
    HOUSEHOLDS.to_csv(tmp_path / "synthetic_households.csv", index=False)
    PERSONS.to_csv(tmp_path / "synthetic_persons.csv", index=False)
    return tmp_path


def attributes(element, space=""):
    found = element.iter(f"{space}attribute")
    return {a.get("name"): (a.get("class").removeprefix("java.lang."), a.text) for a in found}


def test_matsim(folder, monkeypatch):
    monkeypatch.setattr(matsim, "ROWS_AT_ONCE", 2)
    (folder / "zones.csv").write_text("TAZ,x,y\n10,500.5,20\n11,7,8\n")
    (folder / "map.yaml").write_text(
        "households:\n  rename: {HINC: income_per_year}\n"
        "persons:\n  rename: {drives: hasLicense}\n  recode:\n    hasLicense: {y: yes, n: no}\n"
        "  derive: {employed: 16 <= AGEP < 65}\n  drop: [TRACT]\n"
    )
    flags = [f"--map={folder}/map.yaml", f"--zones={folder}/zones.csv", f"--out={folder}/out"]
    assert run(["export", str(folder), "--format=matsim", *flags]) == 0

    persons = {p.get("id"): p for p in ET.parse(folder / "out/population.xml").getroot()}
    assert attributes(persons["1"]) == {
        "TAZ": ("Integer", "10"),
        "age": ("Integer", "40"),
        "sex": ("String", "m"),
        "hasLicense": ("String", "yes"),
        "employed": ("Boolean", "true"),
        "householdId": ("Integer", "7"),
    }
    assert "hasLicense" not in attributes(persons["3"])
    assert persons["4"].find("plan/activity").attrib == {"type": "home", "x": "7.0", "y": "8.0"}
    homes = list(ET.parse(folder / "out/households.xml").getroot())
    ages = [
        [attributes(persons[m.get("refId")])["age"][1] for m in home.iter(f"{MATSIM}personId")]
        for home in homes
    ]
    assert ages == [["40", "38", "3"], ["25"], ["70", "68"]]
    assert [part.tag.removeprefix(MATSIM) for part in homes[0]] == [
        "members",
        "income",
        "attributes",
    ]
    incomes = [home.findtext(f"{MATSIM}income") for home in homes]
    assert incomes == ["0.0000001", "300000000000000000.0", None]
    assert [attributes(home, MATSIM)["note"][1] for home in homes] == list(HOUSEHOLDS["note"])


@given(
    st.text(
        st.characters(exclude_categories=["Cs", "Cc", "Cn"], include_characters="\r\n\t"),
        min_size=1,
    )
)
def test_text_survives_xml(tmp_path_factory, text):
    out = tmp_path_factory.mktemp("xml")
    households = pd.DataFrame({"household_id": [text], f"_{text}": [text]})
    export((households, households[["household_id"]]), "matsim", out)
    (home,) = ET.parse(out / "households.xml").getroot()
    assert (home.get("id"), attributes(home, MATSIM)) == (text, {f"_{text}": ("String", text)})


def test_activitysim(folder):
    steps = {
        "households": {"rename": {"HINC": "income"}, "drop": ["note"]},
        "persons": {
            "recode": {"drives": {"y": 1, "n": 0, None: 0}},
            "derive": {"ptype": "np.where(AGEP < 6, 8, 1)"},
        },
    }
    export(folder, "activitysim", folder / "out", map=steps)
    households, persons = (pd.read_csv(folder / f"out/{t}.csv") for t in ("households", "persons"))
    assert households.iloc[:, :3].to_dict("list") == {
        "household_id": [7, 8, 9],
        "home_zone_id": [10, 11, 10],
        "hhsize": [3, 1, 2],
    }
    assert persons.drop(columns=["TRACT", "TAZ"]).to_dict("list") == {
        "person_id": [1, 2, 3, 4, 5, 6],
        "household_id": [7, 7, 7, 8, 9, 9],
        "PNUM": [1, 2, 3, 1, 1, 2],
        "age": [40, 38, 3, 25, 70, 68],
        "sex": [1, 2, 1, 2, 2, 1],
        "drives": [1, 1, 0, 0, 1, 0],
        "ptype": [1, 1, 8, 1, 1, 1],
    }
    assert persons["ptype"].dtype.kind == "i"


def test_one_table_of_persons_with_text_ids(tmp_path):
    persons = pd.DataFrame(
        {
            "home": ["b", "a", "b"],
            "zone": [5, 6, 5],
            "age": [30, 50, 2],
            "gender": ["F", "male", "M"],
        }
    )
    export(persons, "activitysim", tmp_path, household="home")
    assert pd.read_csv(tmp_path / "households.csv").to_dict("list") == {
        "household_id": [1, 2],
        "home_zone_id": [5, 6],
        "hhsize": [2, 1],
        "source_household_id": ["b", "a"],
    }
    assert pd.read_csv(tmp_path / "persons.csv")["sex"].tolist() == [2, 1, 1]


def test_starsim_edges_are_all_pairs_of_members(folder, monkeypatch):
    monkeypatch.setattr(simulator_tables, "EDGES_AT_ONCE", 2)
    export(folder, "starsim", folder / "out")
    people, edges = (pd.read_csv(folder / f"out/{t}.csv") for t in ("people", "household_edges"))
    assert people["female"].tolist() == [False, True, False, True, True, False]
    homes = people["household_id"]
    pairs = [(a, b) for a, b in itertools.combinations(people["uid"], 2) if homes[a] == homes[b]]
    assert list(zip(edges["p1"], edges["p2"], strict=True)) == pairs


@pytest.mark.skipif("STARSIM_PYTHON" not in os.environ, reason="STARSIM_PYTHON is not set")
def test_the_documented_script_loads_it_in_starsim(folder):
    export(folder, "starsim", folder / "starsim")
    page = (Path(__file__).parents[2] / "docs" / "exports.md").read_text()
    script = next(
        code for code in re.findall("```python\n(.*?)```", page, re.S) if "ss.Sim" in code
    )
    script += """
assert sim.people.female.raw[:6].tolist() == [False, True, False, True, True, False]
assert sim.people.age.raw[:6].round().tolist() == [40, 38, 3, 25, 70, 68]
assert sim.networks.households.p2.tolist() == [1, 2, 2, 5]
"""
    subprocess.run([os.environ["STARSIM_PYTHON"], "-c", script], cwd=folder, check=True)


@pytest.mark.parametrize(
    ("format", "changes", "steps", "message"),
    [
        ("matsin", {}, {}, "Did you mean 'matsim'"),
        ("starsim", {"SEX": 0}, {}, "Cannot tell the sexes from 0"),
        ("starsim", {"AGEP": -9}, {}, "age is '-9' in row"),
        ("starsim", {}, {"drop": ["AGEP"]}, "needs each person's age"),
        ("starsim", {"household_id": 1}, {}, "household_id 1 have no household"),
        ("activitysim", {"household_id": 7}, {}, "8 has none"),
        ("activitysim", {}, {"recode": {"SEX": {1: "m"}}}, "recode of SEX lacks 2"),
        ("activitysim", {}, {"rename": {"AGE": "age"}}, "Did you mean 'AGEP'"),
        ("activitysim", {}, {"rename": {"AGEP": "SEX"}}, "two columns 'SEX'"),
        ("activitysim", {}, {"renames": {}}, "Did you mean 'rename'"),
        ("matsim", {"drives": "a\x00"}, {}, "control character"),
        ("matsim", {"employed": 2}, {}, "employed is yes or no"),
    ],
)
def test_refusals_leave_no_files(tmp_path, format, changes, steps, message):
    with pytest.raises(InputError, match=message):
        export((HOUSEHOLDS, PERSONS.assign(**changes)), format, tmp_path, map={"persons": steps})
    assert not list(tmp_path.iterdir())


def test_the_link_may_have_another_usual_name_in_each_table(tmp_path):
    export((HOUSEHOLDS.rename(columns={"household_id": "HHID"}), PERSONS), "starsim", tmp_path)
    assert pd.read_csv(tmp_path / "people.csv")["household_id"].tolist() == [7, 7, 7, 8, 9, 9]


def test_inputs_are_never_overwritten(tmp_path):
    HOUSEHOLDS.to_csv(tmp_path / "households.csv", index=False)
    PERSONS.to_csv(tmp_path / "persons.csv", index=False)
    with pytest.raises(InputError, match="is also the input"):
        export(tmp_path, "activitysim", tmp_path)


def test_the_folder_and_the_map_may_start_at_home(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    (folder / "map.yaml").write_text("persons:\n  drop: [drives]\n")
    export("~", "starsim", folder / "out", map="~/map.yaml")
    assert "drives" not in pd.read_csv(folder / "out/people.csv")
    with pytest.raises(InputError, match="map takes"):
        export(folder, "starsim", folder / "out", map=["drives"])


def test_a_shared_column_before_the_id_is_no_zone(tmp_path):
    households = pd.DataFrame({"year": 2020, "household_id": [1, 2], "TAZ": [5, 6]})
    persons = pd.DataFrame({"year": 2020, "household_id": [1, 2], "age": [30, 40], "sex": "f"})
    export((households, persons), "activitysim", tmp_path)
    assert pd.read_csv(tmp_path / "households.csv")["home_zone_id"].tolist() == [5, 6]
