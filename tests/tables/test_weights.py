import numpy as np
import pandas as pd
import pytest

from jaxgen.errors import InputError
from jaxgen.tables.files import read_table
from jaxgen.tables.reading import Reading
from jaxgen.tables.weights import read_weights, weights_in


@pytest.mark.parametrize("values", [[0, 2], ["0", " 2.0"], pd.array([0, 2], "Int8")])
def test_weights_of_any_dtype(values):
    weights = read_weights(pd.Series(values))
    assert (weights.dtype, weights.tolist()) == (np.float64, [0, 2])


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf, "heavy"])
def test_bad_weights_are_refused_by_line(bad):
    with pytest.raises(InputError, match=r"'w' has .* in line 9"):
        read_weights(pd.Series([1, bad], pd.Index([2, 9], name="line"), name="w"))


def test_some_weight_must_be_positive():
    with pytest.raises(InputError, match="is zero"):
        read_weights(pd.Series([0, 0], name="w"))


def test_a_comma_that_may_be_decimal_is_not_taken_for_thousands(tmp_path):
    path = tmp_path / "survey.csv"
    path.write_text("age;w\n30;1,250\n40;2\n")
    with pytest.raises(InputError, match=r"'1,250' in line 2.*--decimal"):
        weights_in(read_table(path), "W")
    assert weights_in(read_table(path, Reading(decimal=",")), "W").tolist() == [1.25, 2]


def test_weights_held_as_text_follow_the_decimal_mark():
    assert read_weights(pd.Series(["1,250", "0,5"])).tolist() == [1.25, 0.5]
    frame = read_table(pd.DataFrame({"w": ["1,250", "2"]}), Reading(decimal=","))
    assert weights_in(frame, "w").tolist() == [1.25, 2]
