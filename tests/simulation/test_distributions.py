import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxgen
from jaxgen.simulation.distributions import Frozen, chosen_families, simulator_table

TRUTH = stats.gamma(3, scale=2)


@pytest.fixture(scope="module")
def gamma(classic):
    return classic(x=TRUTH.ppf((np.arange(4000) + 0.5) / 4000))


@pytest.mark.parametrize("method", ["cdf", "sf", "pdf", "logpdf", "ppf", "isf"])
def test_methods_agree_with_scipy(gamma, method):
    at = np.array([[0.1, 0.3], [0.6, 0.95]]) * (1 if method in ("ppf", "isf") else 12)
    ours, theirs = getattr(Frozen(gamma), method), getattr(TRUTH, method)
    np.testing.assert_allclose(ours(at), theirs(at), rtol=0.03)
    assert np.ndim(ours(at[0, 0])) == 0


def test_moments_ends_and_draws(gamma):
    ours = Frozen(gamma)
    for method in ("mean", "std", "median"):
        assert getattr(ours, method)() == pytest.approx(getattr(TRUTH, method)(), rel=0.01)
    assert ours.interval(0.9) == pytest.approx(TRUTH.interval(0.9), rel=0.02)
    assert ours.cdf([-np.inf, np.inf]).tolist() == [0, 1]
    assert np.isnan(ours.ppf(1.5))
    drawn = ours.rvs((40, 100), random_state=1)
    np.testing.assert_array_equal(drawn, ours.rvs((40, 100), random_state=1))
    assert stats.kstest(drawn.ravel(), TRUTH.cdf).pvalue > 0.01
    assert ours.rvs() != ours.rvs()


def test_a_table_keeps_the_mean_for_each_condition(service, job):
    given = pd.DataFrame([job, {**job, "load": 0.1}])
    table = simulator_table(service, given)
    assert list(table) == ["load", "kind", "day", "probability", "value"]
    for load, own in table.groupby("load"):
        assert own.probability.iloc[[0, -1]].tolist() == [0, 1]
        assert own.value.is_monotonic_increasing
        mean = service.stream(given=job).take(200_000, load=load).mean()
        assert np.trapezoid(own.value, own.probability) == pytest.approx(mean, rel=0.01)


def test_the_chosen_family_is_told_in_the_targets_units(gamma, classic):
    name, arguments = chosen_families(gamma)["x"].rstrip(")").split("(")
    shape, scale = map(float, arguments.split(", scale="))
    assert (name, shape, scale) == ("gamma", pytest.approx(3, 0.03), pytest.approx(2, 0.03))
    counts = np.random.default_rng(1).poisson(4, 1000)
    assert chosen_families(classic(n=counts)) == {"n": f"poisson({counts.mean():.4g})"}


def test_one_of_several_targets_must_be_chosen(classic):
    model = classic(a=np.arange(50.0), b=np.arange(50.0) + 100)
    with pytest.raises(jaxgen.InputError, match="target="):
        Frozen(model)
    assert Frozen(model, target="b").median() == pytest.approx(124.5, abs=2)
