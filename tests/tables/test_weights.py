import numpy as np
import pandas as pd
import pytest

from jaxgen.errors import InputError
from jaxgen.tables.weights import read_weights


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
