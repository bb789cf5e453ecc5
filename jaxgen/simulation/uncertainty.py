"""Input uncertainty: refits that differ as much as fits to other samples of the same size would.

The weights are those of the Bayesian bootstrap (Rubin, Annals of Statistics 9(1), 1981). Unlike
resampled rows they leave every refit with the same array shapes, so all train as one computation,
and no row can be in both a training set and its validation fold.
"""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxgen.errors import InputError
from jaxgen.fitted.base import checked_count
from jaxgen.fitting.fits import fit_problems
from jaxgen.fitting.options import training_options
from jaxgen.fitting.problem import define_problem
from jaxgen.tables.files import Source

_log = logging.getLogger(__name__)

MAX_REPLICATIONS = 10_000
_MOST_AT_ONCE = 128
_MOST_CELLS = 1 << 25  # of training data held at once, over all refits
_OTHER_FITS = ("time", "lags", "series", "household", "households", "rules")


def bootstrap(data: Source, replications: int, *, seed: int = 0, **options: Any) -> list[Any]:
    """A model for each replication of a simulation. `options` are those of `jaxgen.fit`."""
    count, seed = checked_count("replications", replications), checked_count("seed", seed)
    if not 1 <= count <= MAX_REPLICATIONS:
        raise InputError(f"replications must be from 1 to {MAX_REPLICATIONS:,}, not {count:,}.")
    for name in _OTHER_FITS:
        if options.pop(name, None) is not None:
            raise InputError(f"bootstrap takes rows as independent, so it cannot use {name}.")
    how = training_options(options)
    problem = define_problem(data, **options)
    rows, children = len(problem.weights), np.random.SeedSequence(seed).spawn(count)
    at_once = int(np.clip(_MOST_CELLS // (rows * len(problem.numbers)), 1, _MOST_AT_ONCE))

    models = []
    for first in range(0, count, at_once):
        rngs = [np.random.default_rng(child) for child in children[first : first + at_once]]
        problems = [
            dataclasses.replace(problem, weights=problem.weights * rng.exponential(size=rows))
            for rng in rngs
        ]
        models += fit_problems(problems, [int(rng.integers(2**63)) for rng in rngs], **how)
    if failed := sum(model is None for model in models):
        raise InputError(
            f"Training diverged in {failed} of {count} refits. Lower the learning rate of "
            f"{problem.model!r}, or try another model."
        )
    return models


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def confidence_interval(outputs: Sequence[float], level: float = 0.95) -> Interval:
    """The percentile interval of a simulation's result under each of the bootstrap's models.

    It is the spread of the results, not the error of their mean: more refits do not narrow it,
    because only more data would. Noise within a run widens it, so make each run long.
    """
    results = np.asarray(outputs, float)
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    if results.ndim != 1 or len(results) < 2 or not np.isfinite(results).all():
        raise InputError("Pass one finite result for each of two or more replications.")
    if len(results) < (needed := round(2 / (1 - level)) - 1):
        _log.warning("%d results give too narrow an interval; it needs %d.", len(results), needed)
    low, high = np.quantile(results, [(1 - level) / 2, (1 + level) / 2], method="weibull")
    return Interval(float(results.mean()), float(low), float(high))
