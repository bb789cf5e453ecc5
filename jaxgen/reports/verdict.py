"""A judgement in plain words, and the number formats that reports share."""

import enum
import math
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


def number(value: float) -> str:
    """Three significant digits, with no exponent at ordinary sizes."""
    if not math.isfinite(value):
        return "n/a"
    if value == 0 or 100 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".")


def percent(share: float) -> str:
    """A share, never rounded to all or none unless it is."""
    if not math.isfinite(share):
        return "n/a"
    if share in (0, 1):
        return f"{share:.0%}"
    if 0 < share < 1e-4 or 0.9999 < share < 1:
        return "<0.01%" if share < 0.5 else ">99.99%"
    return f"{share:.2%}" if min(abs(share), abs(1 - share)) < 0.01 else f"{share:.1%}"


def score_text(name: str, value: float) -> str:
    """Errors and losses are numbers, and the other scores are shares."""
    is_error = name.startswith(("srmse", "quantile_loss", "crps", "wasserstein"))
    return number(value) if is_error else percent(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
