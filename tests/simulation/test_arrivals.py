import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.cli.main import run

MONDAY = pd.Timestamp("2024-01-01")


def shop(weeks=26, busy=1.0, spread=0.0, seed=0):
    """Open 08:30 to 17:00 with a peak at noon; Saturdays until 13:00 at half the rate."""
    rng, times = np.random.default_rng(seed), []
    for day in range(7 * weeks):
        level = busy * [1, 1, 1, 1, 1, 0.5, 0][day % 7] * rng.lognormal(-(spread**2) / 2, spread)
        hours = rng.uniform(8.5, 17, rng.poisson(level * 30 * 8.5))
        kept = (rng.uniform(0, 30, len(hours)) < rate(hours)) & ((hours < 13) | (day % 7 < 5))
        times.append(day * 24 + hours[kept])
    moments = MONDAY + pd.to_timedelta(np.concatenate(times), "h")
    return pd.DataFrame({"at": moments.round("s")})


def rate(hours):
    return 10 + 20 * np.exp(-((hours - 12) ** 2) / 2)


@pytest.fixture(scope="module")
def model():
    return jaxgen.fit_arrivals(shop())


def weekday_totals(times):
    days = times["at"].dt.normalize()
    return days[days.dt.day_of_week < 5].value_counts()


def test_a_log_gives_the_true_rate_and_opening_hours(model):
    profile = model.profile() * 12
    hours = profile.index.total_seconds().to_numpy() / 3600 + 1 / 24
    open_ = (hours > 8.5) & (hours < 17)
    assert np.abs(profile.Tuesday[open_] / rate(hours[open_]) - 1).mean() < 0.06
    assert profile.Saturday.sum() / profile.Tuesday[hours < 13].sum() == pytest.approx(0.5, 0.1)
    assert not profile[hours < 8.4].any().any()
    assert not profile.Sunday.any()
    assert not profile.Saturday[hours > 13.1].any()


@pytest.mark.parametrize("spread", [0.0, 0.25])
def test_daily_totals_vary_as_much_as_the_real_ones(spread):
    log = shop(spread=spread)
    real, ours = weekday_totals(log), weekday_totals(jaxgen.fit_arrivals(log).times(1400))
    assert ours.mean() == pytest.approx(real.mean(), rel=0.03)
    assert ours.std() == pytest.approx(real.std(), rel=0.15)


def test_a_sparse_log_keeps_its_rate():
    log = shop(busy=0.01)
    times = jaxgen.fit_arrivals(log).times(20 * 182)["at"]
    assert len(times) == pytest.approx(20 * len(log), rel=0.1)
    assert times.dt.hour.between(8, 17).mean() > 0.97


def test_counts_give_the_same_model_as_their_log(model):
    log = shop()["at"].dt.floor("5min")
    counts = log.value_counts().rename("n").reset_index()
    pd.testing.assert_frame_equal(jaxgen.fit_arrivals(counts, count="n").profile(), model.profile())
    hourly = log.groupby([log.dt.date.rename("day"), log.dt.hour.rename("hour")]).size()
    parted = jaxgen.fit_arrivals(hourly.rename("n").reset_index(), time=["day", "hour"], count="n")
    assert parted.profile().Monday.iloc[12] == pytest.approx(27, rel=0.1)


def test_zeros_may_be_written_out_and_a_stamp_may_stray():
    log = shop()["at"].dt.floor("h")
    hours = pd.date_range(log.min(), log.max(), freq="h", name="at")
    table = log.value_counts().reindex(hours, fill_value=0).rename("n").reset_index()
    expected = jaxgen.fit_arrivals(table[table.n > 0], count="n").profile()
    table.loc[3, "at"] -= pd.Timedelta(seconds=1)
    table = table[(table["at"].dt.day_of_week < 6) & (table["at"].dt.hour < 20)]
    found = jaxgen.fit_arrivals(table, count="n").profile()
    pd.testing.assert_frame_equal(found, expected, rtol=0.02)


def test_part_of_a_week_says_nothing_against_the_rest():
    log = shop(weeks=1, busy=5)
    profile = jaxgen.fit_arrivals(
        log[log["at"].between("2024-01-01 12:00", "2024-01-04")]
    ).profile()
    np.testing.assert_allclose(profile.sum(), profile.Tuesday.sum(), rtol=0.15)


def test_holidays_are_left_out(model):
    log = shop()
    holidays = log["at"].dt.day_of_year.isin([8, 15, 22, 29])
    gappy = jaxgen.fit_arrivals(log[~holidays])
    assert gappy.profile().Monday.sum() == pytest.approx(model.profile().Monday.sum(), rel=0.03)
    assert "4 days" in gappy.notes[0]


