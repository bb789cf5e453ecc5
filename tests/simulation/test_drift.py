import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.fitting.problem import define_problem
from jaxgen.models.building import quick_overrides
from jaxgen.simulation import recency
from jaxgen.simulation.stand_ins import find_stand_ins


def readings(step):
    """Shuffled daily rows, whose level rises by `step` after three fifths of the time."""
    rng = np.random.default_rng(0)
    values = rng.normal(50, 2, 1000) + step * (np.arange(1000) >= 600)
    table = pd.DataFrame({"day": pd.date_range("2020", periods=1000), "x": values})
    return table.sample(frac=1, random_state=0)


def recent(table, **options):
    options = {"time": "day", "config": {"families": "norm"}, **options}
    return jaxgen.fit(table, target="x", model="parametric", **options)


def test_recent_rows_weigh_more_after_a_change():
    model = recent(readings(10), ignore="day")
    assert model.quantile(0.5).iloc[0, 0] == pytest.approx(60, abs=1)
    assert "halves with every" in model.notes[-1]


def test_rows_weigh_the_same_without_a_change():
    table = readings(0)
    model = recent(table, ignore="day")
    assert model.quantile(0.5).iloc[0, 0] == pytest.approx(table.x.mean(), abs=1e-3)
    assert "weigh the same" in model.notes[-1]
    assert "too few" in recent(table.head(20)).notes[-1]


def test_a_time_column_must_order_the_rows():
    with pytest.raises(jaxgen.InputError, match="same day"):
        recent(readings(0).assign(day=3))
    with pytest.raises(jaxgen.InputError, match="Did you mean 'day'"):
        recent(readings(0), time="days")


def test_a_change_in_spread_or_in_shares_counts_too():
    rng, table = np.random.default_rng(0), readings(0).sort_index()
    late = table.index >= 600
    wider = recent(table.assign(x=rng.normal(50, np.where(late, 6, 2))), ignore="day")
    assert np.ptp(wider.quantile([0.16, 0.84]).to_numpy()) == pytest.approx(12, rel=0.15)
    kinds = np.where(rng.random(1000) < np.where(late, 0.8, 0.2), "web", "phone")
    drawn = recent(table.assign(x=kinds), ignore="day").sample(2000).x
    assert np.mean(drawn == "web") == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("rows", [70, 200, 5000])
def test_chance_is_seldom_taken_for_drift(rows):
    ages, uniforms = np.linspace(1, 0, rows), np.random.default_rng(0).random((20, rows, 2))
    found = [recency.half_life(own - 0.5, ages, np.ones(rows), 0) for own in uniforms]
    assert np.isfinite(found).mean() <= 0.1


def test_stand_ins_are_what_trends_overall_or_within_a_series():
    rng, week, store = np.random.default_rng(0), *np.divmod(np.arange(156 * 10), 10)
    day = pd.Timestamp("2020-01-06") + pd.to_timedelta(7 * week, "D")
    noise = rng.normal(size=(3, len(day)))
    table = pd.DataFrame({"day": day, "store": store, "year": day.year, "month": day.month})
    table = table.assign(
        prices=50 * store + (store % 2 - 0.5) * week / 10 + noise[0],
        warmth=10 * np.sin(2 * np.pi * week / 52) + noise[1],
        area=1.1 * store,
        sales=noise[2],
    )
    assert find_stand_ins(define_problem(table, target="sales"), "day") == ["year", "prices"]
    assert find_stand_ins(define_problem(table, target="sales", ignore="day"), "day") == []


def market(effect):
    """A price that trends, and sales that depend on it through `effect(price, day)`."""
    rng, day = np.random.default_rng(0), np.arange(1250)
    price = day / 300 + rng.normal(0, 0.4, 1250)
    sales = effect(price, day) + rng.normal(0, 1, 1250)
    table = pd.DataFrame({"day": pd.date_range("2020", periods=1250), "price": price, "x": sales})
    options = {"target": "x", "config": quick_overrides("mixture", True)}
    plain, timed = (jaxgen.fit(table[:1000], time=time, **options) for time in (None, "day"))
    return plain, timed, table[1000:]


def test_a_cause_is_kept_although_it_trends():
    plain, timed, future = market(lambda price, day: -2 * price)
    pd.testing.assert_frame_equal(*(m.quantile([0.1, 0.9], given=future) for m in (plain, timed)))


def test_a_stand_in_that_misleads_is_ignored(tmp_path):
    _, timed, future = market(lambda price, day: (price - day / 300) * np.where(day < 800, 3, -3))
    assert "ignores what mostly follows day: price" in timed.notes[0]
    timed.save(tmp_path / "model")
    draw = jaxgen.load(tmp_path / "model").stream(given=future.iloc[0])
    assert draw(price=1.0) == draw.reset()(price=9.0)


def test_forecasts_widen_where_the_backtest_was_too_sure():
    rng = np.random.default_rng(1)
    plain, timed, future = market(lambda price, day: rng.normal(0, 2.5 * (day >= 800)) - 2 * price)
    before, after = (np.ptp(m.quantile([0.1, 0.9], given=future).mean()) for m in (plain, timed))
    assert "times as wide" in timed.notes[-1]
    assert 1.3 * before < after
