"""The cells of the population study (Darsel, Côme and Oukhellou, 2025).

They are data set by scenario by model and, for the deep models, by encoding.
"""

import functools
import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.configs.populations import DEEP
from jaxgen.errors import InputError
from jaxgen.evaluation import Evaluation, Reference
from jaxgen.fitted.population_model import PopulationModel
from jaxgen.fitting.problem import define_problem
from jaxgen.studies import population_data, population_report
from jaxgen.studies.benchmark_tables import BENCHMARKS
from jaxgen.studies.embeddings import shared_embedding
from jaxgen.studies.plan import Cell, Outcome, Plan, Scratch, checked, digest, fit_and_score
from jaxgen.studies.population_data import Population
from jaxgen.studies.population_report import ENCODINGS, SCENARIOS

_log = logging.getLogger(__name__)


class _Scenario(NamedTuple):
    name: str
    population: Population
    digest: str
    train_rows: int
    reference: Reference


def plan(config: ConfigDict, data: str | None, **choices: Any) -> Plan:
    models = checked("model", config.grid.models, [*config.models, "held_out"])
    encodings = checked("encoding", config.grid.encodings, ENCODINGS)
    scenarios = checked("scenario", config.grid.scenarios, SCENARIOS)
    cells, digests = [], {}
    for name, population in _populations(config, data, choices).items():
        digests[name] = digest([list(population.table), *population[1:]], population.table)
        usable = [own for own in encodings if own != "mixed" or population.continuous]
        if usable != encodings and set(models) & set(DEEP):
            _log.info("Leaving out the mixed encoding: name its columns with --continuous.")
        for scenario in _scenarios(config, scenarios, name, population, digests[name]):
            for model in models:
                for encoding in usable if model in DEEP else ["own"]:
                    labels = {"data": name, "scenario": scenario.name, "model": model}
                    run = functools.partial(_run, config, scenario, model, encoding)
                    cells.append(Cell(labels | {"encoding": encoding}, run))
    return Plan(cells, digests, "srmse3", population_report.report)


def _populations(
    config: ConfigDict, data: str | None, choices: dict[str, Any]
) -> dict[str, Population]:
    if data is not None and not Path(data).expanduser().is_dir():
        known = [name for name, own in BENCHMARKS.items() if own.file == Path(data).name]
        if known and not choices:
            return {known[0]: population_data.benchmark(known[0], data)}
        name = population_data.own_name(data)
        return {name: population_data.own_table(data, config.seed, **choices)}
    for name in choices:
        raise InputError(f"--{name} describes a table of your own: give its path with --data.")
    names = checked("data set", config.grid.datasets, BENCHMARKS)
    if data is not None and names == ["example"]:
        raise InputError("Say which benchmark files to read, such as --datasets cps12,nhts12.")
    return {name: population_data.benchmark(name, data) for name in names}


def _scenarios(
    config: ConfigDict, scenarios: list[str], data: str, population: Population, data_digest: str
) -> Iterator[_Scenario]:
    if population.table.shape[1] - bool(population.roles.get("weight")) < 3:
        raise InputError("The study scores triples of attributes, so it needs three or more.")
    for name in scenarios:
        rows, held = config[f"{name}_rows"], len(population.table)
        if held >= 2 * max(rows, 2):
            yield _Scenario(name, population, data_digest, rows, population.reference(rows))
        else:
            _log.warning(
                f"Leaving out the {name} scenario on {data}: its {held:,} rows are too few to "
                f"train on {rows:,} and test on as many. --config.{name}_rows sets that size."
            )


def _run(
    config: ConfigDict,
    scenario: _Scenario,
    name: str,
    encoding: str,
    seeds: Sequence[int],
    scratch: Scratch,
) -> list[Outcome]:
    if name == "held_out":
        return [Outcome(_scores(scenario.reference.halves(seed))) for seed in seeds]
    population = scenario.population
    problem = define_problem(
        population.table[: scenario.train_rows],
        model=name,
        config=_overrides(config, scenario, name, encoding),
        **population.roles,
        **population.reading,
    )
    how: dict[str, Any] = {"checkpoints": scratch.checkpoints}
    if "embedding" in problem.config:
        start, seconds = shared_embedding(problem, seeds, scenario.digest, scratch)
        how |= {"start": start, "reuse": ("embedding",), "earlier_seconds": seconds}

    def score(replication: int, model: PopulationModel) -> dict[str, float]:
        began = time.perf_counter()
        generated = model.sample(config.generated_rows, seed=seeds[replication])
        timing = {"sample_seconds": time.perf_counter() - began}
        return _scores(scenario.reference.evaluate(generated)) | timing

    return fit_and_score([problem] * len(seeds), seeds, score, **how)


def _overrides(config: ConfigDict, scenario: _Scenario, name: str, encoding: str) -> dict[str, Any]:
    overrides = settings.flatten(config.models[name])
    if name in DEEP:
        overrides["encoding.targets"] = "normal" if encoding == "continuous" else "cells"
        if encoding == "mixed":
            overrides["encoding.continuous"] = scenario.population.continuous
        if scenario.name == "census" and config.census_batch:
            overrides |= {key: config.census_batch for key in overrides if "batch_size" in key}
    return overrides


def _scores(evaluation: Evaluation) -> dict[str, float]:
    pooled = {f"srmse{order}_pooled": evaluation.errors[order].pooled for order in (1, 2)}
    return {k: v for k, v in evaluation.scores.items() if isinstance(v, float)} | pooled
