"""`empirical`: the targets' own distribution in the training rows, whatever the conditions.

Several targets are drawn together, as whole rows. Quantiles and the CDF are exact.
"""

import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxgen.errors import InputError
from jaxgen.layout import Array, Data, Params, Rows, Spec
from jaxgen.models import clone
from jaxgen.models.protocol import Model
from jaxgen.models.resampling import real_rows
from jaxgen.training import stages

_SLACK = 1e-7  # a level that equals a cumulative share must not pass it through rounding


def build(config: ConfigDict, spec: Spec) -> Model:
    if any(field.kind == "continuous" for field in spec.targets):
        raise InputError("Model 'empirical' keeps exact values: leave its encoding at 'cells'.")
    names = [str(index) for index in range(len(spec.targets))]

    def accumulate(key: Array, params: Params, data: Data) -> tuple[Params, Data]:
        train = real_rows(data)
        shares = {}
        for name, field, codes in zip(names, spec.targets, train.targets.codes.T, strict=True):
            running = np.cumsum(np.bincount(codes, train.weights, field.size))
            shares[name] = np.r_[0.0, running / running[-1]].astype(np.float32)
        return {**params, "shares_below": shares}, data

    def quantile(params: Params, conditions: Rows, levels: Array) -> Rows:
        found = [jnp.searchsorted(params["shares_below"][n][1:], levels - _SLACK) for n in names]
        shape = (len(conditions.codes), len(levels), len(names))
        return Rows(jnp.broadcast_to(jnp.stack(found, axis=1), shape), jnp.zeros(shape))

    def cdf(params: Params, conditions: Rows, bounds: Rows) -> Array:
        shares = params["shares_below"]
        return jnp.stack([shares[n][bounds.codes[:, i] + 1] for i, n in enumerate(names)], axis=1)

    copier = clone.build(config, spec)
    return copier._replace(
        stages=(*copier.stages, stages.closed_form(accumulate, traced=False)),
        quantile=quantile,
        cdf=cdf,
    )
