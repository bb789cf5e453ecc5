"""Tables as the records that the privacy attacks compare: rows, or whole households.

Numbers are not binned here, since bins would hide that a value was copied exactly.
"""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.evaluation.codebook import Codebook
from jaxgen.metrics import privacy
from jaxgen.metrics.neighbours import Space, distinct_records
from jaxgen.tables.distinct import Distinct
from jaxgen.tables.names import place

MAX_MEMBERS = 6
FEWEST_RECORDS = 20

Tables = Mapping[str, tuple[pd.DataFrame, np.ndarray]]  # by role, the rows and their codes


def attack(
    tables: Tables,
    codebooks: Sequence[Codebook],
    household: Hashable,
    seed: int,
) -> dict[str, float]:
    """Run the attacks on the rows and codes of the generated, training and test tables."""
    (generated, train, test), space = records(tables, codebooks, household)
    for role, found in (("training", train), ("test", test)):
        if len(found) < FEWEST_RECORDS:
            unit = "rows" if household is None else "households"
            raise InputError(
                f"Privacy checks need at least {FEWEST_RECORDS} {role} {unit}, not {len(found)}."
            )
    rng, searched = np.random.default_rng(seed), distinct_records(generated)
    membership = privacy.membership(searched, train, test, space, rng)
    guesses = privacy.attribute_disclosure(searched, train, test, space, rng)
    return {
        **_with_interval("membership_auc", membership.auc),
        **_with_interval("membership_tpr", membership.true_positive_rate),
        "attribute_disclosure": guesses.training,
        "attribute_baseline": guesses.held_out,
        **_with_interval("attribute_excess", guesses.excess),
        "closer_to_train": privacy.closer_to_train(generated, train, test, space, rng),
    }


def records(
    tables: Tables,
    codebooks: Sequence[Codebook],
    household: Hashable,
) -> tuple[list[np.ndarray], Space]:
    """Each table's records. The first table is the generated one; the rest are real."""
    most_columns = len(codebooks) * (1 if household is None else MAX_MEMBERS) + 1
    space = Space(np.array([book.ordered for book in codebooks]), (1 << 30) // (most_columns + 2))
    columns = [
        _ranks([rows[book.name] for rows, _ in tables.values()], book, space)
        if book.ordered
        else [codes[:, index] for _, codes in tables.values()]
        for index, book in enumerate(codebooks)
    ]
    rows = [np.stack(table, dtype=np.int32).T for table in zip(*columns, strict=True)]
    if household is None:
        return rows, space
    for role, (frame, _) in tables.items():
        if household not in frame:
            raise InputError(f"The {role} table lacks the household column {household!r}.")
    homes = [household_numbers(frame[household]) for frame, _ in tables.values()]
    return _households(rows, homes, space)


def household_numbers(ids: pd.Series) -> np.ndarray:
    """The household of each row, numbered from zero."""
    numbers = Distinct.of(ids).codes
    if numbers.min() < 0:
        where = place(ids.index, int(numbers.argmin()))
        raise InputError(
            f"Column {ids.name!r} has no value in {where}. Give every row a household."
        )
    return numbers


def _ranks(columns: Sequence[pd.Series], book: Codebook, space: Space) -> list[np.ndarray]:
    """Numbers by their rank among the real ones, so that units and outliers do not matter."""
    distinct = map(Distinct.of, columns)
    numbers = [values.spread(book.numbers(values)[0]) for values in distinct]
    real = np.concatenate(numbers[1:])
    knots, counts = np.unique(real[~np.isnan(real)], return_counts=True)
    if not len(knots):
        return [np.where(np.isnan(table), space.missing, 0) for table in numbers]
    middles = np.cumsum(counts) - counts / 2
    ranks = (middles - middles[0]) / max(middles[-1] - middles[0], 1) * space.unit
    return [
        np.where(np.isnan(table), space.missing, np.interp(table, knots, ranks)).astype(np.int32)
        for table in numbers
    ]


def _households(
    tables: Sequence[np.ndarray], homes: Sequence[np.ndarray], space: Space
) -> tuple[list[np.ndarray], Space]:
    """A record for each household: what its members share, its size, and each member in turn."""
    varies, variety = np.zeros(len(space.ordered), bool), np.zeros(len(space.ordered), int)
    for rows, home in zip(tables[1:], homes[1:], strict=True):
        varies |= (rows != rows[np.unique(home, return_index=True)[1][home]]).any(axis=0)
        variety += [len(pd.unique(column)) for column in rows.T]
    # Members go in falling order of the finest ordered column, usually age, whatever the rows'.
    personal = np.flatnonzero(varies)
    keys = personal[np.lexsort((variety[personal], space.ordered[personal]))]
    slots = min(MAX_MEMBERS, max(np.bincount(home).max() for home in homes[1:]))

    def flatten(rows: np.ndarray, home: np.ndarray) -> np.ndarray:
        order = np.lexsort((*-rows[:, keys].T, home))
        rows, home, sizes = rows[order], home[order], np.bincount(home)
        starts = np.cumsum(sizes) - sizes
        slot = np.arange(len(rows)) - starts[home]
        members = np.full((len(sizes), slots, len(personal)), space.absent, np.int32)
        members[home[slot < slots], slot[slot < slots]] = rows[slot < slots][:, personal]
        parts = [rows[starts][:, ~varies], sizes[:, None], members.reshape(len(sizes), -1)]
        return np.concatenate(parts, axis=1, dtype=np.int32)

    ordered = np.r_[space.ordered[~varies], False, np.tile(space.ordered[personal], slots)]
    flat = [flatten(rows, home) for rows, home in zip(tables, homes, strict=True)]
    return flat, space._replace(ordered=ordered)


def _with_interval(name: str, estimate: privacy.Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
