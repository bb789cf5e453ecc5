"""An input model for the time after its data, which may have changed as they went.

Three things set it apart from a plain fit, each only if the data call for it: conditions that
stand in for time are left out, old rows weigh less, and forecasts are wider.
"""

import dataclasses
import logging
from collections.abc import Hashable
from typing import Any

import numpy as np

from jaxgen.errors import InputError
from jaxgen.fitted.base import checked_count
from jaxgen.fitted.input_model import InputModel
from jaxgen.fitting.options import read_with_options, training_options
from jaxgen.fitting.problem import Problem, define_problem
from jaxgen.simulation.backtests import Backtest, widened
from jaxgen.simulation.goodness_of_fit import fit_check
from jaxgen.simulation.stand_ins import find_stand_ins, without
from jaxgen.simulation.timeline import Timeline
from jaxgen.simulation.timing import in_words, read_times
from jaxgen.tables.calendar import YEAR
from jaxgen.tables.columns import Column
from jaxgen.tables.files import Source
from jaxgen.tables.names import Names

__all__ = ["fit_check", "fit_recent"]  # users import the first from here

_log = logging.getLogger(__name__)

MIN_ROWS = 50
LEAST_GAIN = 0.02  # a smaller one may be chance, and is no reason to ignore a condition


def fit_recent(
    data: Source, *, target: Names, time: Hashable, seed: int = 0, **options: Any
) -> InputModel:
    """The model's `notes` say what was chosen. `options` are those of `jaxgen.fit`."""
    seed, how = checked_count("seed", seed), training_options(options)
    frame, reading = read_with_options(data, options)
    clock, times = read_times(frame, time, reading)
    problem = define_problem(frame, target=target, **options)
    times, notes = times[problem.kept], []
    if undated := int(np.isnan(times).sum()):
        notes.append(f"{undated:,} rows have no {clock.name}, and count as the oldest.")
        times = np.nan_to_num(times, nan=np.fmin.reduce(times))
    if not (span := np.ptp(times)) > 0:
        raise InputError(f"Every row has the same {clock.name}, so it cannot be the time column.")

    timeline = Timeline(frame, (times.max() - times) / span, seed, how)
    if min((~timeline.later).sum(), 5 * timeline.later.sum()) < MIN_ROWS:
        model, choices = timeline.fit(problem), "Rows weigh the same: too few to show a drift."
    else:
        model, choices = _adapted(problem, timeline, clock, span)
    for note in notes:
        _log.warning(note)
    _log.info(choices)
    return dataclasses.replace(model, notes=(*model.notes, *notes, choices))


def _adapted(
    problem: Problem, timeline: Timeline, clock: Column, span: float
) -> tuple[InputModel, str]:
    """The model, and its choices in words."""
    ordered = any(column.kind != "category" for column in problem.schema.target_columns)
    tested: list[Backtest] = []
    if ordered:
        problem, tested = _without_harmful_stand_ins(problem, timeline, clock)
    model = timeline.fit(problem)

    # Forgetting within a year would lose the only sight of the coming season.
    parts = {feature.part for feature in problem.schema.conditions if feature.column == clock.name}
    half_life = timeline.half_life(problem, model, YEAR / span if "week_of_year" in parts else 0)
    if np.isfinite(half_life):
        model, tested = timeline.fit(problem, half_life), []
        words = f"A row's weight halves with every {in_words(clock, half_life * span)} of age."
    else:
        words = "Rows weigh the same."

    if ordered and model.model.widen:
        for backtest in tested or timeline.backtests([problem], half_life):
            model = widened(model, factor := backtest.widening())
            words += (
                f" Fitted without the latest {timeline.later.sum():,} rows, 90% intervals covered "
                f"{backtest.coverage():.0%} of them. Forecasts are "
                + ("not widened." if factor == 1 else f"made {factor:g} times as wide.")
            )
    return model, words


def _without_harmful_stand_ins(
    problem: Problem, timeline: Timeline, clock: Column
) -> tuple[Problem, list[Backtest]]:
    """The problem that forecasts better, with its backtest if one was needed."""
    names = find_stand_ins(problem, clock.name)
    reduced = without(problem, names)
    tested = timeline.backtests([problem, reduced]) if names else []
    if not tested or (gain := tested[1].gain_over(tested[0])) < LEAST_GAIN:
        return problem, tested[:1]
    note = (
        f"The model ignores what mostly follows {clock.name}: {', '.join(map(str, names))}. That "
        f"made forecasts of the latest rows {gain:.0%} better. To prevent it, leave out time."
    )
    _log.warning(note)
    return dataclasses.replace(reduced, notes=(*problem.notes, note)), tested[1:]
