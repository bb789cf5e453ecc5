import jax
import numpy as np
import pandas as pd
import pytest

from jaxgen.fitting.problem import define_problem
from jaxgen.models.building import quick_overrides
from jaxgen.models.embedding import Embedding


@pytest.fixture(scope="module")
def trained():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kind": rng.choice(list("abcdef"), 400), "size": rng.normal(size=400)})
    table.loc[::10, "size"] = np.nan
    config = quick_overrides("tabsyn", False) | {"embedding.patience": 1, "embedding.epochs": 30}
    problem = define_problem(table, model="tabsyn", config=config)
    data = problem.data(0)
    embedding = Embedding(problem.config.embedding, problem.schema.spec(len(data.train.weights)))
    stage, keys = embedding.stage(), jax.random.split(jax.random.key(0), 30)

    @jax.jit
    def run(data):
        def epoch(state, key):
            return stage.step(key, state, data)[0], state.descent.params["beta"]

        state, betas = jax.lax.scan(epoch, stage.init(keys[0], {}, data), keys)
        params = {stage.name: stage.weights(state)}
        vectors = embedding.encode(params, data.valid.targets)
        return embedding.coding.decode(*embedding.decode(params, vectors)), betas

    return data.valid.targets, *jax.device_get(run(data))


def test_held_out_rows_come_back_from_the_latent_space(trained):
    rows, back, _ = trained
    np.testing.assert_array_equal(back.codes, rows.codes)
    assert np.abs(back.values - rows.values)[rows.codes[:, 1] == 0, 1].mean() < 0.1


def test_beta_falls_in_steps_when_reconstruction_stalls(trained):
    betas = trained[2]
    assert betas[0] == pytest.approx(1e-2)
    assert set(np.round(betas[1:].astype(float) / betas[:-1], 3)) == {0.7, 1.0}
