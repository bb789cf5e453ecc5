import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest

import jaxgen
from jaxgen.layout import Rows
from jaxgen.models.protocol import Model, draw_by_row
from jaxgen.models.table import BUILT_IN, ENTRIES
from jaxgen.training.stages import Schedule, closed_form, gradient

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.normal(size=400), "y": RNG.normal(10, 2, size=400)})


def normal(config, spec, shift=0.0):
    """Independent normal targets, whatever the conditions."""

    def learn(key, params, data):
        mean = np.average(data.train.targets.values, axis=0, weights=data.train.weights)
        return {"mean": mean}, data

    def draw(params, key, conditions):
        noise = jax.random.normal(key, (len(conditions.codes), len(spec.targets)))
        values = params["mean"] + shift + config.spread * noise
        return Rows(jnp.zeros(values.shape, jnp.int32), values)

    return Model((closed_form(learn, traced=False),), draw_by_row(draw))


def forget():
    for name in set(ENTRIES) - BUILT_IN:
        del ENTRIES[name], jaxgen.MODELS[name]


@pytest.fixture(autouse=True)
def registered():
    jaxgen.register("normal", normal, config={"spread": 1.0}, summary="a bell curve")
    yield
    forget()


def test_it_does_both_jobs():
    assert jaxgen.MODELS["normal"] == "a bell curve"
    rows = jaxgen.fit(TABLE, model="normal", config={"spread": 0.5}).sample(1000)
    np.testing.assert_allclose([rows.y.mean(), rows.y.std()], [10, 1], atol=0.3)
    model = jaxgen.fit(TABLE, target="y", model="normal")
    quantiles = model.quantile([0.16, 0.84], given={"x": 0})
    np.testing.assert_allclose(quantiles, [[8, 12]], atol=0.5)


def test_compare_ranks_it():
    jaxgen.register("off", lambda *both: normal(*both, shift=3), config=lambda: {"spread": 1.0})
    table = jaxgen.compare(TABLE, target="y", models="off,normal", seeds=1, quick=True)
    assert list(table["model"]) == ["normal", "off"]


def test_registering_again_changes_later_fits_only():
    earlier = jaxgen.fit(TABLE, model="normal")
    jaxgen.register("normal", lambda *both: normal(*both, shift=5), config={"spread": 1.0})
    assert jaxgen.fit(TABLE, model="normal").sample(1000).y.mean() > 18
    assert earlier.sample(1000).y.mean() < 11


def test_a_fit_never_resumes_from_the_state_of_other_code(tmp_path, monkeypatch, caplog):
    def drawn_to(goal):
        def build(config, spec):
            stage = gradient(
                "mean",
                init=lambda key, params, data: jnp.zeros(len(spec.targets)),
                loss=lambda mean, params, batch, noise: (mean[0] - goal) ** 2 + 0 * batch.weights,
                optimizer=optax.sgd(0.2),
                schedule=Schedule(epochs=40, steps=4, batch_size=8),
            )
            return normal(config, spec)._replace(stages=(stage,))

        jaxgen.register("moving", build, config={"spread": 1.0})
        return jaxgen.fit(TABLE, model="moving", checkpoints=tmp_path).params["mean"][0]

    monkeypatch.setattr("jaxgen.fitting.resuming.SECONDS_BETWEEN_SAVES", 0)
    assert [drawn_to(1.0), drawn_to(-1.0)] == pytest.approx([1, -1], abs=0.01)
    assert "keeps no checkpoints" in caplog.text
    assert not list(tmp_path.iterdir())


def test_a_saved_one_loads_only_while_its_name_is_registered(tmp_path):
    model = jaxgen.fit(TABLE, model="normal")
    model.save(tmp_path / "m")
    pd.testing.assert_frame_equal(jaxgen.load(tmp_path / "m").sample(9), model.sample(9))
    forget()
    with pytest.raises(jaxgen.InputError, match=r"jaxgen.register\('normal'"):
        jaxgen.load(tmp_path / "m")


def test_it_does_only_the_job_that_it_names():
    jaxgen.register("normal", normal, config={"spread": 1.0}, job="inputs")
    with pytest.raises(jaxgen.InputError, match="needs a target"):
        jaxgen.fit(TABLE, model="normal")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "mixture"}, "built in"),
        ({"name": "a.b"}, "letters"),
        ({"build": None}, "must be a function"),
        ({"build": lambda config, spec: None}, "must give"),
        ({"job": "input"}, "'inputs'"),
        ({"config": {"activation": np.tanh}}, "activation cannot be saved"),
        ({"config": 3}, "dict of settings"),
        ({"quick": {"epochs": 1}}, "Unknown setting"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(jaxgen.InputError, match=message):
        jaxgen.register(**{"name": "own", "build": normal} | arguments)
        jaxgen.fit(TABLE, model="own")
