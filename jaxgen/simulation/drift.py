"""Data that change over time: a fit that favours late rows, and a test of whether rows fit."""

import dataclasses
import itertools
import logging
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from jaxgen.errors import InputError
from jaxgen.fitted.base import checked_count
from jaxgen.fitted.input_model import InputModel
from jaxgen.fitting.fits import fit_problem, fit_problems
from jaxgen.fitting.problem import Names, Problem, define_problem
from jaxgen.simulation.calibration import pit_by_target
from jaxgen.simulation.timing import in_words, read_times, read_with_options, training_options
from jaxgen.tables.calendar import YEAR
from jaxgen.tables.columns import Column
from jaxgen.tables.fields import Levels, Normalised, Scaled
from jaxgen.tables.files import Source, find_columns
from jaxgen.tables.schema import Feature
from jaxgen.tables.weights import read_weights

_log = logging.getLogger(__name__)


class Recency(NamedTuple):
    half_life: float  # as a share of the time span
    held: bool  # whether the future is taken to be like the latest rows, with no trend


CANDIDATES = (
    Recency(np.inf, False),
    Recency(1 / 3, True),
    Recency(1 / 15, True),
)
WIDENINGS = (1.0, 1.4, 2.0)  # the future is less certain than a gap among known rows
WINDOWS = (0.3, 0.15, 0.0)  # the shares of the rows that come after each end of a validation window
LEAST_GAIN = 0.02  # a smaller one may be chance, and does not make up for the rows given up
MIN_ROWS = 50
_LEAST_WEIGHT = 0.002
_HELD_SHARE = 0.15  # of the rows, the latest, stand for the future where time is held

SIGNIFICANCE = 0.01
TOLERANCE = 0.04  # no model is exact: probabilities may be off by this much in each tail


def fit_recent(
    data: Source, *, target: Names, time: Hashable, seed: int = 0, **options: Any
) -> InputModel:
    """An input model in which a row's weight halves with each half-life of its age.

    The `CANDIDATES`, among them equal weights, forecast each of the two latest windows from the
    rows before it. Each is also tried with wider forecasts. The best is then
    fitted on all rows. `options` are those of `jaxgen.fit`.
    """
    seed, how = checked_count("seed", seed), training_options(options)
    frame, reading = read_with_options(data, options)
    column, times = read_times(frame, time, reading)
    problem = define_problem(frame, target=target, **options)
    times, notes = times[problem.kept], []
    if undated := int(np.isnan(times).sum()):
        notes.append(f"{undated:,} rows have no {column.name}, and count as the oldest.")
        times = np.nan_to_num(times, nan=np.fmin.reduce(times))
    if not np.ptp(times) > 0:
        raise InputError(f"Every row has the same {column.name}, so it cannot be the time column.")

    recencies = _recencies(problem, column.name, np.ptp(times))
    choices = list(itertools.product(recencies, WIDENINGS))
    later = [_latest(times, share) & bool(share) for share in WINDOWS]
    windows = [(~start, start & ~end) for start, end in itertools.pairwise(later)]
    if min(min(before.sum(), 5 * window.sum()) for before, window in windows) < MIN_ROWS:
        recency, factor = choices[0]
        notes.append("Rows weigh the same: there are too few to tell whether the data drift.")
    else:
        # What helps in one window only is as likely to harm in the next, so the worse one counts.
        losses = np.zeros(len(choices))
        for before, window in windows:
            candidates = [_aged(problem, column.name, times, before, own) for own in recencies]
            fitted = fit_problems(candidates, [seed] * len(candidates), **how)
            models = [_widened(model, factor) for model in fitted for factor in WIDENINGS]
            rows = frame.iloc[problem.kept[window]]
            losses = np.maximum(losses, _relative_losses(models, rows, options.get("weight")))
            if losses.min() >= 1 - LEAST_GAIN:
                break
        best = int(losses.argmin()) if losses.min() < 1 - LEAST_GAIN else 0
        recency, factor = choices[best]
        checked = f"in both halves of the latest {later[0].sum():,} rows"
        outcome = f"That lowered the loss {checked} by {1 - losses.min():.0%} or more."
        notes.append(
            _in_words(column, np.ptp(times), recency, factor)
            + (outcome if best else f"Nothing else did better {checked}.")
        )
    for note in notes:
        _log.info(note)
    final = _aged(problem, column.name, times, np.full(len(times), True), recency)
    final = dataclasses.replace(final, notes=(*problem.notes, *notes))
    return _widened(fit_problem(final, seed, **how), factor)


def _recencies(problem: Problem, time: Hashable, span: float) -> list[Recency]:
    """Where there is a yearly season, forgetting within a year would lose the coming months."""
    seasonal = any(f.column == time and f.part == "week_of_year" for f in problem.schema.conditions)
    return [own for own in CANDIDATES if not seasonal or own.half_life * span >= YEAR]


def _in_words(time: Column, span: float, recency: Recency, factor: float) -> str:
    words = "Rows weigh the same. "
    if np.isfinite(recency.half_life):
        words = (
            f"A row's weight halves with every {in_words(time, recency.half_life * span)} of age. "
        )
    if recency.held:
        words += f"No trend in {time.name} is carried forward. "
    if factor != 1:
        words += f"Forecasts are {factor:g} times as wide as the fit to past rows. "
    return words


