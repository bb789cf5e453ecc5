"""Learns households and their members together."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from jaxgen import settings
from jaxgen.configs import households as household_config
from jaxgen.errors import InputError
from jaxgen.fitted.base import checked_count
from jaxgen.fitted.population_model import PopulationModel
from jaxgen.fitting.fits import Folder, fit_problem
from jaxgen.fitting.problem import Problem
from jaxgen.models.table import recipe
from jaxgen.population.households import roles
from jaxgen.population.households.members import Training, fit_members
from jaxgen.population.households.model import HouseholdModel, Ids
from jaxgen.population.households.sources import Copied, Learned
from jaxgen.population.households.survey import Survey, read_survey
from jaxgen.population.notes import Notes
from jaxgen.population.roster import Roster
from jaxgen.population.rules.rulebook import Rulebook, Texts, parse_rules
from jaxgen.population.rules.screening import screen
from jaxgen.tables.columns import Column
from jaxgen.tables.files import Source
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.names import Names, find_column, find_columns
from jaxgen.tables.reading import Reading, reading_from
from jaxgen.tables.schema import fit_schema

_OWN_SIZE = "(members)"  # the column that is modelled where the survey has none for the size


def fit_households(
    data: Source,
    *,
    household: Hashable,
    households: Source | None = None,
    rules: Texts = None,
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    numeric: Names = None,
    weight: Hashable | None = None,
    model: str | None = None,
    seed: int = 0,
    config: Mapping[str, Any] | None = None,
    progress: bool | None = None,
    checkpoints: Folder = None,
    **reading: Any,
) -> HouseholdModel:
    """A model of the households whose persons are the rows of `data`. See `jaxgen.fit`."""
    checked_count("seed", seed)
    _check_model(model)
    chosen = settings.override(household_config.get_config(), config)
    statements, how, notes = parse_rules(rules), reading_from(reading, fit_households), Notes()
    survey = read_survey(data, households, household, weight, how, notes, categorical)
    roster = _in_play(survey, columns, ignore)

    sizes, numbering = roles.find_size_columns(roster), roles.find_person_numbers(roster)
    if numbering:
        roster = roster.sorted_by(roles.plain_numbers(roster.persons[next(iter(numbering))]))
    size = sizes[0].name if sizes and not sizes[0].top else _OWN_SIZE
    if size == _OWN_SIZE:
        roster.households[size] = roster.sizes
    kinds = _implied_kinds(roster, size, sizes) | _declared(survey, categorical, numeric)
    home, person = (_typed(frame, how, kinds, notes) for frame in roster[:2])

    size_rules = [column.rule for column in sizes]
    book = Rulebook([*statements, *parse_rules(size_rules)], home, person)
    roster, kept = screen(roster, book, notes)
    roster, weights = roster.take(np.flatnonzero(kept)), survey.weights[kept]
    age = _age(chosen.age, [c for c in person if c.name not in numbering], roster)

    source: Learned | Copied
    if model == Copied.name:
        source = Copied.of(roster, weights, home, person)
    else:
        training = _training(chosen, seed, progress, checkpoints)
        # A category's numbers are its codes, which start from 0 whatever its labels.
        numbered = [
            (c, 0 if c.labels else numbering[c.name]) for c in person if c.name in numbering
        ]
        traits = [c for c in person if c.name not in numbering and not (age and c.name == age.name)]
        homes = _fit_homes(roster, weights, home, how, training)
        members = fit_members(roster, weights, home, age, traits, training)
        source = Learned(homes, members, size, numbered)

    parts = {c.name: "household" for c in home} | {c.name: "person" for c in person}
    parts |= {column.name: "household size" for column in sizes}
    parts |= dict.fromkeys(numbering, "person number") | {survey.ids.name: "household id"}
    parts |= {age.name: "person's age"} if age else {}
    return HouseholdModel(
        source=source,
        ids=Ids.after(survey.ids),
        roles=[(name, parts[name]) for name in survey.order if name in parts],
        tables=[[pair for pair in table if pair[0] in parts] for table in survey.tables],
        rules=[statement.text for statement in statements],
        size_rules=size_rules,
        missing=how.missing,
        weight=next(iter(_named(survey, weight)), None),
        households=len(roster.sizes),
        persons=len(roster.persons),
        notes=tuple(notes.full),
    )


def _check_model(name: str | None) -> None:
    if name not in (None, Learned.name, Copied.name):
        recipe(name, has_target=False)  # a mistyped name gets its own message
        raise InputError(f"Model {name!r} does not make households. Choose 'masked' or 'clone'.")


def _named(survey: Survey, names: Names) -> list[Any]:
    return find_columns(survey.order, names)


def _in_play(survey: Survey, columns: Names, ignore: Names) -> Roster:
    wanted = set(survey.order if columns is None else _named(survey, columns))
    wanted -= set(_named(survey, ignore))
    homes, persons, sizes = survey.roster
    return Roster(
        homes[[name for name in homes if name in wanted]],
        persons[[name for name in persons if name in wanted]],
        sizes,
    )


def _implied_kinds(
    roster: Roster, size: Hashable, sizes: Sequence[roles.SizeColumn]
) -> dict[Hashable, str]:
    kinds = {column.name: "categorical" for column in sizes if column.label}
    if roster.households[size].dtype.kind in "iuf":
        kinds[size] = "numeric"  # distinct sizes in a tiny survey would pass for ids
    return kinds | dict.fromkeys(roles.find_person_ids(roster), "identifier")


def _declared(survey: Survey, categorical: Names, numeric: Names) -> dict[Hashable, str]:
    kinds = dict.fromkeys(_named(survey, categorical), "categorical")
    for name in _named(survey, numeric):
        if kinds.setdefault(name, "numeric") != "numeric":
            raise InputError(f"Column {name!r} cannot be both categorical and numeric.")
    return kinds


def _typed(
    frame: pd.DataFrame, how: Reading, kinds: Mapping[Hashable, str], notes: Notes
) -> list[Column]:
    def of_kind(kind: str) -> list[Hashable]:
        return [name for name in frame if kinds.get(name) == kind]

    typed = infer_columns(
        frame, how, categorical=of_kind("categorical"), numeric=of_kind("numeric")
    )
    ids = [c.name for c in typed if c.kind == "identifier" or c.name in of_kind("identifier")]
    notes.add(
        "Left out columns that look like identifiers (--categorical or --numeric keeps one)", ids
    )
    return [column for column in typed if column.name not in ids]


def _age(setting: str, columns: Sequence[Column], roster: Roster) -> Column | None:
    if setting == "none":
        return None
    if setting == "auto":
        found = roles.find_age(columns, roster)
    else:
        by_name = {column.name: column for column in columns}
        found = by_name[find_column(by_name, setting, "person column")]
        if found.kind == "category" and not roles.is_ranked(found):
            raise InputError(f"The age {setting!r} must hold numbers, bands or ordered categories.")
    varies = found is not None and roster.persons[found.name].nunique() > 1
    return roles.in_rising_order(found) if found and varies and roster.sizes.max() > 1 else None


def _training(config: ConfigDict, seed: int, progress: bool | None, folder: Folder) -> Training:
    how = {"progress": progress, "checkpoints": folder}
    shared = {key: value for key, value in config.to_dict().items() if not key.startswith("age")}
    own = {key.removeprefix("age_"): config[key] for key in config if key.startswith("age_")}
    return Training(
        settings.from_json(shared), ConfigDict(own | {"stratified": config.stratified}), seed, how
    )


def _fit_homes(
    roster: Roster, weights: np.ndarray, columns: Sequence[Column], how: Reading, training: Training
) -> PopulationModel:
    numbers = {column.name: column.to_numbers(roster.households[column.name]) for column in columns}
    schema = fit_schema(columns, list(numbers), numbers, weights, training.config.encoding)
    kept = np.arange(len(weights))
    problem = Problem(Learned.name, training.config, schema, False, how, numbers, weights, kept)
    return fit_problem(problem, training.seed, **training.how)
