"""pgmpy's and pyAgrum's Bayesian networks, which take tables of categories."""

import functools
import logging
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .serving import Adapter, Answer, Job, cores, serve

Sampler = Callable[[int, int], pd.DataFrame]  # of the number of rows and a seed
_BINS = 25


def pgmpy_network(train: pd.DataFrame, edges: Any) -> Any:
    from pgmpy.models import DiscreteBayesianNetwork

    network = DiscreteBayesianNetwork(edges)
    network.add_nodes_from(train.columns)
    network.fit(train)
    return network


def with_pgmpy(train: pd.DataFrame, search: str) -> Sampler:
    import joblib
    from pgmpy.estimators import HillClimbSearch, TreeSearch
    from pgmpy.sampling import BayesianModelSampling

    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    with joblib.parallel_config("threading"):  # new processes would import torch on the clock
        if search == "hill":
            graph = HillClimbSearch(train).estimate(scoring_method="bic-d", show_progress=False)
        else:
            graph = TreeSearch(train, root_node=train.columns[0]).estimate(show_progress=False)
        sampler = BayesianModelSampling(pgmpy_network(train, graph.edges()))
    return lambda rows, seed: sampler.forward_sample(rows, seed=seed, show_progress=False)


def with_pyagrum(train: pd.DataFrame, search: str) -> Sampler:
    import pyagrum

    learner = pyagrum.BNLearner(train)
    learner.setNumberOfThreads(cores())
    learner.useGreedyHillClimbing()
    learner.useScoreBIC()
    learner.useSmoothingPrior(1e-6)  # it refuses parents' values that it has never seen
    if search == "tree":  # it has no Chow-Liu search; one parent at most is the nearest
        learner.setMaxIndegree(1)
    network = learner.learnBN()

    def sample(rows: int, seed: int) -> pd.DataFrame:
        pyagrum.initRandom(seed + 1)  # 0 asks for a random seed
        generator = pyagrum.BNDatabaseGenerator(network)
        generator.drawSamples(rows)
        return generator.to_pandas()

    return sample


def _codes(column: pd.Series, numeric: bool) -> np.ndarray:
    """Many numbers go in bins of equal mass, by mid-rank so that a common value has its own."""
    if numeric and column.nunique() > _BINS:
        column = np.ceil(column.rank(pct=True) * _BINS)
    return pd.factorize(column, use_na_sentinel=False)[0]


def _values(column: pd.Series, codes: np.ndarray, drawn: np.ndarray, rng: Any) -> np.ndarray:
    """For each drawn code, the value of a random training row that has it."""
    counts = np.bincount(codes)
    places = (np.cumsum(counts) - counts)[drawn] + rng.integers(counts[drawn])
    return column.to_numpy()[np.argsort(codes)][places]


def fit(learn: Callable[[pd.DataFrame, str], Sampler], search: str, job: Job) -> Answer:
    codes = {name: _codes(own, name not in job.categorical) for name, own in job.train.items()}
    sample = learn(pd.DataFrame(codes).astype("category"), search)

    def answer() -> pd.DataFrame:
        drawn, rng = sample(job.rows, job.seed).astype(int), np.random.default_rng(job.seed)
        return pd.DataFrame(
            {c: _values(job.train[c], codes[c], drawn[c].to_numpy(), rng) for c in codes}
        )

    return answer


if __name__ == "__main__":
    library, search = sys.argv[1].split("_")
    learn, imports = {
        "pgmpy": (with_pgmpy, ("pgmpy.estimators", "pgmpy.models", "pgmpy.sampling")),
        "pyagrum": (with_pyagrum, ("pyagrum",)),
    }[library]
    serve(Adapter(functools.partial(fit, learn, search), imports))
