"""Sets a model, or a generated table, against held-out rows."""

import os
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from jaxgen import api, checkpoint
from jaxgen.errors import InputError
from jaxgen.evaluation import Names, Reference
from jaxgen.fitted import Sampler, checked_count
from jaxgen.input_model import InputModel
from jaxgen.problem import as_list
from jaxgen.reports.inputs import InputReview, Observed, told
from jaxgen.reports.population import PopulationReview
from jaxgen.reports.yardsticks import unbinned
from jaxgen.tables.files import Source, read_table
from jaxgen.tables.reading import Reading

if TYPE_CHECKING:
    from jaxgen.reports.document import Report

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
    how, seed = Reading(**reading), checked_count("seed", seed)
    if isinstance(subject, str | os.PathLike) and _is_model_folder(subject):
        subject = api.load(subject)
    if isinstance(subject, InputModel):
        unused = {"bins": bins, "categorical": categorical, "household": household, "n": n}
        _refuse("an input model", privacy=privacy, **unused)
        return _review_inputs(subject, test, train, weight, seed, how)

    choices = {"bins": bins, "categorical": categorical, "weight": weight, "household": household}
    if isinstance(subject, Sampler):
        reference = Reference(test, train, **_from_model(subject, choices | reading))
        default = GENERATED_ROWS if reference.household is None else GENERATED_HOUSEHOLDS
        generated = subject.sample(default if n is None else n, seed=seed)
        about = {"subject": subject.title, "fitted_rows": getattr(subject, "rows", None)}
        about |= {"holds_rows": subject.holds_rows, "history": getattr(subject, "history", None)}
    else:
        _refuse("a generated table", n=n)
        generated = read_table(subject, how)
        reference = Reference(test, train, columns=list(generated.columns), **choices, **reading)
        is_file = isinstance(subject, str | os.PathLike)
        about = {"subject": os.path.basename(subject) if is_file else "Generated table"}
    evaluation = reference.evaluate(generated)
    attacks = evaluation.privacy(seed) if privacy else None
    return PopulationReview(evaluation, privacy=attacks, **about)


def _is_model_folder(path: str | os.PathLike[str]) -> bool:
    """Parquet data sets are folders too; any other folder gets the message about models."""
    is_table = os.fspath(path).rstrip("/").lower().endswith((".parquet", ".pq"))
    return checkpoint.is_model(path) or (os.path.isdir(os.path.expanduser(path)) and not is_table)


def _review_inputs(
    model: InputModel, test: Source, train: Source | None, weight: Hashable, seed: int, how: Reading
) -> InputReview:
    def read(source: Source) -> Observed:
        rows = model.read_rows(told(source, how), with_targets=True, unseen="missing")
        return Observed.of(rows, weight)

    held_out, past = read(test), None if train is None else read(train)
    scores = model.score(held_out.settled(model.schema), weight=weight, seed=seed)
    return InputReview(model, scores, held_out, past, weight, seed)


def _from_model(model: Sampler, choices: dict[str, Any]) -> dict[str, Any]:
    """What the model already knows of the real rows, so that the user need not repeat it."""
    types = model.columns["type"]
    categories = unbinned(types.index[types.str.contains("category")], choices["bins"])
    return choices | {
        "columns": list(types.index),
        "categorical": categories + as_list(choices["categorical"]),
        "household": choices["household"] or getattr(model, "household", None),
        "missing": choices.get("missing") or getattr(model, "reading", Reading()).missing,
    }


def _refuse(subject: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value:
            raise InputError(f"{name} (--{name}) does not apply to {subject}. Leave it out.")
