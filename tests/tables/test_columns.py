import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_series_equal

from jaxgen.errors import InputError
from jaxgen.tables.columns import Column
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.reading import Reading

STAMPS = pd.Series(pd.to_datetime(["2021-03-28 01:30:00.25", "2021-07-01 12:00:00.00", None]))


def infer(values, reading=None, **options):
    frame = pd.DataFrame({"x": values})
    return infer_columns(frame, reading or Reading(), **options)[0]


def objects(*values):
    return pd.Series(values, dtype=object)


ROUND_TRIPS = {
    "category": [
        pd.Series(["b", "a", None, "NA", "=1+1"]),
        objects("b", "a", np.nan),
        objects("a", 1, 2.5, "b", "c", "d", "e"),
        objects(True, False, np.nan),
        objects(np.nan, np.nan),
        pd.Series(["02116", "10001"], dtype="string"),
        pd.Series(["a", None], dtype=pd.ArrowDtype(pa.string())),
        pd.Series([True, False]),
        pd.Series([True, None], dtype="boolean"),
        pd.Series(pd.Categorical(["lo", "hi", None], ["lo", "mid", "hi"], ordered=True)),
        pd.Series([3, 1, 3], dtype="category"),
        pd.Series(np.float32([0.1, 0.7]), dtype="category"),
        pd.Series(pd.cut([1, 5, 9], [0, 4, 8])),
        pd.Series(pd.period_range("2020-01", periods=2, freq="M")),
        STAMPS.dt.tz_localize("Europe/Paris").astype("category"),
        pd.Series([2**62 + 1, -(2**62), 2**62 + 1]),
    ],
    "whole": [
        pd.Series([-128, 127], dtype="int8"),
        pd.Series([1, None], dtype="UInt16"),
        pd.Series([1, None], dtype="int32[pyarrow]"),
        pd.Series([2.0, np.nan, -4.0]),
        pd.Series([7, 7]),
        pd.Series([2**31 + 1, 2**53 - 1]),
        pd.Series([2**60 + 1, None, 2**60 + 4], dtype="Int64"),
        pd.Series([2**64 - 1, 2**64 - 8], dtype="uint64"),
        pd.Series([str(2**60 + 1), str(2**60 + 4)]),
        objects(1, 5, np.nan),
        pd.Series([f"{k * 100}.0" for k in range(60)] + ["N"] * 30),
        pd.Series(pd.to_timedelta([60, 90, None], unit="s")),
        objects(dt.timedelta(days=1), dt.timedelta(seconds=5)),
    ],
    "real": [
        pd.Series([0.1, 0.3, np.nan]),
        pd.Series([0.1, 2.57, 1234.56], dtype="float32"),
        pd.Series([0.5, None], dtype="Float64"),
        pd.Series([1e9 + 0.01, 1e9 + 0.02]),
        pd.Series([np.pi, np.pi]),
        pd.Series(np.random.default_rng(0).normal(size=50)),
        pd.Series([1e300, 3e299, 0.0]),
        pd.Series([np.nan, np.nan]),
        pd.Series(["1,50", "22,25", None]),
        pd.Series(["$1.50", "$22.25"]),
        pd.Series(["1.5 kg", "22 kg"]),
        pd.Series(["12.5%", "3%"]),
        objects(Decimal("1.50"), Decimal("2.25")),
        objects(0.5, 1.25),
    ],
    "date": [
        STAMPS,
        STAMPS.astype("datetime64[ns]"),
        STAMPS.astype("datetime64[s]"),
        STAMPS.astype("timestamp[ms][pyarrow]"),
        STAMPS.dt.tz_localize("Europe/Paris"),
        STAMPS.dt.tz_localize(dt.timezone(dt.timedelta(hours=5.5))),
        pd.Series([pd.NaT, pd.NaT]),
        pd.Series([dt.date(2020, 1, 31), None], dtype=pd.ArrowDtype(pa.date32())),
        objects(dt.date(1066, 10, 14), dt.date(2020, 1, 1)),
        objects(dt.datetime(2020, 1, 1, 8), dt.datetime(2020, 1, 2, 9, 30)),
        objects(dt.time(8), dt.time(9, 30)),
        pd.Series(["08:00", "17:45"]),
    ],
}


@pytest.mark.parametrize(
    ("kind", "series"), [(kind, s) for kind, group in ROUND_TRIPS.items() for s in group]
)
def test_values_come_back_exactly_through_json(kind, series):
    fitted = infer(series)
    column = Column.from_json(json.loads(json.dumps(fitted.to_json(), allow_nan=False)))
    assert (column, column.kind) == (fitted, kind)
    numbers = column.to_numbers(series)
    assert_series_equal(column.from_numbers(numbers), series.rename("x"), check_exact=True)
    singly = [column.to_number(value) for value in series[:5]]
    np.testing.assert_allclose(singly, numbers[:5], rtol=1e-15)
    assert column.from_numbers(numbers[:0]).dtype == series.dtype


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2024-01-31 00:00:00", "2024-02-05 00:00:00"),
        ("2024-01-31", "2024-02-05"),
        ("2024/01/31", "2024/02/05"),
        ("31-01-2024", "05-02-2024"),
        ("31.01.24", "05.02.24"),
        ("1/31/2024", "2/5/2024"),
        ("31 Jan 2024", "5 Feb 2024"),
        ("31-Jan-24", "05-Feb-24"),
        ("January 31, 2024", "February 5, 2024"),
        ("1/31/24 12:00 AM", "2/5/24 12:00 AM"),
        ("2024-01-31T00:00:00.000Z", "2024-02-05T00:00:00.000Z"),
        ("2024-01-31T00:00+05:30", "2024-02-05T00:00+05:30"),
    ],
)
def test_dates_in_text_keep_their_spelling(first, second):
    column = infer([first, second])
    expected = [pd.Timestamp(day).timestamp() for day in ("2024-01-31", "2024-02-05")]
    assert column.step == 86400
    assert column.to_numbers(pd.Series([first, second])).tolist() == expected
    assert column.from_numbers(np.add(expected, 100)).tolist() == [first, second]
    for value in (second, "2024-02-05", pd.Timestamp("2024-02-05"), np.datetime64("2024-02-05")):
        assert column.to_number(value) == column.to_numbers(pd.Series([value]))[0] == expected[1]


