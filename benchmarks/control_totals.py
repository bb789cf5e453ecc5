"""Control totals: the CALM example, zones with known truth, and five million households.

    python benchmarks/control_totals.py --data DATA --populationsim ENV/bin/python

Every tool runs as a whole process on the same PopulationSim folder, and its errors are recounted
from the files that it wrote. Finished runs are kept in --workdir and not repeated.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from absl import app, flags

from jaxgen.evaluation.reference import evaluate
from jaxgen.population.expressions import parse

_DATA = flags.DEFINE_string("data", None, "folder with controls/ and populations/", required=True)
_WORKDIR = flags.DEFINE_string("workdir", "build/control_totals", "folders, outputs and results")
_CASES = flags.DEFINE_list("cases", ["calm", "truth", "scale"], "calm, truth, scale")
_TOOLS = flags.DEFINE_list("tools", ["populationsim", "clone", "masked"], "what to run")
_PEER = flags.DEFINE_string("populationsim", None, "Python that has PopulationSim; else skipped")
_FRACTION = flags.DEFINE_float("fraction", 1.0, "share of the scale case's zones and households")
_AREAS = flags.DEFINE_integer("areas", 10, "seed areas of the scale case")
_SEED = flags.DEFINE_integer("seed", 0, "for the made-up zones and their seed sample")
_WARM = flags.DEFINE_bool("warm", True, "run jaxgen on calm twice, to fill the compilation cache")

HOUSEHOLD = ["HHSIZE", "HHVEHCNT", "HHFAMINC", "HOMETYPE", "LIF_CYC", "HBHUR", "CENSUS_D"]
PERSON = ["R_AGE", "R_SEX", "WORKER", "DRIVER", "WRKTRANS"]
# geography, table, column, and the lower edges of its classes
CLASSES = [
    ("TAZ", "households", "HHSIZE", [1, 2, 3, 4]),
    ("TAZ", "households", "HHFAMINC", [-9, 1, 6, 11, 17]),
    ("TAZ", "persons", "R_AGE", [0, 5, 18, 25, 45, 65]),
    ("TAZ", "persons", "R_SEX", [-9, 2]),
    ("TRACT", "households", "HHVEHCNT", [0, 1, 2, 3]),
    ("TRACT", "households", "HOMETYPE", [-9, 2, 4, 5]),
    ("TRACT", "persons", "WORKER", [-9, 1, 2]),
]
STEPS = [
    *("input_pre_processor", "setup_data_structures", "initial_seed_balancing"),
    *("meta_control_factoring", "final_seed_balancing", "integerize_final_seed_weights"),
    *("sub_balancing.geography=TRACT", "sub_balancing.geography=TAZ", "expand_households"),
    "write_synthetic_population",
]


def survey() -> tuple[pd.DataFrame, pd.DataFrame]:
    """The complete households of nhts, numbered from 0, and their persons."""
    rows = pd.read_parquet(Path(_DATA.value, "populations", "nhts.parquet"))
    rows = rows[rows.groupby("HOUSEID")["HHSIZE"].transform("size") == rows["HHSIZE"]]
    rows = rows.assign(hh_id=pd.factorize(rows["HOUSEID"])[0])
    households = rows.drop_duplicates("hh_id")[["hh_id", *HOUSEHOLD]].reset_index(drop=True)
    return households, rows[["hh_id", *PERSON]].reset_index(drop=True)


def control_table() -> pd.DataFrame:
    rows = [("num_hh", "TAZ", "households", 10**9, "households.WGTP > 0")]
    for geography, table, column, edges in CLASSES:
        for number, (low, high) in enumerate(zip(edges, [*edges[1:], 999], strict=True)):
            text = f"({table}.{column} >= {low}) & ({table}.{column} < {high})"
            rows.append((f"{column}_{number}", geography, table, 1000, text))
    names = ["target", "geography", "seed_table", "importance", "expression"]
    return pd.DataFrame(rows, columns=names).assign(control_field=lambda table: table["target"])


def counted(controls: pd.DataFrame, tables: dict[str, pd.DataFrame], by: str) -> pd.DataFrame:
    """The controls' sums for each value of the column `by`, which both tables have."""
    sums = {}
    for control in controls.itertuples():
        rows = tables[control.seed_table].assign(WGTP=1)
        values = parse(control.expression, list(tables)).evaluate(rows)
        sums[control.control_field] = pd.Series(values).groupby(rows[by].to_numpy()).sum()
    return pd.DataFrame(sums).fillna(0).astype(int)


