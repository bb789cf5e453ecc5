"""Everything that a synthesis is asked for, read and checked."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxgen.errors import InputError, unknown
from jaxgen.population.ids import check_ids, joined, positions
from jaxgen.population.notes import Notes
from jaxgen.population.roster import Roster
from jaxgen.population.totals.controls import Control, read_controls, total_control
from jaxgen.population.totals.folder import Folder
from jaxgen.population.totals.geography import Geography, read_geography, read_targets
from jaxgen.population.totals.pool import Pool
from jaxgen.tables.names import find_column, find_columns, name_key
from jaxgen.tables.weights import read_weights

TOTALS = "_control_data"  # a geography's totals are the table of its name with this ending


class Names(NamedTuple):
    """The columns of the seed households that have a role."""

    household_id: str
    weight: str | None
    seed_geography: str | None  # None: the whole seed serves every zone


class Problem(NamedTuple):
    names: Names
    geography: Geography
    controls: list[Control]
    targets: list[np.ndarray]  # for each control, a target for each area of its geography
    total: int  # position of the control that counts all households
    seed: Pool
    incidence: np.ndarray  # [seed households, controls]

    @property
    def seed_area(self) -> np.ndarray:
        """Each zone's seed area."""
        if self.names.seed_geography is None:
            return np.zeros(len(self.geography.zones), int)
        return self.geography.area[self.names.seed_geography]

    @property
    def demand(self) -> np.ndarray:
        """The number of households asked of each seed area."""
        return np.bincount(self.seed_area, self.targets[self.total])

    def fitted(self) -> list[int]:
        """The positions of the controls to fit, but for the total, from coarse to fine."""
        return [
            position
            for name in self.geography.names
            for position, control in enumerate(self.controls)
            if control.geography == name and control.importance > 0 and position != self.total
        ]


def read_problem(folder: Folder, notes: Notes) -> Problem:
    geographies, crosswalk = _geographies(folder)
    controls = read_controls(folder.controls(), geographies)
    total = total_control(controls, folder.setting("total_hh_control", str), geographies[-1])
    controlled = [name for name in geographies if any(c.geography == name for c in controls)]
    totals = {name: folder.table(name + TOTALS) for name in controlled}
    geography = read_geography(crosswalk, geographies, totals[geographies[-1]], notes)
    targets = read_targets(controls, total, totals, geography, notes)
    names, seed = _seed(folder, geography, notes)
    needy = [control.name for control in controls if control.table == "persons"]
    if needy and not len(seed.roster.persons):
        raise InputError(f"Control {needy[0]!r} counts persons, but the seed has none. Add them.")
    seed = _counted(seed, controls[total], names, folder.setting("total_hh_control", str), notes)
    incidence = seed.incidence(controls)
    for row, column in np.argwhere(~np.isfinite(incidence))[:1]:
        household = seed.roster.households[names.household_id].iloc[row]
        raise InputError(
            f"Control {controls[column].name!r} is infinite for {names.household_id} "
            f"{household}. Correct the expression or the seed."
        )
    return Problem(names, geography, controls, targets, total, seed, incidence)


def _geographies(folder: Folder) -> tuple[list[str], pd.DataFrame]:
    """The geographies, coarse first, and the crosswalk; with one geography, its totals are that."""
    names = [str(name) for name in folder.setting("geographies", list, [])]
    given = [name.removesuffix(TOTALS) for name in folder.given if name.endswith(TOTALS)]
    if not names and not given:
        raise InputError("Give a PopulationSim folder, or households, controls and totals.")
    if len(set(names)) < len(names):
        raise InputError(f"A geography is listed twice in {names}. List each once.")
    if folder.has("geo_cross_walk"):
        crosswalk = folder.table("geo_cross_walk")
    else:
        tables = [folder.table(name + TOTALS) for name in names[-1:] or given]
        crosswalk = max(tables, key=len)
    if not names:
        used = list(dict.fromkeys([folder.setting("seed_geography", str, given[0]), *given]))
        columns = find_columns(crosswalk, used, "geography column of the crosswalk")
        counts = dict(zip(used, crosswalk[columns].nunique(), strict=True))
        names = sorted(used, key=counts.__getitem__)
    for name in given:
        if name not in names:
            raise unknown("geography in totals:", name, names)
    return names, crosswalk


def _seed(folder: Folder, geography: Geography, notes: Notes) -> tuple[Names, Pool]:
    households = _seed_table(folder, "households")
    persons = _seed_table(folder, "persons") if folder.has("persons") else None
    key = folder.setting("household_id_col", str)
    if key is None and persons is not None:
        raise InputError("Name the column that links persons to households: household_id_col.")
    if key is None:
        key = "seed_row"
        households = households.assign(seed_row=np.arange(len(households)))
    level = folder.setting("seed_geography", str)
    if level is not None:
        level = find_column(geography.names, level, "seed_geography")
    names = Names(key, folder.setting("household_weight_col", str), level)
    households = _named(households, [name for name in names if name], "households")
    if persons is None:
        check_ids(households[key], "the households")
        roster = Roster.of_rows(households)
    else:
        roster, orphans = joined(households, _named(persons, [key], "persons"), key)
        notes.add(f"Left out persons whose {key} is no household's", orphans.unique())
    weight = read_weights(households[names.weight]) if names.weight else np.ones(len(households))
    seed = Pool(roster, weight, np.zeros(len(households), int))
    if level:
        seed = seed._replace(area=positions(households[level], geography.ids[level]))
        outside = households[level][seed.area < 0].unique()
        notes.add(f"Left out the seed households of each {level} without zones", outside)
    usable = np.flatnonzero((seed.weight > 0) & (seed.area >= 0))
    if not len(usable):
        area = f" and a {level} of the crosswalk" if level else ""
        raise InputError(f"No seed household has a weight above 0{area}. Check the households.")
    seed = seed.take(usable)
    if persons is not None:
        empty = seed.roster.households[key][seed.roster.sizes == 0]
        notes.add(f"Seed households without persons, by {key}", empty)
    return names, seed


def _seed_table(folder: Folder, name: str) -> pd.DataFrame:
    """With the output columns spelled as the settings ask for them, whatever their case here."""
    table = folder.table(name)
    present = set(map(name_key, table))
    asked = [column for column in folder.output_columns(name) or () if name_key(column) in present]
    return _named(table, asked, name)


def _named(table: pd.DataFrame, names: list[str], what: str) -> pd.DataFrame:
    """With these columns spelled as the settings spell them."""
    found = find_columns(table, names, f"column of the {what}")
    return table.rename(columns=dict(zip(found, names, strict=True)))


def _counted(seed: Pool, total: Control, names: Names, named: str | None, notes: Notes) -> Pool:
    """The households that the total control counts."""
    counts = total.count(seed.roster.households)
    if not np.isin(counts, (0, 1) if named else (1,)).all() or not counts.any():
        raise InputError(
            f"Control {total.name!r} is taken as the household total, so its expression must be 1 "
            "for every household. Correct it, or name another control in total_hh_control."
        )
    uncounted = seed.roster.households[names.household_id][counts == 0]
    notes.add(f"Left out seed households that {total.name} does not count", uncounted)
    return seed.take(np.flatnonzero(counts))
