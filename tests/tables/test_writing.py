import os
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from jaxgen.errors import InputError
from jaxgen.tables.files import read_table
from jaxgen.tables.writing import write_table

FRAME = pd.DataFrame(
    {
        "text, too": ["=1+1", 'say "hi", é', "two\nlines", None],
        "code": ["02116", "10001", "00001", "02116"],
        "n": pd.array([1, None, 2**60 + 1, -4], "Int64"),
        "x": [0.1, 12345678901.25, np.nan, 1e-9],
        "flag": [True, False, True, True],
    }
)


@pytest.mark.parametrize(
    "name",
    [
        "t.csv",
        "t.TSV",
        "t.csv.gz",
        "t.tsv.bz2",
        "t.csv.xz",
        "t.csv.zst",
        "t.zip",
        "t.parquet",
        "t.xlsx",
    ],
)
def test_chunks_read_back_as_the_whole(tmp_path, name):
    write_table((FRAME[i : i + 2] for i in (0, 2)), tmp_path / name)
    assert_frame_equal(read_table(tmp_path / name).reset_index(drop=True), FRAME, check_exact=True)


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=10))
def test_floats_are_written_without_loss(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    write_table(pd.DataFrame({"x": values}), path)
    np.testing.assert_equal(pd.read_csv(path).x.to_numpy(), values)
    np.testing.assert_equal(read_table(path).x.to_numpy(), values)


def test_stdout_is_what_pandas_would_write(capsys):
    frame = FRAME.drop(columns="x").assign(
        whole=[1.0, -2.0, 0.0, np.nan],
        small=np.float32(0.1),
        day=pd.Timestamp("2024-01-31"),
        bins=pd.cut([1, 2, 3, 9], [0, 2, 4]),
        nothing=None,
    )
    write_table(frame, "-")
    assert capsys.readouterr().out == frame.to_csv(index=False)


def test_formulas_stay_text_in_workbooks(tmp_path):
    write_table(pd.DataFrame({"=a": ["=1+1", "#N/A"]}), tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [cell.data_type for cell in cells] == ["s"] * 3


def test_parquet_takes_awkward_chunks(tmp_path):
    first = pd.DataFrame({0: [None], "bins": pd.cut([1], [0, 2]), "n": [1]})
    second = first.assign(n=pd.array([None], "Int64"))
    second[0] = pd.Series(["a"], dtype=object)
    write_table([first, second], tmp_path / "t.parquet")
    read = pd.read_parquet(tmp_path / "t.parquet")
    assert (read["0"][1], read.bins[0], read.n.isna().tolist()) == ("a", "(0, 2]", [False, True])


def test_parquet_takes_longer_decimals_in_later_chunks(tmp_path):
    values = [Decimal("9.50"), Decimal("10.50")]
    write_table([pd.DataFrame({"x": [value]}) for value in values], tmp_path / "t.parquet")
    assert pd.read_parquet(tmp_path / "t.parquet").x.tolist() == values


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("in.csv", 1, "also the input"),
        ("t.json", 1, "End the name in"),
        ("t.xlsx", 2 * 10**6, "workbook holds at most"),
        ("t.csv", 3 * 10**9, "limit is 2,000,000,000"),
        (".", 1, "folder"),
    ],
)
def test_refusals_come_before_the_first_chunk(tmp_path, name, rows, message):
    chunks = iter([FRAME])
    with pytest.raises(InputError, match=message):
        write_table(chunks, tmp_path / name, inputs=[tmp_path / "in.csv"], rows=rows)
    assert next(chunks) is FRAME


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.xlsx"])
def test_an_interruption_leaves_the_earlier_file(tmp_path, name):
    def chunks():
        yield FRAME
        raise KeyboardInterrupt

    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_table(chunks(), tmp_path / name)
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "earlier"
