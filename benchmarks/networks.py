"""The Bayesian networks beside pgmpy's and pyAgrum's: warm time to fit and sample, and SRMSE3.

python benchmarks/networks.py --data DATA --peers PYTHON

PYTHON is an interpreter that has pgmpy 1.0, pyagrum, pandas and pyarrow. The peers get the numbers
already in jaxgen's bins and give back bins, so only jaxgen's time includes typing and binning the
table. pgmpy also recomputes the BIC and the tables of jaxgen's graphs.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from absl import app, flags

import jaxgen
from jaxgen.fitting.problem import define_problem
from jaxgen.layout import Rows
from jaxgen.models import binning, structure
from jaxgen.studies import population_data
from jaxgen.studies.report import markdown

DATA = flags.DEFINE_string("data", None, "the data folder", required=True)
PEERS = flags.DEFINE_string("peers", None, "the peers' Python", required=True)
CASES = flags.DEFINE_list("cases", ["cps12:3677", "nhts12:3677", "cps12:122600"], "name:rows")
ROWS = flags.DEFINE_integer("rows", 102_400, "rows to generate")


def ours(train: pd.DataFrame, name: str, roles: dict[str, Any]) -> tuple[Any, Any, float]:
    """The model, its rows, and the seconds of the second run."""
    for _ in range(2):
        began = time.perf_counter()
        model = jaxgen.fit(train, model=name, **roles)
        rows = model.sample(ROWS.value)
    return model, rows, time.perf_counter() - began


def described(model: Any, counts: structure.Counts) -> dict[str, Any]:
    """A fitted network's edges, BIC and conditional tables, for pgmpy to check."""
    graph, tables = model.params["adjacency"], []
    for child, first in enumerate(model.params["starts"]):
        cells = counts.cells((*structure.parents_of(graph, child), child))
        running = model.params["cumulative"][first : first + cells]
        tables.append(np.diff(running.reshape(-1, counts.sizes[child]), prepend=0).tolist())
    edges, bic = np.argwhere(graph).tolist(), structure.total_bic(counts, graph)
    return {"edges": edges, "bic": bic, "tables": tables}


def run_case(case: str, folder: Path) -> list[dict[str, Any]]:
    name, size = case.split(":")
    population = population_data.benchmark(name, DATA.value)
    train, reference = population.table[: int(size)], population.reference(int(size))
    problem = define_problem(train, model="bn_hill", config={"padding": False}, **population.roles)
    batch, schema = problem.data(0).train, problem.schema
    binned = binning.to_bins(schema.spec(0).targets, batch, problem.config.bin_cells)
    counts = structure.Counts(binned.codes, binned.sizes, batch.weights)
    fits = {search: ours(train, f"bn_{search}", population.roles) for search in ("hill", "tree")}

    np.save(folder / "train.npy", binned.codes)
    networks = {search: described(fit[0], counts) for search, fit in fits.items()}
    (folder / "networks.json").write_text(json.dumps(networks))
    command = [PEERS.value, "-m", "benchmarks.network_peers", folder, str(ROWS.value)]
    root = Path(__file__).resolve().parents[1]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(root)})
    peers = json.loads((folder / "peers.json").read_text())

    def peer_srmse3(file: str) -> float:
        bins = jax.numpy.asarray(np.load(folder / file).T)
        codes = binning.to_levels(jax.device_put(binned.params), jax.random.key(0), bins).T
        numbers = schema.decode(Rows(codes, np.zeros(codes.shape)), np.random.default_rng(0))
        return reference.evaluate(schema.frame(numbers, {}, np.empty(0))).scores["srmse3"]

    lines = []
    for search, (_, rows, seconds) in fits.items():
        theirs = {peer: peers[f"{peer}-{search}"] for peer in ("pgmpy", "pyagrum")}
        lines.append(
            {"case": case, "model": f"bn_{search}", "seconds": seconds}
            | {f"{peer} seconds": own for peer, own in theirs.items()}
            | {"times the faster": min(theirs.values()) / seconds}
            | {"SRMSE3": reference.evaluate(rows).scores["srmse3"]}
            | {f"{peer} SRMSE3": peer_srmse3(f"{peer}-{search}.npy") for peer in theirs}
            | peers[f"check-{search}"]
        )
    return lines


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lines = [line for case in CASES.value for line in run_case(case, Path(folder))]
    print(markdown(pd.DataFrame(lines)))


if __name__ == "__main__":
    app.run(main)
