"""The age column of a household model, as ranks: 0 is the youngest, or a missing age."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from jaxgen import runtime, settings
from jaxgen.errors import InputError
from jaxgen.fitting.problem import Problem
from jaxgen.layout import Params
from jaxgen.models import age_raking, raking
from jaxgen.models import ages as age_model
from jaxgen.population.households.member_context import Turns
from jaxgen.population.roster import Roster
from jaxgen.tables import fields
from jaxgen.tables.cells import fit_cells, tally
from jaxgen.tables.columns import Column
from jaxgen.tables.fields import Bins, Levels
from jaxgen.tables.schema import Feature, Schema, encode
from jaxgen.training.batches import take
from jaxgen.training.devices import seed_key
from jaxgen.training.loop import train

LEADING = ("previous age", "role", "adults' gap")  # the model finds these by their places
_MAX_RANKS = 128
_ADULT_YEARS = 18.0
_GOLDEN = (5**0.5 - 1) / 2


@dataclasses.dataclass(frozen=True, eq=False)
class AgeScale:
    column: Column
    field: Levels | Bins
    adult: int = 0  # the lowest rank of one

    @classmethod
    def of(cls, column: Column, survey: Roster, weights: np.ndarray) -> "AgeScale":
        """Adults start at 18 years or, where ages are codes, with the youngest to head a home."""
        seen = tally(column.to_numbers(survey.persons[column.name]), weights)
        observed = column.kind != "real"
        field = fit_cells(seen, whole=True, max_levels=_MAX_RANKS, max_cells=96, observed=observed)
        low, high = field.encode(np.array([_ADULT_YEARS, 3 * _ADULT_YEARS]))[0]
        if column.kind != "category" and low < high:
            return cls(column, field, int(low) + field.missing)
        oldest = np.maximum.reduceat(cls(column, field).ranks(survey.persons), survey.starts)
        return cls(column, field, int(np.quantile(oldest, 0.01)))

    @property
    def size(self) -> int:
        return self.field.spec.size

    def ranks(self, persons: pd.DataFrame) -> np.ndarray:
        codes = self.field.encode(self.column.to_numbers(persons[self.column.name]))[0]
        return ((codes + self.field.missing) % self.size).astype(float)

    def values(self, ranks: np.ndarray, rng: np.random.Generator) -> pd.Series:
        codes = (ranks.astype(int) - self.field.missing) % self.size
        return self.column.from_numbers(self.field.decode(codes, codes, rng))


@dataclasses.dataclass(frozen=True, eq=False)
class Ages:
    scale: AgeScale
    schema: Schema
    config: ConfigDict
    params: Params

    @functools.cached_property
    def _device_params(self) -> Params:
        runtime.prepare()
        return jax.device_put(self.params)

    def fill(self, turns: Turns, rng: np.random.Generator) -> None:
        """Draw the age of every person in `turns`."""
        for _ in self._drawing(turns, rng):
            pass

    def _drawing(
        self, turns: Turns, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        model = age_model.build(self.config, self.schema.spec(0), self.scale.adult)
        for rows, known in turns.for_ages(self.scale.adult):
            codes = encode(self.schema.conditions, known, len(rows)).codes
            probs = model.probabilities(self._device_params, codes)
            cumulative = probs.cumsum(axis=1, dtype=float)
            uniforms = _spread(codes, rng) if self.config.stratified else rng.random(len(rows))
            goals = uniforms[:, None] * cumulative[:, -1:]
            turns.persons["age"][rows] = (cumulative <= goals).sum(axis=1)
            yield codes, probs

    def facts(self) -> dict[str, Any]:
        return {
            "column": self.scale.column.to_json(),
            "field": fields.to_json(self.scale.field),
            "adult": self.scale.adult,
            "schema": self.schema.to_json(),
            "config": self.config.to_dict(),
        }

    @classmethod
    def from_facts(cls, facts: dict[str, Any], params: Params) -> "Ages":
        field: Any = fields.from_json(facts["field"])
        scale = AgeScale(Column.from_json(facts["column"]), field, facts["adult"])
        schema, config = Schema.from_json(facts["schema"]), settings.from_json(facts["config"])
        return cls(scale, schema, config, params)


def _spread(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A uniform for each person, evenly spread among those with the same leading conditions."""
    order = np.lexsort((rng.random(len(codes)), *codes[:, : len(LEADING)].T))
    return (rng.random() + _GOLDEN * order.argsort()) % 1


def fit_ages(
    problem: Problem,
    scale: AgeScale,
    turns: Turns,
    config: ConfigDict,
    seed: int,
    progress: bool | None,
) -> Ages:
    """`problem` holds what the survey's `turns` know of each person."""
    runtime.prepare()
    schema = _with_leading_fields(problem.schema, scale)
    data = dataclasses.replace(problem, schema=schema).data(seed)
    model = age_model.build(config, schema.spec(0), scale.adult)
    (trained,) = train(model.stages, [seed_key(seed)], [data], progress=progress)
    if trained.diverged:
        raise InputError("Training of the members' ages diverged. Lower age_learning_rate.")

    rng = np.random.default_rng(seed)
    homes = _resampled(turns, problem.weights, config.pool_rows)

    def pool(params: Params) -> tuple[np.ndarray, np.ndarray]:
        codes, probs = zip(*Ages(scale, schema, config, params)._drawing(homes, rng), strict=True)
        return np.concatenate(codes), np.concatenate(probs)

    survey = take(data.train, slice(int(data.rows)))
    layout = raking.pairing(schema.spec(0).conditions)
    params = age_raking.rake(trained.params, survey, pool, layout, config, scale.adult)
    return Ages(scale, schema, config, params)


def _with_leading_fields(schema: Schema, scale: AgeScale) -> Schema:
    ranks = np.arange(float(scale.size))
    leading = (
        Levels(ranks, ordered=True, missing=True),
        Levels(np.arange(float(age_raking.ROLES)), ordered=False, missing=False),
        Levels(np.arange(6.0), ordered=True, missing=True),
    )
    others = [feature for feature in schema.conditions if feature.column not in LEADING]
    target = Feature("age", Levels(ranks, ordered=True, missing=False))
    return Schema(schema.columns, (*map(Feature, LEADING, leading), *others), (target,))


def _resampled(turns: Turns, person_weights: np.ndarray, persons: int) -> Turns:
    """The survey's households in proportion to their weights, with no ages yet."""
    cumulative = np.cumsum(person_weights[np.cumsum(turns.sizes) - 1])
    count = int(np.ceil(persons * cumulative[-1] / person_weights.sum()))
    rows = np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])
    homes, sizes = {name: own[rows] for name, own in turns.homes.items()}, turns.sizes[rows]
    return dataclasses.replace(
        turns, homes=homes, persons={"age": np.zeros(sizes.sum())}, sizes=sizes
    )
