"""The default input model against distributions that are known."""

import dataclasses

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxgen
from jaxgen.configs.mixture import QUICK
from jaxgen.models.mixture import additive
from jaxgen.models.mixture import model as mixture
from jaxgen.models.mixture.parts import make_parts

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def fit(table, target="y"):
    return jaxgen.fit(table, target=target, config=QUICK)


def jobs(rows, seed):
    """A lognormal time, or 0 for a cancelled job; it is longer at weekends and without a size."""
    rng = np.random.default_rng(seed)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 280, rows), "D")
    size = np.where(rng.random(rows) < 0.2, np.nan, rng.uniform(0, 2, rows).round(2))
    kind = rng.choice(["new", "old"], rows)
    median = np.exp(np.nan_to_num(size, nan=3.0) + 0.7 * (day.day_of_week >= 5))
    zero = np.where(kind == "new", 0.4, 0.1)
    y = np.where(rng.random(rows) < zero, 0, (median * rng.lognormal(0, 0.4, rows)).round(3))
    return pd.DataFrame({"day": day, "size": size, "kind": kind, "y": y}), np.asarray(median), zero


@pytest.fixture(scope="module")
def times():
    return fit(jobs(3000, 0)[0])


def test_cdf_follows_dates_categories_and_missing_conditions(times):
    test, median, zero = jobs(250, 1)
    exact = zero + (1 - zero) * stats.lognorm(0.4, scale=median).cdf(test.y)
    assert np.abs(times.cdf(test) - exact).mean() < 0.035


def test_a_point_mass_comes_back_exactly_at_its_frequency(times):
    case = {"day": "2024-06-03", "size": 1.0, "kind": "new"}
    draws = times.sample(50_000, given=case).y
    assert (draws == 0).mean() == pytest.approx(0.4, abs=0.06)
    assert draws.min() == 0
    assert np.exp(times.log_prob({**case, "y": 0})[0]) == pytest.approx(
        (draws == 0).mean(), abs=0.01
    )
    np.testing.assert_allclose(draws, draws.round(3), atol=1e-12)


def test_draws_quantiles_cdf_and_density_are_one_distribution(times):
    case = {"day": "2024-06-08", "size": 0.5, "kind": "old"}
    draws = times.sample(50_000, given=case).y
    quantiles = times.quantile(LEVELS, given=case).iloc[0].to_numpy()
    np.testing.assert_allclose(quantiles, np.quantile(draws, LEVELS), rtol=0.02)
    np.testing.assert_allclose(
        times.cdf({**case, "y": np.resize(quantiles[1:], 250)})[:4], LEVELS[1:], atol=1e-3
    )
    grid = np.linspace(0.01, 12, 250)
    area = np.trapezoid(np.exp(times.log_prob({**case, "y": grid})), grid)
    assert area == pytest.approx(np.ptp(times.cdf({**case, "y": grid})), abs=0.005)
    assert times.log_prob({**case, "y": -1})[0] == -np.inf


def test_widening_scales_the_spread_and_keeps_the_point_mass(times):
    case = {"day": "2024-06-03", "size": 1.0, "kind": "new"}
    wider = dataclasses.replace(times, params=times.model.widen(times.params, 1.5))
    before, after = (model.sample(50_000, given=case).y for model in (times, wider))
    assert (before == 0).equals(after == 0)
    ranges = [np.ptp(np.log(own[own > 0].quantile([0.25, 0.75]))) for own in (before, after)]
    assert ranges[1] / ranges[0] == pytest.approx(1.5, rel=0.05)


def test_far_conditions_give_finite_draws(times):
    far = {"day": "2200-01-01", "size": 1e30, "kind": "old"}
    assert np.isfinite(times.sample(50_000, given=far).y).all()


def test_scores_match_their_definitions(times):
    test = jobs(250, 1)[0]
    levels = np.arange(1, 20) / 20
    error = test.y.to_numpy()[:, None] - times.quantile(levels, given=test).to_numpy()
    scores = times.score(test)
    assert scores["quantile_loss"] == pytest.approx(
        np.maximum(levels * error, (levels - 1) * error).mean(), rel=1e-4
    )
    assert scores["coverage90"] == pytest.approx(np.mean((error[:, 0] >= 0) & (error[:, -1] <= 0)))
    assert scores["crps"] == pytest.approx(2 * scores["quantile_loss"], rel=0.1)


@pytest.mark.parametrize("unit", [1e6, 1e-6])
def test_other_units_give_the_same_model(times, unit):
    table, test = jobs(3000, 0)[0], jobs(250, 1)[0]
    rescaled = fit(table.assign(y=table.y * unit)).quantile(LEVELS, given=test)
    np.testing.assert_allclose(
        rescaled / unit, times.quantile(LEVELS, given=test), rtol=0.01, atol=0.01
    )


