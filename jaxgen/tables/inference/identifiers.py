"""Telling ids and names, which are not modelled, from attributes that merely have many values."""

import re

import numpy as np

from jaxgen.tables.limits import MAX_CATEGORIES
from jaxgen.tables.names import words

_NEARLY_ALL = 0.9
_ENOUGH_ROWS = 10  # fewer values can all differ by chance

_OWNER = "house|household|hh|person|per|user|customer|client|patient|respondent|resp|case"
# These name a person or a household, even where each has several rows.
_PERSONAL = re.compile(
    rf"(?:{_OWNER}) ?(?:id|name)|(?:first|last|full|sur)? ?name|serial ?(?:no|number)?"
    r"|e ?mail(?: address)?|(?:tele)?phone(?: number)?|ssn"
)
_KEY = re.compile(
    r"(?:.* )?(?:id|uid|uuid|guid|key|no|nr|identifier)|id .*|index|idx|row|unnamed \d+"
    r"|(?:record|row|order|trip|account|policy|invoice|ticket|case) ?(?:id|num|number)"
)
# A count of these runs 1, 2, 3 like an id, and is something to condition on.
_TIME = re.compile(
    r"(?:.* )?(?:t|time|year|yr|quarter|month|week|day|hour|minute|period|age)s?(?: .*)?"
)


def is_text_identifier(name: object, distinct: int, rows: int) -> bool:
    if _is_named_as_one(name, distinct, rows):
        return True
    share = 0.5 if distinct > MAX_CATEGORIES else _NEARLY_ALL
    return rows >= _ENOUGH_ROWS and distinct > share * rows


def is_whole_identifier(name: object, values: np.ndarray, rows: int) -> bool:
    """`values` are the distinct whole numbers in `rows` cells."""
    if _is_named_as_one(name, len(values), rows):
        return True
    if len(values) < max(rows, _ENOUGH_ROWS) or _TIME.fullmatch(words(name)):
        return False
    # A sequence may have gaps, where rows were split off for testing.
    return int(values.max()) - int(values.min()) < 1.3 * rows


def _is_named_as_one(name: object, distinct: int, rows: int) -> bool:
    spelt = words(name)
    personal = bool(_PERSONAL.fullmatch(spelt))
    if personal and distinct > max(rows / 5, 50):
        return True
    return (personal or bool(_KEY.fullmatch(spelt))) and distinct > max(_NEARLY_ALL * rows, 2)
