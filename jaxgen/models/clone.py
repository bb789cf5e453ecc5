"""`clone`, the reproduction baseline: copies training rows in proportion to their weights."""

import jax.numpy as jnp
from ml_collections import ConfigDict

from jaxgen.layout import Array, Data, Params, Rows, Spec
from jaxgen.models.protocol import Model, draw_by_row
from jaxgen.models.resampling import pick_rows, real_rows, running_total
from jaxgen.training import stages


def build(config: ConfigDict, spec: Spec) -> Model:
    coded = all(field.kind != "continuous" for field in spec.targets)

    def keep(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        train = real_rows(data)
        kept = {"codes": train.targets.codes, "running": running_total(train.weights)}
        return kept if coded else {**kept, "values": train.targets.values}, data

    def draw(params: Params, key: Array, conditions: Rows) -> Rows:
        picked = pick_rows(key, params["running"], len(conditions.codes))
        codes = params["codes"][picked]
        return Rows(codes, jnp.zeros(codes.shape) if coded else params["values"][picked])

    return Model((stages.closed_form(keep, traced=False),), draw_by_row(draw), block=1 << 16)
