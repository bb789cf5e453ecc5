import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import jaxgen
from jaxgen.models.building import quick_overrides
from jaxgen.simulation.memory import Memory


def machines(steps, seed=0):
    """Two shuffled AR(1) series with correlation 0.8 and spread 5, around 50 and 70."""
    noise = np.random.default_rng(seed).normal(0, 3, (2, steps))
    heat = signal.lfilter([1], [1, -0.8], noise) + np.array([[50], [70]])
    table = {"machine": np.repeat(["a", "b"], steps), "step": np.tile(np.arange(steps), 2)}
    return pd.DataFrame({**table, "heat": heat.ravel().round(1)}).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def model():
    options = {"lags": 2, "time": "step", "series": "machine"}
    quick = quick_overrides("mixture", True)
    return jaxgen.fit(machines(2048), target="heat", config=quick, **options)


def test_paths_have_each_series_level_spread_and_autocorrelation(model):
    given = machines(300, seed=1).drop(columns="heat")
    paths = model.sample(32, given=given)
    assert list(paths) == ["path", "step", "machine", "heat"]
    assert paths.step[:600].tolist() == given.step.tolist()
    for machine, level in {"a": 50, "b": 70}.items():
        heat = paths[paths.machine == machine].pivot(index="step", columns="path", values="heat")
        assert heat.to_numpy().mean() == pytest.approx(level, abs=1.5)
        assert heat.iloc[0].mean() == pytest.approx(level, abs=4)
        assert heat.to_numpy().std() == pytest.approx(5, rel=0.2)
        assert heat.apply(pd.Series.autocorr).mean() == pytest.approx(0.8, abs=0.07)


def test_paths_continue_from_history(model):
    history = pd.DataFrame({"machine": list("aabb"), "heat": [58.0, 60.0, 62.0, 60.0]})
    firsts = model.paths(32, given={"machine": ["b", "a"]}, history=history)
    means = firsts.groupby("machine").heat.mean()
    assert means.tolist() == pytest.approx([58, 62], abs=2)
    with pytest.raises(jaxgen.InputError, match="no rows for the series 'b'"):
        model.paths(given={"machine": "b"}, history=history[:2])


def test_a_saved_model_gives_the_same_paths(model, tmp_path):
    model.save(tmp_path / "model")
    options = {"steps": 70, "given": {"machine": "a"}}
    paths, loaded = model.paths(64, **options), jaxgen.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.paths(64, **options), paths)
    assert repr(loaded) == repr(model)
    assert not paths.equals(model.paths(64, seed=1, **options))
    assert model.paths(0, **options).empty


def test_a_stream_remembers_its_draws(model):
    draw = model.stream(given={"machine": "b"})
    path = pd.Series([draw() for _ in range(1500)])
    assert path.autocorr() == pytest.approx(0.8, abs=0.07)
    assert path.mean() == pytest.approx(70, abs=2)
    assert draw.substream(0)() == path[0]


def test_scores_are_one_step_ahead(model):
    test = machines(128, seed=2)
    assert model.score(test)["crps"] == pytest.approx(3 / np.sqrt(np.pi), rel=0.2)
    ordered = model.with_past(test).sort_values(["machine", "step"])
    np.testing.assert_allclose(ordered.heat_lag1[1:127], ordered.heat[:126])
    assert len(ordered) == 2 * 127


@given(st.integers(0, 30), st.integers(0, 2**32))
def test_training_rows_see_what_a_path_would(seen, seed):
    memory = Memory((1, 3), (2, 16), (True, False), (0.0, 0.0), (1.0, 1.0))
    rng = np.random.default_rng(seed)
    values = np.c_[rng.normal(size=41), rng.integers(3, size=41)]
    state = memory.blank(1)
    for row in values[40 - seen : 40]:
        state = memory.advance(state, row[None])
    trained = memory.of_rows(values, np.minimum(np.arange(41), seen))[40]
    np.testing.assert_allclose(memory.conditions(state)[0], trained, atol=1e-9)
    values[rng.random(41) < 0.2] = np.nan
    trained = memory.of_rows(values, np.minimum(np.arange(41), seen))[40]
    continued = memory.conditions(memory.after(values[40 - seen : 40]))[0]
    np.testing.assert_allclose(continued, trained, atol=1e-9)


def test_without_conditions_sample_gives_one_path():
    table = {"t": np.arange(90), "sky": ["sun", "sun", "rain"] * 30}
    model = jaxgen.fit(table, target="sky", time="t", lags=[1, 3], model="parametric")
    path = model.sample(500)
    assert list(path) == ["path", "sky"]
    assert (path.sky == "rain").mean() == pytest.approx(1 / 3, abs=0.07)
    draw = model.stream()
    assert {draw() for _ in range(30)} == {"sun", "rain"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 0}, "lags must be"),
        ({"lags": 1000}, "lagged columns"),
        ({"lags": [50], "series": "machine"}, "longest sequence has 20 rows"),
        ({"lags": 1, "time": "step"}, "--series"),
    ],
)
def test_mistakes_are_refused_before_training(options, message):
    with pytest.raises(jaxgen.InputError, match=message):
        jaxgen.fit(machines(20), target="heat", **options)
