"""What the deep models share: sizes, protocol, and tracing on tables of every layout."""

import importlib

import jax
import numpy as np
import pandas as pd
import pytest

from jaxgen.errors import InputError
from jaxgen.fitting.problem import define_problem
from jaxgen.layout import Batch, Data, FieldSpec, Rows, Spec, Support
from jaxgen.models import deep
from jaxgen.models.building import build, model_config, quick_overrides
from jaxgen.models.table import recipe

NUMBER, KEY = FieldSpec("continuous", 1), jax.random.key(0)
GAN_SIZES = [6978, 8011, 8816, 9621, 10426]
PUBLISHED_SIZES = {  # Table 2 of Miao, Huang and Hu (2025), at d = 5, 10, ..., 25
    "vae": [5451, 5771, 6091, 6411, 6731],
    "gan": GAN_SIZES,
    "wgan": GAN_SIZES,
    "wgan_gp": GAN_SIZES,
    "realnvp": [2420, 3920, 5420, 6920, 8420],
    "ddpm": [7265, 7585, 7905, 8225, 8545],
}
POPULATION_MODELS = ["vae", "gan", "vae_embedded", "gan_embedded", "tabsyn"]


def blank_data(spec):
    def rows(fields):
        return Rows(np.zeros((4, len(fields)), np.int32), np.zeros((4, len(fields)), np.float32))

    batch = Batch(rows(spec.conditions), rows(spec.targets), np.ones(4, np.float32))
    return Data(batch, batch, np.int32(4), Support(*np.zeros((4, len(spec.targets)), np.float32)))


@pytest.mark.parametrize("name", PUBLISHED_SIZES)
def test_networks_have_the_papers_sizes_and_protocol(name):
    for d, published in zip(range(5, 30, 5), PUBLISHED_SIZES[name], strict=True):
        spec = Spec((NUMBER,) * (d - 1), (NUMBER,), 11_583)
        stage = build(name, True, model_config(name, True, None), spec).stages[-1]
        state = jax.eval_shape(stage.init, KEY, {}, blank_data(spec))
        weights = (state[0].generator, state[0].critic) if "gan" in name else state.weights
        size = sum(leaf.size for leaf in jax.tree.leaves(weights))
        assert size == pytest.approx(published, rel=0.15)
        assert stage.schedule[:4] == (500, 181, 64, 100)


@pytest.mark.parametrize("name", POPULATION_MODELS)
def test_the_authors_settings_build_a_model(name):
    authors = importlib.import_module(f"jaxgen.configs.{recipe(name, False).config}").AUTHORS
    model = build(name, False, model_config(name, False, authors), Spec((), (NUMBER,), 3309))
    assert model.stages[-1].schedule.steps == 13


def test_the_embedded_models_can_share_one_embedding():
    shared = ("embedding", "encoding", "validation", "padding")
    configs = [model_config(name, False, None).to_dict() for name in POPULATION_MODELS[2:]]
    assert all(config[key] == configs[0][key] for config in configs for key in shared)


TABLE = pd.DataFrame(
    {
        "number": [0.5, 1.25, np.nan, 3.5, 2.0, 0.1],
        "count": [1, 4, 2, 2, 7, 0],
        "kind": ["a", "b", None, "a", "b", "a"],
        "same": ["x"] * 6,
    }
)


@pytest.mark.parametrize(
    ("name", "target", "columns"),
    [
        *((name, ["kind", "count"], None) for name in ("vae", "wgan_gp", "realnvp", "ddpm")),
        *((name, "same", []) for name in ("vae", "gan", "realnvp", "ddpm")),
        ("gan_embedded", None, None),
        ("tabsyn", None, ["same"]),
    ],
)
def test_every_layout_traces_to_rows_of_the_right_shape(name, target, columns):
    config = quick_overrides(name, target is not None)
    problem = define_problem(TABLE, target=target, columns=columns, model=name, config=config)
    data = problem.data(0)
    spec = problem.schema.spec(len(data.train.weights))
    model = build(name, problem.has_target, problem.config, spec)

    def fit_and_sample(data):
        params = {}
        for stage in model.stages:
            if not hasattr(stage, "name"):
                params, data = stage.run(KEY, params, data)
                continue
            state = stage.init(KEY, params, data)
            assert not stage.score or stage.score(KEY, state, data).shape == ()
            params[stage.name] = stage.weights(state)
        return params, model.sample(params, KEY, data.train.conditions, 3)

    params, rows = jax.eval_shape(fit_and_sample, data)
    assert rows.codes.shape == rows.values.shape == (spec.rows, 3, len(spec.targets))
    assert all(leaf.size for leaf in jax.tree.leaves(params))  # an empty array cannot be saved


def test_training_rows_validate_when_none_are_set_aside():
    problem = define_problem(TABLE, target="count", model="vae", config={"validation": 0})
    assert deep.validation_rows(problem.data(0), 100).weights.sum() == 6


def test_an_epochs_noise_stays_bounded_on_wide_tables():
    plan = deep.schedule(model_config("gan", False, None), Spec((), (), 120_000), 8000)
    assert 0 < plan.steps * plan.batch_size * 8000 <= 1 << 25


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [("gan", "loss", "hinge"), ("ddpm", "widths", ()), ("realnvp", "bins", 0)],
)
def test_an_unusable_setting_is_named(name, key, value):
    with pytest.raises(InputError, match=key):
        build(name, True, model_config(name, True, {key: value}), Spec((), (NUMBER,), 10))
