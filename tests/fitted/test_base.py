"""What every kind of fitted model shares."""

from pathlib import Path

import pandas as pd
import pytest

import jaxgen
from jaxgen.fitted import base

SAVED = Path(__file__).parents[1] / "saved_models" / "format-1"


def as_file(frame, folder):
    frame.to_csv(folder / "given.csv", index=False)
    return folder / "given.csv"


@pytest.mark.parametrize(
    "form",
    [lambda frame, _: frame, lambda frame, _: frame.to_dict("list"), as_file],
    ids=["frame", "dict", "path"],
)
@pytest.mark.parametrize(
    "kind",
    ["input-empirical", "population-masked", "ruled", "households-clone", "sequence", "arrivals"],
)
def test_a_sample_too_large_to_hold_is_refused(kind, form, tmp_path, monkeypatch):
    model = jaxgen.load(SAVED / kind)
    rows = pd.read_json(SAVED / f"{kind}.json", orient="table")
    roles = model.columns["role"]
    names = roles.index[roles.isin(["condition", "household"])]
    given = rows[names if len(names) else roles.index[:1]].dropna().iloc[[0] * 3]
    monkeypatch.setattr(base, "MAX_CELLS_IN_MEMORY", 2 * 100 * len(roles))
    with pytest.raises(jaxgen.InputError, match="too many to hold"):
        model.sample(100, given=form(given, tmp_path))
    model.chunks(100, given=form(given, tmp_path))


def test_two_tables_count_the_persons_of_every_given_row(monkeypatch):
    model = jaxgen.load(SAVED / "households-clone")
    roles = model.columns["role"]
    given = model.sample(3)[roles.index[roles == "household"]]
    monkeypatch.setattr(base, "MAX_CELLS_IN_MEMORY", 2 * 100 * len(roles))
    with pytest.raises(jaxgen.InputError, match="too many to hold"):
        model.sample_tables(100, given=given)
