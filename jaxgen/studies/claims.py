"""Checks a paper's conclusions against results, setting by setting."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from jaxgen.studies.report import Table


class Claim(NamedTuple):
    text: str
    view: str  # the table it is about: a row for each setting, a column for each rival
    needs: Sequence[str]  # a setting counts only if it has all these columns
    holds: Callable[[pd.DataFrame], pd.Series]


def lower(
    text: str, view: str, winners: Sequence[str], losers: Sequence[str], factor: float = 1.0
) -> Claim:
    """The claim that every winner scores below `factor` times every loser."""

    def holds(table: pd.DataFrame) -> pd.Series:
        return table[list(winners)].max(axis=1) < factor * table[list(losers)].min(axis=1)

    return Claim(text, view, (*winners, *losers), holds)


def verdicts(
    claims: Sequence[Claim], ours: Mapping[str, pd.DataFrame], published: Mapping[str, pd.DataFrame]
) -> Table:
    rows = []
    for claim in claims:
        here, there = _tested(claim, ours), _tested(claim, published)
        verdict = "holds" if here.all() else "holds in part" if here.any() else "does not hold"
        rows.append(
            {
                "conclusion": claim.text,
                "verdict": verdict if len(here) else "not run",
                "here": _count(here),
                "published": _count(there),
            }
        )
    note = (
        "The last columns count the settings whose means bear a conclusion out, in these results "
        "and in the published tables. No test of significance is made."
    )
    table = pd.DataFrame(rows).set_index("conclusion")
    return Table("conclusions", "The published conclusions", table, note)


def _tested(claim: Claim, views: Mapping[str, pd.DataFrame]) -> pd.Series:
    table = views.get(claim.view, pd.DataFrame())
    return claim.holds(table.reindex(columns=list(claim.needs)).dropna())


def _count(found: pd.Series) -> str:
    return f"{found.sum()} of {len(found)}" if len(found) else ""