def test_instants_are_moved_to_the_clock_of_the_column():
    column = infer(["2024-01-31T12:00:00-05:00", "2024-07-31T12:00:00-04:00"])
    values = ["2024-07-31T12:00:00-04:00", "2024-07-31T16:00:00Z", "2024-07-31 11:00"]
    numbers = column.to_numbers(pd.Series(values))
    assert set(column.from_numbers(numbers)) == {"2024-07-31T11:00:00-05:00"}
    assert [column.to_number(value) for value in values] == numbers.tolist()


def test_a_time_that_the_clock_skips_is_moved_on():
    column = infer(STAMPS.dt.tz_localize("Europe/Paris"))
    assert column.from_numbers([column.to_number("2021-03-28 02:30")])[0].hour == 3


def test_a_date_in_an_unknown_order_is_not_guessed():
    column = infer(["2024-01-31"])
    assert column.to_number("31/01/2024") == column.to_number("2024-01-31")
    with pytest.raises(InputError, match="whether day or month"):
        column.to_number("01/02/2024")
    for value in ("2024-02-30", "soon", 5):
        with pytest.raises(InputError, match="not a date"):
            column.to_number(value)


@given(
    st.lists(st.integers(-(10**8), 10**8), min_size=1, max_size=20),
    st.sampled_from([1, 5, 25]),
    st.integers(-12, 12),
)
def test_the_step_follows_the_unit(multiples, base, power):
    values = np.array([1, *multiples]) * base / 100 * 10.0**power
    column = infer(values, numeric=["x"])
    assert column.step == pytest.approx(base * 10.0 ** (power - 2), rel=1e-12)
    np.testing.assert_allclose(column.from_numbers(values + 0.3 * column.step), values, rtol=1e-14)


def test_steps_that_are_not_decimal_or_absent():
    hours = np.array([2, 5, 7, 31, 600]) / 60
    assert infer(hours).from_numbers(hours + 0.001).tolist() == hours.tolist()
    noise = np.random.default_rng(0).normal(size=100)
    assert infer(noise).step == infer(noise.astype("float32")).step == 0


def test_output_is_clipped_and_may_hold_gaps():
    column = infer(np.array([1, 2], "uint8"))
    assert column.from_numbers([-5, 1.6, 1e30, np.inf]).tolist() == [0, 2, 255, 255]
    assert column.from_numbers([1, np.nan]).dtype == "UInt8"
    assert infer([1, 2]).from_numbers([1e30])[0] > 9e18
    assert np.isfinite(infer(np.float32([0.5, 1])).from_numbers([1e300])[0])
    assert infer([True, False]).from_numbers([1, np.nan]).tolist() == [True, pd.NA]


@pytest.mark.parametrize(
    ("labels", "value", "code"),
    [
        ([1, 3], "3", 1),
        ([1, 3], " 3.0", 1),
        (["1", "3"], 3.0, 1),
        (["02116", "10001"], 2116, 0),
        ([False, True], "TRUE", 1),
        (["False", "True"], True, 1),
        (["Female", "Male"], " female ", 0),
        (["A", "a"], "a", 1),
    ],
)
def test_a_category_in_another_spelling(labels, value, code):
    column = infer(labels, categorical=["x"])
    assert column.to_number(value) == column.to_numbers(pd.Series([value]))[0] == code


def test_refusals_name_column_value_and_place():
    cells = pd.Series(["Male", "Femal"], index=pd.Index([2, 17], name="line"))
    sex = infer(["Female", "Male"])
    with pytest.raises(InputError, match=r"'x' has 'Femal' in line 17.*Did you mean 'Female'"):
        sex.to_numbers(cells)
    np.testing.assert_equal(sex.to_numbers(cells, unseen="missing"), [1, np.nan])
    with pytest.raises(InputError, match="given ' a'"):
        infer(["A", "a"]).to_number(" a")
    with pytest.raises(InputError, match="one value"):
        sex.to_number(["Male"])
    for bad in ("lots", np.inf, pd.Timestamp("2020")):
        with pytest.raises(InputError, match="row 0, which is not a finite number"):
            infer([0.5]).to_numbers(pd.Series([bad]))


def test_declared_markers_are_remembered():
    number, word = (infer(v, Reading(missing=["-9", "?"])) for v in ([10, -9, 20], ["a", "?"]))
    assert (number.step, word.labels) == (10, ("a",))
    assert np.isnan([number.to_number(-9), number.to_number("?"), word.to_number("?")]).all()
