import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxgen.tables import fields
from jaxgen.tables.cells import fit_cells, fit_normalised, tally
from jaxgen.tables.fields import Levels
from jaxgen.tables.support import fit_standard, fit_target

rng = np.random.default_rng(0)
seeds = st.integers(0, 10_000)


def seen(numbers):
    return tally(np.asarray(numbers, float), np.ones(len(numbers)))


def cells(numbers, whole=False):
    return fit_cells(seen(numbers), whole=whole, max_levels=256, max_cells=64, observed=False)


def incomes(seed, rows=3000):
    rng = np.random.default_rng(seed)
    return rng.choice([0, 1, np.nan], rows, p=[0.4, 0.5, 0.1]) * rng.lognormal(10, 1.5, rows)


def round_trip(field, numbers):
    codes, values = field.encode(numbers)
    return field.decode(codes, np.float32(values), np.random.default_rng(0))


@given(seeds)
def test_bins_keep_zeros_gaps_and_the_distribution(seed):
    numbers = incomes(seed)
    field = cells(numbers)
    back = round_trip(field, numbers)
    np.testing.assert_array_equal(back == 0, numbers == 0)
    np.testing.assert_array_equal(field.encode(back)[0], field.encode(numbers)[0])
    assert stats.ks_2samp(back, numbers, nan_policy="omit").statistic < 0.02
    assert np.isin(back[numbers > 0], numbers).mean() < 0.01


def test_one_extreme_value_does_not_inflate_the_mean_of_a_binned_column():
    numbers = np.r_[rng.lognormal(0, 1, 5000), 3500.0]
    assert round_trip(cells(numbers), np.tile(numbers, 100)).mean() == pytest.approx(
        numbers.mean(), rel=0.2
    )


def test_thousands_of_whole_number_codes_come_back_as_seen_values():
    numbers = rng.choice(rng.choice(10**6, 2000), 20_000).astype(float)
    assert np.isin(round_trip(cells(numbers, whole=True), numbers), numbers).all()


@given(seeds, st.sampled_from([fit_standard, fit_normalised, lambda own: fit_target(own, 0.0)]))
def test_continuous_fields_give_numbers_back_after_saving(seed, fit):
    numbers = incomes(seed, 400)
    field = fields.from_json(json.loads(json.dumps(fields.to_json(fit(seen(numbers))))))
    np.testing.assert_allclose(round_trip(field, numbers), numbers, rtol=1e-3, atol=0.1)


def test_values_near_a_billion_keep_their_cents():
    numbers = 1e9 + rng.integers(0, 5000, 500) / 100
    for field in (fit_standard(seen(numbers)), fit_target(seen(numbers), 0.01)):
        assert np.abs(round_trip(field, numbers) - numbers).max() < 1e-3


@pytest.mark.parametrize(
    ("numbers", "step", "masses", "lowest"),
    [
        (rng.poisson(3, 2000), 1, [], 0),
        (rng.geometric(0.4, 2000), 1, [], 1),
        (rng.normal(0, 30, 5000).round(), 1, [], -np.inf),
        (rng.normal(0, 1, 500), 0, [], -np.inf),
        (rng.poisson(20, 2000) * (rng.random(2000) < 0.5), 1, [0], 1),
        (
            np.r_[rng.lognormal(5, 1, 2000).round(2), [120.5] * 60, [99] * 30],
            0.01,
            [99, 120.5],
            0.01,
        ),
    ],
)
def test_point_masses_and_bounds_are_found(numbers, step, masses, lowest):
    field = fit_target(seen(numbers), step)
    assert (field.masses.tolist(), field.lowest, field.highest) == (masses, lowest, np.inf)


def test_a_few_scattered_codes_are_levels():
    assert isinstance(fit_target(seen(rng.choice([1, 2, 99], 200)), 1), Levels)
