"""Controls are checked against each other before the run, and recounted after it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.population.notes import Notes
from jaxgen.population.totals import MISSED
from jaxgen.population.totals.problem import Problem


class _Group(NamedTuple):
    """Controls of one geography that share out some rows of a seed table between them."""

    positions: list[int]
    covered: np.ndarray  # [rows of the table] bool


def check_sums(problem: Problem, notes: Notes) -> None:
    """Name the areas where two groups of controls count the same rows, but to different sums."""
    for table in ("households", "persons"):
        first: dict[bytes, _Group] = {}
        for group in _groups(problem, table):
            reference = first.setdefault(np.packbits(group.covered).tobytes(), group)
            if reference is not group and _comparable(problem, group, reference):
                _compare(problem, group.positions, reference.positions, notes)


def _groups(problem: Problem, table: str) -> Iterator[_Group]:
    """Runs of controls on the same columns that no seed row meets twice; the total comes first."""
    rows = getattr(problem.seed.roster, table)
    groups: dict[tuple[str, frozenset[str]], list[_Group]] = {}
    if table == "households":
        yield _Group([problem.total], np.ones(len(rows), bool))
    for position in problem.fitted()[::-1]:
        control = problem.controls[position]
        if control.table == table and np.isin(counts := control.count(rows), (0, 1)).all():
            alike = groups.setdefault(
                (control.geography, frozenset(control.expression.columns)), []
            )
            if alike and not alike[-1].covered[counts > 0].any():
                alike[-1] = _Group(
                    [position, *alike[-1].positions], alike[-1].covered | (counts > 0)
                )
            else:
                alike.append(_Group([position], counts > 0))
    for alike in groups.values():
        yield from alike


def _comparable(problem: Problem, *groups: _Group) -> bool:
    """Whether they agree by design (all rows, or the same columns), not by a seed's chance."""
    columns = {frozenset(problem.controls[g.positions[0]].expression.columns) for g in groups}
    return bool(groups[0].covered.all() or (groups[0].covered.any() and len(columns) == 1))


def _compare(problem: Problem, group: list[int], reference: list[int], notes: Notes) -> None:
    geography, controls = problem.geography, problem.controls
    level = geography.coarser(controls[group[0]].geography, controls[reference[0]].geography)
    ours, theirs = (
        np.sum(
            [geography.summed(problem.targets[k], controls[k].geography, level) for k in members], 0
        )
        for members in (group, reference)
    )
    differing = np.flatnonzero(np.abs(ours - theirs) > 0.5)
    left, right = (" + ".join(controls[k].name for k in members) for members in (group, reference))
    notes.add(
        f"{left} differs from {right}, so the less important gives way, in {level}",
        (f"{geography.ids[level][a]} ({ours[a]:.10g} and {theirs[a]:.10g})" for a in differing),
    )


def check_support(problem: Problem, incidence: np.ndarray, what: str, notes: Notes) -> None:
    """Name the controls that ask for something that no household of the pool has."""
    unmet = [
        problem.controls[k].name
        for k in problem.fitted()
        if problem.targets[k].any() and not incidence[:, k].any()
    ]
    notes.add(f"No {what} household counts towards these controls, so they will be missed", unmet)


def check_seed_areas(problem: Problem, notes: Notes) -> None:
    if level := problem.names.seed_geography:
        unsampled = np.bincount(problem.seed.area, minlength=len(problem.demand)) == 0
        notes.add(
            f"The whole seed serves each {level} that has no seed household of its own",
            problem.geography.ids[level][unsampled & (problem.demand > 0)],
        )


def fit_table(problem: Problem, results: np.ndarray, level: str) -> pd.DataFrame:
    """Targets beside `results` [areas of `level`, controls]; finer targets are summed to it."""
    geography, parts = problem.geography, []
    for control, target, result in zip(problem.controls, problem.targets, results.T, strict=True):
        shown = geography.coarser(control.geography, level)
        part = {
            "geography": shown,
            "zone": geography.ids[shown],
            "control": control.name,
            "target": geography.summed(target, control.geography, shown),
            "result": geography.summed(result, level, shown),
        }
        parts.append(pd.DataFrame(part))
    return pd.concat(parts, ignore_index=True)


def note_misses(fit: pd.DataFrame, notes: Notes) -> None:
    """Name each missed control with its areas, the worst first."""
    misses = fit.assign(miss=fit["result"] - fit["target"])
    misses = misses[misses["miss"].abs() > MISSED]
    misses = misses.sort_values("miss", key=np.abs, ascending=False, kind="stable")
    for (geography, control), rows in misses.groupby(["geography", "control"], sort=False):
        notes.add(f"Missed {control} in {geography}", _with_misses(rows["zone"], rows["miss"]))


def _with_misses(zones: Sequence[object], misses: Sequence[float]) -> Iterator[str]:
    return (f"{zone} ({miss:+.0f})" for zone, miss in zip(zones, misses, strict=True))