def _widened(model: Any, factor: float) -> Any:
    """The model with more spread, or None if it diverged or cannot be widened."""
    if model is None or factor == 1:
        return model
    widen = model.model.widen
    return widen and dataclasses.replace(model, params=widen(model.params, factor))


def _latest(times: np.ndarray, share: float) -> np.ndarray:
    """The latest rows, never parting those of one moment and never all of them."""
    start = np.quantile(times, 1 - share, method="higher")
    return (times >= start) & (times > times.min())


def _aged(
    problem: Problem, time: Hashable, times: np.ndarray, used: np.ndarray, recency: Recency
) -> Problem:
    """The problem on the `used` rows. A model that validates does so on the latest of them."""
    ages = np.maximum(times[used].max() - times, 0) / np.ptp(times)
    weights = problem.weights * used * np.maximum(0.5 ** (ages / recency.half_life), _LEAST_WEIGHT)
    if recency.held:
        ends = np.quantile(times[used], [0, 1 - _HELD_SHARE])
        features = tuple(
            _held(own, ends) if own.column == time else own for own in problem.schema.conditions
        )
        problem = dataclasses.replace(
            problem, schema=dataclasses.replace(problem.schema, conditions=features)
        )
    holdout = np.full(len(times), False)
    if problem.config.validation:
        holdout[used] = _latest(times[used], problem.config.validation)
    return dataclasses.replace(problem, weights=weights, holdout=holdout if holdout.any() else None)


def _held(feature: Feature, ends: np.ndarray) -> Feature:
    """Time stops at the later of `ends`, and the calendar goes on.

    The field keeps its layout, so that all candidates train as one computation.
    """
    field = feature.field
    if feature.part is not None:
        return feature
    if isinstance(field, Levels):
        field = Levels(np.empty(0), field.ordered, field.missing, field.spec.size - field.missing)
    elif isinstance(field, Scaled):
        field = Normalised(ends, field.rescale(ends), field.missing)
    return feature._replace(field=field)


def _relative_losses(
    models: list[InputModel | None], rows: pd.DataFrame, weight: Hashable | None
) -> np.ndarray:
    """Each model's loss on the rows as a multiple of the first's, averaged over the targets."""

    def losses(model: InputModel) -> list[float]:
        if all(column.kind == "category" for column in model.schema.target_columns):
            return [-float(np.mean(model.log_prob(rows)))]
        scores = model.score(rows, weight=weight)
        return [own["quantile_loss"] for own in scores.get("targets", {0: scores}).values()]

    if models[0] is None:
        return np.ones(1)
    found = [np.add(losses(model), 1e-300) if model else None for model in models]
    return np.array([np.inf if own is None else np.mean(own / found[0]) for own in found])


class _Finding(NamedTuple):
    p_value: float
    distance: float
    complaint: str


def fit_check(
    model: InputModel, rows: Source, *, weight: Hashable | None = None, seed: int = 0
) -> dict[str, Any]:
    """Test whether `rows` could have come from the model.

    Kolmogorov-Smirnov tests ask whether the rows' randomised PIT is further than `TOLERANCE` from
    uniform, in its level or in its spread. The result has `p_value`, `fits` (p is at least
    `SIGNIFICANCE`), `distance` (the error in probability behind it) and a `verdict` in words.
    """
    read = model.read_rows(rows, with_targets=True, unseen="missing")
    weights = np.ones(len(read.frame))
    if weight is not None:
        weights = read_weights(read.frame[find_columns(read.frame, [weight])[0]])
    findings = []
    for name, pit in pit_by_target(model, read, seed).items():
        usable = ~np.isnan(pit) & (weights > 0)
        if not usable.any():
            raise InputError(f"No row has a value of {name!r} to check.")
        findings += _findings(name, pit[usable], weights[usable], model.rows)
    worst = min(findings, key=lambda finding: (finding.p_value, -finding.distance))
    p_value = min(len(findings) * worst.p_value, 1.0)
    fits = p_value >= SIGNIFICANCE
    verdict = (
        f"These {len(weights):,} rows show no clear departure from the model."
        if fits
        else f"These rows do not fit the model: {worst.complaint}. If they are newer, refit."
    )
    return {"p_value": p_value, "fits": fits, "distance": worst.distance, "verdict": verdict}


def _findings(name: Hashable, pit: np.ndarray, weights: np.ndarray, trained: int) -> list[_Finding]:
    # The model came from a finite sample too, as in a two-sample test.
    size = 1 / (np.sum(weights**2) / weights.sum() ** 2 + 1 / trained)
    tests = [
        (pit, TOLERANCE, ("lower", "higher")),
        (np.abs(2 * pit - 1), 2 * TOLERANCE, ("less spread out", "more spread out")),
    ]
    findings = []
    for values, tolerance, words in tests:
        too_low, too_high = _distances(values, weights)
        distance = max(too_low, too_high)
        findings.append(
            _Finding(
                float(stats.kstwobign.sf(np.sqrt(size) * max(distance - tolerance, 0.0))),
                distance,
                f"{name} is {words[too_high > too_low]} than predicted, "
                f"so that probabilities are off by up to {distance:.2f}",
            )
        )
    return findings


def _distances(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """How far the values' distribution function goes above the uniform one, and how far below."""
    order = np.argsort(values)
    shares = weights[order] / weights.sum()
    excess = np.cumsum(shares) - values[order]
    return float(excess.max()), float((shares - excess).max())
