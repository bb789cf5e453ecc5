"""The peers' half of networks.py, which runs it in their environment: FOLDER ROWS."""

import json
import logging
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyagrum
from pgmpy.estimators import BIC, HillClimbSearch, TreeSearch
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.sampling import BayesianModelSampling


def pgmpy_network(train: pd.DataFrame, edges: Any) -> DiscreteBayesianNetwork:
    network = DiscreteBayesianNetwork(edges)
    network.add_nodes_from(train.columns)
    network.fit(train)
    return network


def with_pgmpy(train: pd.DataFrame, search: str, rows: int) -> pd.DataFrame:
    if search == "hill":
        graph = HillClimbSearch(train).estimate(scoring_method="bic-d", show_progress=False)
    else:
        graph = TreeSearch(train, root_node=train.columns[0], n_jobs=1).estimate(
            show_progress=False
        )
    sampler = BayesianModelSampling(pgmpy_network(train, graph.edges()))
    return sampler.forward_sample(rows, seed=0, show_progress=False, n_jobs=1)


def with_pyagrum(train: pd.DataFrame, search: str, rows: int) -> pd.DataFrame:
    learner = pyagrum.BNLearner(train)
    learner.useGreedyHillClimbing()
    learner.useScoreBIC()
    learner.useSmoothingPrior(1e-6)  # it refuses parents' values that it has never seen
    if search == "tree":  # it has no Chow-Liu search; one parent at most is the nearest
        learner.setMaxIndegree(1)
    generator = pyagrum.BNDatabaseGenerator(network := learner.learnBN())
    generator.drawSamples(rows)
    return generator.to_pandas()[list(network.names())]


def check(train: pd.DataFrame, ours: dict[str, Any]) -> dict[str, str]:
    """How far jaxgen's BIC and tables lie from pgmpy's, for the same graph."""
    names = train.columns
    network = pgmpy_network(train, [(names[a], names[b]) for a, b in ours["edges"]])
    worst = 0.0
    for name, table in zip(names, ours["tables"], strict=True):
        theirs = network.get_cpds(name)
        family = [*sorted(theirs.variables[1:]), name]
        values = theirs.values.transpose([theirs.variables.index(own) for own in family])
        seen = tuple(train[own].cat.codes for own in family[:-1])
        worst = max(worst, np.abs(values - np.reshape(table, values.shape))[seen].max())
    gap = abs(ours["bic"] / BIC(train).score(network) - 1)
    return {"BIC, relative gap": f"{gap:.0e}", "tables, largest gap": f"{worst:.0e}"}


def main(folder: Path, rows: int) -> None:
    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    codes = pd.DataFrame(np.load(folder / "train.npy")).rename(columns="c{:03}".format)
    train, found = codes.astype("category"), {}
    for search, ours in json.loads((folder / "networks.json").read_text()).items():
        found[f"check-{search}"] = check(train, ours)
        for peer, run in {"pgmpy": with_pgmpy, "pyagrum": with_pyagrum}.items():
            run(train.iloc[:1000, :3].apply(lambda c: c.cat.remove_unused_categories()), search, 10)
            began = time.perf_counter()
            drawn = run(train, search, rows)
            found[f"{peer}-{search}"] = time.perf_counter() - began
            np.save(folder / f"{peer}-{search}.npy", drawn[train.columns].astype(np.int32))
    (folder / "peers.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
