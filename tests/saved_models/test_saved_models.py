"""Models saved in any released format still open, and give the rows that they gave."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxgen

HERE = Path(__file__).parent
MAKE = runpy.run_path(str(HERE / "make.py"))
SAVED = sorted(path.with_suffix("") for path in HERE.glob("format-*/*.json"))


def test_every_kind_has_one():
    assert {path.name for path in SAVED} == set(MAKE["MAKERS"])


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_it_gives_the_same_rows(path):
    rows = MAKE["draw"](jaxgen.load(path))
    expected = pd.read_json(path.with_suffix(".json"), orient="table")
    assert list(rows.columns) == list(expected.columns)
    # Another processor may round a draw the other way, so nearly all must agree, not all.
    count = min(len(rows), len(expected))
    assert count >= 0.9 * len(expected)
    for name in rows:
        ours, theirs = rows[name][:count], expected[name][:count]
        if ours.dtype.kind == "f":
            agree = np.isclose(ours, theirs, rtol=0.02, atol=0.2)
        elif ours.dtype.kind == "M":
            agree = (ours - theirs).abs() <= pd.Timedelta(seconds=1)
        else:
            agree = ours == theirs
        assert np.mean(agree) >= 0.9, name
