"""A population of whole households that meets control totals."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxgen import runtime
from jaxgen.errors import InputError, unknown
from jaxgen.population.notes import Notes
from jaxgen.population.totals import allocation, checks
from jaxgen.population.totals.folder import Folder, Folders, open_folder
from jaxgen.population.totals.generation import Generation, generated_pool
from jaxgen.population.totals.outputs import Placed, Synthesis
from jaxgen.population.totals.problem import TOTALS, Problem, read_problem
from jaxgen.population.totals.request import Request, check_folder, read_request
from jaxgen.population.totals.reweighting import reweight
from jaxgen.tables.files import Source
from jaxgen.tables.names import as_list
from jaxgen.tables.reading import DEFAULT_READING, Reading

_log = logging.getLogger(__name__)

MODELS = ("masked", "clone")


def synthesize(
    configs: Folders = None,
    data: Folders = None,
    *,
    out: str | os.PathLike[str] | None = None,
    households: Source | None = None,
    persons: Source | None = None,
    controls: Source | None = None,
    totals: Mapping[str, Source] | None = None,
    crosswalk: Source | None = None,
    household: str | None = None,
    weight: str | None = None,
    geographies: Sequence[str] | None = None,
    seed_geography: str | None = None,
    settings: Mapping[str, Any] | None = None,
    model: str | None = None,
    seed: int = 0,
    config: Mapping[str, Any] | None = None,
    categorical: Sequence[str] | None = None,
    pool: int | None = None,
    reading: Reading = DEFAULT_READING,
) -> Synthesis:
    """Synthesize from a PopulationSim folder, from tables, or from a folder with some replaced.

    Args:
      configs, data: PopulationSim's folders. `data` defaults to the one beside `configs`.
      out: a folder to stream the files into.
      households, persons: the seed, linked by the column `household` and weighted by `weight`.
      controls: target, geography, seed_table, expression, and optionally importance and
        control_field.
      totals: for each geography, a table of its ids and control fields.
      crosswalk: a column for each of the `geographies`, which run from coarse to fine.
      seed_geography: zones draw on the seed households of their own area of this geography.
      settings: any other key of settings.yaml.
      model: "masked", the default, generates new households; "clone" copies the seed's.
      config: overrides of the generative model's settings.
      categorical: numeric columns that the model should treat as unordered codes.
      pool: how many households to generate and choose from.
    """
    if model not in (None, *MODELS):
        raise unknown("model for synthesize:", model, MODELS)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    if not isinstance(totals, Mapping | None):
        raise InputError("totals takes a table for each geography, such as {'TAZ': zones}.")
    if model == "clone" and (config or categorical or pool):
        raise InputError("config, categorical and pool are for generated households, not clone.")
    tables = {"households": households, "persons": persons, "controls": controls}
    tables |= {name + TOTALS: table for name, table in (totals or {}).items()}
    named = {
        "household_id_col": household,
        "household_weight_col": weight,
        "geographies": list(geographies) if isinstance(geographies, tuple) else geographies,
        "seed_geography": seed_geography,
    }
    named = {key: value for key, value in named.items() if value is not None}
    folder = open_folder(
        configs,
        data,
        tables | {"geo_cross_walk": crosswalk},
        {**(settings or {}), **named},
        reading,
    )
    notes = Notes()
    problem = read_problem(folder, notes)
    request = read_request(folder, problem, notes)
    if out is not None:
        check_folder(out, request, folder.files)
    checks.check_sums(problem, notes)
    runtime.prepare()
    weights, placed = None, None
    if "weights" in request.files:
        weights, fit = _weights(problem, folder, notes)
    if "households" in request.files:
        codes = as_list(categorical)
        how = None if model == "clone" else Generation(int(seed), config, codes, pool, reading)
        placed, fit = _population(problem, request, how, np.random.default_rng(seed), notes)
    checks.note_misses(fit, notes)
    result = Synthesis(fit, weights, placed, request, notes, folder.files)
    if out is not None:
        result.write(out)
    return result


def _weights(problem: Problem, folder: Folder, notes: Notes) -> tuple[pd.DataFrame, pd.DataFrame]:
    checks.check_support(problem, problem.incidence, "seed", notes)
    balanced, sums, level = reweight(problem, folder)
    households = problem.seed.roster.households
    table = households[[problem.names.household_id, level]].reset_index(drop=True)
    table = table.assign(sample_weight=problem.seed.weight, balanced_weight=balanced)
    return table, checks.fit_table(problem, sums, level)


def _population(
    problem: Problem,
    request: Request,
    how: Generation | None,
    rng: np.random.Generator,
    notes: Notes,
) -> tuple[Placed, pd.DataFrame]:
    checks.check_seed_areas(problem, notes)
    pool, incidence = problem.seed, problem.incidence
    fresh_ids: dict[str, list[str]] = {}
    if how and problem.demand.any():
        pool, fresh_ids = generated_pool(problem, request.columns, how, notes)
        incidence = pool.incidence(problem.controls)
    checks.check_support(problem, incidence, "generated" if how else "seed", notes)
    zones = problem.geography.zones
    _log.info(
        "Placing %s households in %s zones.", f"{problem.demand.sum():,.0f}", f"{len(zones):,}"
    )
    placed = allocation.allocate(problem, pool, incidence, rng, notes)
    fit = checks.fit_table(problem, allocation.recount(placed, incidence), zones.columns[-1])
    return Placed(pool.roster, placed, zones, request, fresh_ids), fit
