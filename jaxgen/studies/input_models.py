"""The cells of the input-modelling study (Miao, Huang and Hu, 2025): data set by d by model."""

import dataclasses
import functools
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.configs.input_models import DEEP, PROTOCOL
from jaxgen.errors import InputError
from jaxgen.fitted.input_model import InputModel
from jaxgen.fitting.problem import Problem, define_problem
from jaxgen.studies import input_data, input_report
from jaxgen.studies.input_data import REAL, SYNTHETIC, RealData, Split
from jaxgen.studies.plan import Cell, Outcome, Plan, Scratch, checked, digest, fit_and_score, locate
from jaxgen.tables.reading import Reading

_log = logging.getLogger(__name__)

Splitter = Callable[[int], Split]  # from a replication's seed


def plan(config: ConfigDict, data: str | None, **reading: Any) -> Plan:
    for name in sorted(set(reading) - {field.name for field in dataclasses.fields(Reading)}):
        raise InputError(f"--{name} is for the population study only.")
    models = checked("model", config.grid.models, [*config.models, "oracle"])
    datasets = checked("data set", config.grid.datasets, SYNTHETIC + REAL)
    if min(config.grid.d, default=2) < 2:
        raise InputError("d counts the conditions and the target, so it must be at least 2.")
    real = _real_data(datasets, data, reading)
    cells = []
    for name, d, splitter, choices in _settings(config, datasets, real):
        for model in models:
            if model != "oracle":
                encoding = "rich" if config.models[model].encoding.conditions == "rich" else "plain"
                run = functools.partial(_run_model, config, model, splitter, choices)
            elif name in SYNTHETIC:
                encoding, run = "plain", functools.partial(_run_oracle, splitter)
            else:
                continue
            cells.append(Cell({"data": name, "d": d, "model": model, "encoding": encoding}, run))
    digests = {name: digest(own.choices, own.table) for name, own in real.items()}
    return Plan(cells, digests, "quantile_loss", input_report.report)


def _real_data(datasets: list[str], data: str | None, reading: Any) -> dict[str, RealData]:
    real = {"flights": input_data.flights()} if "flights" in datasets else {}
    if "walmart" in datasets:
        advice = "Give the path of the Walmart file with --data."
        if data is not None:
            real["walmart"] = input_data.walmart(locate(data, "inputs", "walmart.csv"), reading)
        elif len(datasets) == 1:
            raise InputError(advice)
        else:
            _log.info("Leaving out Walmart. %s", advice)
    return real


def _settings(
    config: ConfigDict, datasets: list[str], real: dict[str, RealData]
) -> Iterator[tuple[str, int, Splitter, dict[str, Any]]]:
    sizes = (config.train_rows, config.validation_rows, config.test_rows)
    for name in datasets:
        if name in SYNTHETIC:
            for d in dict.fromkeys(config.grid.d):
                splitter = functools.partial(input_data.synthetic, name, d, sizes)
                yield name, d, splitter, {"target": "y"}
        elif name in real:
            table, choices = real[name]
            yield name, table.shape[1], functools.partial(_fold, table, config.seed), choices


def _fold(table: Any, first_seed: int, seed: int) -> Split:
    return input_data.fold(table, seed - first_seed, first_seed)


def _run_oracle(splitter: Splitter, seeds: Sequence[int], scratch: Scratch) -> list[Outcome]:
    return [Outcome(input_data.oracle_scores(splitter(seed), seed)) for seed in seeds]


def _run_model(
    config: ConfigDict,
    name: str,
    splitter: Splitter,
    choices: dict[str, Any],
    seeds: Sequence[int],
    scratch: Scratch,
) -> list[Outcome]:
    overrides = settings.flatten(config.models[name])
    overrides |= {key: config[key] for key in PROTOCOL if name in DEEP}
    splits, problems = [splitter(seed) for seed in seeds], []
    for split in splits:
        problem = define_problem(split.seen, model=name, config=overrides, **choices)
        problems.append(dataclasses.replace(problem, holdout=split.validates[problem.kept]))
    sizes: dict[str, float] = {}

    def score(replication: int, model: InputModel) -> dict[str, float]:
        if name in DEEP and not sizes:
            sizes["parameters"] = parameters(model, problems[replication])
        began = time.perf_counter()
        scores = model.score(splits[replication].test, seed=seeds[replication])
        return scores | sizes | {"score_seconds": time.perf_counter() - began}

    return fit_and_score(problems, seeds, score, checkpoints=scratch.checkpoints)


def parameters(model: InputModel, problem: Problem) -> int:
    """How many numbers were trained, with those of a critic, which a fitted model does not keep."""
    stage: Any = model.model.stages[-1]
    state = jax.eval_shape(stage.init, jax.random.key(0), model.params, problem.data(0))
    trained = (stage.weights(state), getattr(state[0], "critic", None))
    return sum(leaf.size for leaf in jax.tree.leaves(trained))
