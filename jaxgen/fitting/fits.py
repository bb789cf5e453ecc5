"""Trains the model of a problem, once or for many replications."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from jaxgen import runtime
from jaxgen.errors import InputError
from jaxgen.fitted.base import Fitted, checked_count
from jaxgen.fitted.input_model import InputModel
from jaxgen.fitted.population_model import PopulationModel
from jaxgen.fitting.problem import Problem, define_problem
from jaxgen.fitting.resuming import FolderCheckpoints
from jaxgen.layout import Data
from jaxgen.models.building import build
from jaxgen.models.table import BUILT_IN
from jaxgen.tables.files import Source
from jaxgen.training.devices import seed_key
from jaxgen.training.loop import Trained, train

_log = logging.getLogger(__name__)

Folder = str | os.PathLike[str] | None


def fit_table(
    data: Source,
    *,
    seed: int = 0,
    progress: bool | None = None,
    checkpoints: Folder = None,
    **choices: Any,
) -> Any:
    """An `InputModel` or a `PopulationModel` of one table. `choices` go to `define_problem`."""
    checked_count("seed", seed)
    problem = define_problem(data, **choices)
    return fit_problem(problem, seed, progress=progress, checkpoints=checkpoints)


def fit_problem(problem: Problem, seed: int = 0, **how: Any) -> Any:
    """As `fit_problems`, for one."""
    (fitted,) = fit_problems([problem], [seed], **how)
    if fitted is None:
        raise InputError(
            f"Training of {problem.model!r} diverged. Lower its learning rate, or use another."
        )
    return fitted


def fit_problems(
    problems: Sequence[Problem],
    seeds: Sequence[int],
    *,
    progress: bool | None = None,
    checkpoints: Folder = None,
    start: Sequence[Fitted] = (),
    reuse: Sequence[str] = (),
) -> list[Any]:
    """A model for each problem and its seed, or None where training diverged.

    Those with the same model, settings and array shapes train as one computation. By default the
    progress bar shows in a terminal or a notebook. With `checkpoints`, a long run keeps its state
    in that folder, and the same call resumes from it. The stages named in `reuse` are not trained
    but taken from `start`, which has an earlier model for each problem.
    """
    runtime.prepare()
    data = [problem.data(seed) for problem, seed in zip(problems, seeds, strict=True)]
    specs = [p.schema.spec(len(own.train.weights)) for p, own in zip(problems, data, strict=True)]
    alike = defaultdict(list)
    for index, (problem, spec) in enumerate(zip(problems, specs, strict=True)):
        model = build(problem.model, problem.has_target, problem.config, spec)
        alike[model, len(data[index].valid.weights)].append(index)

    results: list[Fitted | None] = [None] * len(problems)
    for (model, _), indices in alike.items():
        first, own_data = problems[indices[0]], [data[index] for index in indices]
        own_seeds = [seeds[index] for index in indices]
        trained = train(
            model.stages,
            [seed_key(seed) for seed in own_seeds],
            own_data,
            progress=progress,
            checkpoints=_checkpoints(checkpoints, first, own_seeds, own_data),
            reused=[_stages_of(start[index], reuse) for index in indices] if start else (),
        )
        for index, result in zip(indices, trained, strict=True):
            problem = problems[index]
            if not result.diverged:
                results[index] = (InputModel if problem.has_target else PopulationModel)(
                    name=problem.model,
                    config=problem.config,
                    schema=problem.schema,
                    reading=problem.reading,
                    rows=len(problem.kept),
                    padded_rows=specs[index].rows,
                    notes=problem.notes,
                    params=result.params,
                    history=result.history,
                    weight=problem.weight,
                )
    return results


def _checkpoints(
    folder: Folder, problem: Problem, seeds: Sequence[int], data: Sequence[Data]
) -> FolderCheckpoints | None:
    if not folder:
        return None
    if problem.model not in BUILT_IN:
        _log.warning(
            "A registered model keeps no checkpoints, since its code may change between runs."
        )
        return None
    return FolderCheckpoints(folder, (problem.model, problem.config.to_dict(), seeds), data)


def _stages_of(fitted: Fitted, names: Sequence[str]) -> Trained:
    return Trained({name: fitted.params[name] for name in names}, fitted.history)
