"""Sets a model, or a generated table, against held-out rows."""

import dataclasses
import logging
import os
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from jaxgen import api
from jaxgen.errors import InputError
from jaxgen.evaluation.reference import Reference
from jaxgen.fitted import checkpoint
from jaxgen.fitted.base import Fitted, Sampler, checked_count
from jaxgen.fitted.input_model import InputModel
from jaxgen.population.households.model import HouseholdModel
from jaxgen.population.rules.ruled_model import RuledModel
from jaxgen.reports.input_review import InputReview
from jaxgen.reports.observed import Observed
from jaxgen.reports.population_review import PopulationReview
from jaxgen.tables.files import Source, read_table
from jaxgen.tables.formats import PARQUET
from jaxgen.tables.given import told, worded
from jaxgen.tables.names import Names
from jaxgen.tables.reading import Reading, reading_from

if TYPE_CHECKING:
    from jaxgen.reports.document import Report

_log = logging.getLogger(__name__)

GENERATED_ROWS = 102_400
GENERATED_HOUSEHOLDS = 40_960


def report(
    subject: Sampler | Source,
    *,
    test: Source,
    train: Source | None = None,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> "Report":
    """A verdict, scores and figures on a model or a generated table; with `out`, as an HTML file.

    `subject` is a model, the path of a saved one, or a generated table. The options are those of
    `jaxgen.evaluate`, with `n` (how many to draw from a population model) and `seed`.
    """
    from jaxgen.reports import document, pages  # matplotlib is slow to import

    if out is not None:
        document.check_destination(out, [subject, test, train])
    return pages.review_report(review(subject, test=test, train=train, **options), out)


def review(
    subject: Sampler | Source,
    *,
    test: Source,
    train: Source | None = None,
    bins: Mapping[Any, float] | None = None,
    categorical: Names = None,
    weight: Hashable = None,
    household: Hashable = None,
    privacy: bool = False,
    n: int | None = None,
    seed: int = 0,
    **reading: Any,
) -> InputReview | PopulationReview:
    """Score `subject`: a model, the path of a saved one, or a generated table."""
    how, seed = reading_from(reading, review), checked_count("seed", seed)
    if privacy and train is None:
        raise InputError("The privacy checks need the training rows. Give them with --train.")
    if isinstance(subject, str | os.PathLike) and _is_model_folder(subject):
        subject = api.load(subject)
    title = ""
    if isinstance(subject, Sampler) and subject.kind == "sequence":
        title = f"{subject.title}, one step ahead"
        subject, test, train = _one_step_ahead(subject, test, train, how)
    if isinstance(subject, InputModel):
        unused = {"bins": bins, "categorical": categorical, "household": household, "n": n}
        _refuse("an input model", privacy=privacy, **unused)
        return dataclasses.replace(
            _review_inputs(subject, test, train, weight, seed, how), title=title
        )

    choices: dict[str, Any]
    choices = {"bins": bins, "categorical": categorical, "weight": weight, "household": household}
    if isinstance(subject, Sampler):
        return _review_population(subject, test, train, choices | reading, how, privacy, n, seed)
    _refuse("a generated table", n=n)
    generated = read_table(subject, how, codes=categorical)
    reference = Reference(test, train, columns=list(generated.columns), **choices, **reading)
    evaluation = reference.evaluate(generated)
    is_file = isinstance(subject, str | os.PathLike)
    name = os.path.basename(str(subject)) if is_file else "Generated table"
    return PopulationReview(evaluation, name, privacy=evaluation.privacy(seed) if privacy else None)


def _is_model_folder(path: str | os.PathLike[str]) -> bool:
    """Parquet data sets are folders too; any other folder gets the message about models."""
    is_table = os.fspath(path).rstrip("/").lower().endswith(PARQUET)
    return checkpoint.is_model(path) or (os.path.isdir(os.path.expanduser(path)) and not is_table)


def _one_step_ahead(
    model: Any, test: Source, train: Source | None, how: Reading
) -> tuple[InputModel, Source, Source | None]:
    """A model with lags as the input model of one row, and the rows with their past."""
    past = None if train is None else model.with_past(told(train, how))
    return model.one_step, model.with_past(told(test, how)), past


def _review_inputs(
    model: InputModel, test: Source, train: Source | None, weight: Hashable, seed: int, how: Reading
) -> InputReview:
    def read(source: Source) -> Observed:
        rows = model.read_rows(told(source, how), with_targets=True, unseen="missing")
        return Observed.of(rows, weight)

    held_out, past = read(test), None if train is None else read(train)
    scores = model.score(held_out.settled(model.schema), weight=weight, seed=seed)
    return InputReview(model, scores, held_out, past, weight, seed)


def _review_population(
    model: Sampler,
    test: Source,
    train: Source | None,
    choices: dict[str, Any],
    how: Reading,
    privacy: bool,
    n: int | None,
    seed: int,
) -> PopulationReview:
    """What the model knows of the real rows, the user need not repeat."""
    inner = model.base if isinstance(model, RuledModel) else model
    if isinstance(inner, HouseholdModel):
        choices["household"] = choices["household"] or inner.ids.name
        missing, rows, history, count = inner.missing, inner.persons, None, GENERATED_HOUSEHOLDS
        columns = [*inner.source.home_columns, *inner.source.person_columns]
    elif isinstance(inner, Fitted):
        missing, rows, history = inner.reading.missing, inner.rows, inner.history
        count, columns = GENERATED_ROWS, list(inner.schema.columns)
    else:
        raise InputError(f"evaluate scores input and population models, not {model.kind}.")
    if choices["weight"] is None and inner.weight is not None:
        test = read_table(test, how, text=worded(columns), codes=choices["categorical"])
        if inner.weight in test:  # a model of a weighted survey describes the weighted population
            _log.info("Weighting the held-out rows by %r, as in training.", inner.weight)
            choices["weight"] = inner.weight
    names = list(model.columns.index)
    choices["learned"] = [column for column in columns if column.name in names]
    choices["missing"] = (*missing, *Reading(missing=choices.get("missing", ())).missing)
    reference = Reference(test, train, columns=names, **choices)
    evaluation = reference.evaluate(model.sample(count if n is None else n, seed=seed))
    attacks = evaluation.privacy(seed) if privacy else None
    return PopulationReview(evaluation, model.title, rows, model.holds_rows, attacks, history)


def _refuse(subject: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value:
            raise InputError(f"{name} (--{name}) does not apply to {subject}. Leave it out.")