def test_given_is_checked(times):
    with pytest.raises(jaxgen.InputError, match=r"kind.*ancient"):
        times.sample(1, given={"day": "2024-06-08", "size": 1, "kind": "ancient"})
    with pytest.raises(jaxgen.InputError, match="lack 'size'"):
        times.sample(1, given={"day": "2024-06-08", "kind": "old"})
    with pytest.raises(jaxgen.InputError, match="needs conditions"):
        times.sample(1)
    with pytest.raises(jaxgen.InputError, match="between 0 and 1"):
        times.quantile([5, 95], given=jobs(3, 0)[0])
    nobody = jobs(3, 0)[0][:0]
    assert times.sample(5, given=nobody).shape == (0, 4)
    assert times.quantile(LEVELS, given=nobody).shape == (0, 5)


def test_counts_without_conditions():
    counts = np.random.default_rng(0).poisson(2.0, 2000).astype("int16")
    model = fit(pd.DataFrame({"y": counts}))
    masses = np.exp(model.log_prob({"y": np.arange(-1, 40)}))
    assert masses.sum() == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(masses, stats.poisson(2.0).pmf(np.arange(-1, 40)), atol=0.025)
    np.testing.assert_allclose(
        model.cdf({"y": np.arange(-1, 40) + 0.5}), np.cumsum(masses), atol=1e-4
    )
    draws = model.sample(50_000).y
    assert draws.dtype == "int16"
    np.testing.assert_allclose(np.bincount(draws)[:6] / len(draws), masses[1:7], atol=0.01)


def test_a_rare_heavy_tail_keeps_its_weight():
    rng, rows = np.random.default_rng(0), 20_000
    large = rng.random(rows) < 0.03
    y = np.where(large, 300 * (1 + rng.pareto(1.5, rows)), rng.lognormal(4, 0.7, rows))
    far = fit(pd.DataFrame({"y": y})).quantile([0.999]).iloc[0, 0]
    assert far == pytest.approx(300 * 30 ** (1 / 1.5), rel=0.2)


def test_twenty_rows_are_enough():
    values = np.random.default_rng(0).gamma(9, 2, 20)
    draws = fit(pd.DataFrame({"y": values})).sample(50_000).y
    assert draws.min() > 0
    assert draws.mean() == pytest.approx(values.mean(), rel=0.1)
    assert draws.std() == pytest.approx(values.std(), rel=0.35)


def test_several_targets_keep_their_dependence():
    rng = np.random.default_rng(0)
    first = rng.normal(size=2000)
    table = pd.DataFrame({"a": first, "b": first + rng.normal(0, 0.2, 2000), "sign": first > 0})
    model = fit(table, ["a", "b", "sign"])
    draws = model.sample(4000)
    assert draws.a.corr(draws.b) == pytest.approx(0.98, abs=0.01)
    assert np.mean(draws.sign == (draws.a > 0)) > 0.85
    assert model.quantile([0.5, 0.841])["b"].iloc[0].tolist() == pytest.approx([0, 1.02], abs=0.12)


def test_single_draws_for_many_rows_are_independent_draws_of_the_pool(times):
    networks = times.params["networks"]
    bias = np.array(networks["Dense_1"]["bias"])
    bias[0, 1] -= 3  # one member's forecast is now far narrower than the other's
    networks = networks | {"Dense_1": networks["Dense_1"] | {"bias": bias}}
    model = dataclasses.replace(times, params=times.params | {"networks": networks})
    drawn = model.sample(given=jobs(40_000, 2)[0].drop(columns="y"))
    zero = model.cdf(drawn.assign(y=0.0))
    assert (drawn.y == 0).mean() == pytest.approx(zero.mean(), abs=0.007)
    levels = ((model.cdf(drawn) - zero) / (1 - zero))[drawn.y > 0]
    assert stats.kstest(levels, "uniform").statistic < 0.012
    distances = np.abs(levels - 0.5)
    assert abs(np.corrcoef(distances[1:], distances[:-1])[0, 1]) < 0.02


def test_rows_that_all_choose_one_member_get_its_forecast(times, monkeypatch):
    parts = make_parts(times.config, times.schema.spec(times.padded_rows))
    conditions = times.encode_conditions(times.read_rows(jobs(64, 3)[0]))
    inputs = jax.device_put(conditions), mixture._blank(parts, 64), 0
    monkeypatch.setattr(jax.random, "randint", lambda key, shape, *_: jax.numpy.ones(shape, int))
    dealt = jax.jit(lambda params: mixture._dealt(parts, params, *inputs, None))(times.params)
    pooled = jax.jit(lambda params: mixture._ensemble(parts, params, *inputs))(times.params)
    second = pooled.numbers.centres[..., times.config.components :]
    np.testing.assert_allclose(dealt.numbers.centres, second, atol=1e-4)


def test_the_additive_mean_is_its_features_times_its_coefficients(times):
    fitted, rows = times.params["additive"], times.read_rows(jobs(64, 3)[0])
    design = additive.design(times.schema.spec(1).conditions)
    conditions = times.encode_conditions(rows)
    conditions.codes[::7] = -1
    features = jax.jit(lambda own: additive.features(design, fitted["knots"], own))(conditions)
    found = jax.jit(lambda own: additive.predict(design, fitted, own))(conditions)
    expected = np.float64(features) @ fitted["coefficients"].T + fitted["intercept"]
    np.testing.assert_allclose(found, expected, atol=1e-4)
