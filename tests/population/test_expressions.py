import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.errors import InputError
from jaxgen.population.expressions import parse

PERSONS = pd.DataFrame(
    {
        "age": [3, 16, 40, 70],
        "income": pd.array([None, 0, 50, 20], dtype="Int64"),
        "mode": pd.array([None, "bus", "car", "car"], dtype="str"),
        "area": ["02", "10", "02", "N"],
        "size": pd.Categorical([1, 2, 2, 3]),
        "marital status": pd.Categorical(["single", "single", "married", None]),
        "born": pd.to_datetime(["2021-01-01", "2008-05-05", "1984-01-01", None]),
        "driver": [False, False, True, True],
    },
    index=[7, 7, 2, 1],
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(persons.age > 15) & (persons.age <= np.inf)", [0, 1, 1, 1]),
        ("(persons['age'] < 5) | ~persons.driver", [1, 1, 0, 0]),
        ("16 <= age < 65 and not driver", [0, 1, 0, 0]),
        ("persons.mode == 'car'", [0, 0, 1, 1]),
        ("mode != 'car'", [1, 1, 0, 0]),
        ("persons.mode.isna()", [1, 0, 0, 0]),
        ("income >= 0", [0, 1, 1, 1]),
        ("income != 0", [1, 0, 1, 1]),
        ("`marital status` in ['married', 'a `b`']", [0, 0, 1, 0]),
        ("persons.`marital status` != 'single'", [0, 0, 1, 1]),
        ("age not in (3, 70)", [0, 1, 1, 0]),
        ("persons.age.isin(range(3, 17))", [1, 1, 0, 0]),
        ("persons.age.between(16, 70, inclusive='left')", [0, 1, 1, 0]),
        ("area == 2", [1, 0, 1, 0]),
        ("area in [10, 'N']", [0, 1, 0, 1]),
        ("age == '16'", [0, 1, 0, 0]),
        ("size > 1", [0, 1, 1, 1]),
        ("born < '2010-01-01'", [0, 1, 1, 0]),
        ("(age > 15).astype(int) * income.fillna(1) - -2 ** 2", [4, 4, 54, 24]),
        ("np.where(driver, age // 10, 0).clip(upper=5)", [0, 0, 4, 5]),
        ("mode.str.startswith('b')", [0, 1, 0, 0]),
        ("income / 10", [np.nan, 0, 5, 2]),
        ("1", [1, 1, 1, 1]),
        ("9 ** 9 ** 9 ** 9 > age", [1, 1, 1, 1]),
    ],
)
def test_values(text, expected):
    np.testing.assert_array_equal(parse(text, ["persons"]).evaluate(PERSONS), expected)


def test_names_its_columns_and_tables():
    expression = parse("(persons.age > 1) & `a b`.isna() & (c.astype(int) > np.inf)", ["persons"])
    assert expression.columns == ("age", "a b", "c")
    assert expression.tables == {"persons"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("open('notes.txt')", "Unknown function 'open'"),
        ("age.to_csv('out.csv')", "Unknown function 'to_csv'"),
        ("age.__class__", "not allowed"),
        ("[x for x in age]", "not allowed"),
        ("lambda: 1", "not allowed"),
        ("age = 3", "Write =="),
        ("age == 1 & size == 2", "parentheses"),
        ("age in range(10000000000)", "use a comparison"),
        ("-" * 5000 + "1", "nested too deeply"),
        ("agee > 1", "Did you mean 'age'"),
        ("mode > 1", "Column 'mode' is text"),
        ("age == 'old'", "'old' is text"),
        ("age.between(1)", "Cannot work out"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        parse(text).holds(PERSONS)


@given(st.lists(st.integers(-5, 5), min_size=3, max_size=3), st.integers(-5, 5))
def test_agrees_with_python(values, limit):
    found = parse(f"-2 < x * 2 - 1 <= {limit} or x % 3 == 1").holds(pd.DataFrame({"x": values}))
    assert found.tolist() == [-2 < x * 2 - 1 <= limit or x % 3 == 1 for x in values]
