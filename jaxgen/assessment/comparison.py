"""`compare`: which model suits this table?"""

import logging
import os
import time
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxgen import runtime, settings
from jaxgen.assessment import ranking
from jaxgen.assessment.contests import InputContest, PopulationContest, Result
from jaxgen.errors import InputError, unknown
from jaxgen.fitted.base import checked_count
from jaxgen.fitting.fits import fit_problems
from jaxgen.fitting.problem import Problem, define_problem
from jaxgen.models.building import model_config, quick_overrides
from jaxgen.models.table import ENTRIES, recipe
from jaxgen.reports import comparison_page
from jaxgen.reports.document import check_destination
from jaxgen.reports.wording import counted
from jaxgen.tables.files import Source, read_table
from jaxgen.tables.given import told
from jaxgen.tables.names import Names, as_list
from jaxgen.tables.reading import reading_from

_log = logging.getLogger(__name__)

INPUT_MODELS = ("mixture", "realnvp", "nnkde", "quantile_regression", "parametric", "empirical")
POPULATION_MODELS = ("masked", "bn_hill", "bn_tree", "clone")
FEWEST_ROWS = 20
FEWEST_HELD_OUT = 4
MOST_SEEDS = 100


class _Entrant(NamedTuple):
    """A candidate of which at least one seed was scored."""

    row: dict[str, Any]
    losses: list[float]
    influence: np.ndarray
    review: Any  # of its first seed


