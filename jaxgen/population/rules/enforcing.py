"""Makes generated rows or households obey rules, changing as little as it can.

Columns with a formula are computed. For any other breach, only what the rule claims is drawn again,
given all the rest, so the other columns keep their distribution. What is still broken after that
is drawn again whole.
"""

import itertools
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.fitted.population_model import PopulationModel
from jaxgen.population.roster import Roster
from jaxgen.population.rules.rulebook import Rule, Rulebook
from jaxgen.tables.columns import Column
from jaxgen.tables.files import Source
from jaxgen.tables.given import read_given
from jaxgen.tables.reading import Reading

_GENTLE_ROUNDS = 6
_ROUND_ROWS = 16_384  # few offenders each get many tries in a round, up to this many rows in all
_PATIENCE_ROWS = 150_000  # drawn between two looks at the progress
_MOST_ROWS = 10_000_000  # that a chunk may be expected to need


class Change(NamedTuple):
    """What to draw again."""

    columns: Collection[Hashable]  # of the household, or of a plain row
    persons: np.ndarray | None = None  # a mask of the only members to change; None is all of them


Redraw = Callable[[Roster, Change, int], Roster]  # the last argument is a seed


def enforce(
    roster: Roster, book: Rulebook, fixed: Collection[Hashable], redraw: Redraw, seed: Sequence[int]
) -> Roster:
    """As many households as `roster` has, none breaking a rule, with the `fixed` columns kept."""
    roster = book.computed(roster, fixed)
    if not _broken(book.rules, roster).any():
        return roster
    rng = np.random.default_rng(seed)
    free = {name for name in roster.households if name not in fixed}
    for rule in book.rules:
        if not rule.reads_members and rule.names.isdisjoint(free) and rule.broken(roster).any():
            raise _impossible(book, rule, roster, fixed, "can")

    def rounds(
        roster: Roster, rules: Sequence[Rule], change: Callable[[Roster], Change]
    ) -> Iterator[_Round]:
        def draw(old: Roster) -> Roster:
            return book.computed(redraw(old, change(old), int(rng.integers(1 << 31))), fixed)

        return _rounds(roster, rules, draw)

    for rule in book.rules:
        for change in _gentle_changes(rule, book, free):
            for done in itertools.islice(rounds(roster, [rule], change), _GENTLE_ROUNDS):
                roster = done.roster
                if not done.mended and done.drawn > _ROUND_ROWS / 2:
                    break
    drawn = mended = 0
    for done in rounds(roster, book.rules, lambda _: Change(free)):
        roster, drawn, mended = done.roster, drawn + done.drawn, mended + done.mended
        if done.left and drawn >= _PATIENCE_ROWS:
            if done.left * drawn > mended * _MOST_ROWS:
                worst = max(book.rules, key=lambda rule: rule.broken(roster).sum())
                raise _impossible(book, worst, roster, fixed, "that the model draws seems to")
            drawn = mended = 0
    return roster


def _gentle_changes(
    rule: Rule, book: Rulebook, free: set[Hashable]
) -> Iterator[Callable[[Roster], Change]]:
    """Ways to mend a breach of `rule` that keep most of the household, the mildest first."""
    if rule.is_personal:
        yield lambda roster: Change((), rule.offenders(roster))
    if rule.reads_members:
        yield lambda _: Change(())
    elif loose := rule.claimed & free or rule.names & free:
        computed = {other.defined for other in book.rules} & free
        yield lambda _: Change(loose | computed)


class _Round(NamedTuple):
    roster: Roster
    drawn: int  # rows, or persons
    mended: int
    left: int


def _rounds(
    roster: Roster, rules: Sequence[Rule], draw: Callable[[Roster], Roster]
) -> Iterator[_Round]:
    """Replace each offender by its first new draw that obeys `rules`, until none is left."""
    pending, tries = np.flatnonzero(_broken(rules, roster)), 1
    while len(pending):
        rows = int(np.maximum(roster.sizes[pending], 1).sum())
        tries = max(min(4 * tries, _ROUND_ROWS // rows), 1)
        candidates = draw(roster.take(np.repeat(pending, tries)))
        obeys = ~_broken(rules, candidates).reshape(len(pending), tries)
        chosen = np.arange(len(pending)) * tries + obeys.argmax(axis=1)
        roster, mended = roster.replaced(pending, candidates.take(chosen)), obeys.any(axis=1)
        pending = pending[~mended]
        yield _Round(roster, rows * tries, int(mended.sum()), len(pending))


def _broken(rules: Sequence[Rule], roster: Roster) -> np.ndarray:
    return np.any([np.zeros(len(roster.sizes), bool), *(r.broken(roster) for r in rules)], axis=0)


def _impossible(
    book: Rulebook, rule: Rule, roster: Roster, fixed: Collection[Hashable], verb: str
) -> InputError:
    row = int(rule.broken(roster).argmax())
    values = ", ".join(f"{name} = {roster.households[name].iloc[row]}" for name in fixed)
    which, advice = (f" with {values}", "Change what is given") if values else ("", "Loosen it")
    return InputError(
        f"No {book.unit}{which} {verb} obey the rule {rule.text!r}, or too few do. "
        f"{advice}, or refit without the rule."
    )


def redrawn_rows(
    model: PopulationModel, frame: pd.DataFrame, columns: Collection[Hashable], seed: int
) -> pd.DataFrame:
    """`frame` with `columns` drawn again given its others, or all again if the model cannot."""
    if not columns:
        return frame
    kept = [name for name in frame if name not in columns]
    if kept and model.model.complete is not None:
        return model.sample(1, given=frame[kept], seed=seed)
    return model.sample(len(frame), seed=seed)


def given_rows(
    given: Source | None, columns: Sequence[Column], reading: Reading
) -> tuple[pd.DataFrame | None, list[Hashable]]:
    """The given table, read once and with dates spelled as the model does, and what it fixes."""
    if given is None or (isinstance(given, dict) and not given):
        return None, []
    found = read_given(given, columns, reading, optional=True)
    frame = found.frame.copy(deep=False)
    for column in columns:
        if column.kind == "date" and column.name in found.numbers:
            dates = column.from_numbers(found.numbers[column.name])
            frame[column.name] = dates.set_axis(frame.index)
    return frame, list(found.numbers)