def test_times_counts_samples_and_streams_tell_one_story(model):
    start = pd.Timestamp("2025-03-07 12:00")
    times = model.times(4, start=start, seed=2)["at"]
    assert times.is_monotonic_increasing
    assert times.between(start, start + pd.Timedelta(days=4)).all()
    counts = model.counts(4, start=start, seed=2).set_index("at")["count"]
    assert counts[counts > 0].to_dict() == times.dt.floor("5min").value_counts().to_dict()
    assert model.sample(200, given={"at": start}, seed=2)["at"].equals(times[:200])
    gap = model.stream(unit="hours", start=start, seed=2)
    hours = (times - start).dt.total_seconds() / 3600
    np.testing.assert_allclose(np.cumsum([gap() for _ in times]), hours, atol=1e-6)
    assert gap.substream(1)() != gap.substream(0)() == pytest.approx(hours[0], abs=1e-6)


def test_the_banks_days_are_matched(shared_data):
    path = shared_data / "inputs" / "bank_calls.csv"
    real = pd.read_csv(path).Calls.to_numpy().reshape(-1, 169)
    ours = jaxgen.fit_arrivals(path).counts(1400)["count"].to_numpy().reshape(-1, 169)
    np.testing.assert_allclose(ours.mean(axis=0), real.mean(axis=0), rtol=0.04)
    assert ours.sum(axis=1).std() == pytest.approx(real.sum(axis=1).std(), rel=0.1)
    left = [days - days.mean(axis=0) for days in (ours, real)]
    for lag in (1, 12, 48):
        found = [np.mean(own[:, lag:] * own[:, :-lag]) / own.var() for own in left]
        assert found[0] == pytest.approx(found[1], abs=0.06)


HOURS = pd.date_range(MONDAY, periods=48, freq="h")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"at": np.arange(48.0)}, {}, "Name the column of arrival times"),
        ({"at": np.arange(48.0)}, {"time": "at"}, "does not hold dates"),
        ({"at": HOURS, "a": 1, "b": 2}, {}, "--count"),
        ({"at": HOURS, "n": -1}, {"count": "n"}, "whole number"),
        ({"at": HOURS[:3]}, {}, "at least 10"),
        ({"at": [pd.Timestamp("1900-01-01 00:00:01"), *HOURS, *HOURS]}, {}, "stray"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(jaxgen.InputError, match=message):
        jaxgen.fit_arrivals(table, **options)


def test_the_command_fits_saves_and_generates(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shop(weeks=3).to_csv("log.csv", index=False)
    assert run(["arrivals", "log.csv", "--save", "model", "--out", "first.csv"]) == 0
    assert "Sun 0.0" in capsys.readouterr().out
    assert run(["arrivals", "model", "--out", "second.csv"]) == 0
    assert run(["sample", "model", "--n", "50", "--out", "some.csv"]) == 0
    first = pd.read_csv("first.csv")
    assert first.equals(pd.read_csv("second.csv"))
    assert first[:50].equals(pd.read_csv("some.csv"))
    assert run(["arrivals", "log.csv", "--out", "log.csv"]) == 2
    assert run(["arrivals", "log.csv", "--days", "3"]) == 2


def test_flaws_in_a_table_are_named():
    hours = pd.DataFrame({"at": pd.date_range(MONDAY, periods=400, freq="h"), "calls": 5.0})
    with pytest.raises(jaxgen.InputError, match="no rows"):
        jaxgen.fit_arrivals(hours.head(0))
    gappy = jaxgen.fit_arrivals(hours.assign(calls=hours.calls.mask(hours.index < 3)))
    assert "3 rows without a count" in gappy.notes[0]
    dirty = hours.assign(cost=["#DIV/0!", *map(str, range(399))])
    with pytest.raises(jaxgen.InputError, match=r"'cost'.*--time"):
        jaxgen.fit_arrivals(dirty)
    assert jaxgen.fit_arrivals(dirty, time="at", count="calls").arrivals == 2000


def test_counts_stay_counts_across_clock_changes():
    hours = pd.date_range("2024-10-01", periods=1440, freq="h", tz="US/Eastern")
    fitted = jaxgen.fit_arrivals(pd.DataFrame({"at": hours, "calls": 50}))
    assert fitted.profile().sum().mean() == pytest.approx(1200, rel=0.01)
    assert fitted.times(1, start="2025-03-09")["at"].is_monotonic_increasing
    later, earlier = fitted.sample(1, given={"at": ["2025-03-10", "2025-03-09"]})["at"]
    assert later > earlier


def test_dates_may_be_numbers():
    days = pd.date_range("2024-01-01", periods=60)
    table = pd.DataFrame({"date": days.strftime("%Y%m%d").astype(int), "n": 40})
    assert jaxgen.fit_arrivals(table, count="n").profile().sum().mean() == pytest.approx(40)


def test_a_copy_of_a_stream_goes_on_from_where_it_was(model):
    gap = model.stream(seed=3)
    assert min(gap() for _ in range(300)) >= 0
    twins = [copy.deepcopy(gap), pickle.loads(pickle.dumps(gap))]
    assert [twin() for twin in twins] == [gap()] * 2