def compare(
    data: Source,
    *,
    target: Names = None,
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    numeric: Names = None,
    weight: Hashable | None = None,
    models: str | Sequence[str] | None = None,
    seeds: int = 3,
    seed: int = 0,
    test: Source | None = None,
    holdout: float = 0.2,
    bins: Mapping[Any, float] | None = None,
    config: Mapping[str, Any] | None = None,
    quick: bool = False,
    report: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Fit several models and rank them on held-out rows: a row for each model, the best first.

    The arguments that `jaxgen.fit` also has mean the same. `attrs["verdict"]` of the result sums
    it up in words. A model that fails comes last, without a rank and with the cause in `error`.

    Args:
        models: Names from `jaxgen.MODELS`, or "all" for every model that does this job.
        seeds: How many times to fit each model.
        seed: Chooses the held-out rows, and is the first of the seeds.
        test: Held-out rows of your own; all of `data` is then fitted.
        holdout: Otherwise, the share of `data` to hold out at random.
        bins: Bin widths for scoring a population, as in `jaxgen.evaluate`.
        config: Settings, as {"masked.width": 64}, or {"width": 64} for every model that has it.
        quick: Train small networks briefly, for a first look.
        report: Where to write the HTML report.
    """
    has_target, how = bool(as_list(target)), reading_from(reading, compare)
    configs = _configs(_candidates(models, has_target), has_target, config, quick)
    seed, seeds = checked_count("seed", seed), checked_count("seeds", seeds)
    if not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"seeds (--seeds) must be from 1 to {MOST_SEEDS}, not {seeds}.")
    if has_target and bins:
        raise InputError("bins (--bins) does not apply to input models. Leave it out.")
    if report is not None:
        check_destination(report, [data, test])

    train = read_table(data, how, codes=categorical)
    roles: dict[str, Any]
    roles = {"target": target, "categorical": categorical, "numeric": numeric, "weight": weight}
    base = define_problem(train, columns=columns, ignore=ignore, **roles, **reading)
    # What that left out, and said so, is not met again by each candidate.
    train, roles["columns"] = train.iloc[base.kept], list(base.schema.by_name)
    if test is None:  # only now, since its gaps would hide a running id
        most = (InputContest if has_target else PopulationContest).most_held_out
        train, test = _split(train, holdout, most, seed)
        base = define_problem(train, **roles, **reading)
    runtime.prepare()
    contest: InputContest | PopulationContest
    if has_target:
        contest = InputContest(base, train, told(test, how), weight)
    else:
        contest = PopulationContest(base, train, test, weight, bins, reading)

    entrants, failures = [], {}
    for number, (name, own) in enumerate(configs.items(), 1):
        _log.info("Fitting %s (%d of %d).", name, number, len(configs))
        try:
            problem = define_problem(train, model=name, config=own, **roles, **reading)
            entrants.append(_enter(problem, range(seed, seed + seeds), contest, progress))
        except Exception as error:  # whatever stops one model must not cost the others' results
            failures[name] = _cause(error)
            _log.warning("%s failed: %s", name, failures[name])
    if not entrants:
        causes = " ".join(f"{name}: {cause}" for name, cause in failures.items())
        raise InputError(f"No model could be ranked. {causes}")

    table = _table(entrants, failures, contest.shares)
    winner = next(own for own in entrants if own.row["model"] == table["model"].iloc[0])
    table.attrs = {
        "subject": "Comparison of " + ("input models" if has_target else "population models"),
        "scope": f"{counted(len(train), 'training row')}, {len(contest.shares):,} held out, "
        f"{counted(seeds, 'seed')}{', quick settings' if quick else ''}",
        "notes": contest.notes,
        "real_scores": getattr(contest, "real_scores", {}),
        "verdict": comparison_page.recommendation(table, winner.review.verdict),
    }
    if report is not None:
        comparison_page.comparison_report(table).save(report)
    return table


def _candidates(models: str | Sequence[str] | None, has_target: bool) -> list[str]:
    if models is None:
        return list(INPUT_MODELS if has_target else POPULATION_MODELS)
    typed = models.split(",") if isinstance(models, str) else as_list(models)
    names = list(dict.fromkeys(filter(None, (str(name).strip() for name in typed))))
    if names == ["all"]:
        return [
            n for n, entry in ENTRIES.items() if (entry.inputs if has_target else entry.population)
        ]
    if not names:
        raise InputError('models (--models) is empty. Name some, or "all".')
    for name in names:
        recipe(name, has_target)
    return names


def _configs(
    names: list[str], has_target: bool, config: Mapping[str, Any] | None, quick: bool
) -> dict[str, dict[str, Any]]:
    """Each candidate's overrides, checked before anything is fitted."""
    if not isinstance(config, Mapping | None):
        raise InputError("config takes a dict of settings, such as {'masked.width': 64}.")
    given, configs, known = settings.flatten(config or {}), {}, set()
    for name in names:
        keys = settings.flatten(model_config(name, has_target, None))
        own = {key: given[key] for key in keys if key in given}
        own |= {key: given[f"{name}.{key}"] for key in keys if f"{name}.{key}" in given}
        configs[name] = (quick_overrides(name, has_target) if quick else {}) | own
        model_config(name, has_target, configs[name])
        known |= {*keys, *(f"{name}.{key}" for key in keys)}
    for key in given:
        if key not in known:
            raise unknown("setting", key, sorted(known))
    return configs


def _split(
    frame: pd.DataFrame, holdout: float, most: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if not isinstance(holdout, float | np.floating) or not 0 < holdout < 1:
        raise InputError(f"holdout (--holdout) must be between 0 and 1, not {holdout!r}.")
    if len(frame) < FEWEST_ROWS:
        raise InputError(f"The table has {len(frame)} rows; compare needs at least {FEWEST_ROWS}.")
    count = np.clip(round(holdout * len(frame)), FEWEST_HELD_OUT, most)
    held = np.random.default_rng(seed).permutation(len(frame)) < count
    return frame[~held], frame[held]


def _enter(problem: Problem, seeds: range, contest: Any, progress: bool | None) -> _Entrant:
    began = time.perf_counter()
    fits = fit_problems([problem] * len(seeds), seeds, progress=progress)
    fit_seconds = time.perf_counter() - began
    results: list[Result] = []
    failure = "Training diverged. Lower its learning rate."
    for seed, fitted in zip(seeds, fits, strict=True):
        try:
            result = None if fitted is None else contest.result(fitted, seed)
        except InputError as error:  # draws that are not finite
            result, failure = None, str(error)
        if result is not None and np.isfinite(result.loss):
            results.append(result._replace(review=None) if results else result)
    if not results:
        raise InputError(failure)
    lost = len(seeds) - len(results)
    row = {
        "model": problem.model,
        **pd.DataFrame([result.scores for result in results]).mean(),
        "fit_seconds": fit_seconds,
        "use_seconds": min(result.seconds for result in results),  # the first one also compiles
        "seeds": len(results),
        "error": f"{lost} of {len(seeds)} seeds failed. {failure}" if lost else None,
    }
    review = results[0].review
    return _Entrant(row, [result.loss for result in results], contest.influence(review), review)


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"


def _table(entrants: list[_Entrant], failures: dict[str, str], shares: np.ndarray) -> pd.DataFrame:
    rows, losses, influences, _ = zip(*entrants, strict=True)
    scores = pd.DataFrame(rows)
    ranks = ranking.rank(losses, np.array(influences), shares)
    ranked = pd.concat([scores.pop("model"), ranks, scores], axis=1)
    ranked = ranked.sort_values("rank", kind="stable")
    failed = [{"model": name, "seeds": 0, "error": cause} for name, cause in failures.items()]
    table = pd.DataFrame(ranked.to_dict("records") + failed)
    return table.astype(
        dict.fromkeys(("rank", "rank_low", "rank_high"), "Int64") | {"error": "str"}
    )
