import numpy as np
import pandas as pd
import pytest

from jaxgen.errors import InputError
from jaxgen.tables import limits
from jaxgen.tables.files import read_table
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.reading import Reading

RNG = np.random.default_rng(0)
AMOUNTS = [str(k * k) for k in range(200)]
SCATTERED = RNG.permutation(10**5)[:100]


def infer(values, name="x", order=None, **options):
    return infer_columns(pd.DataFrame({name: values}), Reading(date_order=order), **options)[0]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("x", [f"P{k}" for k in SCATTERED], "identifier"),
        ("x", [f"{k:06}" for k in SCATTERED], "identifier"),
        ("x", pd.Categorical([f"P{k}" for k in SCATTERED]), "identifier"),
        ("x", RNG.permutation(100), "identifier"),
        ("PolicyID", SCATTERED, "identifier"),
        ("HOUSEID", np.repeat(SCATTERED, 3), "identifier"),
        ("name", ["Ann Lee", "Bo Chan", "Cy Diaz"], "identifier"),
        ("PAID", SCATTERED, "whole"),
        ("year", np.arange(1950, 2020), "whole"),
        ("zone_id", np.repeat(SCATTERED, 3), "whole"),
        ("id", RNG.normal(size=100), "real"),
        ("id", pd.date_range("2020", periods=100).astype(str), "date"),
        ("x", [f"z{k % 5000}" for k in range(10_000)], "category"),
        ("x", ["1", "2", "N"] * 20, "category"),
        ("x", ["1", "2", "3", "4+"] * 20, "category"),
        ("x", ["0-4", "5-9", "10"] * 20, "category"),
        ("x", ["1 year", "2 years", "3 years"] * 20, "category"),
        ("x", ["2010-11", "2011-12", "2012-13"] * 20, "category"),
        ("x", ["1.2.10", "1.0.11", "2.0.10"] * 20, "category"),
        ("x", ["02116", "10001", "94110"] * 20, "category"),
        ("x", ["Market 2024", "Decade 2023"], "category"),
        ("x", [*AMOUNTS, "07"], "whole"),
        ("x", [*AMOUNTS, "NA", " "], "whole"),
        ("x", AMOUNTS + ["?"] * 1800, "whole"),
        ("x", ["(1.5)", "2.5-", "\u22123", "1,234.5"], "real"),
    ],
)
def test_kinds(name, values, kind):
    assert infer(values, name).kind == kind


def test_an_identifier_keeps_no_values_and_can_be_overridden():
    names = pd.Categorical([f"secret{k}" for k in range(20)])
    assert "secret" not in str(infer(names).to_json())
    assert len(infer(names, categorical="X").labels) == 20
    assert infer(np.arange(20), numeric=["x"]).kind == "whole"
    assert infer(["1", "2", "N"] * 20, numeric=["x"]).marker == "N"
    with pytest.raises(InputError, match="both"):
        infer([1], numeric=["x"], categorical=["x"])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*AMOUNTS, "about 5"], "'about 5' in row 200, which is not a number"),
        ([*AMOUNTS, "?"], r"'\?' in row 200.*--missing"),
        (pd.Series([*range(200), "x"], dtype=object), "'x' in row 200"),
        (["0", "1"] * 100 + ["l"], "'l' in row 200"),
        (["1.5", "x", "2.5"], "'x' in row 1"),
        (AMOUNTS + ["refused", "unknown"] * 150, "'refused' in row 200"),
        (["1.5", "2.5", "3,5", "4.5"], "'3,5' in row 2"),
        ([1.5, np.inf], "inf in row 1"),
        (["1.5", "inf"], "'inf' in row 1"),
        (["31/01/2024", "30/01/2024", "31/02/2024"], "'31/02/2024' in row 2, which is not a date"),
        (["2024-01-31", "2024-01-30", "soon"], "'soon' in row 2"),
        (["31/01/2024", "30/01/2024", "01/29/2024"], "not a date in dmy order"),
        (
            ["01/01/2024", "01/02/2024"],
            "'01/02/2024' in row 1.*--date-order dmy or --date-order mdy",
        ),
        (["24/01/05", "24/01/28"], "dmy or ymd"),
        (["6/15/75", "1/31/55"], "'1/31/55' in row 1.*1955 or 2055.*four digits"),
        ([f"31-Jan-{year % 100:02}" for year in range(1920, 2020)], "1968 or 2068"),
        ([[1], [2]], "nested"),
    ],
)
def test_refusals(values, message):
    with pytest.raises(InputError, match=message):
        infer(values)


@pytest.mark.parametrize(
    ("order", "day"), [("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")]
)
def test_the_flag_settles_the_order(order, day):
    column = infer(["01/02/03"], order=order)
    assert column.to_number("01/02/03") == pd.Timestamp(day).timestamp()
    assert column.from_numbers([column.to_number(day)])[0] == "01/02/03"


@pytest.mark.parametrize("years", [range(1998, 2004), range(1970, 2026), [1975, 2020]])
def test_two_digit_years_may_cross_the_century(years):
    cells = pd.Series([f"1/31/{year % 100:02}" for year in years])
    assert pd.to_datetime(infer(cells).to_numbers(cells), unit="s").year.tolist() == list(years)


def test_labels_do_not_depend_on_row_order():
    values = ["10", "N", "2", "1"] * 5
    assert infer(values).labels == infer(values[::-1]).labels == ("1", "2", "10", "N")
    ordered = pd.Categorical(["hi", "lo"], ["lo", "mid", "hi"], ordered=True)
    assert infer(ordered).labels == ("lo", "hi")


def test_lookalike_categories_are_pointed_out(caplog):
    assert len(infer(["Male", "male ", "Female"] * 5).labels) == 3
    assert "'Male' and 'male '" in caplog.text


def test_limits():
    with pytest.raises(InputError, match="501 columns"):
        infer_columns(pd.DataFrame(np.zeros((1, limits.MAX_COLUMNS + 1))))
    with pytest.raises(InputError, match="20,001 categories"):
        infer(np.arange(limits.MAX_CATEGORIES + 1), categorical=["x"])


def test_the_acs_file_needs_no_flags(shared_data):
    frame = read_table(shared_data / "populations/acs.parquet")[["PINCP", "MSP", "PUMA", "DENSITY"]]
    columns = infer_columns(frame)
    assert [column.kind for column in columns] == ["whole", "category", "category", "real"]
    for column in columns:
        assert column.from_numbers(column.to_numbers(frame[column.name])).equals(frame[column.name])


@pytest.mark.parametrize("values", [[20240131, 20240205], [45322, 45327], ["20240131", "20240205"]])
def test_dates_held_as_numbers(values):
    column = infer(values, "OrderDate")
    expected = [pd.Timestamp(day).timestamp() for day in ("2024-01-31", "2024-02-05")]
    assert column.to_numbers(pd.Series(values)).tolist() == expected
    assert column.from_numbers(expected).tolist() == values
    assert column.to_number("2024-02-05") == column.to_number(values[1])
    assert infer(values, "sales").kind == infer(values, "date", numeric="date").kind == "whole"
