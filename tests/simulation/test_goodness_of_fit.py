import numpy as np
import pytest
from scipy import stats

from jaxgen.simulation.calibration import randomised_pit
from jaxgen.simulation.drift import fit_check


def test_the_pit_is_uniform_with_a_point_mass(service, jobs):
    rows = service.sample(given=jobs(1024, 1))
    assert stats.kstest(randomised_pit(service, rows), "uniform").pvalue > 0.01
    assert stats.kstest(service.cdf(rows), "uniform").pvalue < 1e-6


def test_the_pit_of_a_count_spans_its_jump(classic):
    counts = np.random.default_rng(0).poisson(1.5, 4000)
    pit = randomised_pit(classic(n=counts), {"n": np.r_[counts, np.nan]})
    ends = stats.poisson(counts.mean()).cdf([counts - 1, counts])
    assert np.all((pit[:-1] > ends[0] - 1e-3) & (pit[:-1] < ends[1] + 1e-3))
    assert stats.kstest(pit[:-1], "uniform").pvalue > 0.01
    assert np.isnan(pit[-1])


def test_new_rows_fit_until_they_drift(service, jobs):
    rows = jobs(1024, 2)
    assert fit_check(service, rows)["fits"]
    slower = fit_check(service, rows.assign(minutes=1.25 * rows.minutes))
    assert not slower["fits"]
    assert slower["p_value"] < 1e-4
    assert "minutes is higher" in slower["verdict"]


@pytest.mark.parametrize(
    ("rows", "mean", "spread", "words"),
    [
        (100_000, 0.05, 1.05, "no clear departure"),
        (300, -0.7, 1, "lower"),
        (1000, 0, 1.6, "more spread out"),
        (1000, 0, 0.6, "less spread out"),
    ],
)
def test_the_verdict_names_the_change_and_lets_small_ones_pass(classic, rows, mean, spread, words):
    rng = np.random.default_rng(0)
    model = classic(x=rng.normal(0, 1, 20_000))
    assert words in fit_check(model, {"x": rng.normal(mean, spread, rows)})["verdict"]
