"""`fit` and `load`: the two ways to get a model."""

import importlib
import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from jaxgen.errors import InputError
from jaxgen.fitted import checkpoint
from jaxgen.tables.files import Source
from jaxgen.tables.names import Names

# The class behind each kind of saved model.
_KINDS = {
    "input": ("jaxgen.fitted.input_model", "InputModel"),
    "population": ("jaxgen.fitted.population_model", "PopulationModel"),
    "ruled": ("jaxgen.population.rules.ruled_model", "RuledModel"),
    "households": ("jaxgen.population.households.model", "HouseholdModel"),
    "sequence": ("jaxgen.simulation.sequences", "SequenceModel"),
    "arrivals": ("jaxgen.simulation.arrivals", "ArrivalModel"),
}


def fit(
    data: Source,
    *,
    target: Names = None,
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    numeric: Names = None,
    weight: Hashable | None = None,
    household: Hashable | None = None,
    households: Source | None = None,
    rules: str | Sequence[str] | None = None,
    time: Hashable | None = None,
    lags: int | Sequence[int] | None = None,
    series: Names = None,
    model: str | None = None,
    seed: int = 0,
    config: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """Learn an input model of `target` given the other columns or, without one, a population.

    Args:
        data: A DataFrame or the path of a table.
        target: The column, or columns, to draw given the rest.
        columns: The columns in play; all by default. Target, weight and household are implied.
        ignore: Columns to leave out.
        categorical: Columns to treat as categories, whatever they look like.
        numeric: Columns to treat as numbers, whatever they look like.
        weight: The column of survey weights.
        household: The column that says which rows are the persons of one household.
        households: A table with a row for each household, joined to `data` by `household`.
        rules: Statements that no generated row may break, such as "age < 16 implies not driver".
        time: The column that orders the rows in time; recent rows may then weigh more.
        lags: How many of its own past values the target depends on, or which.
        series: With `lags`, the columns that tell separate sequences apart.
        model: A name from `jaxgen.MODELS`; "mixture" with a target and "masked" without.
        seed: The same seed gives the same model.
        config: Settings to change, by dotted key.
        **options: How to read a file (`missing`, `date_order`, `decimal`, `separator`,
            `encoding`, `sheet`), `progress`, and a folder for `checkpoints` to resume from.
    """
    options |= {"columns": columns, "ignore": ignore, "categorical": categorical}
    options |= {
        "numeric": numeric,
        "weight": weight,
        "model": model,
        "seed": seed,
        "config": config,
    }
    if target is None:
        _refuse("without a target", time=time, lags=lags, series=series)
    else:
        _refuse("with a target", household=household, households=households, rules=rules)

    if household is not None:
        from jaxgen.population.households.fitting import fit_households

        return fit_households(
            data, household=household, households=households, rules=rules, **options
        )
    _refuse("without household, the column that joins the two tables", households=households)
    if rules is not None:
        from jaxgen.population.rules.ruled_model import fit_with_rules

        return fit_with_rules(data, rules=rules, **options)
    if lags is not None:
        from jaxgen.simulation.sequences import fit_sequence

        return fit_sequence(data, target=target, lags=lags, time=time, series=series, **options)
    _refuse("without lags", series=series)
    if time is not None:
        from jaxgen.simulation.drift import fit_recent

        return fit_recent(data, target=target, time=time, **options)
    from jaxgen.fitting.fits import fit_table

    return fit_table(data, target=target, **options)


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save` wrote to `path`."""
    kind, record = checkpoint.load(path)
    if kind not in _KINDS:
        raise InputError(f"{path} holds a {kind!r} model, from a newer jaxgen. Upgrade jaxgen.")
    module, name = _KINDS[kind]
    return getattr(importlib.import_module(module), name).from_record(record)


def _refuse(situation: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            flag = "rule" if name == "rules" else name
            raise InputError(f"{name} (--{flag}) cannot be used {situation}.")
