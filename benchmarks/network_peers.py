"""The peers' half of networks.py, which runs it in their environment: FOLDER ROWS."""

import json
import logging
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pgmpy.estimators import BIC

from .peers.workers.networks import pgmpy_network, with_pgmpy, with_pyagrum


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
            few = train.iloc[:1000, :3].apply(lambda c: c.cat.remove_unused_categories())
            run(few, search)(10, 0)
            began = time.perf_counter()
            drawn = run(train, search)(rows, 0)
            found[f"{peer}-{search}"] = time.perf_counter() - began
            np.save(folder / f"{peer}-{search}.npy", drawn[train.columns].astype(np.int32))
    (folder / "peers.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
