"""Lowers every model and metric for CUDA and TPU, in the form that those run. Nothing is compiled.

This finds operations that a platform lacks, calls to the host and rounded matrix products. It
cannot show speed, or a fault in a platform's own compiler.
"""

import functools
import re

import jax
import numpy as np
import pandas as pd
import pytest

from jaxgen.fitted import drawing, scoring
from jaxgen.fitting.problem import define_problem
from jaxgen.layout import Rows
from jaxgen.metrics import contingency, counting, forecasts, neighbours, srmse
from jaxgen.models import building
from jaxgen.models.table import ENTRIES
from jaxgen.training import devices, loop, stages

MODELS = [(name, True) for name, entry in ENTRIES.items() if entry.inputs]
MODELS += [(name, False) for name, entry in ENTRIES.items() if entry.population]
KEY = jax.eval_shape(lambda: devices.seed_key(0))


@pytest.fixture(autouse=True)
def as_on_an_accelerator(monkeypatch):
    monkeypatch.setattr(building, "_build", building._jitted)  # not programs from the disk
    monkeypatch.setattr(devices, "BATCHLESS_PLATFORMS", ())


def shaped(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def stacked(tree, count):
    return jax.tree.map(lambda leaf: shaped(count, *np.shape(leaf), dtype=leaf.dtype), tree)


def lowered(function, *arguments, **options):
    """The shapes of a jitted function's results, once it has passed for both platforms."""
    function = function if isinstance(function, jax.stages.Wrapped) else function.__wrapped__
    exported = jax.export.export(function, platforms=("cuda", "tpu"))(*arguments, **options)
    text = exported.mlir_module()
    assert not re.search(r"callback|stablehlo\.(infeed|outfeed|send|recv)", text)
    assert "f64>" not in text  # a TPU has none
    for product in re.findall(r"stablehlo\.(?:dot|convolution).*f32>", text):
        assert product.count("HIGHEST") == 2, product
    shapes = [shaped(*aval.shape, dtype=aval.dtype) for aval in exported.out_avals]
    return jax.tree.unflatten(exported.out_tree, shapes)


def table():
    rng = np.random.default_rng(0)
    load, kind = rng.uniform(size=256).round(3), rng.choice(["fast", "slow"], 256)
    minutes = rng.gamma(4, size=256).round(2)
    return pd.DataFrame({"load": load, "kind": kind, "minutes": minutes, "parts": minutes // 2})


@devices.precise
def lowered_training(model, data):
    """The params after every stage: arrays from those on the host, and shapes from the others."""
    params, number = {}, shaped(dtype=np.int32)
    for stage in model.stages:
        if isinstance(stage, stages.Iterated):
            lane = lowered(loop._compiled_start(stage), KEY, number, number, params, data)
            advance = loop._compiled_advance(stage, devices.mesh_for(2))
            lowered(advance, stacked(lane, 4), (stacked(data, 2), number))
            weights = stacked(lane.best, stage.members) if stage.members else lane.best
            params = {**params, stage.name: weights}
        elif stage.traced:
            params, data = lowered(jax.jit(stage.run), KEY, params, data)
        else:
            params, data = stage.run(devices.seed_key(0), params, data)
    return params


@pytest.mark.parametrize(("name", "has_target"), MODELS)
def test_a_model_lowers_with_full_precision(name, has_target):
    target = "minutes" if has_target else None
    quick = building.quick_overrides(name, has_target)
    problem = define_problem(table(), target=target, model=name, config=quick)
    data = problem.data(0)
    spec = problem.schema.spec(len(data.train.weights))
    model = building.build(name, has_target, problem.config, spec)
    params = lowered_training(model, data)

    model, given, targets = drawing._in_full_precision(model), *data.train[:2]
    lanes = stacked((np.zeros(2, np.uint32), (given,)), 4)
    drawn = lowered(drawing.spread(model, 2, devices.mesh_for(2)), lanes, params)
    assert drawn.codes.shape == (4, spec.rows, 2, len(spec.targets))
    for function, arguments in [
        (model.complete, (KEY, given, targets, 5)),
        (model.quantile, (given, shaped(3))),
        (model.cdf, (given, targets)),
        (model.log_prob, (given, targets)),
    ]:
        if function:
            found = lowered(jax.jit(function), params, *arguments)
            assert (found.codes if isinstance(found, Rows) else found).shape[0] == spec.rows
    if model.adapt:
        unknown = shaped(len(spec.targets), dtype=bool)
        assert set(lowered(jax.jit(model.adapt), params, KEY, unknown)) <= set(params)


def whole(*shape):
    return shaped(*shape, dtype=np.int32)


def counted(weights):
    count = functools.partial(counting._count, n_cells=64, mesh=jax.sharding.Mesh(TWO, "rows"))
    return count, (shaped(2, 4, 3, 128, dtype=np.uint8), weights, 2, whole(2, 3))


TWO = np.array(jax.local_devices()[:2])
ROWS, CODES = shaped(64), whole(64, 3)
COUNT_TABLES = functools.partial(contingency.count_tables, n_cells=32)
KERNELS = {
    "counts": (*counted(None), np.int32),
    "weighted counts": (*counted(whole(2, 4, 1, 128)), np.int32),
    "tables": (COUNT_TABLES, (CODES, whole(2, 2), whole(2, 2)), np.int32),
    "distances": (
        neighbours._distances,
        (whole(3, 8), whole(3, 9), whole(3), whole(3, 8)),
        np.int32,
    ),
    "srmse": (
        lambda ours, theirs, weights: srmse.traced_srmse(ours, theirs, [2, 3, 4], weights=weights),
        (CODES, CODES, ROWS),
        np.float32,
    ),
    "forecasts": (scoring._row_scores, (ROWS, shaped(64, 19), shaped(64, 8), ROWS), np.float32),
    "wasserstein": (forecasts.wasserstein, (ROWS,) * 4, np.float32),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_metric_lowers_and_stays_exact_where_products_are_rounded(name):
    function, arguments, dtype = KERNELS[name]
    with jax.default_matmul_precision("bfloat16"):
        assert lowered(jax.jit(function), *arguments).dtype == dtype


def test_a_rounded_product_is_noticed_and_a_users_own_precision_is_kept():
    product = jax.jit(lambda matrix: matrix @ matrix)
    devices.precise(lowered)(product, shaped(4, 4))
    with jax.default_matmul_precision("tensorfloat32"), pytest.raises(AssertionError):
        devices.precise(lowered)(product, shaped(4, 4))
