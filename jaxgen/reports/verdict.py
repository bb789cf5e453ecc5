"""A judgement in plain words."""

import enum
import textwrap
from collections.abc import Iterable
from typing import NamedTuple


class Grade(enum.IntEnum):
    GOOD = 0
    CAUTION = 1
    POOR = 2


class Finding(NamedTuple):
    grade: Grade
    claim: str  # a short sentence, fit to be a headline
    evidence: str  # the numbers behind it


class Verdict(NamedTuple):
    grade: Grade
    headline: str
    findings: tuple[Finding, ...]

    def __str__(self) -> str:
        items = (f"{finding.claim} {finding.evidence}" for finding in self.findings)
        lines = (
            textwrap.fill(item, 100, initial_indent="- ", subsequent_indent="  ") for item in items
        )
        return "\n".join([textwrap.fill(self.headline, 100), *lines])


def judge(findings: Iterable[Finding | None], praise: str, earned: bool = False) -> Verdict:
    """The worst findings make the headline, or else `praise`, a sentence without its stop.

    Praise that is `earned` whatever the cautions is kept, with a "but".
    """
    ordered = sorted(filter(None, findings), key=lambda finding: -finding.grade)
    grade = ordered[0].grade
    headline = " ".join([finding.claim for finding in ordered if finding.grade == grade][:2])
    if grade == Grade.GOOD:
        headline = f"{praise}."
    elif grade == Grade.CAUTION and earned:
        headline = f"{praise}, but {headline[0].lower()}{headline[1:]}"
    return Verdict(grade, headline, tuple(ordered))
