"""What is fixed when a mixture is built, and what its first two stages say of a row."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxgen.layout import Array, FieldSpec, Params, Rows, Spec, Support
from jaxgen.models.mixture import additive, grids
from jaxgen.models.mixture.forecast import Outcomes
from jaxgen.nets.encodings import ramp_sums
from jaxgen.nets.residual import ResidualNet
from jaxgen.nets.warp import Warp


class Parts(NamedTuple):
    config: ConfigDict
    spec: Spec
    design: additive.Design
    coded: np.ndarray  # the conditions whose codes the grids and networks read
    grids: grids.Layout | None
    net: ResidualNet

    @property
    def continuous(self) -> np.ndarray:
        return np.array([field.kind == "continuous" for field in self.spec.targets])

    def outcomes(self, params: Params) -> Outcomes:
        return Outcomes(
            jnp.asarray(self.continuous),
            jnp.array([field.size for field in self.spec.targets]),
            Warp(**params["additive"]["warp"]),
            Support(**params["support"]),
        )

    def points(self, params: Params, conditions: Rows) -> Array:
        """The conditions as the grids see them, [coordinates, n]."""
        knots = params["additive"]["knots"]
        values = additive.bounded_values(self.design, knots, conditions)
        climbed = ramp_sums(values, knots, np.ones(self.design.ramps))
        ranks = climbed / jnp.maximum(jnp.sum(jnp.diff(knots) > 0, axis=-1, keepdims=True), 1)
        return jnp.concatenate([ranks, conditions.codes[:, self.coded].T])

    def local_effects(self, params: Params, conditions: Rows) -> Array:
        """What the grids add to each target's additive mean, [n, targets]."""
        points = self.points(params, conditions)
        return jax.lax.map(lambda own: grids.predict(own, points), params["grids"]).T


def make_parts(config: ConfigDict, spec: Spec) -> Parts:
    design = additive.design(spec.conditions)
    coded = np.flatnonzero([field.size > 1 for field in spec.conditions])
    seen: tuple[FieldSpec, ...] = tuple(spec.conditions[index] for index in coded)
    sizes = np.array([0] * len(design.continuous) + [field.size for field in seen], int)
    numeric = any(field.kind == "continuous" for field in spec.targets)
    plan = None
    if config.grids and len(sizes) and numeric and spec.rows >= grids.MIN_ROWS:
        plan = grids.layout(sizes, config.grids, spec.rows, len(spec.targets))
    outputs = 3 * config.components + (4 if plan else 2)
    net = ResidualNet(seen + spec.targets[:-1], spec.targets, config.width, config.depth, outputs)
    return Parts(config, spec, design, coded, plan, net)
