import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxgen
from jaxgen.models.families import FAMILIES

LEVELS = [0.01, 0.1, 0.5, 0.9, 0.99]


def fit(values, **options):
    return jaxgen.fit(pd.DataFrame({"y": values}), target="y", model="parametric", **options)


def family(model):
    return FAMILIES[int(model.params["family"][0])]


@pytest.mark.parametrize(
    "truth",
    [
        stats.lognorm(0.9, scale=4),
        stats.gamma(2.5, scale=1e-6),
        stats.weibull_min(0.7, scale=300),
        stats.norm(-3, 2),
        stats.norm(1e9, 1),
        stats.uniform(5, 2),
        stats.poisson(2.5),
        stats.nbinom(2, 0.2),
    ],
    ids=lambda truth: truth.dist.name,
)
def test_the_true_family_is_recovered(truth):
    values = truth.rvs(4000, random_state=1)
    model = fit(values)
    assert family(model) == truth.dist.name
    found = model.quantile(LEVELS).to_numpy()[0]
    np.testing.assert_allclose(found, truth.ppf(LEVELS), rtol=0, atol=0.45 * truth.std())
    rows = {"y": values}
    np.testing.assert_allclose(model.cdf(rows), truth.cdf(values), atol=0.02)
    exact = truth.logpmf(values) if hasattr(truth.dist, "pmf") else truth.logpdf(values)
    assert model.log_prob(rows).mean() == pytest.approx(exact.mean(), abs=0.01)
    assert stats.ks_2samp(model.sample(4000).y, values).pvalue > 0.01


def test_a_count_family_gives_its_exact_probabilities():
    values = stats.poisson(1.3).rvs(4000, random_state=0)
    counts = np.arange(6)
    found = np.exp(fit(values).log_prob({"y": counts}))
    np.testing.assert_allclose(found, stats.poisson(values.mean()).pmf(counts), rtol=2e-3)


@pytest.mark.parametrize("decimals", [2, 15])
def test_zeros_keep_their_share(decimals):
    rng = np.random.default_rng(0)
    values = (rng.lognormal(5, 1, 4000) * (rng.random(4000) < 0.2)).round(decimals)
    model = fit(values)
    assert (model.sample(4000).y == 0).mean() == pytest.approx(0.8, abs=0.03)
    assert model.cdf({"y": 0.0})[0] == pytest.approx(np.mean(values == 0), abs=1e-3)


def test_weights_count_like_repeated_rows():
    values = np.random.default_rng(0).gamma(3, 2, 500).round(2)
    weights = 1 + 3 * (values > 6)
    table = pd.DataFrame({"y": values, "w": weights})
    only = {"families": "gamma"}
    weighted = jaxgen.fit(table, target="y", weight="w", model="parametric", config=only)
    repeated = fit(np.repeat(values, weights), config=only)
    np.testing.assert_allclose(weighted.quantile(0.5), repeated.quantile(0.5), rtol=0.02)


@pytest.mark.parametrize("values", [[1.5, 2.25], [0, 0, 0, 7.5], [4, 4, 4], [-2, 0, 5], [0, 1]])
def test_very_small_samples_give_finite_draws_near_the_data(values):
    drawn = fit(values).sample(4000).y
    assert np.isfinite(drawn).all()
    assert min(values) <= drawn.median() <= max(values)
    assert drawn.min() >= 0 or min(values) < 0


def test_a_category_keeps_its_shares():
    drawn = fit(["a"] * 30 + ["b"] * 10).sample(4000).y
    assert (drawn == "b").mean() == pytest.approx(0.25, abs=0.03)


def test_mistyped_and_unsuitable_families_are_refused():
    with pytest.raises(jaxgen.InputError, match="lognorm"):
        fit([1.0, 2.0, 4.0], config={"families": "lognormal"})
    with pytest.raises(jaxgen.InputError, match="suits"):
        fit([-1.5, 2.0, 4.0], config={"families": "poisson"})
