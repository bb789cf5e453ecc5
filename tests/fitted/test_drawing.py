"""However the blocks of a draw are run, the rows are those of one block at a time."""

import jax
import numpy as np
import pandas as pd
import pytest

import jaxgen
from jaxgen.fitted import drawing
from jaxgen.models.building import quick_overrides
from jaxgen.training import devices


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    load, kind = rng.uniform(size=256).round(3), rng.choice(["fast", "slow"], 256)
    return pd.DataFrame({"load": load, "kind": kind, "minutes": rng.gamma(4, size=256).round(2)})


def in_small_blocks(fitted):
    vars(fitted)["model"] = fitted.model._replace(block=1024)
    return fitted


@pytest.fixture(scope="module")
def people(table):
    return in_small_blocks(jaxgen.fit(table, config=quick_overrides("masked", False)))


@pytest.fixture(scope="module")
def minutes(table):
    return in_small_blocks(jaxgen.fit(table, target="minutes", model="quantile_regression"))


@pytest.fixture
def calls(monkeypatch):
    """For each call that runs blocks side by side, how many and on how many devices."""
    seen, spread = [], drawing.spread

    def watched(*arguments):
        def call(lanes, params):
            drawn = spread(*arguments)(lanes, params)
            seen.append((len(drawn.codes), len(drawn.codes.devices())))
            return drawn

        return call

    monkeypatch.setattr(drawing, "spread", watched)
    return seen


@pytest.mark.parametrize(("n", "given"), [(5000, None), (2500, {"kind": ["slow", "fast"]})])
def test_a_population_is_the_same_on_two_devices(people, n, given, calls, monkeypatch):
    given = pd.DataFrame(given) if given else None
    alone = people.sample(n, given=given, seed=4)
    monkeypatch.setattr(drawing, "ROWS_WORTH_SPREADING", 0)
    pd.testing.assert_frame_equal(people.sample(n, given=given, seed=4), alone, check_exact=True)
    assert calls == [(2, 2)] * 3  # five blocks, so the last call is half padding


@pytest.mark.parametrize(("rows", "n"), [(250, 13), (2, 1500)])
@pytest.mark.parametrize("vmapped", [False, True])
def test_an_input_models_draws_are_the_same_side_by_side(
    minutes, table, rows, n, vmapped, calls, monkeypatch
):
    alone = minutes.sample(n, given=table[:rows], seed=4)
    monkeypatch.setattr(drawing, "ROWS_WORTH_SPREADING", 0)
    if vmapped:
        monkeypatch.setattr(devices, "BATCHLESS_PLATFORMS", ())
    together = minutes.sample(n, given=table[:rows], seed=4)
    pd.testing.assert_frame_equal(together, alone, check_exact=not vmapped, atol=0.011)
    assert calls == [(64 if vmapped else 32, 2)]


def test_params_leave_the_devices_so_that_any_others_can_load_them(people):
    assert all(isinstance(leaf, np.ndarray) for leaf in jax.tree.leaves(people.record().arrays))