def make_folder(folder: Path, count: int | None, zones: int, areas: int, sampled: int) -> None:
    """Zones of similar households; `count` draws that many, None places each household once."""
    rng = np.random.default_rng(_SEED.value)
    households, persons = survey()
    controls = control_table()
    incidence = counted(controls, {"households": households, "persons": persons}, "hh_id")
    traits = households[["HHFAMINC", "HOMETYPE", "LIF_CYC"]].rank(pct=True) @ [1.0, -1.0, 0.5]
    position = np.argsort(traits.to_numpy() + rng.normal(0, 0.7, len(households)))
    if count is None:
        members = np.array_split(position, zones)
    else:
        sizes = rng.multinomial(count, rng.dirichlet(np.full(zones, 3.0)))
        starts = np.linspace(0, len(position) - 3000, zones).astype(int)
        members = [
            position[s + rng.integers(3000, size=n)] for s, n in zip(starts, sizes, strict=True)
        ]
    zone = np.arange(zones)
    crosswalk = pd.DataFrame(
        {"REGION": 1, "PUMA": zone * areas // zones, "TRACT": zone // 5, "TAZ": zone}
    )
    sums = pd.DataFrame(
        [incidence.to_numpy()[rows].sum(axis=0) for rows in members], columns=incidence.columns
    )
    households["PUMA"] = np.argsort(position) * areas // len(position)
    seed = households.sample(sampled, random_state=_SEED.value).assign(WGTP=20)
    tables = {
        "households": seed,
        "persons": persons[persons["hh_id"].isin(seed["hh_id"])],
        "geo_cross_walk": crosswalk,
        "TAZ_control_data": sums.rename_axis("TAZ").reset_index(),
        "TRACT_control_data": sums.groupby(crosswalk["TRACT"]).sum().reset_index(),
    }
    for name in ("configs", "data"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / "data" / f"{name}.csv", index=False)
    controls.to_csv(folder / "configs" / "controls.csv", index=False)
    (folder / "configs" / "settings.yaml").write_text(yaml.safe_dump(settings(list(tables))))


def settings(tables: list[str]) -> dict:
    """CALM's own solver settings, for these tables."""
    calm = Path(_DATA.value, "controls", "calm_households", "configs", "settings.yaml")
    entries = [{"tablename": name, "filename": f"{name}.csv"} for name in tables]
    entries[0]["index_col"] = "hh_id"
    chosen = yaml.safe_load(calm.read_text()) | {"input_table_list": entries, "models": STEPS}
    chosen["output_synthetic_population"]["households"]["columns"] = HOUSEHOLD
    chosen["output_synthetic_population"]["persons"]["columns"] = PERSON
    return chosen


def timed(tool: str, folder: Path, out: Path) -> dict[str, float]:
    out.mkdir(parents=True, exist_ok=True)
    configs, data = folder / "configs", folder / "data"
    if tool == "populationsim":
        command = [_PEER.value, "-m", tool, "-c", configs, "-d", data, "-o", out]
    else:
        command = [sys.executable, "-m", "jaxgen", "synthesize", "--model", tool]
        command += ["--configs", configs, "--data", data, "--out", out]
    start = time.perf_counter()
    with (out / "log.txt").open("w") as log:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
    if status:
        sys.exit(f"{tool} failed: see {out / 'log.txt'}")
    return {
        "seconds": time.perf_counter() - start,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "MiB": usage.ru_maxrss / 1024,
    }


def errors(folder: Path, out: Path) -> dict[str, float]:
    """Total absolute error over zones and over tracts, reading the output a part at a time."""
    controls = pd.read_csv(folder / "configs" / "controls.csv")
    entries = yaml.safe_load((folder / "configs" / "settings.yaml").read_text())["input_table_list"]
    files = {entry["tablename"]: entry["filename"] for entry in entries}
    found = dict.fromkeys(controls["geography"], 0.0)
    for (geography, table), own in controls.groupby(["geography", "seed_table"]):
        parts = pd.read_csv(out / f"synthetic_{table}.csv", chunksize=1_000_000)
        result = (
            pd.concat([counted(own, {table: p}, geography) for p in parts]).groupby(level=0).sum()
        )
        target = pd.read_csv(
            folder / "data" / files[f"{geography}_control_data"], index_col=geography
        )
        found[geography] += float(
            result.sub(target[result.columns], fill_value=0).abs().sum().sum()
        )
    return {"zone error": found["TAZ"], "tract error": found["TRACT"]}


def distances(out: Path) -> dict[str, float]:
    """SRMSE3 against the true population; persons carry their household's columns."""
    households, persons = survey()
    homes, members = (pd.read_csv(out / f"synthetic_{t}.csv") for t in ("households", "persons"))
    pairs = {
        "households": (homes[HOUSEHOLD], households[HOUSEHOLD]),
        "persons": (
            members.merge(homes, on="household_id")[HOUSEHOLD + PERSON],
            persons.merge(households, on="hh_id")[HOUSEHOLD + PERSON],
        ),
    }
    return {
        f"SRMSE3, {name}": evaluate(
            made,
            test=true,
            bins={"R_AGE": 5} if "R_AGE" in true else None,
            categorical=[column for column in true if column != "R_AGE"],
        )["srmse3"]
        for name, (made, true) in pairs.items()
    }


def case_folder(case: str) -> tuple[str, Path]:
    if case == "calm":
        return case, Path(_DATA.value, "controls", "calm_households")
    size = f"-{_FRACTION.value:g}-{_AREAS.value}" if case == "scale" else ""
    folder = Path(_WORKDIR.value, f"{case}{size}-{_SEED.value}")
    if not (folder / "configs" / "settings.yaml").exists():
        if case == "truth":
            make_folder(folder, None, 200, 1, 2917)
        else:
            households, zones = round(5e6 * _FRACTION.value), round(1e4 * _FRACTION.value)
            make_folder(folder, households, zones, _AREAS.value, 10_000)
    return folder.name, folder


def measure(case: str, tool: str) -> dict[str, float]:
    name, folder = case_folder(case)
    out = Path(_WORKDIR.value, f"{name}-{tool}")
    if not (saved := out / "result.json").exists():
        if _WARM.value and case == "calm" and tool != "populationsim":
            timed(tool, folder, out)
        result = timed(tool, folder, out) | errors(folder, out)
        saved.write_text(json.dumps(result | (distances(out) if case == "truth" else {})))
    return json.loads(saved.read_text())


def main(_: list[str]) -> None:
    for case in _CASES.value:
        peerless = case == "scale" or not _PEER.value
        tools = [tool for tool in _TOOLS.value if not (peerless and tool == "populationsim")]
        rows = {tool: measure(case, tool) for tool in tools}
        names = list(rows[tools[0]])
        print(f"\n| {case} | {' | '.join(names)} |\n|{'---|' * (len(names) + 1)}")
        for tool, row in rows.items():
            cells = (f"{value:.3g}" if value < 100 else f"{value:,.0f}" for value in row.values())
            print(f"| {tool} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    app.run(main)
