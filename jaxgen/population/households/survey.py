"""Reads a survey of persons, or of households and persons, into a weighted roster."""

import logging
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError
from jaxgen.population.ids import check_ids, joined
from jaxgen.population.notes import Notes
from jaxgen.population.roster import Roster
from jaxgen.tables.files import Source, read_table
from jaxgen.tables.names import Names, find_columns, folded
from jaxgen.tables.reading import Reading
from jaxgen.tables.weights import read_weights

_log = logging.getLogger(__name__)

MAX_MEMBERS = 10_000

Table = list[tuple[Any, Any]]  # each column's name among all the columns, and in this table


class Survey(NamedTuple):
    roster: Roster  # without the id and the weight
    weights: np.ndarray
    ids: pd.Series  # as the persons' table holds them
    order: list[Any]  # of all the columns
    tables: tuple[Table, Table]  # households, persons


def read_survey(
    persons: Source,
    households: Source | None,
    key: Hashable,
    weight: Hashable | None,
    reading: Reading,
    notes: Notes,
    codes: Names = None,
) -> Survey:
    """Every column that is constant within each household goes to the households."""
    people = read_table(persons, reading, codes=codes)
    key = _one_column(people, key, "household")
    if households is None:
        check_ids(people[key], "the persons", unique=False)
        roster = _grouped(people, key)
    else:
        homes = read_table(households, reading, codes=codes)
        homes = homes.rename(columns={_one_column(homes, key, "household"): key})
        roster = _joined(homes, people, key, notes)
    _check_sizes(roster, key)
    ids, listed = roster.persons[key], [name for name in roster.households if name != key]
    roster, renamed = _without_shared_names(roster._replace(households=roster.households[listed]))
    own = [(renamed.get(name, name), name) for name in people]
    order = list(dict.fromkeys([*dict(own), *listed]))

    roster = _without(_with_constants_at_home(roster), [key])
    if households is None:
        tables = _unrenamed([key, *roster.households]), _unrenamed([key, *roster.persons])
    else:
        tables = _unrenamed(homes), own

    weights = np.ones(len(roster.sizes))
    if weight is not None:
        weight = _one_column(order, weight, "weight")
        if weight == key:
            raise InputError(f"Column {key!r} cannot be both the household and the weight.")
        weights = _weights(roster, weight)
        roster = _without(roster, [weight, renamed.get(weight, weight)])
    if not weights.all():
        _log.warning("Left out %s households of weight zero.", f"{(weights == 0).sum():,}")
        roster, weights = roster.take(np.flatnonzero(weights)), weights[weights > 0]
    if len(weights) < 2:
        raise InputError(f"Column {key!r} gives {len(weights)} households; a model needs 2.")
    return Survey(roster, weights / weights.max(), ids, order, tables)


def _one_column(table: Iterable[Any], name: Hashable, role: str) -> Any:
    found = find_columns(table, name, f"{role} column")
    if len(found) != 1:
        raise InputError(f"Name one {role} column.")
    return found[0]


def _grouped(people: pd.DataFrame, key: Hashable) -> Roster:
    owner = pd.factorize(people[key])[0]
    roster = Roster(people, people.iloc[np.argsort(owner, stable=True)], np.bincount(owner))
    return roster._replace(households=roster.persons[[key]].iloc[roster.starts])


def _joined(homes: pd.DataFrame, people: pd.DataFrame, key: Hashable, notes: Notes) -> Roster:
    (_, members, sizes), orphans = joined(homes, people, key)
    message = f"Left out {len(orphans):,} persons whose {key} is not among the households"
    notes.add(message, orphans.unique())
    notes.add(f"Left out {(sizes == 0).sum():,} households without persons", homes[key][sizes == 0])
    return Roster(homes[sizes > 0], members, sizes[sizes > 0])


def _check_sizes(roster: Roster, key: Hashable) -> None:
    if not len(roster.sizes):
        raise InputError("The table of persons has no rows.")
    if roster.sizes.max() > MAX_MEMBERS:
        value = roster.households[key].iloc[roster.sizes.argmax()]
        raise InputError(
            f"{key} {value} has {roster.sizes.max():,} members; the limit is {MAX_MEMBERS:,}. "
            "Check that this column is the household's id."
        )


def _without_shared_names(roster: Roster) -> tuple[Roster, dict[Any, str]]:
    """A column in both tables is the household's, unless the persons' values are their own."""
    people, renamed = roster.persons, {}
    for name in [name for name in people if name in roster.households]:
        pairs = pd.DataFrame(
            {0: people[name].array, 1: roster.households[name].array[roster.owner]}
        )
        if _are_same(pairs.drop_duplicates()):
            people = people.drop(columns=name)
        else:
            renamed[name] = f"{name}_person"
            while renamed[name] in (*people, *roster.households):
                renamed[name] += "_"
            _log.warning("Both tables have %r; the persons' is called %r.", name, renamed[name])
    return roster._replace(persons=people.rename(columns=renamed)), renamed


def _are_same(pairs: pd.DataFrame) -> bool:
    """Whether two columns agree, though one may hold as text what the other holds as numbers."""
    left, right = (pd.to_numeric(pairs[side].astype(object), "coerce") for side in pairs)
    spelled = pairs[0].astype(object).map(folded) == pairs[1].astype(object).map(folded)
    return bool(((left == right) | spelled | pairs.isna().all(axis=1)).all())


def _with_constants_at_home(roster: Roster) -> Roster:
    found = {name: _shared(values, roster) for name, values in roster.persons.items()}
    shared = {name: values for name, values in found.items() if values is not None}
    households = pd.concat([roster.households, *shared.values()], axis=1)
    return Roster(households, roster.persons.drop(columns=list(shared)), roster.sizes)


def _without(roster: Roster, names: list[Any]) -> Roster:
    homes, people, sizes = roster
    return Roster(
        homes.drop(columns=names, errors="ignore"),
        people.drop(columns=names, errors="ignore"),
        sizes,
    )


def _unrenamed(names: Iterable[Any]) -> Table:
    return [(name, name) for name in names]


def _shared(values: pd.Series, roster: Roster) -> pd.Series | None:
    """Each household's value, if its members agree on it. A stray blank is no disagreement."""
    try:
        codes = pd.factorize(values)[0]
    except TypeError:  # cells that are lists; such a column may yet be ignored
        return None
    highest = np.maximum.reduceat(codes, roster.starts)
    agrees = codes == np.repeat(highest, roster.sizes)
    gaps = ~np.logical_and.reduceat(agrees, roster.starts)
    could_differ = (highest >= 0) & (roster.sizes > 1)
    if (codes[~agrees] >= 0).any() or gaps.sum() > 0.05 * could_differ.sum():
        return None
    rows = np.maximum.reduceat(np.where(agrees, np.arange(len(codes)), 0), roster.starts)
    return values.iloc[rows].set_axis(roster.households.index)


def _weights(roster: Roster, name: Hashable) -> np.ndarray:
    if name in roster.households:
        return read_weights(roster.households[name])
    _log.warning("The weight %r varies within households; each takes its members' mean.", name)
    return np.add.reduceat(read_weights(roster.persons[name]), roster.starts) / roster.sizes
