"""Checks rules against the training data, and reports the rows that break them."""

import logging

import numpy as np
import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.fitting.problem import MIN_ROWS
from jaxgen.population.notes import Notes, listed
from jaxgen.population.roster import Roster
from jaxgen.population.rules.rulebook import Rule, Rulebook
from jaxgen.tables.names import place

_log = logging.getLogger(__name__)


def screen(survey: Roster, book: Rulebook, notes: Notes) -> tuple[Roster, np.ndarray]:
    """The survey with wrong counts put right, and which households break no other rule."""
    for rule in book.rules:
        _check_flags(rule, survey)
        _warn_of_unseen_text(rule)
        if rule.defined is not None and rule.statement.aggregates:
            _report(rule, survey, book.unit, f"{rule.defined!r} was recomputed for them", notes)
            survey = rule.computed(survey)
    kept = np.ones(len(survey.sizes), bool)
    for rule in book.rules:
        kept &= ~rule.broken(survey)
        if kept.sum() < MIN_ROWS:
            raise InputError(
                f"With the rule {rule.text!r}, {kept.sum()} of the {len(kept):,} training "
                f"{book.unit}s are left. Check it against the values in the table."
            )
        who = "their households" if rule.is_personal else "they"
        _report(rule, survey, book.unit, f"{who} were left out", notes)
    return survey, kept


def _report(rule: Rule, survey: Roster, unit: str, outcome: str, notes: Notes) -> None:
    frame, unit = (survey.persons, "person") if rule.is_personal else (survey.households, unit)
    rows = np.flatnonzero(rule.offenders(survey)).tolist()
    message = f"{len(rows):,} of {len(frame):,} training {unit}s break the rule {rule.text!r}"
    for name in [name for name in frame if name in rule.claimed]:
        if rule.defined is None and frame[name].iloc[rows].isna().any():
            message += f" (to allow a missing value, add 'or {name}.isna()')"
    notes.add(f"{message}, so {outcome}", (place(frame.index, row) for row in rows))


def _check_flags(rule: Rule, survey: Roster) -> None:
    """With codes such as 1 for yes and 2 for no, `not driver` would hold for no one."""
    for typed in sorted(rule.statement.flags & rule.columns.keys()):
        name = rule.columns[typed].name
        values = (survey.persons if name in survey.persons else survey.households)[name]
        seen = pd.Series(values.dropna().drop_duplicates().tolist(), dtype=object)
        numbers = pd.to_numeric(seen, "coerce")
        if not (numbers == 0).any() and (numbers != 1).any():
            raise InputError(
                f"The rule {rule.text!r} takes {typed!r} as true or false, but it holds "
                f"{listed(seen)}. Compare it with a value, as in {typed} == {seen.tolist()[0]!r}."
            )


def _warn_of_unseen_text(rule: Rule) -> None:
    """A mistyped category would otherwise switch a rule off in silence."""
    columns = rule.columns.values()
    labels = [label for column in columns for label in column.labels if isinstance(label, str)]
    if labels and ".str." not in rule.text and all(column.kind != "date" for column in columns):
        for text in [text for text in rule.statement.quoted if text not in labels]:
            _log.warning("In the rule %r: %s", rule.text, unknown("category", text, labels))
