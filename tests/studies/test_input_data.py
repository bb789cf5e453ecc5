import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from jaxgen.metrics.forecasts import LEVELS
from jaxgen.studies import input_data


@pytest.mark.parametrize("kind", input_data.SYNTHETIC)
def test_the_oracle_scores_what_a_normal_distribution_must(kind):
    split = input_data.synthetic(kind, 10, (30, 10, 16_000), seed=0)
    assert split.seen.shape == (40, 10) and split.validates.sum() == 10
    scores = input_data.oracle_scores(split, 0)
    expected = scipy.stats.norm.pdf(scipy.stats.norm.ppf(LEVELS)).mean()
    assert scores["quantile_loss"] == pytest.approx(expected, rel=0.02)
    assert scores["coverage90"] == pytest.approx(0.9, abs=0.01)


@given(st.integers(0, 1000))
def test_a_nonlinear_mean_adds_one_of_three_functions_of_each_condition(seed):
    split = input_data.synthetic("nonlinear", 5, (5, 5, 60), seed)
    x = split.test.drop(columns="y").to_numpy()
    found = np.linalg.lstsq(np.c_[np.exp(x), np.sin(x), x**2], split.true_means)[0]
    np.testing.assert_allclose(np.sort(found.reshape(3, 4), axis=0).T, [[0, 0, 1]] * 4, atol=1e-6)


@given(st.integers(10, 200))
def test_folds_test_different_rows_and_never_train_on_them(rows):
    table = pd.DataFrame({"row": range(rows)})
    folds = [input_data.fold(table, number, seed=3) for number in range(10)]
    assert len({row for own in folds for row in own.test.row}) == rows // 10 * 10
    for own in folds:
        assert sorted([*own.seen.row, *own.test.row]) == list(range(rows))
        assert own.validates.sum() == len(own.test)
