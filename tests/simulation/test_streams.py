import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import jaxgen
from jaxgen.streams.conditions import RowReader, as_rows
from jaxgen.streams.sources import seed_path, uniforms


def calls(draw, n, **conditions):
    return [draw(**conditions) for _ in range(n)]


def test_each_draw_is_the_quantile_of_its_uniform(service, job):
    drawn = calls(service.stream(seed=3, substream=2), 256, **job)
    levels = uniforms(seed_path(["minutes"], 3, 2), 0, 256)
    exact = service.quantile(levels, given=job).to_numpy()[0]
    assert {type(value) for value in drawn} == {float}
    np.testing.assert_allclose(drawn, exact, rtol=2e-4)
    assert np.mean(np.array(drawn) == 0) == pytest.approx(0.2, abs=0.08)


def test_values_do_not_depend_on_buffering(service, job):
    whole = service.stream(given=job).take(2500).tolist()
    assert calls(service.stream(), 2500, **job) == whole
    pieces = service.stream(given={"kind": "slow"})
    parts = [pieces.take(n, load=0.5, day=job["day"]) for n in (1, 0, 1022, 1, 1476)]
    assert np.concatenate(parts).tolist() == whole
    # A new stream has no table for its first call.
    assert [service.stream().reset(k)(job) for k in range(0, 2500, 5)] == whole[::5]


@given(st.lists(st.tuples(st.sampled_from([0.1, 0.9]), st.integers(1, 400)), max_size=8))
def test_a_draw_depends_only_on_its_place_and_conditions(service, runs):
    fixed = {"kind": "fast", "day": "2023-02-01"}
    draw, start = service.stream(given=fixed), 0
    for load, length in runs:
        alone = service.stream(given=fixed).take(start + length, load=load)[start:]
        assert calls(draw, length, load=load) == alone.tolist()
        start += length
    assert draw.position == start


def test_common_random_numbers_antithetic_pairs_and_substreams(service, job):
    draw = service.stream(given=job)
    plain = draw.take(4000)
    assert (draw.reset().take(4000, load=0.9) >= plain).mean() > 0.97
    assert stats.spearmanr(plain, draw.antithetic().take(4000)).statistic < -0.98
    for other in (draw.substream(1), service.stream(given=job, seed=1)):
        assert abs(stats.spearmanr(plain, other.take(4000)).statistic) < 0.06
    assert stats.ks_2samp(plain, service.sample(4000, given=job).minutes).pvalue > 0.01


@given(
    st.none() | st.floats(-1e30, 1e30),
    st.sampled_from(["fast", "slow", " SLOW", None]),
    st.none() | st.datetimes(pd.Timestamp("1950"), pd.Timestamp("2100")),
)
def test_one_row_is_encoded_as_a_table_is(service, load, kind, day):
    row, reader = {"load": load, "kind": kind, "day": day}, RowReader(service.schema, {})
    ours = as_rows(reader.encode(*reader.key(row)))
    theirs = service.encode_conditions(service.read_rows(row))
    np.testing.assert_array_equal(ours.codes, theirs.codes)
    np.testing.assert_allclose(ours.values, theirs.values, rtol=1e-6)


def test_conditions_come_in_any_usual_form(service, job):
    first, frame = service.stream()(**job), pd.DataFrame([job])
    assert service.stream(given=frame)() == first
    assert service.stream()(frame.iloc[0]) == first
    assert service.stream()(next(frame.itertuples())) == first
    assert service.stream(given={**job, "load": 0})(LOAD=np.float32(0.5), unused=[1]) == first
    draw = service.stream(given=job)
    draw.take(2, load=0.5)
    assert np.isfinite([draw(load=pd.NA), draw(load=None), draw(load=1e12)]).all()


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"kind": "slw"}, "'slow'"),
        ({"loads": 1}, "Did you mean 'load'"),
        ({"load": np.ones(2)}, "one value"),
        ({"load": np.inf}, "finite"),
    ],
)
def test_mistakes_are_named_and_use_up_no_draw(service, job, conditions, message):
    draw = service.stream(given=job)
    draw.take(2, load=0.5)
    with pytest.raises(jaxgen.InputError, match=message):
        draw(**conditions)
    assert draw.position == 2
    with pytest.raises(jaxgen.InputError, match="lacks the conditions kind, day"):
        service.stream()(load=1)


def test_copies_go_on_from_the_same_place(service, job):
    draw = service.stream(given=job, seed=5)
    draw.take(7)
    twins = [copy.deepcopy(draw), pickle.loads(pickle.dumps(draw))]
    expected = calls(draw, 5)
    assert [calls(twin, 5) for twin in twins] == [expected, expected]


def test_values_are_plain_python_in_the_targets_own_steps(classic):
    rng = np.random.default_rng(0)
    counts = calls(classic(n=rng.poisson(4, 500)).stream(), 3000)
    assert {type(value) for value in counts} == {int}
    assert np.mean(counts) == pytest.approx(4, abs=0.25)
    tenths = calls(classic(x=rng.gamma(2, 9, 500).round(1)).stream(), 100)
    assert tenths == [round(value, 1) for value in tenths]
    lengths = pd.to_timedelta(rng.integers(60, 120, 500), "s")
    assert 55 < classic(x=lengths).stream()() < 125
    assert set(calls(classic(x=list("aab") * 9).stream(), 100)) == {"a", "b"}


def test_one_seed_pairs_models_of_one_target_but_not_different_targets(service, classic, job):
    values = np.random.default_rng(0).gamma(2, 9, 500)
    ours = service.stream(given=job).take(4000)
    same, other = (classic(**{name: values}).stream().take(4000) for name in ("minutes", "gap"))
    assert stats.spearmanr(ours, same).statistic > 0.98
    assert abs(stats.spearmanr(ours, other).statistic) < 0.06


def test_resampled_values_are_never_interpolated():
    values = np.random.default_rng(0).normal(0, 1, 2000).round(3) * 7
    model = jaxgen.fit({"x": values}, target="x", model="empirical")
    assert np.isin(model.stream().take(5000).round(3), values.round(3)).all()


def test_several_targets_come_as_a_named_tuple(classic):
    rng = np.random.default_rng(0)
    model = classic(items=rng.poisson(4, 500), minutes=rng.gamma(2, 9, 500))
    drawn = calls(model.stream(), 200)
    assert (type(drawn[0].items), type(drawn[0].minutes)) == (int, float)
    np.testing.assert_array_equal(model.stream().take(200), drawn)
    assert len(set(drawn)) == 200
    with pytest.raises(jaxgen.InputError, match="one numeric target"):
        model.stream(antithetic=True)
