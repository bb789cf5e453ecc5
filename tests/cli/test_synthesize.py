import shutil

import numpy as np
import pandas as pd
import pytest

from jaxgen.cli.main import run


def synthesize(folder, out, *flags):
    return run(
        [
            "synthesize",
            f"--configs={folder}/configs",
            f"--data={folder}/data",
            f"--out={out}",
            *flags,
        ]
    )


def crosstab(homes, geography, column, edges, names):
    classes = pd.cut(homes[column], [*edges, np.inf], labels=names)
    return pd.crosstab(homes[geography], classes).rename(columns=str)


@pytest.mark.parametrize(
    "flags", [["--model=clone"], ["--config.width=32", "--config.epochs=8", "--pool=30000"]]
)
def test_calm(shared_data, tmp_path, flags):
    folder = shared_data / "controls" / "calm_households"
    assert synthesize(folder, tmp_path, *flags) == 0
    homes, persons = (
        pd.read_csv(tmp_path / f"synthetic_{t}.csv") for t in ("households", "persons")
    )
    assert list(homes)[:5] == ["household_id", "PUMA", "TRACT", "TAZ", "NP"]
    assert persons.groupby("household_id")["per_num"].max().tolist() == homes["NP"].tolist()
    assert (homes["NWESR"] <= homes["NP"]).all()
    zones = pd.read_csv(folder / "data/control_totals_taz.csv", index_col="TAZ")
    tracts = pd.read_csv(folder / "data/control_totals_tract.csv", index_col="TRACT")
    assert not zones["HHBASE"].sub(homes["TAZ"].value_counts(), fill_value=0).any()

    def error(targets, column, edges, names):
        found = crosstab(homes, targets.index.name, column, edges, names)
        return targets[names].sub(found, fill_value=0).abs().to_numpy().sum()

    classes = [
        ("NP", [0, 1, 2, 3], "HHSIZE"),
        ("AGEHOH", [15, 24, 54, 64], "HHAGE"),
        ("HHINCADJ", [-np.inf, 21297, 42593, 85185], "HHINC"),
    ]
    assert sum(error(zones, c, edges, [f"{n}{k}" for k in "1234"]) for c, edges, n in classes) <= 20
    workers = error(tracts, "NWESR", [-1, 0, 1, 2], [f"HHWORK{k}" for k in "0123"])
    assert workers + error(tracts, "HTYPE", [0, 1, 2, 3], ["SF", "MF", "MH", "DUP"]) <= 5


def test_a_folder_that_asks_for_weights(shared_data, tmp_path):
    folder = shared_data / "controls" / "vancouver_weighting"
    assert synthesize(folder, tmp_path) == 0
    assert not list(tmp_path.glob("synthetic*"))
    weights = pd.read_csv(tmp_path / "final_SUBREGCluster_weights.csv", index_col="hh_id")
    totals = pd.read_csv(folder / "data/control_totals_subcluster.csv", index_col=0)
    areas = weights.groupby("SUBREGCluster")
    np.testing.assert_allclose(areas["balanced_weight"].sum(), totals["HH_Total"], atol=0.01)
    shares = weights.iloc[:, 1:] / areas.transform("sum")
    assert (shares["balanced_weight"] / shares["sample_weight"]).between(0.49999, 4.00001).all()
    persons = pd.read_csv(folder / "data/seed_persons.csv")
    persons["weight"] = persons["hhID"].map(weights["balanced_weight"])
    infants = persons[persons["PAge"] == 0].groupby("SUBREGCluster")["weight"].sum()
    np.testing.assert_allclose(infants, totals["PAge_0_4"], rtol=1e-3)
    fit = pd.read_csv(tmp_path / "control_fit.csv").query("control == 'PComm_n'")
    at_home = persons[persons["PComm"].isna()].groupby("SUBREGCluster")["weight"].sum()
    np.testing.assert_allclose(fit["result"], at_home)


def test_a_future_year_with_impossible_controls_and_a_report(shared_data, tmp_path, capsys):
    folder = shared_data / "controls" / "tiny"
    future = pd.read_csv(folder / "data/taz_controls.csv", comment="#").assign(HHBASE=30)
    (tmp_path / "future").mkdir()
    future.to_csv(tmp_path / "future/taz_controls.csv", index=False)
    flags = [f"--configs={folder}", f"--data={tmp_path}/future", f"--data={folder}/data"]
    flags += [f"--out={tmp_path}/out", "--model=clone", f"--report={tmp_path}/fit.html"]
    assert run(["synthesize", *flags]) == 0
    homes = pd.read_csv(tmp_path / "out/synthetic_households.csv")
    assert homes["TAZ"].value_counts().tolist() == [30] * 36
    assert (tmp_path / "out/final_PUMA_weights.csv").exists()
    assert "Missed persons_occ_3 in DISTRICT" in capsys.readouterr().err
    assert "persons_occ_3" in (tmp_path / "fit.html").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed_geography: PUMA", "seed_geography: [PUMA", "Cannot read"),
        ("seed_geography: PUMA", "seed_geography: PUMAS", "Did you mean 'PUMA'"),
        ("[DISTRICT, PUMA, TRACT, TAZ]", "TAZ", "geographies must be a list"),
        ("[DISTRICT, PUMA, TRACT, TAZ]", "[PUMA, DISTRICT, TRACT, TAZ]", "must nest"),
        ("household_weight_col", "household_weights_col", "lacks household_weight_col"),
        ("filename : taz_controls.csv", "filename : zones.csv", "There is no zones.csv"),
        ("synthetic_persons.csv", "seed_persons.csv", "is also the input"),
    ],
)
def test_mistakes_in_the_settings(shared_data, tmp_path, capsys, old, new, message):
    folder = shutil.copytree(
        shared_data / "controls/tiny", tmp_path / "tiny", copy_function=shutil.copyfile
    )
    for path in (folder, *folder.iterdir()):
        path.chmod(0o755)
    settings = folder / "configs/settings.yaml"
    settings.write_text(settings.read_text().replace(old, new))
    assert synthesize(folder, folder / "data", "--model=clone") == 2
    assert message in capsys.readouterr().err
