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
