import numpy as np
import pytest

from jaxgen.tables.fields import Levels
from jaxgen.tables.smoothing import smoothed_weights

LEVELS, ROWS = 60, 3000
PYRAMID = 1.2 + np.cos(np.arange(LEVELS) / 22)
AGE = Levels(np.arange(LEVELS), ordered=True, missing=True)
ONES = np.ones(ROWS, np.float32)


def smoothed(codes, weights=ONES, field=AGE):
    return smoothed_weights([field], codes[:, None], weights)


def survey(shape, seed=0):
    return np.random.default_rng(seed).choice(len(shape), ROWS, p=shape / shape.sum())


def error_ratio(shape):
    """The smoothed margin's squared error over that of the sample's own."""
    errors = np.zeros(2)
    for seed in range(20):
        codes = survey(shape, seed)
        margins = [np.bincount(codes, own, len(shape)) / ROWS for own in (smoothed(codes), ONES)]
        errors += np.sum((margins - shape / shape.sum()) ** 2, axis=1)
    return errors[0] / errors[1]


def test_a_smooth_margin_loses_most_of_its_noise():
    assert error_ratio(PYRAMID) < 0.3


@pytest.mark.parametrize("extra", [0.2, 0.5, 2.0])
@pytest.mark.parametrize("period", [5, 7, 60])
def test_heaps_and_cycles_come_out_no_worse_than_in_the_sample(period, extra):
    assert error_ratio(PYRAMID * (1 + extra * (np.arange(LEVELS) % period == 3))) < 1.05


def test_missing_values_and_padding_keep_their_weight():
    codes, weights = survey(np.append(PYRAMID, 9.0)), np.float32(np.arange(ROWS) < 2900)
    untouched = (codes == LEVELS) | (weights == 0)
    result = smoothed(codes, weights)
    np.testing.assert_array_equal(result[untouched], weights[untouched])
    assert result[~untouched].std() > 0.05
    assert result.sum() == pytest.approx(2900, rel=0.002)


def test_categories_designs_and_weighted_surveys_are_left_alone():
    codes, weights = survey(PYRAMID), np.linspace(0.9, 1.1, ROWS, dtype=np.float32)
    np.testing.assert_array_equal(smoothed(codes, field=Levels(AGE.levels, False, False)), ONES)
    np.testing.assert_allclose(smoothed(np.arange(ROWS) % 2990 % LEVELS), ONES, rtol=1e-5)
    np.testing.assert_array_equal(smoothed(codes, weights), weights)
