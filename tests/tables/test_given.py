import pandas as pd
import pytest

from jaxgen.errors import InputError
from jaxgen.tables.given import read_given, told
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.reading import Reading


def numbers(trained, source, **options):
    columns = infer_columns(pd.DataFrame({"x": trained}))
    return read_given(source, columns, Reading(), **options).numbers["x"].tolist()


def test_a_comma_that_may_be_decimal_is_not_taken_for_thousands(tmp_path):
    path = tmp_path / "given.csv"
    path.write_text("x;zone\n1,759;A\n")
    with pytest.raises(InputError, match=r"'1,759' in line 2.*--decimal"):
        numbers([1.75, 2.5], path)
    assert numbers([1.75, 2.5], told(path, Reading(decimal=","))) == [1.759]
    assert numbers([1.75, 2.5], {"x": ["1,759", "2,5"]}) == [1.759, 2.5]


def test_numbers_held_as_text_keep_their_mark_unless_the_file_shows_another(tmp_path):
    assert numbers(["$1,200.50", "$3.25"], {"x": "$1,759"}) == [1759]
    path = tmp_path / "given.csv"
    path.write_text("x;y\n$1,759;0,5\n")
    assert numbers(["$1,200.50", "$3.25"], path) == [1.759]
    path.write_text('x,y\n"12,50 kg",0.5\n')
    assert numbers(["1,25 kg", "3,50 kg"], path) == [12.5]


def test_only_categories_are_reported_as_unseen(caplog):
    numbers(["1.5", "2.5", "N"] * 5, {"x": ["1.5", "N"]}, unseen="missing")
    assert "unseen" not in caplog.text
    numbers(["a", "b"], {"x": ["a", "c"]}, unseen="missing")
    assert "unseen in training, taken as unknown: 1" in caplog.text


def read(trained, rows):
    given = read_given(rows, infer_columns(pd.DataFrame(trained)), Reading(), optional=True)
    return {name: values.tolist() for name, values in given.numbers.items()}


def test_a_name_written_as_words_is_not_ignored(tmp_path):
    path = tmp_path / "given.csv"
    path.write_text("Zip Code\n2.50\n")
    assert read({"zip_code": ["2.5", "2.50", "a", "b", "c"]}, path) == {"zip_code": [1]}
    assert read({"a b": [1.5], "a_b": [2.5]}, {"A_B": 2, "A B": 1}) == {"a b": [1], "a_b": [2]}


@pytest.mark.parametrize("trained", ["2024-01-30", 45321, 20240130])
@pytest.mark.parametrize("asked", ["2024-01-31", 45322, 20240131])
def test_dates_may_be_numbers_in_either_table(trained, asked):
    seconds = pd.Timestamp("2024-01-31").timestamp()
    assert read({"Date": [trained]}, {"Date": asked}) == {"Date": [seconds]}


def test_numbers_are_dates_only_under_the_name_of_one():
    with pytest.raises(InputError, match="not a date or time"):
        numbers(["2024-01-30"], {"x": 45322})


def test_an_unknown_or_other_date_order_is_named_as_the_cause():
    with pytest.raises(InputError, match=r"day or month.*--date-order dmy or mdy"):
        numbers(["2024-01-30"], {"x": "03/04/2024"})
    with pytest.raises(InputError, match=r"in dmy order\. Set --date-order mdy"):
        numbers(["30/01/2024"], {"x": "3/13/2024"})


def test_plain_numbers_may_gain_a_currency_but_no_unit():
    assert numbers([1.75, 2.5], {"x": ["$1,200.50", "$3.25"]}) == [1200.5, 3.25]
    assert numbers([1.75, 2.5], {"x": "9,54 €"}) == [9.54]
    with pytest.raises(InputError, match="--decimal"):
        numbers([1.75, 2.5], {"x": "$1,759"})
    for cell in ("5%", "$5k"):
        with pytest.raises(InputError, match="without a unit"):
            numbers([0.04, 0.06], {"x": cell})
    with pytest.raises(InputError, match="a number in 'kg'"):
        numbers(["1.5 kg", "2.5 kg"], {"x": "3 lb"})
